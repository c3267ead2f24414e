#include "linear/cycle_smoother.h"

#include "kernels/kernels.h"
#include "linear/cycle_noise.h"

#include <stdbool.h>

/* The fit is made to sketches: entry i of a vector is added to entry i mod SKETCH of its sketch.
   That keeps any linear relation between vectors, and costs one pass and no storage. */
enum { SKETCH = 64 };

/* The relative misfit that rounding explains. True polynomials reach 1e-14. */
static const double MISFIT = 1e-11;

typedef struct {
  double down[SKETCH], up[SKETCH];           /* of each smoother's result for b */
  double powers[SMOOTHER_MAX_TERMS][SKETCH]; /* of (D⁻¹A)ᵏD⁻¹b */
  double bad_rows;                           /* where D⁻¹ is not positive and finite */
} Sketches;

PetscErrorCode smoother_examine(KSP ksp, const char **refusal) {
  PC pc = NULL;
  Mat A = NULL;
  MatNullSpace null_space = NULL;
  PetscBool polynomial = PETSC_FALSE, diagonal = PETSC_FALSE;
  PetscInt steps = 0;
  PetscFunctionBegin;
  PetscCall(KSPGetPC(ksp, &pc));
  PetscCall(KSPGetOperators(ksp, &A, NULL));
  PetscCall(MatGetNullSpace(A, &null_space));
  PetscCall(KSPGetTolerances(ksp, NULL, NULL, NULL, &steps));
  PetscCall(
      PetscObjectTypeCompareAny((PetscObject)ksp, &polynomial, KSPCHEBYSHEV, KSPRICHARDSON, ""));
  PetscCall(PetscObjectTypeCompareAny((PetscObject)pc, &diagonal, PCJACOBI, PCNONE, ""));
  *refusal = !polynomial                  ? "its smoother is neither Chebyshev nor Richardson"
             : !diagonal                  ? "its smoother's preconditioner is not Jacobi"
             : steps < 1                  ? "its smoother takes no step"
             : steps > SMOOTHER_MAX_TERMS ? "its smoother takes more than six steps"
             : null_space                 ? "its smoother removes a null space"
                                          : NULL;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* ---- Sketching ---- */

/* With `weights` = D^½, under which D⁻¹A is symmetric, all rows count alike however A is scaled. */
static PetscErrorCode sketch(Vec vector, const double *weights, double sums[SKETCH]) {
  const double *values = NULL;
  PetscInt first = 0, end = 0;
  PetscFunctionBegin;
  PetscCall(VecGetOwnershipRange(vector, &first, &end));
  PetscCall(VecGetArrayRead(vector, &values));
  for (PetscInt row = first; row < end;) {
    const PetscInt place = row % SKETCH, count = PetscMin(SKETCH - place, end - row);
    for (PetscInt i = 0; i < count; i++)
      sums[place + i] += weights[row - first + i] * values[row - first + i];
    row += count;
  }
  PetscCall(VecRestoreArrayRead(vector, &values));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Sets D⁻¹, the weights, and b = D^½·noise. */
static PetscErrorCode start(KSP ksp, Vec diagonal, double *weights, Vec b, double *bad_rows) {
  PC pc = NULL;
  const double *d = NULL;
  double *values = NULL;
  PetscInt first = 0, end = 0;
  PetscFunctionBegin;
  PetscCall(KSPGetPC(ksp, &pc));
  PetscCall(VecSet(b, 1));
  PetscCall(PCApply(pc, b, diagonal));
  PetscCall(VecGetOwnershipRange(b, &first, &end));
  PetscCall(VecGetArrayRead(diagonal, &d));
  PetscCall(VecGetArrayWrite(b, &values));
  for (PetscInt i = 0; i < end - first; i++) {
    const bool good = isfinite(d[i]) && d[i] > 0;
    if (!good) ++*bad_rows;
    weights[i] = good ? 1 / sqrt(d[i]) : 0;
    values[i] = weights[i] * cycle_noise((uint64_t)first + (uint64_t)i);
  }
  PetscCall(VecRestoreArrayWrite(b, &values));
  PetscCall(VecRestoreArrayRead(diagonal, &d));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode smooth_from_zero(KSP ksp, Vec b, Vec x) {
  PetscBool nonzero = PETSC_FALSE;
  PetscFunctionBegin;
  PetscCall(KSPGetInitialGuessNonzero(ksp, &nonzero));
  PetscCall(KSPSetInitialGuessNonzero(ksp, PETSC_FALSE)); /* saves a product */
  PetscCall(KSPSolve(ksp, b, x));
  PetscCall(KSPSetInitialGuessNonzero(ksp, nonzero));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode take_sketches(KSP down, KSP up, Mat A, int terms, Vec diagonal, Vec b, Vec x,
                                    double *weights, Sketches *sketches) {
  PetscFunctionBegin;
  PetscCall(start(down, diagonal, weights, b, &sketches->bad_rows));
  PetscCall(smooth_from_zero(down, b, x));
  PetscCall(sketch(x, weights, sketches->down));
  if (up != down) PetscCall(smooth_from_zero(up, b, x));
  if (up != down) PetscCall(sketch(x, weights, sketches->up));
  for (int k = 0; k < terms; k++) {
    if (k) PetscCall(MatMult(A, x, b));
    PetscCall(VecPointwiseMult(x, diagonal, b));
    PetscCall(sketch(x, weights, sketches->powers[k]));
  }
  PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, sketches, sizeof *sketches / sizeof(double), MPI_DOUBLE,
                             MPI_SUM, PetscObjectComm((PetscObject)A)));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* ---- Fitting ---- */

static double norm(const double a[SKETCH]) {
  return sqrt(kernel_dot(SKETCH, a, a));
}

/* Takes from `a` its part along the unit vector `q`, and returns that part's length. */
static double project_out(const double q[SKETCH], double a[SKETCH]) {
  const double length = kernel_dot(SKETCH, q, a);
  kernel_residual(SKETCH, length, q, a);
  return length;
}

/* Least squares by modified Gram-Schmidt, with as few terms as fit: where A has few distinct
   eigenvalues, further powers depend on the first. Overwrites the sketches. */
static bool fit(Sketches *sketches, int most_terms, Smoother *smoother) {
  double r[SMOOTHER_MAX_TERMS][SMOOTHER_MAX_TERMS], *c = smoother->coefficients;
  const double allowed = MISFIT * norm(sketches->down);
  int terms = 0;
  for (; !(norm(sketches->down) <= allowed); terms++) {
    if (terms == most_terms) return false;
    double *q = sketches->powers[terms];
    for (int j = 0; j < terms; j++) r[j][terms] = project_out(sketches->powers[j], q);
    r[terms][terms] = norm(q);
    if (!(r[terms][terms] > 0)) return false;
    for (int i = 0; i < SKETCH; i++) q[i] /= r[terms][terms];
    c[terms] = project_out(q, sketches->down);
  }
  for (int k = terms - 1; k >= 0; k--) {
    for (int j = k + 1; j < terms; j++) c[k] -= r[k][j] * c[j];
    c[k] /= r[k][k];
  }
  smoother->terms = terms;
  return terms > 0;
}

static bool up_is_down(Sketches *sketches) {
  kernel_residual(SKETCH, 1, sketches->down, sketches->up);
  return norm(sketches->up) <= MISFIT * norm(sketches->down);
}

PetscErrorCode smoother_fit(KSP down, KSP up, Mat A, double *const work[SMOOTHER_WORK_VECTORS],
                            Smoother *smoother, const char **refusal) {
  MPI_Comm comm = PetscObjectComm((PetscObject)A);
  Vec diagonal = NULL, b = NULL, x = NULL;
  PetscInt rows = 0, n = 0, steps = 0;
  Sketches sketches = {0};
  PetscFunctionBegin;
  PetscCall(KSPSetUp(down));
  PetscCall(KSPGetTolerances(down, NULL, NULL, NULL, &steps));
  PetscCall(MatGetLocalSize(A, &rows, NULL));
  PetscCall(MatGetSize(A, &n, NULL));
  PetscCall(VecCreateMPIWithArray(comm, 1, rows, n, smoother->diagonal, &diagonal));
  PetscCall(VecCreateMPIWithArray(comm, 1, rows, n, work[0], &b));
  PetscCall(VecCreateMPIWithArray(comm, 1, rows, n, work[1], &x));
  PetscCall(take_sketches(down, up, A, (int)steps, diagonal, b, x, work[2], &sketches));
  PetscCall(VecDestroy(&diagonal));
  PetscCall(VecDestroy(&b));
  PetscCall(VecDestroy(&x));
  *refusal = sketches.bad_rows > 0                   ? "a level's diagonal is not positive"
             : up != down && !up_is_down(&sketches)  ? "it smooths otherwise up than down"
             : !fit(&sketches, (int)steps, smoother) ? "its smoother is not a polynomial"
                                                     : NULL;
  PetscFunctionReturn(PETSC_SUCCESS);
}
