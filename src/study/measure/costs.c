#include "study/measure/costs.h"

/* ---- The protocols' operations ---- */

enum {
  TIMINGS = 101, /* of each kind, for a median that the machine's noise does not move */
  SHORT_SEGMENT = 8,
  MAX_SOLVES = 200 /* so that the measurement ends even if no alarm comes */
};
/* Most attempts of such a segment are clean at this rate. */
#define MEASURING_RATE 0.04

/* What lies between two events. */
typedef enum {
  GAP_ITERATION,
  GAP_VERIFICATION,
  GAP_CHECKPOINT_AND_ITERATION,
  GAP_RECOVERY,
  GAP_BETWEEN_ATTEMPTS, /* a digest, a recovery and an iteration */
  GAP_AFTER_ATTEMPTS,   /* a digest, and the check of stored data */
  GAPS
} Gap;

typedef struct {
  PetscReal seconds[GAPS][TIMINGS];
  PetscInt counts[GAPS];
  RpcgEvent last;
  double last_time;
} Stopwatch;

static Gap gap_between(const RpcgEvent *last, const RpcgEvent *event) {
  const bool iterated = event->kind == RPCG_EVENT_ITERATION;
  if (last->kind == RPCG_EVENT_SEGMENT && iterated) return GAP_CHECKPOINT_AND_ITERATION;
  if (last->kind == RPCG_EVENT_ALARM && event->kind == RPCG_EVENT_ROLLBACK)
    return event->mode == RPCG_MODE_PARTIAL ? GAP_RECOVERY : GAPS;
  if (last->kind != RPCG_EVENT_ITERATION) return GAPS;
  if (iterated) return event->iteration > last->iteration ? GAP_ITERATION : GAP_BETWEEN_ATTEMPTS;
  if (event->kind == RPCG_EVENT_VERIFICATION) return GAP_VERIFICATION;
  return event->kind == RPCG_EVENT_SEGMENT ? GAP_AFTER_ATTEMPTS : GAPS;
}

static PetscErrorCode time_event(PETSC_UNUSED KSP ksp, const RpcgEvent *event, void *context) {
  Stopwatch *watch = context;
  const double now = MPI_Wtime();
  const Gap gap = gap_between(&watch->last, event);
  if (gap != GAPS) watch->seconds[gap][watch->counts[gap]++ % TIMINGS] = now - watch->last_time;
  watch->last = *event;
  watch->last_time = now;
  return PETSC_SUCCESS;
}

