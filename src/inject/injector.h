/* The bit-flip injector: a probe that strikes the faults of its settings. Every rank draws the same
   faults, and the one that holds the number flips it. */
#ifndef RPCG_INJECT_INJECTOR_H
#define RPCG_INJECT_INJECTOR_H

#include "inject/stored.h"

typedef struct {
  Fault fault;
  uint64_t before, after; /* of a lasting flip */
} Strike;

typedef struct {
  Strike *items;
  size_t count, capacity;
} Strikes;

/* Starts as {0}. */
typedef struct {
  const FaultSettings *settings; /* borrowed; the rate may change during a solve */
  Stored stored;
  PetscMPIInt rank;
  bool *spent;       /* for each exact fault */
  uint64_t first;    /* the number of this solve's first draw */
  uint64_t checks;   /* so far */
  Strikes transient; /* of the iteration or check under way */
  Strikes waiting;   /* for the next check */
  Strikes lasting;   /* on this rank, to be undone */
  Strikes news;      /* struck on any rank: the caller reads them and sets the count to 0 */
} Injector;

/* Starts a solve, and strikes the faults of iteration 0. Random faults go on after the
   `earlier_draws` of the solves before it. Fails if an exact fault names a number that does not
   exist. Collective. */
PetscErrorCode injector_begin(Injector *injector, const FaultSettings *settings,
                              int64_t earlier_draws, const System *system,
                              const Checkpoints *checkpoints);
Probe injector_probe(Injector *injector);
/* Undoes the lasting flips that no repair has, so the caller gets back what it gave. */
PetscErrorCode injector_end(Injector *injector);
PetscErrorCode injector_reset(Injector *injector);

#endif
