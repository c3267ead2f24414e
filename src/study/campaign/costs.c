#include "study/campaign/costs.h"

#include <float.h>

#include "compat/petsc.h"
#include "store/file.h"

enum { SEGMENT = 4, MOST_ITERATIONS = 16 };
/* A step's cost is a small difference of two times, and is then multiplied by M. So the detectors
   take turns in several short rounds, of which the shortest see the machine in the same state. */
enum { ROWS_TO_TIME = 200000, LEAST_ROUNDS = 3, MOST_ROUNDS = 24 };

/* The shortest of each, since other processes only ever add time. */
typedef struct {
  double iteration, verification;
  double last_event;
} Times;

static PetscErrorCode observe(PETSC_UNUSED KSP ksp, const RpcgEvent *event, void *context) {
  Times *times = context;
  const double seconds = MPI_Wtime() - times->last_event;
  if (event->kind == RPCG_EVENT_ITERATION) times->iteration = fmin(times->iteration, seconds);
  if (event->kind == RPCG_EVENT_VERIFICATION)
    times->verification = fmin(times->verification, seconds);
  times->last_event = MPI_Wtime();
  return PETSC_SUCCESS;
}

/* A lower limit on iterations would change which kernels the solver chooses. */
static PetscErrorCode stop_early(PETSC_UNUSED KSP ksp, PetscInt iteration,
                                 PETSC_UNUSED PetscReal norm, KSPConvergedReason *reason,
                                 void *last) {
  *reason = iteration < *(const json_int_t *)last ? KSP_CONVERGED_ITERATING : KSP_CONVERGED_ITS;
  return PETSC_SUCCESS;
}

static PetscErrorCode time_solve(KSP ksp, const char *detector, Vec rhs, Vec solution,
                                 Times *shortest) {
  PetscFunctionBeginUser;
  shortest->last_event = MPI_Wtime();
  PetscCall(KSPRpcgSetDetector(ksp, detector));
  PetscCall(KSPSolve(ksp, rhs, solution));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* `times` gets those of each detector, and then those of `final`, which has no test. */
static PetscErrorCode time_detectors(const Campaign *campaign, const Roster *roster, Mat matrix,
                                     Vec rhs, json_int_t last, Times times[]) {
  Times current;
  PetscInt rows;
  Vec solution;
  KSP ksp;

  PetscFunctionBeginUser;
  PetscCall(VecGetSize(rhs, &rows));
  PetscCall(VecDuplicate(rhs, &solution));
  PetscCall(campaign->create_solver(matrix, &ksp));
  PetscCall(KSPSetConvergenceTest(ksp, stop_early, &last, NULL));
  PetscCall(KSPRpcgSetMode(ksp, RPCG_MODE_PARTIAL));
  PetscCall(KSPRpcgSetSegment(ksp, SEGMENT));
  PetscCall(KSPRpcgSetThreshold(ksp, 0));
  PetscCall(KSPRpcgAddObserver(ksp, observe, &current));
  for (PetscInt round = 0;
       round < PetscClipInterval(ROWS_TO_TIME / rows, LEAST_ROUNDS, MOST_ROUNDS); round++)
    for (int i = 0; i <= roster->count; i++) {
      const char *name = i < roster->count ? roster_get(roster, i)->name : "final";
      current = round ? times[i] : (Times){.iteration = INFINITY, .verification = INFINITY};
      PetscCall(time_solve(ksp, name, rhs, solution, &current));
      times[i] = current;
    }
  PetscCall(KSPDestroy(&ksp));
  PetscCall(VecDestroy(&solution));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode costs_measure(const Campaign *campaign, const Roster *roster, Mat matrix, Vec rhs,
                             json_t *facts) {
  const json_int_t iterations = json_integer_value(json_object_get(facts, "iterations"));
  Times times[RPCG_MAX_DETECTORS + 1] = {0};

  PetscFunctionBeginUser;
  PetscCall(
      time_detectors(campaign, roster, matrix, rhs, PetscMin(iterations, MOST_ITERATIONS), times));
  const double unit = times[roster->count].iteration;
  json_object_set_new(facts, "iteration_seconds", json_real(fmin(unit, DBL_MAX)));

  for (int i = 0; i < roster->count; i++) {
    const RpcgDetector *detector = roster_get(roster, i);
    const bool slows = detector->step || detector->needs & RPCG_NEEDS_Z;
    const double step = slows ? fmax(times[i].iteration / unit - 1, 0) : 0;
    const double cost = times[i].verification / unit + (double)campaign->segment * step;
    json_object_update_new(json_object_get(json_object_get(facts, "detectors"), detector->name),
                           json_pack("{so so}", "cost", json_number_or_null(cost), "step_cost",
                                     json_number_or_null(step)));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}
