/* A copy of an AIJ matrix in the packed format. */
#include "linear/formats.h"
#include "linear/packed.h"

typedef struct {
  Operator base;
  Packed *packed;
} PackedMatrix;

static Packed *packed_of(const Operator *self) {
  return ((const PackedMatrix *)self)->packed;
}

static PetscErrorCode apply_and_dot(Operator *self, Vec in, Vec out, double *dot) {
  return packed_multiply(packed_of(self), in, out, dot);
}

static PetscErrorCode apply(Operator *self, Vec in, Vec out) {
  double unused;
  return apply_and_dot(self, in, out, &unused);
}

static PetscErrorCode dot(const Operator *self, Vec in, Vec out, double *sum) {
  return packed_dot(packed_of(self), in, out, sum);
}

static PetscErrorCode list_regions(const Operator *self, Regions *regions) {
  size_t count;
  const double *values = packed_values(packed_of(self), &count);
  regions_add(regions, "the packed copy of A", CONTENT_DOUBLES, values, count * sizeof *values);
  return PETSC_SUCCESS;
}

static PetscErrorCode destroy(Operator *self) {
  PetscFunctionBegin;
  PetscCall(packed_destroy(&((PackedMatrix *)self)->packed));
  PetscCall(PetscFree(self));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode packed_matrix_create(const Source *source, Operator **result,
                                    PETSC_UNUSED const char **refusal) {
  static const OperatorOps ops = {.apply = apply,
                                  .list_regions = list_regions,
                                  .destroy = destroy,
                                  .apply_and_dot = apply_and_dot,
                                  .dot = dot};
  PackedMatrix *matrix;
  Packed *packed = NULL;
  PetscBool aij;

  PetscFunctionBegin;
  *result = NULL;
  PetscCall(PetscObjectTypeCompareAny((PetscObject)source->A, &aij, MATSEQAIJ, MATMPIAIJ, ""));
  if (aij) PetscCall(packed_create(source->A, (PetscBool)source->insist, &packed));
  if (!packed) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(PetscNew(&matrix));
  *matrix = (PackedMatrix){{&ops, packed_name(packed), 0}, packed};
  *result = &matrix->base;
  PetscFunctionReturn(PETSC_SUCCESS);
}
