/* A campaign spends a whole solve on each flip, to learn what harm it does. The model needs only
   latencies and shares, so here one protected solve takes a flip every few iterations. */
#include "study/validation/measure.h"

#include "study/latencies.h"

enum {
  /* A fault that raises no alarm within this many iterations counts as never detected. */
  WINDOW = 8,
  /* Iterations between watched faults: odd, so that they fall on every place of a segment. */
  SPACING = 2 * WINDOW + 1,
  /* No real detector is certain to see a fault at once. */
  LEAST_LATENCY = 2,
  /* Latencies take a verification at each iteration, so they rest on this many times fewer faults
     than the detected share. */
  LATENCY_THRIFT = 5
};
/* D covers this share of the detected faults: as much as a few hundred of them can tell. */
static const double LATENCY_QUANTILE = 0.99;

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
    PetscCall(validation_create_solver(system, RPCG_MODE_REPLICATE, SHORT_SEGMENT, MEASURING_RATE,
                                       solve, &ksp));
    PetscCall(validation_solve(system, ksp, NULL));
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

typedef struct {
  PetscInt spacing, next; /* the next fault is to strike the iteration after `next` */
  PetscInt64 struck_at;   /* the executed iteration of the fault being watched; −1: none */
  long faults, verifications, false_alarms;
  Latencies detected;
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
    PetscCheck(latency > WINDOW || latencies_add(&watch->detected, (long)latency), PETSC_COMM_SELF,
               PETSC_ERR_MEM, "no room for a latency");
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
    watch->next = 1 + (PetscInt)(solve % watch->spacing);
    watch->struck_at = -1;
    PetscCall(validation_create_solver(system, RPCG_MODE_PARTIAL, segment, 0, solve, &ksp));
    PetscCall(KSPRpcgSetDetector(ksp, detector));
    PetscCall(KSPRpcgSetLatency(ksp, WINDOW));
    PetscCall(KSPRpcgSetMaxCheckpoints(ksp, WINDOW));
    PetscCall(KSPRpcgAddObserver(ksp, watch_event, watch));
    PetscCall(validation_solve(system, ksp, NULL));
    PetscCall(KSPDestroy(&ksp));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode validation_measure_profile(const ValidationSystem *system, const char *detector,
                                          long trials, Profile *profile) {
  Watch coarse, fine;
  PetscFunctionBeginUser;
  PetscCall(watch_faults(system, detector, WINDOW, trials, &coarse));
  PetscCall(watch_faults(system, detector, 1, trials / LATENCY_THRIFT + 1, &fine));
  *profile =
      (Profile){.detected_share = (double)coarse.detected.total / fmax((double)coarse.faults, 1),
                .false_alarm = (double)coarse.false_alarms / (double)coarse.verifications};
  PetscCheck(latencies_fit(&fine.detected, LATENCY_QUANTILE, LEAST_LATENCY, profile),
             PETSC_COMM_SELF, PETSC_ERR_MEM, "no room for a profile");
  latencies_free(&coarse.detected);
  latencies_free(&fine.detected);
  PetscFunctionReturn(PETSC_SUCCESS);
}
