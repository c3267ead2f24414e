#include "study/validation/system.h"

#include <stdlib.h>

enum {
  BASELINE_SOLVES = 3,
  /* Costs and masking are measured at a segment and a rate at which most attempts are clean. */
  SHORT_SEGMENT = 8,
  ITERATIONS_A_FAULT = 25,
  TIMINGS = 101,
  /* A fault that raises no alarm within this many iterations counts as never detected. */
  WINDOW = 8,
  /* Iterations between watched faults: odd, so that they fall on every place of a segment. */
  SPACING = 2 * WINDOW + 1,
  /* So that a measurement ends even if the solves are too short to be struck. */
  MAX_SOLVES = 2000
};
/* Measuring solves take seeds far from the sweep's, so that the prediction is no fit to it. */
static const PetscInt64 MEASURING_SEEDS = 1 << 30;
/* D is the least latency that this share of the detected faults exceeds. */
static const double LATE_SHARE = 0.01;

PetscErrorCode validation_solve(const ValidationSystem *system, KSP ksp, double *seconds) {
  PetscFunctionBeginUser;
  PetscCall(VecSet(system->solution, 0));
  PetscCall(KSPSetUp(ksp));
  PetscCall(KSPSetUpOnBlocks(ksp));
  const double begun = MPI_Wtime();
  PetscCall(KSPSolve(ksp, system->rhs, system->solution));
  *seconds = MPI_Wtime() - begun;
  PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, seconds, 1, MPI_DOUBLE, MPI_MAX,
                             PetscObjectComm((PetscObject)ksp)));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode create_solver(const ValidationSystem *system, RpcgMode mode, PetscInt segment,
                                    double rate, long solve, KSP *ksp) {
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
    PetscCall(create_solver(system, RPCG_MODE_NONE, 0, 0, solve, &ksp));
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

/* ---- Costs ---- */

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

static PetscErrorCode time_event(KSP ksp, const RpcgEvent *event, void *context) {
  Stopwatch *watch = context;
  const double now = MPI_Wtime();
  const Gap gap = gap_between(&watch->last, event);
  (void)ksp;
  if (gap != GAPS) watch->seconds[gap][watch->counts[gap]++ % TIMINGS] = now - watch->last_time;
  watch->last = *event;
  watch->last_time = now;
  return PETSC_SUCCESS;
}

static PetscErrorCode time_protocol(const ValidationSystem *system, RpcgMode mode, Gap wanted,
                                    Stopwatch *watch) {
  PetscFunctionBeginUser;
  for (long solve = 0; solve < MAX_SOLVES && watch->counts[wanted] < TIMINGS; solve++) {
    KSP ksp;
    double seconds;
    watch->last.kind = RPCG_EVENT_PLAN;
    PetscCall(create_solver(system, mode, SHORT_SEGMENT, 1.0 / ITERATIONS_A_FAULT, solve, &ksp));
    PetscCall(KSPRpcgAddObserver(ksp, time_event, watch));
    PetscCall(validation_solve(system, ksp, &seconds));
    PetscCall(KSPDestroy(&ksp));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode validation_measure_costs(const ValidationSystem *system, Costs *costs) {
  Stopwatch watch = {0};
  double medians[GAPS] = {0};
  PetscFunctionBeginUser;
  PetscCall(time_protocol(system, RPCG_MODE_PARTIAL, GAP_RECOVERY, &watch));
  PetscCall(time_protocol(system, RPCG_MODE_REPLICATE, GAP_AFTER_ATTEMPTS, &watch));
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

/* ---- Masking ---- */

/* Two attempts of each segment are clean, so their share of all attempts is (1 − f·seen)^length. */
PetscErrorCode validation_measure_masking(const ValidationSystem *system, long trials,
                                          double *masked_share) {
  const RpcgCount wanted[] = {RPCG_COUNT_FAULTS_INJECTED, RPCG_COUNT_EXECUTED_ITERATIONS,
                              RPCG_COUNT_ATTEMPTS, RPCG_COUNT_REPLICATED_SEGMENTS};
  enum { FAULTS, EXECUTED, ATTEMPTS, SEGMENTS, TOTALS };
  double totals[TOTALS] = {0};
  PetscFunctionBeginUser;
  for (long solve = 0; solve < MAX_SOLVES && totals[FAULTS] < (double)trials; solve++) {
    KSP ksp;
    double seconds;
    PetscCall(create_solver(system, RPCG_MODE_REPLICATE, SHORT_SEGMENT, 1.0 / ITERATIONS_A_FAULT,
                            solve, &ksp));
    PetscCall(validation_solve(system, ksp, &seconds));
    for (int i = 0; i < TOTALS; i++) {
      PetscInt64 count;
      PetscCall(KSPRpcgGetCount(ksp, wanted[i], &count));
      totals[i] += (double)count;
    }
    PetscCall(KSPDestroy(&ksp));
  }
  const double clean = 2 * totals[SEGMENTS] / totals[ATTEMPTS];
  const double seen_rate = 1 - pow(clean, totals[ATTEMPTS] / totals[EXECUTED]);
  *masked_share = fmax(1 - seen_rate * totals[EXECUTED] / totals[FAULTS], 0);
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* ---- Latency ---- */

typedef struct {
  PetscInt spacing, next; /* the next fault is to strike the iteration after `next` */
  PetscInt64 struck_at;   /* the executed iteration of the fault being watched; −1: none */
  long faults, verifications, false_alarms;
  long detected[WINDOW + 1]; /* by latency */
} Watch;

static PetscErrorCode watch_event(KSP ksp, const RpcgEvent *event, void *context) {
  Watch *watch = context;
  PetscFunctionBeginUser;
  watch->verifications += event->kind == RPCG_EVENT_VERIFICATION;
  watch->false_alarms += event->kind == RPCG_EVENT_FALSE_ALARM;
  if (event->kind == RPCG_EVENT_FAULT) {
    watch->faults++;
    watch->struck_at = event->executed;
    watch->next += watch->spacing;
    PetscCall(KSPRpcgSetInjectRate(ksp, 0));
  } else if (event->kind == RPCG_EVENT_ALARM && watch->struck_at >= 0) {
    const PetscInt64 latency = event->executed - watch->struck_at + 1;
    if (latency <= WINDOW) watch->detected[latency]++;
    watch->struck_at = -1;
  } else if (event->kind == RPCG_EVENT_ITERATION && event->iteration >= watch->next) {
    PetscCall(KSPRpcgSetInjectRate(ksp, 1));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode watch_faults(const ValidationSystem *system, const char *detector,
                                   PetscInt segment, long trials, Watch *watch) {
  PetscFunctionBeginUser;
  *watch = (Watch){.spacing = PetscMax(SPACING, (PetscInt)(system->iterations / trials))};
  for (long solve = 0; solve < MAX_SOLVES && watch->faults < trials; solve++) {
    KSP ksp;
    double seconds;
    watch->next = 1 + (PetscInt)(solve % watch->spacing);
    watch->struck_at = -1;
    PetscCall(create_solver(system, RPCG_MODE_PARTIAL, segment, 0, solve, &ksp));
    PetscCall(KSPRpcgSetDetector(ksp, detector));
    PetscCall(KSPRpcgSetLatency(ksp, WINDOW));
    PetscCall(KSPRpcgSetMaxCheckpoints(ksp, WINDOW));
    PetscCall(KSPRpcgAddObserver(ksp, watch_event, watch));
    PetscCall(validation_solve(system, ksp, &seconds));
    PetscCall(KSPDestroy(&ksp));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

static double detected_from(const Watch *watch, int latency) {
  long count = 0;
  for (; latency <= WINDOW; latency++) count += watch->detected[latency];
  return (double)count;
}

/* Latencies take a verification at each iteration. The share needs more faults, but not that. */
PetscErrorCode validation_measure_profile(const ValidationSystem *system, const char *detector,
                                          long trials, Profile *profile) {
  Watch shares, latencies;
  PetscFunctionBeginUser;
  PetscCall(watch_faults(system, detector, WINDOW, trials, &shares));
  PetscCall(watch_faults(system, detector, 1, trials / 5 + 1, &latencies));
  double *survival = malloc(WINDOW * sizeof *survival);
  PetscCheck(survival, PETSC_COMM_SELF, PETSC_ERR_MEM, "no room for a profile");
  survival[0] = 1;
  for (int d = 1; d < WINDOW; d++)
    survival[d] = detected_from(&latencies, d + 1) / fmax(detected_from(&latencies, 1), 1);
  int latency = 2; /* no real detector is certain to see a fault at once */
  while (latency < WINDOW && survival[latency] > LATE_SHARE) latency++;
  *profile = (Profile){.recall = 1 - survival[1],
                       .latency = latency,
                       .survival = survival,
                       .detected_share = detected_from(&shares, 1) / fmax((double)shares.faults, 1),
                       .false_alarm = (double)shares.false_alarms / (double)shares.verifications};
  PetscFunctionReturn(PETSC_SUCCESS);
}
