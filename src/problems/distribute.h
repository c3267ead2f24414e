/* Rank 0 reads a file in batches and deals the entries to the ranks that own their rows, so that no
   rank holds more than its share. Collective. */
#ifndef RPCG_PROBLEMS_DISTRIBUTE_H
#define RPCG_PROBLEMS_DISTRIBUTE_H

#include "compat/petsc.h"

/* The matrix is AIJ, and the caller's. */
PetscErrorCode distribute_matrix(MPI_Comm comm, const char *path, Mat *matrix);
/* The file must have the length of `vector`. */
PetscErrorCode distribute_vector(const char *path, Vec vector);

#endif
