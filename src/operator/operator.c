#include "operator/operator.h"

#include "liveness/activity.h"

PetscErrorCode operator_destroy(Operator **self) {
  PetscFunctionBegin;
  if (*self && (*self)->ops->release) PetscCall((*self)->ops->release(*self));
  PetscCall(PetscFree(*self));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode operator_list_regions(const Operator *self, Regions *regions) {
  PetscFunctionBegin;
  if (self) PetscCall(self->ops->list_regions(self, regions));
  PetscCheck(!regions->incomplete, PETSC_COMM_SELF, PETSC_ERR_MEM,
             "no memory for the list of an operator's data");
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Of an input, squared: it leaves a factor of 1e18 for the operator's own sums. */
#define LARGEST_SQUARE 0x1p900

/* Gives a vector the contents of an array on the host, and that array the vector's. The ranks must
   agree on the vectors' PETSc states, so one alone may not raise them. */
static PetscErrorCode exchange(const Operator *self, Vec vector, double **array) {
  Region region;
  double *old;

  PetscFunctionBegin;
  PetscCall(self->backend->ops->region(vector, "", &region));
  PetscCall(PetscMalloc(region.bytes, &old));
  PetscCall(remote_copy(region.remote, old, region.address, region.bytes));
  PetscCall(remote_copy(region.remote, region.address, *array, region.bytes));
  backend_region_written(self->backend->ops, vector);
  PetscCall(PetscFree(*array));
  *array = old;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode apply_to_zeros(Operator *self, Vec in, Vec out) {
  double *array;

  PetscFunctionBegin;
  PetscCall(PetscCalloc1(self->backend->n, &array));
  PetscCall(exchange(self, in, &array));
  const PetscErrorCode error = self->ops->apply(self, in, out);
  PetscCall(exchange(self, in, &array));
  for (size_t i = 0; i < self->backend->n; i++) array[i] = NAN;
  if (!error) PetscCall(exchange(self, out, &array));
  PetscCall(PetscFree(array));
  PetscFunctionReturn(error);
}

PetscErrorCode operator_apply(Operator *self, Vec in, Vec out) {
  double square = 0;

  PetscFunctionBegin;
  const bool screens = self->ops->opaque && self->backend->ops->region;
  if (screens) PetscCall(PASS(self->backend, dot, in, in, &square));
  const Activity before = activity_switch(ACTIVITY_OPERATOR);
  PetscCall(!screens || square < LARGEST_SQUARE ? self->ops->apply(self, in, out)
                                                : apply_to_zeros(self, in, out));
  (void)activity_switch(before);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode operator_apply_transpose(Operator *self, Vec in, Vec out) {
  if (self->ops->apply_transpose) return self->ops->apply_transpose(self, in, out);
  return operator_apply(self, in, out);
}

PetscErrorCode operator_apply_and_dot(Operator *self, Vec in, Vec out, double *dot) {
  PetscFunctionBegin;
  if (self->ops->apply_and_dot) PetscFunctionReturn(self->ops->apply_and_dot(self, in, out, dot));
  PetscCall(operator_apply(self, in, out));
  PetscCall(PASS(self->backend, dot, in, out, dot));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode operator_dot(const Operator *self, Vec in, Vec out, double *dot) {
  return self->ops->dot ? self->ops->dot(self, in, out, dot)
                        : PASS(self->backend, dot, in, out, dot);
}

PetscErrorCode operator_update_residual(Operator *self, double alpha, Vec q, Vec r, Vec z,
                                        int count, double sums[STEP_SUMS]) {
  PetscFunctionBegin;
  if (self->ops->update_residual)
    PetscFunctionReturn(self->ops->update_residual(self, alpha, q, r, sums));
  PetscCall(PASS(self->backend, update_residual, alpha, q, r));
  PetscCall(operator_apply(self, r, z));
  PetscCall(count > SUM_ZQ ? PASS(self->backend, step_sums, r, z, q, sums)
                           : PASS(self->backend, sums, r, z, sums));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode operator_update_direction(Operator *self, double alpha, double beta, Vec r, Vec z,
                                         Vec x, Vec p) {
  if (self->ops->update_direction) return self->ops->update_direction(self, alpha, beta, r, x, p);
  return PASS(self->backend, update_direction, alpha, beta, z, x, p);
}

PetscErrorCode operator_z_square(const Operator *self, Vec r, Vec z, double *square) {
  return self->ops->z_square ? self->ops->z_square(self, r, square)
                             : PASS(self->backend, dot, z, z, square);
}
