/* The residual of a solution, from the matrix as it was given. All functions are collective. */
#ifndef RPCG_PROBLEMS_ALGEBRA_RESIDUAL_H
#define RPCG_PROBLEMS_ALGEBRA_RESIDUAL_H

#include "compat/petsc.h"

/* ‖D⁻¹r‖, which is in the units of x, and in which a row counts alike however it is scaled. */
PetscErrorCode residual_scaled_norm(Vec residual, Vec diagonal, PetscReal *norm);
/* Zeroes each entry that the rounding of x and of its own sum could explain. The matrix is AIJ. */
PetscErrorCode residual_drop_rounding(Mat matrix, Vec x, Vec residual);
/* r ← r − Ax, as if in twice the precision of a double. The matrix is AIJ. */
PetscErrorCode residual_subtract_exactly(Mat matrix, Vec x, Vec residual);

#endif
