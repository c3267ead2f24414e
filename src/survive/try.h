#ifndef RPCG_SURVIVE_TRY_H
#define RPCG_SURVIVE_TRY_H

#include "survive/ulfm.h"

/* As RpcgSurviveTry(), but on a duplicate of `comm`, which stays usable, and not at all if a rank
   is dead already. Only the first `workers` ranks run the task. The rest wait for the outcome. */
PetscErrorCode try_task(MPI_Comm comm, int workers, RpcgTask task, void *context, bool *completed);

#endif
