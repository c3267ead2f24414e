/* A later state of a program's loop cannot be checked against anything, so a loop is known by how
   it began. */
#ifndef RPCG_SOLVE_LOOP_IDENTITY_H
#define RPCG_SOLVE_LOOP_IDENTITY_H

#include "linear/joined.h"
#include "solve/series.h"

/* At its first step. A may be NULL. Collective. */
PetscErrorCode loop_identify(Loop *loop, Mat A, const Joined *vectors);
/* Fails unless the vectors have the number and the lengths of those. Not collective. */
PetscErrorCode loop_check_layout(const Loop *loop, const Joined *vectors);
/* Before a solve, while the loop `awaits_matrix`. Fails if it has resumed from a state whose rows
   were in another order. Collective. */
PetscErrorCode loop_check_order(Loop *loop, Mat A);

#endif
