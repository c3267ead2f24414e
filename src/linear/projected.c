#include "linear/projected.h"

typedef struct {
  Operator base;
  Operator *inner;
  MatNullSpace null_space;
} Projected;

static PetscErrorCode apply(Operator *self, Vec in, Vec out) {
  const Projected *projected = (Projected *)self;

  PetscFunctionBegin;
  PetscCall(operator_apply(projected->inner, in, out));
  PetscCall(MatNullSpaceRemove(projected->null_space, out));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode list_regions(const Operator *self, Regions *regions) {
  return operator_list_regions(((const Projected *)self)->inner, regions);
}

static PetscErrorCode destroy(Operator *self) {
  Projected *projected = (Projected *)self;

  PetscFunctionBegin;
  PetscCall(operator_destroy(&projected->inner));
  PetscCall(MatNullSpaceDestroy(&projected->null_space));
  PetscCall(PetscFree(projected));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode projected_wrap(const Source *source, Operator **preconditioner) {
  static const OperatorOps ops = {.apply = apply, .list_regions = list_regions, .destroy = destroy};
  MatNullSpace null_space;
  Projected *projected;

  PetscFunctionBegin;
  PetscCall(source->transposed ? MatGetTransposeNullSpace(source->A, &null_space)
                               : MatGetNullSpace(source->A, &null_space));
  if (!null_space) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(PetscObjectReference((PetscObject)null_space));
  PetscCall(PetscNew(&projected));
  *projected = (Projected){**preconditioner, *preconditioner, null_space};
  projected->base.ops = &ops;
  *preconditioner = &projected->base;
  PetscFunctionReturn(PETSC_SUCCESS);
}
