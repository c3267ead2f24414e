/* Model problems on a grid of N points a side, with zero values on the boundary around it. */
#ifndef RPCG_PROBLEMS_GENERATED_H
#define RPCG_PROBLEMS_GENERATED_H

#include "compat/petsc.h"

/* Whether `name` starts as one does: poisson2d:, poisson3d: or stencil27:. */
PetscBool generated_recognises(const char *name);
/* Collective. Each rank builds its own rows, with no communication of entries. */
PetscErrorCode generated_build(MPI_Comm comm, const char *name, Mat *matrix);

#endif
