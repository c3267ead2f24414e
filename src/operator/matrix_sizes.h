/* How large the rows of a sparse matrix are, which bounds the rounding of its product. SBAIJ is
   read as its product reads it, with the mirror images of the entries that it stores. */
#ifndef RPCG_OPERATOR_MATRIX_SIZES_H
#define RPCG_OPERATOR_MATRIX_SIZES_H

#include "compat/petsc.h"

/* Σⱼ|aᵢⱼ| for each of this rank's rows of AIJ, BAIJ or SBAIJ. Collective. */
PetscErrorCode matrix_row_sums(Mat matrix, double *sums);
/* The most terms that this rank adds up for one row of a product, or for MPISBAIJ up to twice that.
   0 for other formats. Not collective. */
PetscErrorCode matrix_longest_row(Mat matrix, PetscInt *length);
/* Both, as an operator gives them. */
PetscErrorCode matrix_row_sizes(Mat matrix, Vec sums, PetscInt *longest);

#endif
