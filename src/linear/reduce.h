/* Reductions whose result is the same on every rank, even if a fault strikes one rank's message.
   Ranks branch on such results, and two that branched apart would wait for each other for ever. So
   each number travels three times in one message, and every bit is put to the vote. */
#ifndef RPCG_LINEAR_REDUCE_H
#define RPCG_LINEAR_REDUCE_H

#include "compat/petsc.h"
#include "linear/tap.h"

enum { REDUCE_COPIES = 3 };

/* As MPI_Allreduce() in place, for a type of eight bytes. The tap, or NULL, sees the copies before
   the vote. Collective. */
PetscErrorCode reduce_by_vote(MPI_Comm comm, MPI_Datatype type, MPI_Op operation, void *values,
                              int count, const Tap *tap);

#endif
