#ifndef RPCG_SURVIVE_TRY_H
#define RPCG_SURVIVE_TRY_H

#include "survive/ulfm.h"

/* As RpcgSurviveTry(), but only the first `workers` ranks run the task. The rest wait for the
   outcome. */
PetscErrorCode try_task(MPI_Comm comm, int workers, RpcgTask task, void *context, bool *completed);

#endif
