/* A Cholesky factor on rank 0, for matrices where that is cheap. */
#ifndef RPCG_PROBLEMS_CHOLESKY_H
#define RPCG_PROBLEMS_CHOLESKY_H

#include "pcg/compat.h"

typedef struct {
  Mat copy;   /* of the whole matrix, sequential */
  Mat factor; /* NULL on other ranks, if it would cost too much, or if a pivot is not positive */
} Cholesky;

/* Collective. */
PetscErrorCode cholesky_try_on_root(Mat matrix, Cholesky *cholesky);
PetscErrorCode cholesky_destroy(Cholesky *cholesky);

#endif
