#include "pcg/probed.h"

PetscErrorCode probe_show(const Probe *probe, Site site, Vec vector) {
  double *values;
  PetscInt n;

  PetscFunctionBegin;
  if (!probe) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(VecGetLocalSize(vector, &n));
  PetscCall(VecGetArray(vector, &values));
  probe->visit(probe->context, site, values, (size_t)n);
  PetscCall(VecRestoreArray(vector, &values));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode multiply(Operator *self, Vec in, Vec out) {
  const Probed *probed = (Probed *)self;

  PetscFunctionBegin;
  PetscCall(probe_show(probed->probe, SITE_PRODUCT_INPUT, in));
  PetscCall(operator_apply(probed->inner, in, out));
  PetscCall(probe_show(probed->probe, SITE_PRODUCT_INPUT_DONE, in));
  PetscCall(probe_show(probed->probe, SITE_PRODUCT_OUTPUT, out));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode multiply_and_dot(Operator *self, Vec in, Vec out, double *dot) {
  PetscFunctionBegin;
  PetscCall(multiply(self, in, out));
  PetscCall(operator_dot(((Probed *)self)->inner, in, out, dot));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode precondition(Operator *self, Vec in, Vec out) {
  const Probed *probed = (Probed *)self;

  PetscFunctionBegin;
  PetscCall(operator_apply(probed->inner, in, out));
  PetscCall(probe_show(probed->probe, SITE_Z, out));
  PetscFunctionReturn(PETSC_SUCCESS);
}

Probed probed_matrix(Operator *inner, const Probe *probe) {
  static const OperatorOps ops = {.apply = multiply, .apply_and_dot = multiply_and_dot};
  return (Probed){{.ops = &ops}, inner, probe};
}

Probed probed_preconditioner(Operator *inner, const Probe *probe) {
  static const OperatorOps ops = {.apply = precondition};
  return (Probed){{.ops = &ops}, inner, probe};
}
