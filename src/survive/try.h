#ifndef RPCG_SURVIVE_TRY_H
#define RPCG_SURVIVE_TRY_H

#include "survive/ulfm.h"

/* As RpcgSurviveTry(), for a task that makes PETSc objects on its communicator. Only the first
   `workers` ranks run it, and the rest wait for the outcome. */
PetscErrorCode try_with_spares(MPI_Comm comm, int workers, RpcgTask task, void *context,
                               MPI_Comm *survivors);

#endif
