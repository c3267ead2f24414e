/* The injector: a probe that strikes the faults of its settings. Every rank draws the same faults,
   and the one that holds the number damages it. */
#ifndef RPCG_INJECT_INJECTOR_H
#define RPCG_INJECT_INJECTOR_H

#include "inject/arrivals.h"
#include "inject/places.h"

typedef struct {
  Fault fault;
  int64_t executed; /* the iteration in or after which it struck */
  int64_t check;    /* which of the solve's it struck, from 1; or 0 */
  uint64_t before, after;
  bool primed;      /* it has met its number, */
  uint64_t trigger; /* which had these bits */
  Word cell;        /* in which its bit is stuck, on the rank that has it; or at NULL */
  size_t moves;     /* cells_moves() when it stuck */
} Strike;

typedef struct {
  Strike *items;
  size_t count, capacity;
} Strikes;

/* Where a solve stands among those of its KSP. */
typedef struct {
  Arrivals *arrivals;
  int64_t earlier_draws, solve;
} FaultStream;

/* Starts as {0}. */
typedef struct {
  const FaultSettings *settings; /* borrowed; the rate may change during a solve */
  FaultStream stream;
  Places places;
  Playback playback;
  bool *spent;           /* for each exact fault */
  int64_t executed;      /* the latest iteration to begin */
  int64_t checks;        /* so far */
  uint64_t check_draws;  /* so far */
  uint64_t verdicts;     /* so far */
  size_t sums, received; /* words of this iteration's reductions that have been shown */
  Strikes in_iteration;  /* of the one under way, and those that return */
  Strikes in_check;      /* likewise */
  Strikes in_storage;    /* stuck bits, which no repair clears */
  Strikes waiting;       /* for the next check */
  Strikes lasting;       /* on this rank, to be undone */
  Strikes news;          /* struck on any rank: the caller reads them and sets the count to 0 */
} Injector;

/* Starts a solve, and strikes the faults of iteration 0. Fails if an exact or a recorded fault
   names a number that does not exist. Collective. */
PetscErrorCode injector_begin(Injector *injector, const FaultSettings *settings, FaultStream stream,
                              const Pcg *pcg, const Checkpoints *checkpoints);
Probe injector_probe(Injector *injector);
/* Undoes the lasting flips that no repair has, so the caller gets back what it gave. */
PetscErrorCode injector_end(Injector *injector);
PetscErrorCode injector_reset(Injector *injector);

#endif
