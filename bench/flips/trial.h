/* What one solve under one flip came to. */
#ifndef RPCG_BENCH_FLIPS_TRIAL_H
#define RPCG_BENCH_FLIPS_TRIAL_H

#include "forks.h"
#include "strike.h"

typedef enum {
  OUTCOME_RIGHT,
  OUTCOME_WRONG,
  OUTCOME_FAILED,
  OUTCOME_CRASHED,
  OUTCOME_HUNG
} Outcome;

/* Of one rank's child, whose KSPSolve() returned. */
typedef struct {
  KSPConvergedReason reason;
  PetscInt iterations;
  double seconds; /* of processor time */
  char cause[256];
} Answer;

/* Learnt from solves without a flip. */
typedef struct {
  double window;       /* the flip's time is drawn from 0 to this, in seconds */
  double residual;     /* of a right answer, at most */
  PetscInt iterations; /* at which the solver is to stop */
} Limits;

typedef struct {
  uint64_t number;
  int rank; /* that is struck, or −1 for none */
  Limits limits;
  Strike strike;
  Ending ending;
  Answer answer;   /* of the struck rank */
  double residual; /* ‖b − Ax‖ / ‖b‖, or NaN without an x */
  Outcome outcome;
} Trial;

/* As a line of JSON. It leaves the heap alone, so that every child starts from the same. */
void trial_print(const Trial *trial);
/* Fills in what is given, from the "replay" of such a line. */
bool trial_parse(const char *replay, Trial *trial);

#endif
