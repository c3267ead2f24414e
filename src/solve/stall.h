/* Finds a solve that makes no progress although its ranks answer, as when one hangs in an operator
   or MPI has lost its network. Only operators and reductions are timed, and only after a solve's
   first iteration has shown how long they take. */
#ifndef RPCG_SOLVE_STALL_H
#define RPCG_SOLVE_STALL_H

#include "solve/ping.h"

typedef enum {
  STALL_EXEMPT,
  STALL_TIMED,
  STALL_JUDGE /* timed, and the one rank of its solve that asks the others */
} StallRole;

/* For the thread that solves. Returns the role so far, which a nested solve gives back. */
StallRole stall_take_role(StallRole role);

/* What the heartbeat's thread has seen of this process. Starts as {0}. */
typedef struct {
  unsigned long stamp; /* of its activity, at the last look */
  long unchanged;      /* looks since that changed within a solve */
  long longest;        /* of such pauses that have ended */
  long last;           /* the look at which this pause ends the job, once it has had its warning */
} Stall;

/* Takes a look, once in each interval, and sets what this process tells those that ping it. True if
   it is a judge and has paused for too long. */
bool stall_look(Stall *stall);
/* Whether all ranks answer within `seconds`, none that is in a solve is busy, and this one has
   still not moved. `*culprit` is the only rank that is late in an operator, or else NULL. */
bool stall_confirm(const Stall *stall, const Endpoint *endpoints, int ranks, int own,
                   double seconds, const Endpoint **culprit);

#endif
