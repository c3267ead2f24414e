/* The hand-over: verified states leave a solve for keepers that outlive it, and a solve can start
   from what they kept. States are in an order of rows that does not depend on the number of ranks,
   where PETSc knows one. All that takes a solver is collective, unless it says otherwise. */
#ifndef RPCG_KSP_HAND_OVER_H
#define RPCG_KSP_HAND_OVER_H

#include "pcg/checkpoints.h"
#include "store/restart.h"

typedef struct Solver Solver;

/* This rank's share of a state. */
typedef struct {
  StateHeader header;
  RowRange share;
  double *values;
} State;

/* Starts as {0}, which keeps nothing. */
typedef struct {
  /* The seconds from one state to the next, given those of an iteration. Local. */
  double (*interval)(const Solver *solver, double iteration_seconds, void *context);
  /* The state holds until the function returns. */
  PetscErrorCode (*keep)(Solver *solver, const State *state, void *context);
  /* Fills in the header and the values for the given share, if it has a state. */
  PetscErrorCode (*fetch)(Solver *solver, State *state, bool *found, void *context);
  void *context;
  const char *name; /* of where it keeps them */
  /* It takes the first checkpoint at or past this iteration that gets verified anyway; 0: none. */
  PetscInt64 welcome;

  double kept_at; /* by MPI_Wtime() */
  bool due;
} Keeper;

/* Cheapest first. A state that goes to one goes to those before it too, so the first that has a
   state has the newest. */
enum { KEEPER_BUDDY, KEEPER_FILE, KEEPERS };

/* What a job has done, over all the solves that it took. */
typedef struct {
  int64_t counts[STATE_COUNTS]; /* by RpcgCount */
  double seconds;
} Totals;

typedef struct {
  Keeper keepers[KEEPERS];
  bool recovering; /* this solve takes over from one that lost a process */
  Totals earlier;  /* of the solves before it, if so */

  Fingerprint system; /* taken only for a restart file */
  bool interrupted;
  int file_error; /* of the last write */

  /* The ranks compare clocks only now and then, at an executed iteration that all know. */
  PetscInt64 next_poll, last_poll;
  double polled_at;
} HandOver;

/* ---- hand_over.c ---- */

/* Before anything can strike A or b. */
PetscErrorCode hand_over_begin(Solver *solver);
/* Polls after the next iteration, if there is a keeper. Not collective. */
void hand_over_poll_soon(Solver *solver);
/* For when `next_poll` is reached. Cuts the segment, if it may, when a keeper waits for a state. */
PetscErrorCode hand_over_poll(Solver *solver, Progress *progress);
/* The slot holds a verified checkpoint. `stop` is set if the solve is to end with it. */
PetscErrorCode hand_over_checkpoint(Solver *solver, int slot, bool *stop);
/* The same for the state in hand, outside the protocols. */
PetscErrorCode hand_over_in_hand(Solver *solver, bool *stop);
PetscErrorCode hand_over_end(Solver *solver);
/* Gives the state to the keepers before `end`. */
PetscErrorCode hand_over_state(Solver *solver, const State *state, int end);

/* ---- resume.c ---- */

/* Replaces the starting state by a keeper's, if there is one. */
PetscErrorCode solver_resume(Solver *solver);

/* ---- restart_file.c ---- */

/* Checks the restart file, if one is asked for, and sets up its keeper. */
PetscErrorCode restart_file_begin(Solver *solver);

/* ---- ordering.c ---- */

PetscErrorCode ordering_share(const Solver *solver, RowRange *share);
/* Whether the solve's rows are in another order than a state's. */
PetscErrorCode ordering_differs(const Solver *solver, bool *differs);
/* Reorders `count` vectors in place, from the solve's order to a state's or back. */
typedef enum { TO_STATE, TO_SOLVE } Direction;
PetscErrorCode ordering_apply(const Solver *solver, Direction direction, int count, double *values);

#endif
