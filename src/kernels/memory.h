/* Large arrays, aligned to a cache line, on huge pages where the system has them. */
#ifndef RPCG_KERNELS_MEMORY_H
#define RPCG_KERNELS_MEMORY_H

#include "compat/petsc.h"

/* `result` is the address of a pointer, as for PetscMalloc(). The contents are undefined. */
PetscErrorCode memory_allocate(size_t bytes, void *result);
/* Takes NULL too. */
void memory_free(void *array);
/* Moves a new vector of PETSc's to huge pages, which makes long passes over it faster, and leaves
   its contents undefined. Vectors on a device stay as they are. Not collective. */
PetscErrorCode memory_move_to_huge_pages(Vec vector);

#endif
