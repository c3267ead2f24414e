#include "problems/spectrum.h"

#include <slepceps.h>

#include "problems/cholesky.h"

/* Twice SLEPc's default, which restarts too often for the clustered ends of a Laplacian. */
enum { BASIS_SIZE = 32 };

static PetscErrorCode note_estimate(EPS eps, PetscInt iteration, PetscInt converged,
                                    PetscScalar real[], PetscScalar imaginary[], PetscReal errors[],
                                    PetscInt count, void *estimate) {
  (void)eps, (void)iteration, (void)converged, (void)imaginary, (void)errors;
  if (count > 0) *(PetscReal *)estimate = real[0];
  return PETSC_SUCCESS;
}

/* Solves the problem that `eps` holds, and destroys it. */
static PetscErrorCode find_extreme(EPS *eps, EPSWhich which, SpectrumEffort effort,
                                   Eigenvalue *result) {
  PetscInt rows, converged;
  Mat matrix;
  PetscFunctionBeginUser;
  result->value = NAN;
  PetscCall(EPSGetOperators(*eps, &matrix, NULL));
  PetscCall(MatGetSize(matrix, &rows, NULL));
  PetscCall(EPSSetWhichEigenpairs(*eps, which));
  PetscCall(EPSSetDimensions(*eps, 1, PetscMin(rows, BASIS_SIZE), PETSC_DEFAULT));
  PetscCall(EPSSetTolerances(*eps, effort.tolerance, effort.restarts));
  PetscCall(EPSMonitorSet(*eps, note_estimate, &result->value, NULL));
  PetscCall(EPSSolve(*eps));
  PetscCall(EPSGetConverged(*eps, &converged));
  result->converged = converged > 0 ? PETSC_TRUE : PETSC_FALSE;
  if (converged) PetscCall(EPSGetEigenvalue(*eps, 0, &result->value, NULL));
  PetscCall(EPSDestroy(eps));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode extreme_of_matrix(Mat matrix, EPSWhich which, SpectrumEffort effort,
                                        Eigenvalue *result) {
  EPS eps;
  PetscFunctionBeginUser;
  PetscCall(EPSCreate(PetscObjectComm((PetscObject)matrix), &eps));
  PetscCall(EPSSetOperators(eps, matrix, NULL));
  PetscCall(EPSSetProblemType(eps, EPS_HEP));
  PetscCall(find_extreme(&eps, which, effort, result));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* An operator with the eigenvalues wanted: M⁻¹A, or without a preconditioner the factor's inverse.
 */
typedef struct {
  Mat matrix;
  PC pc;
  Vec product;
} Operator;

static PetscErrorCode apply_operator(ST transform, Vec in, Vec out) {
  Operator *op;
  PetscFunctionBeginUser;
  PetscCall(STShellGetContext(transform, (void *)&op));
  if (op->pc) {
    PetscCall(MatMult(op->matrix, in, op->product));
    PetscCall(PCApply(op->pc, op->product, out));
  } else {
    PetscCall(MatSolve(op->matrix, in, out));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode keep_eigenvalues(ST transform, PetscInt count, PetscScalar real[],
                                       PetscScalar imaginary[]) {
  (void)transform, (void)count, (void)real, (void)imaginary;
  return PETSC_SUCCESS;
}

/* M⁻¹A is self-adjoint in the inner product of A, which SLEPc takes from the second matrix. */
static PetscErrorCode extreme_of_operator(Mat matrix, Operator *op, EPSWhich which,
                                          SpectrumEffort effort, Eigenvalue *result) {
  EPS eps;
  ST transform;
  PetscFunctionBeginUser;
  PetscCall(EPSCreate(PetscObjectComm((PetscObject)matrix), &eps));
  PetscCall(EPSSetOperators(eps, matrix, op->pc ? matrix : NULL));
  PetscCall(EPSSetProblemType(eps, op->pc ? EPS_GHEP : EPS_HEP));
  PetscCall(EPSSetPurify(eps, PETSC_FALSE));
  PetscCall(EPSGetST(eps, &transform));
  PetscCall(STSetType(transform, STSHELL));
  PetscCall(STShellSetContext(transform, op));
  PetscCall(STShellSetApply(transform, apply_operator));
  PetscCall(STShellSetBackTransform(transform, keep_eigenvalues));
  PetscCall(find_extreme(&eps, which, effort, result));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Leaves the result unconverged if there is no factor. */
static PetscErrorCode smallest_by_inverse(Mat matrix, SpectrumEffort effort, Eigenvalue *result) {
  Cholesky cholesky;
  PetscFunctionBeginUser;
  *result = (Eigenvalue){NAN, PETSC_FALSE};
  PetscCall(cholesky_try_on_root(matrix, &cholesky));
  if (cholesky.factor) {
    Operator inverse = {.matrix = cholesky.factor};
    PetscCall(extreme_of_operator(cholesky.copy, &inverse, EPS_LARGEST_REAL, effort, result));
    result->value = 1 / result->value;
  }
  PetscCall(cholesky_destroy(&cholesky));
  PetscCallMPI(
      MPI_Bcast(result, sizeof *result, MPI_BYTE, 0, PetscObjectComm((PetscObject)matrix)));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode spectrum_of_matrix(Mat matrix, SpectrumEffort effort, Spectrum *spectrum) {
  PetscFunctionBeginUser;
  PetscCall(extreme_of_matrix(matrix, EPS_LARGEST_REAL, effort, &spectrum->largest));
  PetscCall(smallest_by_inverse(matrix, effort, &spectrum->smallest));
  if (isnan(spectrum->smallest.value))
    PetscCall(extreme_of_matrix(matrix, EPS_SMALLEST_REAL, effort, &spectrum->smallest));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* For a diagonal M, M⁻¹A is similar to the sparse matrix M^−½ A M^−½. */
static PetscErrorCode spectrum_scaled(Mat matrix, PC pc, SpectrumEffort effort,
                                      Spectrum *spectrum) {
  Vec ones, scale;
  Mat scaled;
  PetscFunctionBeginUser;
  PetscCall(MatCreateVecs(matrix, &ones, &scale));
  PetscCall(VecSet(ones, 1));
  PetscCall(PCApply(pc, ones, scale));
  PetscCall(VecSqrtAbs(scale));
  PetscCall(MatDuplicate(matrix, MAT_COPY_VALUES, &scaled));
  PetscCall(MatDiagonalScale(scaled, scale, scale));
  PetscCall(spectrum_of_matrix(scaled, effort, spectrum));
  PetscCall(MatDestroy(&scaled));
  PetscCall(VecDestroy(&ones));
  PetscCall(VecDestroy(&scale));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Whether uᵀM⁻¹v = vᵀM⁻¹u, to a millionth of the bound that Cauchy and Schwarz give for both. */
static PetscErrorCode is_symmetric(Mat matrix, PC pc, PetscBool *symmetric) {
  static const PetscReal tolerance = 1e-6;
  Vec probes[2], image;
  PetscScalar products[2][2];
  PetscRandom random;
  PetscFunctionBeginUser;
  PetscCall(PetscRandomCreate(PetscObjectComm((PetscObject)matrix), &random));
  PetscCall(PetscRandomSetInterval(random, -1, 1));
  PetscCall(MatCreateVecs(matrix, &probes[0], &probes[1]));
  PetscCall(VecDuplicate(probes[0], &image));
  for (int i = 0; i < 2; i++) PetscCall(VecSetRandom(probes[i], random));
  for (int i = 0; i < 2; i++) {
    PetscCall(PCApply(pc, probes[i], image));
    PetscCall(VecMDot(image, 2, probes, products[i]));
  }
  const PetscReal bound = sqrt(fabs(products[0][0])) * sqrt(fabs(products[1][1]));
  *symmetric =
      fabs(products[0][1] - products[1][0]) <= tolerance * bound ? PETSC_TRUE : PETSC_FALSE;
  for (int i = 0; i < 2; i++) PetscCall(VecDestroy(&probes[i]));
  PetscCall(VecDestroy(&image));
  PetscCall(PetscRandomDestroy(&random));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode spectrum_preconditioned(Mat matrix, PC pc, SpectrumEffort effort, Spectrum *spectrum,
                                       PetscBool *symmetric) {
  PetscBool diagonal;
  PetscFunctionBeginUser;
  PetscCall(PetscObjectTypeCompareAny((PetscObject)pc, &diagonal, PCJACOBI, PCNONE, ""));
  PetscCall(is_symmetric(matrix, pc, symmetric));
  if (diagonal) {
    PetscCall(spectrum_scaled(matrix, pc, effort, spectrum));
  } else if (*symmetric) {
    Operator op = {.matrix = matrix, .pc = pc};
    PetscCall(MatCreateVecs(matrix, NULL, &op.product));
    PetscCall(extreme_of_operator(matrix, &op, EPS_LARGEST_REAL, effort, &spectrum->largest));
    PetscCall(extreme_of_operator(matrix, &op, EPS_SMALLEST_REAL, effort, &spectrum->smallest));
    PetscCall(VecDestroy(&op.product));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}
