/* A program's loop of many solves. Its own vectors take the place of a solve's state with the
   keepers, as a step begins. */
#ifndef RPCG_SOLVE_LOOP_H
#define RPCG_SOLVE_LOOP_H

#include "linear/joined.h"
#include "solve/run.h"

/* See KSPRpcgBeginStep(). A is the KSP's matrix if that can be applied, and else NULL. Collective.
 */
PetscErrorCode loop_begin_step(const Settings *settings, Run *run, Mat A, const Joined *vectors,
                               PetscInt *number);

#endif
