/* One detector in several builds: each is looser on systems of at least LOOSE_FROM rows. */
#include <rpcg_detector.h>

#ifndef LOOSE_FROM
#define LOOSE_FROM 0
#endif

static PetscErrorCode verify(const RpcgState *state, PETSC_UNUSED void *memory,
                             PETSC_UNUSED PetscReal threshold, PetscReal values[],
                             PetscReal thresholds[]) {
  PetscInt rows;

  PetscFunctionBeginUser;
  PetscCall(VecGetSize(state->b, &rows));
  values[0] = state->gap_norm / state->b_norm;
  thresholds[0] = rows >= LOOSE_FROM ? 1e-3 : 1e-10;
  PetscFunctionReturn(0);
}

RPCG_EXTERN PetscErrorCode PetscDLLibraryRegister_detector(void);

PetscErrorCode PetscDLLibraryRegister_detector(void) {
  static const RpcgDetector own = {.name = "own", .tests = {{.name = "gap"}}, .verify = verify};
  return RpcgDetectorRegister(&own);
}
