/* What lasts from one solve of a KSP to the next: operators, what has been learnt, and memory. */
#ifndef RPCG_SOLVE_RUN_H
#define RPCG_SOLVE_RUN_H

#include "detect/detector.h"
#include "linear/changes.h"
#include "pcg/checkpoints.h"
#include "pcg/journal.h"
#include "solve/lanczos.h"
#include "solve/series.h"

typedef struct Solve Solve;

typedef struct {
  System system;
  Audit audit;
  Origins origins;
  Spectrum spectrum;
  Scheduler *scheduler;
  Relaxed relaxed;    /* of the detector's tests */
  Digest relaxed_for; /* which detector, and which kind of system */
  bool blamed_a_test; /* the last solve found one unsound */
  Survival survival;
  Series series;
  struct {
    long generation; /* of the system that was looked at */
    bool present;
  } heavy_rows;

  Checkpoints checkpoints;
  Journal journal;
  Vec guess, best; /* copies of x, each made when first needed */

  Outcome outcome; /* of the latest solve, as are its Lanczos coefficients */
  Lanczos lanczos;
  Solve *watched; /* the solve that is iterating under watchers, or NULL */
} Run;

PetscErrorCode run_create(Run *run);
/* Lets go of all that depends on the size of the system. */
PetscErrorCode run_reset(Run *run);
PetscErrorCode run_destroy(Run *run);

#endif
