/* Runs a task in a fork of every rank, again and again from the same state, on one node.

   The children talk through the shared memory that MPI set up between their parents. The parents
   make no call of MPI meanwhile, and put that memory back as it was after each run. So a child may
   crash in the middle of a message. MPI must not copy straight between processes, which it would
   address by the parents' ids, nor use a network. */
#ifndef RPCG_BENCH_FLIPS_FORKS_H
#define RPCG_BENCH_FLIPS_FORKS_H

#include "allocations.h"
#include "compat/petsc.h"

enum { MOST_RANKS = 16 };

typedef enum { ENDING_RETURNED, ENDING_HUNG, ENDING_CRASHED } EndingKind;

typedef struct {
  EndingKind kind;
  int signal, status; /* of a crash: the one that ended the child, or else its exit status */
  Calls calls;        /* where it crashed or hung, if that could be told */
} Ending;

/* Replaces the handlers that PETSc and MPI have for crashes. Call it before any solve. */
PetscErrorCode forks_catch_crashes(void);
/* Collective, and the last use of MPI until the runs are over. `board` gets zeroed memory that all
   ranks and their children share. */
PetscErrorCode forks_prepare(size_t board_bytes, void *board);
/* Collective. Gives the ending of the first child that did not return PETSC_SUCCESS, if any. A
   child has hung after `patience` seconds of processor time. Unless `watched`, as in a debugger, it
   has also hung after many times that in real time, and what it prints is dropped. */
Ending forks_run(PetscErrorCode (*task)(void *context), void *context, double patience,
                 bool watched);
/* A barrier among the parents. */
void forks_wait(void);

#endif
