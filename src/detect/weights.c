#include "detect/weights.h"

#include "backend/choice.h"

PetscErrorCode weights_create(const RpcgState *state, void **context) {
  MatNullSpace null_space;
  Weights *weights;

  PetscFunctionBegin;
  PetscCall(PetscNew(&weights));
  *context = weights;
  PetscCall(VecDuplicate(state->b, &weights->c));
  PetscCall(VecDuplicate(state->b, &weights->of_A));
  PetscCall(VecDuplicate(state->b, &weights->of_M));
  PetscCall(backend_choose(&weights->backend, state->b, true));
  PetscCall(PASS(&weights->backend, fill_fixed, weights->c));
  /* The projected M⁻¹ is symmetric only outside the null space. */
  PetscCall(MatGetNullSpace(state->A, &null_space));
  if (null_space) PetscCall(MatNullSpaceRemove(null_space, weights->c));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode weights_destroy(void *context) {
  Weights *weights = context;

  PetscFunctionBegin;
  PetscCall(VecDestroy(&weights->c));
  PetscCall(VecDestroy(&weights->of_A));
  PetscCall(VecDestroy(&weights->of_M));
  PetscCall(backend_reset(&weights->backend));
  PetscCall(PetscFree(weights));
  PetscFunctionReturn(PETSC_SUCCESS);
}
