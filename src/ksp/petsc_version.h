#ifndef RPCG_KSP_PETSC_VERSION_H
#define RPCG_KSP_PETSC_VERSION_H

#include "compat/petsc.h"

/* Fails if the process holds another PETSc than the one that this library was built for, after
   naming both on standard error. Not collective. */
PetscErrorCode petsc_version_check(void);

#endif
