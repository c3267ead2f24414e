#include "solve/outcome.h"

#include <stdarg.h>

/* Restart files store the counts by these numbers. The public ones take them from 0 up. */
enum { COUNT_ALARM_RESTARTS = STATE_COUNTS - 1 };

/* NULL for a number that is not in use. */
static int64_t *counter_of(Outcome *outcome, int which) {
  Tally *tally = &outcome->tally;
  int64_t *const counters[STATE_COUNTS] = {
      [RPCG_COUNT_EXECUTED_ITERATIONS] = &outcome->executed,
      [RPCG_COUNT_FAULTS_INJECTED] = &outcome->faults,
      [RPCG_COUNT_ALARMS] = &tally->alarms,
      [RPCG_COUNT_FALSE_ALARMS] = &tally->false_alarms,
      [RPCG_COUNT_ROLLBACKS] = &tally->rollbacks,
      [RPCG_COUNT_RESTARTS] = &tally->restarts,
      [RPCG_COUNT_REPAIRS] = &outcome->repairs,
      [RPCG_COUNT_VERIFICATIONS] = &tally->verifications,
      [RPCG_COUNT_CHECKPOINTS] = &tally->checkpoints,
      [RPCG_COUNT_PARTIAL_SEGMENTS] = &tally->partial_segments,
      [RPCG_COUNT_REPLICATED_SEGMENTS] = &tally->replicated_segments,
      [RPCG_COUNT_ATTEMPTS] = &tally->attempts,
      [RPCG_COUNT_PROCESS_FAILURES] = &outcome->process_failures,
      [COUNT_ALARM_RESTARTS] = &tally->alarm_restarts};
  return counters[which];
}

Totals outcome_totals(Outcome *outcome) {
  Totals totals = {.seconds = outcome->timed ? MPI_Wtime() - outcome->begun : 0};
  for (int which = 0; which < STATE_COUNTS; which++) {
    const int64_t *counter = counter_of(outcome, which);
    totals.counts[which] = counter ? *counter : 0;
  }
  return totals;
}

void outcome_carry(Outcome *outcome, const int64_t counts[STATE_COUNTS], double seconds) {
  for (int which = 0; which < STATE_COUNTS; which++) {
    int64_t *counter = counter_of(outcome, which);
    if (counter) *counter = PetscMax(*counter, counts[which]);
  }
  outcome->begun = fmin(outcome->begun, MPI_Wtime() - seconds);
}

void outcome_begin(Outcome *outcome) {
  *outcome = (Outcome){.timed = true, .begun = MPI_Wtime(), .plans = outcome->plans};
}

PetscErrorCode outcome_destroy(Outcome *outcome) {
  return PetscFree(outcome->plans);
}

PetscErrorCode outcome_record_plan(Outcome *outcome, const Plan *plan, PetscInt64 iteration) {
  PetscFunctionBegin;
  outcome->plan = *plan;
  if (!outcome->plans) PetscCall(PetscMalloc1(MAX_RECORDED_PLANS, &outcome->plans));
  outcome->plans[PetscMin(outcome->plan_count, MAX_RECORDED_PLANS - 1)] =
      (RecordedPlan){*plan, iteration, outcome->executed};
  outcome->plan_count++;
  PetscFunctionReturn(PETSC_SUCCESS);
}

void outcome_set_cause(Outcome *outcome, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(outcome->cause, sizeof outcome->cause, format, arguments);
  va_end(arguments);
}
