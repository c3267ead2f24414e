/* Chooses the mode and the segment length from the cost model, and learns what it is not told.
   It sees what the protocols see, never what an injector did. Every rank feeds it the same
   numbers, so all take the same decision. */
#ifndef RPCG_PROTECT_SCHEDULER_H
#define RPCG_PROTECT_SCHEDULER_H

#include <stdbool.h>

#include "model/profile.h"

typedef enum { MODE_AUTO, MODE_PARTIAL, MODE_REPLICATE } Mode;

typedef struct {
  Mode mode;
  long segment;                              /* 0: from the model */
  double error_rate;                         /* negative: from mtbf, or else learnt */
  double mtbf;                               /* seconds; 0: not given */
  Profile profile;                           /* borrowed for the solve */
  bool costs_given;                          /* else they are timed */
  double checkpoint, recovery, verification; /* in iterations */
  int max_checkpoints;
} SchedulerSettings;

typedef struct {
  Mode mode;                                 /* never MODE_AUTO */
  long segment;                              /* M ≥ 1 */
  int checkpoints;                           /* k */
  double error_rate;                         /* the f behind it */
  double slowdown;                           /* predicted */
  double checkpoint, recovery, verification; /* the costs behind it, in iterations */
  bool tries_newest; /* an alarm may go back to the newest checkpoint, unlike in the paper */
} Plan;

/* What has happened since the last lesson. Times are seconds on the slowest rank, for the latest
   such operation, and 0 if there was none. */
typedef struct {
  Mode mode;
  long executed;  /* iterations */
  int faults;     /* alarms that a replay did not repeat; attempts that were outvoted */
  int suspicions; /* alarms or mismatches just raised, which no replay has judged yet */
  int acquittals; /* earlier suspicions that a replay repeated, so that no fault raised them */
  double iteration_seconds, checkpoint_seconds, recovery_seconds, verification_seconds,
      digest_seconds;
} Observation;

typedef struct Scheduler Scheduler;

/* NULL when memory is short. */
Scheduler *scheduler_create(void);
void scheduler_destroy(Scheduler *scheduler);
/* Starts a solve. What earlier solves taught is kept. */
void scheduler_begin(Scheduler *scheduler, const SchedulerSettings *settings);
/* Forgets the timed costs, when the problem changes size. */
void scheduler_forget_costs(Scheduler *scheduler);
void scheduler_learn(Scheduler *scheduler, const Observation *lesson);
/* Called before each segment, so it is cheap. `only` overrides the settings' mode unless it is
   MODE_AUTO. `remaining` estimates the iterations to come, or is 0
   if there is no estimate. */
Plan scheduler_plan(Scheduler *scheduler, Mode only, long remaining);

#endif
