/* The entries that one rank has been dealt, and their assembly. */
#ifndef RPCG_PROBLEMS_TRIPLETS_H
#define RPCG_PROBLEMS_TRIPLETS_H

#include "compat/petsc.h"

typedef struct {
  PetscInt row, column; /* global */
  PetscScalar value;
} Triplet;

typedef struct {
  Triplet *items;
  size_t count, capacity;
} Triplets;

/* Makes room for `more`. Returns NULL, or why there is none. */
const char *triplets_reserve(Triplets *triplets, size_t more);
void triplets_free(Triplets *triplets);

/* Collective. Both free the triplets, and sum duplicates in an order that does not depend on the
   number of ranks. `path` is for the complaint if such a sum overflows. */
PetscErrorCode triplets_to_matrix(Triplets *triplets, MPI_Comm comm, const char *path,
                                  PetscInt first_row, PetscInt local_rows, Mat *matrix);
PetscErrorCode triplets_to_vector(Triplets *triplets, const char *path, Vec vector);

#endif
