/* Any matrix, through PETSc's product. Its data is out of reach. */
#include "linear/formats.h"

typedef struct {
  Operator base;
  Mat A; /* borrowed */
  bool transposed;
} PetscMatrix;

static PetscErrorCode apply(Operator *self, Vec in, Vec out) {
  const PetscMatrix *matrix = (PetscMatrix *)self;
  return matrix->transposed ? MatMultTranspose(matrix->A, in, out) : MatMult(matrix->A, in, out);
}

static PetscErrorCode list_regions(PETSC_UNUSED const Operator *self,
                                   PETSC_UNUSED Regions *regions) {
  return PETSC_SUCCESS;
}

static PetscErrorCode destroy(Operator *self) {
  return PetscFree(self);
}

PetscErrorCode petsc_matrix_create(const Source *source, Operator **result,
                                   PETSC_UNUSED const char **refusal) {
  static const OperatorOps ops = {.apply = apply, .list_regions = list_regions, .destroy = destroy};
  PetscMatrix *matrix;

  PetscFunctionBegin;
  PetscCall(PetscNew(&matrix));
  *matrix = (PetscMatrix){{&ops, "PETSc's product", 0}, source->A, source->transposed};
  *result = &matrix->base;
  PetscFunctionReturn(PETSC_SUCCESS);
}
