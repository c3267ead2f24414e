/* What a solve has done, while it runs and until the next begins. */
#ifndef RPCG_SOLVE_OUTCOME_H
#define RPCG_SOLVE_OUTCOME_H

#include <rpcg.h>

#include "protect/protocol.h"
#include "solve/keeper.h"

enum { MAX_RECORDED_PLANS = 1000 };

typedef struct {
  Plan plan;
  PetscInt64 iteration, executed;
} RecordedPlan;

/* Starts as {0}. */
typedef struct {
  bool started;  /* it has a starting state, resumed or not */
  bool finished; /* without an error */
  KSPConvergedReason reason;
  char cause[320];
  Tally tally;
  int64_t executed, faults, repairs, process_failures;
  PetscInt resumed_from;
  bool timed;   /* false before the first solve */
  double begun; /* by MPI_Wtime(): when it would have begun, had it never been stopped */
  double seconds;

  Plan plan;           /* in force */
  RecordedPlan *plans; /* past the limit, each replaces the last */
  int64_t plan_count;
} Outcome;

/* None of these is collective. */
void outcome_begin(Outcome *outcome);
PetscErrorCode outcome_destroy(Outcome *outcome);
PetscErrorCode outcome_record_plan(Outcome *outcome, const Plan *plan, PetscInt64 iteration);
void outcome_set_cause(Outcome *outcome, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
Totals outcome_totals(Outcome *outcome);
/* Raises each count, and the time, to those of the earlier tries at this solve. */
void outcome_carry(Outcome *outcome, const int64_t counts[STATE_COUNTS], double seconds);

#endif
