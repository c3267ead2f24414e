#include "study/costs.h"

#include "study/campaign/costs.h"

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
  PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, medians, GAPS, MPI_DOUBLE, MPI_MAX,
                             PetscObjectComm((PetscObject)system->matrix)));
  const double unit = medians[GAP_ITERATION];
  const double two_digests =
      medians[GAP_BETWEEN_ATTEMPTS] + medians[GAP_AFTER_ATTEMPTS] - medians[GAP_RECOVERY] - unit;
  *costs = (Costs){.checkpoint = fmax(medians[GAP_CHECKPOINT_AND_ITERATION] / unit - 1, 0),
                   .recovery = medians[GAP_RECOVERY] / unit,
                   .verification = medians[GAP_VERIFICATION] / unit,
                   .digest = fmax(two_digests / 2 / unit, 0)};
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode study_measure_step(const StudySystem *system, const char *detector, double *cost) {
  const Campaign campaign = {.create_solver = system->create_solver};
  Roster roster;
  PetscFunctionBeginUser;
  PetscCall(roster_of_one(detector, &roster));
  json_t *own = json_object();
  json_t *facts = json_pack("{sI s{so}}", "iterations", (json_int_t)system->iterations, "detectors",
                            detector, own);
  PetscCall(costs_measure(&campaign, &roster, system->matrix, system->rhs, facts));
  *cost = json_number_value(json_object_get(own, "step_cost"));
  json_decref(facts);
  PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, cost, 1, MPI_DOUBLE, MPI_MAX,
                             PetscObjectComm((PetscObject)system->matrix)));
  PetscFunctionReturn(PETSC_SUCCESS);
}
