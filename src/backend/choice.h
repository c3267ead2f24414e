/* Which back end serves a system. */
#ifndef RPCG_BACKEND_CHOICE_H
#define RPCG_BACKEND_CHOICE_H

#include "backend/backend.h"

/* Makes it serve vectors like `model`, unless it does. On a device it runs rpcg's `kernels` if they
   are allowed, and if on every rank a trial has shown that they agree with PETSc's. Collective. */
PetscErrorCode backend_choose(Backend *backend, Vec model, bool kernels);

#endif
