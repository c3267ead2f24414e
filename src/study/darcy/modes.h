/* The Karhunen-Loève modes of a Gaussian field on the unit square, whose covariance is
   exp(−|x − y|² / 2λ²) with λ = 0.3.

   The covariance is a product of one kernel along x and the same along y, so each mode is a product
   of two factors: eigenfunctions of that kernel on [0, 1]. Their eigenvalues are simple, which
   leaves no choice of basis within the square's degenerate pairs. */
#ifndef RPCG_STUDY_DARCY_MODES_H
#define RPCG_STUDY_DARCY_MODES_H

#include "compat/petsc.h"

/* The 64 largest modes use 10 factors, whose eigenvalues stay above 1e-8. */
enum { DARCY_MAX_MODES = 64, DARCY_FACTORS = 12, DARCY_NODES = 32 };

typedef struct {
  int count;
  int along_x[DARCY_MAX_MODES], along_y[DARCY_MAX_MODES]; /* factors; the largest mode first */
  double eigenvalues[DARCY_FACTORS];
  double nodes[DARCY_NODES];
  double coefficients[DARCY_FACTORS][DARCY_NODES];
} DarcyModes;

/* Not collective: every rank finds the same modes by itself. */
PetscErrorCode darcy_modes_compute(int count, DarcyModes *modes);
/* √μ φ(x) for the factor's eigenpair (μ, φ), with ‖φ‖ = 1 and φ(0) > 0. */
double darcy_modes_factor(const DarcyModes *modes, int factor, double x);
/* The share of the field's variance that the modes hold. */
double darcy_modes_share(const DarcyModes *modes);

#endif