static PetscErrorCode time_protocol(const StudySystem *system, DetectorSetting detector,
                                    RpcgMode mode, Gap wanted, Stopwatch *watch) {
  PetscFunctionBeginUser;
  for (long solve = 0; solve < MAX_SOLVES && watch->counts[wanted] < TIMINGS; solve++) {
    KSP ksp;
    watch->last.kind = RPCG_EVENT_PLAN;
    PetscCall(study_create_solver(system, detector, mode, SHORT_SEGMENT, &ksp));
    PetscCall(study_inject(system, ksp, MEASURING_RATE, solve));
    PetscCall(KSPRpcgAddObserver(ksp, time_event, watch));
    PetscCall(study_solve(system, ksp, NULL));
    PetscCall(KSPDestroy(&ksp));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode study_measure_costs(const StudySystem *system, DetectorSetting detector,
                                   Costs *costs) {
  Stopwatch watch = {0};
  double medians[GAPS] = {0};
  PetscFunctionBeginUser;
  PetscCall(time_protocol(system, detector, RPCG_MODE_PARTIAL, GAP_RECOVERY, &watch));
  PetscCall(time_protocol(system, detector, RPCG_MODE_REPLICATE, GAP_AFTER_ATTEMPTS, &watch));
  for (int gap = 0; gap < GAPS; gap++) {
    const PetscInt count = PetscMin(watch.counts[gap], TIMINGS);
    PetscCall(PetscSortReal(count, watch.seconds[gap]));
    medians[gap] = watch.seconds[gap][count / 2];
  }
  PetscCallMPI(
      MPI_Allreduce(MPI_IN_PLACE, medians, GAPS, MPI_DOUBLE, MPI_MAX, comm_of(system->matrix)));
  const double unit = medians[GAP_ITERATION];
  const double two_digests =
      medians[GAP_BETWEEN_ATTEMPTS] + medians[GAP_AFTER_ATTEMPTS] - medians[GAP_RECOVERY] - unit;
  *costs = (Costs){.checkpoint = fmax(medians[GAP_CHECKPOINT_AND_ITERATION] / unit - 1, 0),
                   .recovery = medians[GAP_RECOVERY] / unit,
                   .verification = medians[GAP_VERIFICATION] / unit,
                   .digest = fmax(two_digests / 2 / unit, 0)};
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* ---- Detectors, each in short protected solves in which it works alone ---- */

enum { TIMED_SEGMENT = 4, MOST_ITERATIONS = 16 };
/* A step's cost is a small difference of two times, and is then multiplied by M. So the detectors
   take turns in several short rounds, of which the shortest see the machine in the same state. */
enum { ROWS_TO_TIME = 200000, LEAST_ROUNDS = 3, MOST_ROUNDS = 24 };

/* The shortest of each, since other processes only ever add time. */
typedef struct {
  double iteration, verification;
  double last_event;
} Times;

static PetscErrorCode time_shortest(PETSC_UNUSED KSP ksp, const RpcgEvent *event, void *context) {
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
  *reason = iteration < *(const PetscInt *)last ? KSP_CONVERGED_ITERATING : KSP_CONVERGED_ITS;
  return PETSC_SUCCESS;
}

/* `times` gets those of each detector, and then those of `final`, which has no test. */
static PetscErrorCode time_detectors(const StudySystem *system, const Roster *roster,
                                     Times times[]) {
  PetscInt rows, last = PetscMin(system->iterations, MOST_ITERATIONS);
  Times current;
  KSP ksp;

  PetscFunctionBeginUser;
  PetscCall(VecGetSize(system->rhs, &rows));
  PetscCall(VecSet(system->solution, 0));
  PetscCall(system->create_solver(system->matrix, &ksp));
  PetscCall(KSPSetConvergenceTest(ksp, stop_early, &last, NULL));
  PetscCall(KSPRpcgSetMode(ksp, RPCG_MODE_PARTIAL));
  PetscCall(KSPRpcgSetSegment(ksp, TIMED_SEGMENT));
  PetscCall(KSPRpcgSetThreshold(ksp, 0));
  PetscCall(KSPRpcgAddObserver(ksp, time_shortest, &current));
  for (PetscInt round = 0;
       round < PetscClipInterval(ROWS_TO_TIME / rows, LEAST_ROUNDS, MOST_ROUNDS); round++)
    for (int i = 0; i <= roster->count; i++) {
      current = round ? times[i] : (Times){.iteration = INFINITY, .verification = INFINITY};
      current.last_event = MPI_Wtime();
      PetscCall(KSPRpcgSetDetector(ksp, i < roster->count ? roster_get(roster, i)->name : "final"));
      PetscCall(KSPSolve(ksp, system->rhs, system->solution));
      times[i] = current;
    }
  PetscCall(KSPDestroy(&ksp));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode study_measure_detectors(const StudySystem *system, const Roster *roster,
                                       DetectorCost costs[], double *unit) {
  Times times[RPCG_MAX_DETECTORS + 1] = {0};

  PetscFunctionBeginUser;
  PetscCall(time_detectors(system, roster, times));
  *unit = times[roster->count].iteration;
  for (int i = 0; i < roster->count; i++) {
    const RpcgDetector *detector = roster_get(roster, i);
    const bool slows = detector->step || detector->needs & RPCG_NEEDS_Z;
    costs[i] = (DetectorCost){.step = slows ? fmax(times[i].iteration / *unit - 1, 0) : 0,
                              .verification = times[i].verification / *unit};
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode study_measure_step(const StudySystem *system, const char *detector, double *cost) {
  DetectorCost own = {0};
  Roster roster;
  double unit;
  PetscFunctionBeginUser;
  PetscCall(roster_of_one(detector, &roster));
  PetscCall(study_measure_detectors(system, &roster, &own, &unit));
  PetscCallMPI(MPI_Allreduce(&own.step, cost, 1, MPI_DOUBLE, MPI_MAX, comm_of(system->matrix)));
  PetscFunctionReturn(PETSC_SUCCESS);
}
