/* Any matrix, through PETSc's product. The arrays of the sparse formats are within reach. */
#include "operator/kinds.h"
#include "operator/matrix_arrays.h"
#include "operator/matrix_sizes.h"

typedef struct {
  Operator base;
  OperatorOps ops; /* which depend on the format */
  Mat A;           /* borrowed */
  bool transposed;
} PetscMatrix;

static PetscErrorCode apply(Operator *self, Vec in, Vec out) {
  const PetscMatrix *matrix = (PetscMatrix *)self;
  return matrix->transposed ? MatMultTranspose(matrix->A, in, out) : MatMult(matrix->A, in, out);
}

static PetscErrorCode list_regions(const Operator *self, Regions *regions) {
  return matrix_list_regions(((const PetscMatrix *)self)->A, "the values of A", "the indices of A",
                             regions);
}

static PetscErrorCode row_sums(const Operator *self, Vec sums, PetscInt *longest) {
  return matrix_row_sizes(((const PetscMatrix *)self)->A, sums, longest);
}

PetscErrorCode petsc_matrix_create(const Source *source, Operator **result,
                                   PETSC_UNUSED const char **refusal) {
  PetscMatrix *matrix;
  MatrixLayout layout;

  PetscFunctionBegin;
  const bool differenced = HAS_TYPE(source->A, MATMFFD);
  PetscCall(matrix_layout(source->A, &layout));
  PetscCall(PetscNew(&matrix));
  *matrix = (PetscMatrix){.base = {.ops = &matrix->ops, .name = "PETSc's product"},
                          .ops = {.opaque = !layout.whole,
                                  .trusts_indices = true,
                                  .noise = differenced ? PETSC_SQRT_MACHINE_EPSILON : 0,
                                  .apply = apply,
                                  .list_regions = list_regions,
                                  .row_sums = layout.storage == STORAGE_OTHER ? NULL : row_sums},
                          .A = source->A,
                          .transposed = source->transposed};
  *result = &matrix->base;
  PetscFunctionReturn(PETSC_SUCCESS);
}
