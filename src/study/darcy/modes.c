#include "study/darcy/modes.h"

#include <petscdt.h>
#include <slepceps.h>

/* Short enough for k to vary across the square, long enough for 8 modes to describe it. */
static const double CORRELATION_LENGTH = 0.3;

static double kernel(double x, double y) {
  const double distance = (x - y) / CORRELATION_LENGTH;
  return exp(-distance * distance / 2);
}

/* Nyström's formula, φ(x) = Σ w_j K(x, x_j) φ(x_j) / μ, is one smooth function for all meshes. */
double darcy_modes_factor(const DarcyModes *modes, int factor, double x) {
  double sum = 0;
  for (int j = 0; j < DARCY_NODES; j++)
    sum += modes->coefficients[factor][j] * kernel(x, modes->nodes[j]);
  return sum;
}

/* With Gauss's weights W, the symmetric matrix W^½ K W^½ has the eigenvectors W^½ φ. */
static PetscErrorCode compute_factors(DarcyModes *modes) {
  double weights[DARCY_NODES], entries[DARCY_NODES][DARCY_NODES];
  Mat matrix;
  Vec vector;
  EPS eps;
  PetscFunctionBeginUser;
  PetscCall(PetscDTGaussQuadrature(DARCY_NODES, 0, 1, modes->nodes, weights));
  for (int i = 0; i < DARCY_NODES; i++)
    for (int j = 0; j < DARCY_NODES; j++)
      entries[i][j] = sqrt(weights[i] * weights[j]) * kernel(modes->nodes[i], modes->nodes[j]);
  PetscCall(MatCreateSeqDense(PETSC_COMM_SELF, DARCY_NODES, DARCY_NODES, *entries, &matrix));
  PetscCall(MatCreateVecs(matrix, &vector, NULL));
  PetscCall(EPSCreate(PETSC_COMM_SELF, &eps));
  PetscCall(EPSSetOperators(eps, matrix, NULL));
  PetscCall(EPSSetProblemType(eps, EPS_HEP));
  PetscCall(EPSSetType(eps, EPSLAPACK));
  PetscCall(EPSSetWhichEigenpairs(eps, EPS_LARGEST_REAL));
  PetscCall(EPSSetDimensions(eps, DARCY_FACTORS, PETSC_DEFAULT, PETSC_DEFAULT));
  PetscCall(EPSSolve(eps));
  for (int factor = 0; factor < DARCY_FACTORS; factor++) {
    const PetscScalar *values;
    PetscCall(EPSGetEigenpair(eps, factor, &modes->eigenvalues[factor], NULL, vector, NULL));
    PetscCall(VecGetArrayRead(vector, &values));
    const double scale = copysign(1 / sqrt(modes->eigenvalues[factor]), values[0]);
    for (int j = 0; j < DARCY_NODES; j++)
      modes->coefficients[factor][j] = scale * sqrt(weights[j]) * values[j];
    PetscCall(VecRestoreArrayRead(vector, &values));
  }
  PetscCall(EPSDestroy(&eps));
  PetscCall(VecDestroy(&vector));
  PetscCall(MatDestroy(&matrix));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The two modes of a pair have the same product to the bit, so the lower factor in x goes first. */
static void choose_largest(DarcyModes *modes) {
  int next_y[DARCY_FACTORS] = {0};
  for (int mode = 0; mode < modes->count; mode++) {
    double largest = 0;
    for (int x = 0; x < DARCY_FACTORS; x++) {
      if (next_y[x] == DARCY_FACTORS) continue;
      const double eigenvalue = modes->eigenvalues[x] * modes->eigenvalues[next_y[x]];
      if (eigenvalue <= largest) continue;
      largest = eigenvalue;
      modes->along_x[mode] = x;
    }
    modes->along_y[mode] = next_y[modes->along_x[mode]]++;
  }
}

PetscErrorCode darcy_modes_compute(int count, DarcyModes *modes) {
  PetscFunctionBeginUser;
  *modes = (DarcyModes){.count = count};
  PetscCall(compute_factors(modes));
  choose_largest(modes);
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* All the eigenvalues sum to the covariance's trace, which is 1. */
double darcy_modes_share(const DarcyModes *modes) {
  double sum = 0;
  for (int mode = 0; mode < modes->count; mode++)
    sum += modes->eigenvalues[modes->along_x[mode]] * modes->eigenvalues[modes->along_y[mode]];
  return sum;
}
