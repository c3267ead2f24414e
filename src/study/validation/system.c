#include "study/validation/system.h"

enum { BASELINE_SOLVES = 3 }; /* of which the fastest counts */
/* Measuring solves take seeds far from the sweep's, so that the prediction is no fit to it. */
static const PetscInt64 MEASURING_SEEDS = 1 << 30;

PetscErrorCode validation_solve(const ValidationSystem *system, KSP ksp, double *seconds) {
  PetscFunctionBeginUser;
  PetscCall(VecSet(system->solution, 0));
  PetscCall(KSPSetUp(ksp));
  PetscCall(KSPSetUpOnBlocks(ksp));
  const double begun = MPI_Wtime();
  PetscCall(KSPSolve(ksp, system->rhs, system->solution));
  if (!seconds) PetscFunctionReturn(PETSC_SUCCESS);
  *seconds = MPI_Wtime() - begun;
  PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, seconds, 1, MPI_DOUBLE, MPI_MAX,
                             PetscObjectComm((PetscObject)ksp)));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode validation_create_solver(const ValidationSystem *system, RpcgMode mode,
                                        PetscInt segment, double rate, long solve, KSP *ksp) {
  PetscFunctionBeginUser;
  PetscCall(system->create_solver(system->matrix, ksp));
  PetscCall(KSPRpcgSetMode(*ksp, mode));
  PetscCall(KSPRpcgSetSegment(*ksp, segment));
  PetscCall(KSPRpcgSetInjectRate(*ksp, rate));
  PetscCall(KSPRpcgSetInjectSeed(*ksp, system->seed + MEASURING_SEEDS + solve));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode validation_measure_baseline(ValidationSystem *system, const char *label) {
  PetscFunctionBeginUser;
  system->seconds = INFINITY;
  for (int solve = 0; solve < BASELINE_SOLVES; solve++) {
    KSP ksp;
    KSPConvergedReason reason;
    double seconds = 0;
    PetscCall(validation_create_solver(system, RPCG_MODE_NONE, 0, 0, solve, &ksp));
    PetscCall(validation_solve(system, ksp, &seconds));
    PetscCall(KSPGetConvergedReason(ksp, &reason));
    PetscCall(KSPGetIterationNumber(ksp, &system->iterations));
    PetscCall(KSPDestroy(&ksp));
    PetscCheck(reason > 0, PetscObjectComm((PetscObject)system->matrix), PETSC_ERR_NOT_CONVERGED,
               "%s does not converge even without faults: %s", label, KSPConvergedReasons[reason]);
    system->seconds = fmin(system->seconds, seconds);
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}
