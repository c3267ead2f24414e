/* What a solve counts, by RpcgCount, and how that is carried from one solve of a job to the next.
 */
#include "ksp/solver.h"

/* Restart files store the counts by these numbers. The public ones take them from 0 up. */
enum { COUNT_ALARM_RESTARTS = STATE_COUNTS - 1 };

/* NULL for a number that is not in use. */
static int64_t *counter_of(Solver *solver, int which) {
  Outcome *outcome = &solver->outcome;
  Tally *tally = &outcome->tally;
  int64_t *const counters[STATE_COUNTS] = {
      [RPCG_COUNT_EXECUTED_ITERATIONS] = &solver->pcg.executed,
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

Totals counts_totals(Solver *solver) {
  Totals totals = {.seconds = solver->pcg.system ? MPI_Wtime() - solver->begun : 0};
  for (int which = 0; which < STATE_COUNTS; which++) {
    const int64_t *counter = counter_of(solver, which);
    totals.counts[which] = counter ? *counter : 0;
  }
  return totals;
}

void counts_carry(Solver *solver, const int64_t counts[STATE_COUNTS], double seconds) {
  for (int which = 0; which < STATE_COUNTS; which++) {
    int64_t *counter = counter_of(solver, which);
    if (counter) *counter = PetscMax(*counter, counts[which]);
  }
  solver->begun = fmin(solver->begun, MPI_Wtime() - seconds);
}

PetscErrorCode KSPRpcgGetCount(KSP ksp, RpcgCount which, PetscInt64 *count) {
  Solver *solver;

  PetscFunctionBegin;
  PetscCall(solver_required(ksp, &solver));
  PetscCheck((unsigned)which <= RPCG_COUNT_PROCESS_FAILURES, PETSC_COMM_SELF,
             PETSC_ERR_ARG_OUTOFRANGE, "there is no count %d", (int)which);
  *count = *counter_of(solver, which);
  PetscFunctionReturn(PETSC_SUCCESS);
}
