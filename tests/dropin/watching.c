/* What a program sees of a solve while it runs, and how it stops one. */
#include "dropin/cases.h"

enum { MAX_ITERATIONS = 128 };

/* The two solvers round differently, and the recurrence amplifies that as the residual falls. */
static PetscErrorCode note_norms(Outcome *outcome, const char *name, const PetscReal norms[],
                                 PetscInt count) {
  PetscFunctionBeginUser;
  for (PetscInt i = 0; i < count; i++) {
    const double tolerance = 1e-4 * norms[i] + 1e-11 * norms[0];
    PetscCall(outcome_note(outcome, (Note){name, norms[i], tolerance, UNDER_REPLICATION}));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The history is not reset, so the second solve appends to the first. */
PetscErrorCode watch_history(System *system, Outcome *outcome) {
  const PetscReal *history;
  PetscReal last;
  PetscInt length, iterations, kept = 0;
  PetscFunctionBeginUser;
  PetscCall(KSPSetResidualHistory(system->ksp, NULL, 2 * MAX_ITERATIONS, PETSC_FALSE));
  for (int solve = 0; solve < 2; solve++) {
    PetscCall(system_solve(system, outcome));
    PetscCall(KSPGetIterationNumber(system->ksp, &iterations));
    kept += iterations + 1;
  }
  PetscCall(KSPGetResidualHistory(system->ksp, &history, &length));
  PetscCall(KSPGetResidualNorm(system->ksp, &last));
  PetscCall(outcome_note(outcome, (Note){"entries beyond those kept", length - kept, 0, ALWAYS}));
  PetscCall(note_norms(outcome, "history", history, length));
  PetscCall(outcome_note(outcome, (Note){"last norm", last, 1e-2 * last, UNDER_REPLICATION}));
  PetscFunctionReturn(PETSC_SUCCESS);
}

typedef struct {
  PetscReal norms[MAX_ITERATIONS], true_norms[MAX_ITERATIONS];
  PetscInt calls;
} Seen;

/* What -ksp_monitor_true_residual does. A replayed iteration overwrites its first attempt. */
static PetscErrorCode monitor(KSP ksp, PetscInt iteration, PetscReal norm, void *context) {
  Seen *seen = context;
  Vec residual;
  PetscFunctionBeginUser;
  seen->calls++;
  if (iteration >= MAX_ITERATIONS) PetscFunctionReturn(PETSC_SUCCESS);
  seen->norms[iteration] = norm;
  PetscCall(KSPBuildResidual(ksp, NULL, NULL, &residual));
  PetscCall(VecNorm(residual, NORM_2, &seen->true_norms[iteration]));
  PetscCall(VecDestroy(&residual));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode watch_monitor(System *system, Outcome *outcome) {
  Seen seen = {0};
  PetscInt iterations;
  PetscFunctionBeginUser;
  PetscCall(KSPMonitorSet(system->ksp, monitor, &seen, NULL));
  PetscCall(system_solve(system, outcome));
  PetscCall(KSPGetIterationNumber(system->ksp, &iterations));
  const PetscInt count = PetscMin(iterations + 1, MAX_ITERATIONS);
  PetscCall(outcome_note(outcome, (Note){"monitor calls", seen.calls, 0, WITHOUT_FAULTS}));
  PetscCall(note_norms(outcome, "monitored norm", seen.norms, count));
  PetscCall(note_norms(outcome, "true norm", seen.true_norms, count));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode watch_spectrum(System *system, Outcome *outcome) {
  enum { ROOM = 4 * MAX_ITERATIONS };
  PetscReal largest, smallest, real[ROOM], imaginary[ROOM];
  PetscInt count;
  PetscFunctionBeginUser;
  PetscCall(KSPSetComputeSingularValues(system->ksp, PETSC_TRUE));
  PetscCall(system_solve(system, outcome));
  PetscCall(KSPComputeExtremeSingularValues(system->ksp, &largest, &smallest));
  PetscCall(outcome_note(outcome, (Note){"largest", largest, 1e-2 * largest, ALWAYS}));
  PetscCall(outcome_note(outcome, (Note){"smallest", smallest, 1e-2 * smallest, ALWAYS}));
  PetscCall(KSPComputeEigenvalues(system->ksp, ROOM, real, imaginary, &count));
  for (PetscInt i = 0; i < count; i++)
    PetscCall(outcome_note(outcome, (Note){"eigenvalue", real[i], 1e-5, UNDER_REPLICATION}));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode test_count(PETSC_UNUSED KSP ksp, PetscInt iteration,
                                 PETSC_UNUSED PetscReal norm, KSPConvergedReason *reason,
                                 PETSC_UNUSED void *context) {
  *reason = iteration >= 7 ? KSP_CONVERGED_ITS : KSP_CONVERGED_ITERATING;
  return PETSC_SUCCESS;
}

PetscErrorCode stop_by_count(System *system, Outcome *outcome) {
  PetscFunctionBeginUser;
  PetscCall(KSPSetConvergenceTest(system->ksp, test_count, NULL, NULL));
  PetscCall(system_solve(system, outcome));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Ignores the solver's norm, and looks at x, which must therefore be current. */
static PetscErrorCode test_error(KSP ksp, PETSC_UNUSED PetscInt iteration,
                                 PETSC_UNUSED PetscReal norm, KSPConvergedReason *reason,
                                 void *work) {
  PetscReal error;
  PetscFunctionBeginUser;
  PetscCall(KSPBuildSolution(ksp, work, NULL));
  PetscCall(VecShift(work, -1));
  PetscCall(VecNorm(work, NORM_INFINITY, &error));
  *reason = error < 1e-7 ? KSP_CONVERGED_ATOL : KSP_CONVERGED_ITERATING;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode stop_by_error(System *system, Outcome *outcome) {
  Vec work;
  PetscFunctionBeginUser;
  PetscCall(VecDuplicate(system->x, &work));
  PetscCall(VecSet(work, 1));
  PetscCall(MatMult(system->A, work, system->b));
  PetscCall(KSPSetConvergenceTest(system->ksp, test_error, work, NULL));
  PetscCall(system_solve(system, outcome));
  PetscCall(VecDestroy(&work));
  PetscFunctionReturn(PETSC_SUCCESS);
}
