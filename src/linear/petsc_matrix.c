/* Any matrix, through PETSc's product. The arrays of the sparse formats are within reach. */
#include "linear/formats.h"
#include "linear/matrix_arrays.h"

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

/* |A|·1, with a copy. Entries that are out of reach keep their signs, which a scale can bear. */
static PetscErrorCode row_sums(const Operator *self, double *sums) {
  Regions regions = {0};
  Mat absolute;
  Vec ones, product;

  PetscFunctionBegin;
  PetscCall(MatDuplicate(((const PetscMatrix *)self)->A, MAT_COPY_VALUES, &absolute));
  PetscCall(matrix_list_regions(absolute, "", "", &regions));
  for (const Region *region = regions.items; region < regions.items + regions.count; region++) {
    double *values = region->address;
    for (size_t i = 0; region->content == CONTENT_DOUBLES && i < region->bytes / sizeof *values;
         i++)
      values[i] = fabs(values[i]);
  }
  regions_clear(&regions);
  PetscCall(MatCreateVecs(absolute, &ones, &product));
  PetscCall(VecSet(ones, 1));
  PetscCall(VecPlaceArray(product, sums));
  PetscCall(MatMult(absolute, ones, product));
  PetscCall(VecAbs(product));
  PetscCall(VecResetArray(product));
  PetscCall(VecDestroy(&product));
  PetscCall(VecDestroy(&ones));
  PetscCall(MatDestroy(&absolute));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode destroy(Operator *self) {
  return PetscFree(self);
}

PetscErrorCode petsc_matrix_create(const Source *source, Operator **result,
                                   PETSC_UNUSED const char **refusal) {
  PetscMatrix *matrix;
  MatrixLayout layout;
  PetscBool differenced;

  PetscFunctionBegin;
  PetscCall(PetscObjectTypeCompare((PetscObject)source->A, MATMFFD, &differenced));
  PetscCall(matrix_layout(source->A, &layout));
  PetscCall(PetscNew(&matrix));
  *matrix = (PetscMatrix){.base = {&matrix->ops, "PETSc's product", 0},
                          .ops = {.opaque = !layout.whole,
                                  .trusts_indices = true,
                                  .differenced = differenced,
                                  .apply = apply,
                                  .list_regions = list_regions,
                                  .destroy = destroy,
                                  .row_sums = layout.storage == STORAGE_OTHER ? NULL : row_sums},
                          .A = source->A,
                          .transposed = source->transposed};
  *result = &matrix->base;
  PetscFunctionReturn(PETSC_SUCCESS);
}
