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

/* SLEPc solves Ax = λBx with the operator B⁻¹A in the inner product of B. With B = A, and the
   preconditioner in place of B's inverse, that is M⁻¹A where it is self-adjoint. */
static PetscErrorCode extreme_preconditioned(Mat matrix, PC pc, EPSWhich which,
                                             SpectrumEffort effort, Eigenvalue *result) {
  EPS eps;
  ST transform;
  KSP inverse;
  PetscFunctionBeginUser;
  PetscCall(EPSCreate(PetscObjectComm((PetscObject)matrix), &eps));
  PetscCall(EPSSetOperators(eps, matrix, matrix));
  PetscCall(EPSSetProblemType(eps, EPS_GHEP));
  PetscCall(EPSSetPurify(eps, PETSC_FALSE));
  PetscCall(EPSGetST(eps, &transform));
  PetscCall(STGetKSP(transform, &inverse));
  PetscCall(KSPSetType(inverse, KSPPREONLY));
  PetscCall(KSPSetPC(inverse, pc));
  PetscCall(KSPSetReusePreconditioner(inverse, PETSC_TRUE));
  PetscCall(find_extreme(&eps, which, effort, result));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode apply_inverse(Mat inverse, Vec in, Vec out) {
  Mat factor;
  PetscFunctionBeginUser;
  PetscCall(MatShellGetContext(inverse, (void *)&factor));
  PetscCall(MatSolve(factor, in, out));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The value is NaN if there is no factor. */
static PetscErrorCode smallest_by_inverse(Mat matrix, SpectrumEffort effort, Eigenvalue *result) {
  Mat factor, inverse;
  PetscInt rows;
  PetscFunctionBeginUser;
  *result = (Eigenvalue){NAN, PETSC_FALSE};
  PetscCall(cholesky_try_on_root(matrix, &factor));
  if (factor) {
    PetscCall(MatGetSize(matrix, &rows, NULL));
    PetscCall(MatCreateShell(PETSC_COMM_SELF, rows, rows, rows, rows, factor, &inverse));
    PetscCall(MatShellSetOperation(inverse, MATOP_MULT, (void *)apply_inverse));
    PetscCall(extreme_of_matrix(inverse, EPS_LARGEST_REAL, effort, result));
    result->value = 1 / result->value;
    PetscCall(MatDestroy(&inverse));
    PetscCall(MatDestroy(&factor));
  }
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
    PetscCall(extreme_preconditioned(matrix, pc, EPS_LARGEST_REAL, effort, &spectrum->largest));
    PetscCall(extreme_preconditioned(matrix, pc, EPS_SMALLEST_REAL, effort, &spectrum->smallest));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}
