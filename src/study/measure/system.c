#include "study/measure/system.h"

enum {
  BASELINE_SOLVES = 3,  /* of which the fastest counts */
  LEAST_ITERATIONS = 20 /* costs are timed between the iterations of several segments */
};
/* Measuring solves take seeds far from the sweep's, so that the prediction is no fit to it. */
static const uint64_t MEASURING_SEEDS = 1 << 30;

PetscErrorCode study_solve(const StudySystem *system, KSP ksp, double *seconds) {
  PetscFunctionBeginUser;
  PetscCall(VecSet(system->solution, 0));
  PetscCall(KSPSetUp(ksp));
  PetscCall(KSPSetUpOnBlocks(ksp));
  const double begun = MPI_Wtime();
  PetscCall(KSPSolve(ksp, system->rhs, system->solution));
  if (!seconds) PetscFunctionReturn(PETSC_SUCCESS);
  *seconds = MPI_Wtime() - begun;
  PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, seconds, 1, MPI_DOUBLE, MPI_MAX, comm_of(ksp)));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode study_create_solver(const StudySystem *system, DetectorSetting detector,
                                   RpcgMode mode, PetscInt segment, KSP *ksp) {
  PetscFunctionBeginUser;
  PetscCall(system->create_solver(system->matrix, ksp));
  PetscCall(KSPRpcgSetDetector(*ksp, detector.name));
  PetscCall(KSPRpcgSetThreshold(*ksp, detector.threshold));
  PetscCall(KSPRpcgSetProfile(*ksp, NULL));
  PetscCall(KSPRpcgSetMode(*ksp, mode));
  PetscCall(KSPRpcgSetSegment(*ksp, segment));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode study_inject(const StudySystem *system, KSP ksp, double rate, long solve) {
  const uint64_t seed = (uint64_t)system->seed + MEASURING_SEEDS + (uint64_t)solve;
  PetscFunctionBeginUser;
  PetscCall(KSPRpcgSetInjectRate(ksp, rate));
  PetscCall(KSPRpcgSetInjectBurst(ksp, 1, 1));
  PetscCall(KSPRpcgSetInjectWeibull(ksp, 0));
  PetscCall(KSPRpcgSetInjectSeed(ksp, (PetscInt64)(seed & INT64_MAX)));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode study_limit(KSP ksp, PetscInt64 limit) {
  PetscReal relative, absolute, divergence;
  PetscInt given;
  PetscFunctionBeginUser;
  PetscCall(KSPGetTolerances(ksp, &relative, &absolute, &divergence, &given));
  PetscCall(
      KSPSetTolerances(ksp, relative, absolute, divergence, (PetscInt)PetscMin(given, limit)));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode study_measure_baseline(StudySystem *system, json_t **objection) {
  PetscFunctionBeginUser;
  *objection = NULL;
  system->seconds = INFINITY;
  for (int solve = 0; solve < BASELINE_SOLVES && !*objection; solve++) {
    KSP ksp;
    KSPConvergedReason reason;
    double seconds = 0;
    PetscCall(study_create_solver(system, (DetectorSetting){"scaled", 0}, RPCG_MODE_NONE, 0, &ksp));
    PetscCall(study_solve(system, ksp, &seconds));
    PetscCall(KSPGetConvergedReason(ksp, &reason));
    PetscCall(KSPGetIterationNumber(ksp, &system->iterations));
    PetscCall(KSPDestroy(&ksp));
    system->seconds = fmin(system->seconds, seconds);
    if (reason <= 0)
      *objection =
          json_sprintf("it does not converge even without faults: %s", KSPConvergedReasons[reason]);
    else if (system->iterations < LEAST_ITERATIONS)
      *objection = json_sprintf("it converges at iteration %" PetscInt_FMT
                                ", and measuring segments takes %d or more",
                                system->iterations, LEAST_ITERATIONS);
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode study_destroy_system(StudySystem *system) {
  PetscFunctionBeginUser;
  PetscCall(VecDestroy(&system->solution));
  PetscCall(VecDestroy(&system->rhs));
  PetscCall(MatDestroy(&system->matrix));
  PetscFunctionReturn(PETSC_SUCCESS);
}
