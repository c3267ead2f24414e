#include "multigrid/smoother.h"

#include "kernels/kernels.h"

/* The fit is made to sketches: entry i of a vector is added to entry i mod SKETCH of its sketch.
   That keeps any linear relation between vectors, and costs one pass and no storage. */
enum { SKETCH = 64 };

/* The relative misfit that rounding explains. True polynomials reach 1e-14. */
static const double MISFIT = 1e-11;

typedef struct {
  double result[SKETCH];                     /* of the smoother's result for b */
  double powers[SMOOTHER_MAX_TERMS][SKETCH]; /* of (BA)ᵏBb */
  double bad_rows;                           /* where D⁻¹ is not positive and finite */
} Sketches;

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

/* Sets D⁻¹ and the weights. */
static PetscErrorCode read_diagonal(PC pc, Mat A, Vec ones, Vec diagonal, double *weights,
                                    double *bad_rows) {
  const double *d = NULL;
  PetscInt rows = 0;
  PetscFunctionBegin;
  if (HAS_TYPE(pc, PCJACOBI, PCNONE)) {
    PetscCall(VecSet(ones, 1));
    PetscCall(PCApply(pc, ones, diagonal));
  } else {
    PetscCall(MatGetDiagonal(A, diagonal));
    PetscCall(VecReciprocal(diagonal));
  }
  PetscCall(VecGetLocalSize(diagonal, &rows));
  PetscCall(VecGetArrayRead(diagonal, &d));
  for (PetscInt i = 0; i < rows; i++) {
    const bool good = isfinite(d[i]) && d[i] > 0;
    if (!good) ++*bad_rows;
    weights[i] = good ? 1 / sqrt(d[i]) : 0;
  }
  PetscCall(VecRestoreArrayRead(diagonal, &d));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode sketch_powers(PC pc, Mat A, Vec b, int terms, Vec power, Vec product,
                                    const double *weights, Sketches *sketches) {
  MatNullSpace null_space = NULL;
  PetscFunctionBegin;
  PetscCall(MatGetNullSpace(A, &null_space));
  for (int k = 0; k < terms; k++) {
    if (k) PetscCall(MatMult(A, power, product));
    PetscCall(PCApply(pc, k ? product : b, power));
    if (null_space) PetscCall(MatNullSpaceRemove(null_space, power));
    PetscCall(sketch(power, weights, sketches->powers[k]));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* ---- Fitting ---- */

static double norm(const double a[SKETCH]) {
  return sqrt(kernels()->dot(SKETCH, a, a));
}

/* Takes from `a` its part along the unit vector `q`, and returns that part's length. */
static double project_out(const double q[SKETCH], double a[SKETCH]) {
  const double length = kernels()->dot(SKETCH, q, a);
  kernels()->residual(SKETCH, length, q, a);
  return length;
}

/* Least squares by modified Gram-Schmidt, with as few terms as fit: where A has few distinct
   eigenvalues, further powers depend on the first. Overwrites the sketches. */
static bool fit(Sketches *sketches, int most_terms, Smoother *smoother) {
  double r[SMOOTHER_MAX_TERMS][SMOOTHER_MAX_TERMS], *c = smoother->coefficients;
  const double allowed = MISFIT * norm(sketches->result);
  int terms = 0;
  for (; !(norm(sketches->result) <= allowed); terms++) {
    if (terms == most_terms) return false;
    double *q = sketches->powers[terms];
    for (int j = 0; j < terms; j++) r[j][terms] = project_out(sketches->powers[j], q);
    r[terms][terms] = norm(q);
    if (!(r[terms][terms] > 0)) return false;
    for (int i = 0; i < SKETCH; i++) q[i] /= r[terms][terms];
    c[terms] = project_out(q, sketches->result);
  }
  for (int k = terms - 1; k >= 0; k--) {
    for (int j = k + 1; j < terms; j++) c[k] -= r[k][j] * c[j];
    c[k] /= r[k][k];
  }
  smoother->terms = terms;
  return terms > 0;
}

PetscErrorCode smoother_fit(KSP ksp, Vec b, Vec x, const Remote *memory, Smoother *smoother,
                            const char **refusal) {
  MPI_Comm comm = comm_of(ksp);
  Vec diagonal = NULL, power = NULL;
  PetscInt rows = 0, steps = 0;
  const double *d = NULL;
  double *weights = NULL;
  Sketches sketches = {0};
  Mat A = NULL;
  PC pc = NULL;
  PetscFunctionBegin;
  PetscCall(KSPGetPC(ksp, &pc));
  smoother->is_diagonal = HAS_TYPE(pc, PCJACOBI, PCNONE);
  PetscCall(KSPGetOperators(ksp, &A, NULL));
  PetscCall(KSPGetTolerances(ksp, NULL, NULL, NULL, &steps));
  PetscCall(MatGetLocalSize(A, &rows, NULL));
  PetscCall(VecDuplicate(b, &diagonal));
  PetscCall(VecDuplicate(b, &power));
  PetscCall(PetscMalloc1(rows, &weights));
  PetscCall(read_diagonal(pc, A, power, diagonal, weights, &sketches.bad_rows));
  PetscCall(VecGetArrayRead(diagonal, &d));
  PetscCall(remote_copy(memory, smoother->diagonal, d, (size_t)rows * sizeof *d));
  PetscCall(VecRestoreArrayRead(diagonal, &d));
  PetscCall(sketch(x, weights, sketches.result));
  PetscCall(sketch_powers(pc, A, b, (int)steps, power, diagonal, weights, &sketches));
  PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, &sketches, sizeof sketches / sizeof(double), MPI_DOUBLE,
                             MPI_SUM, comm));
  PetscCall(VecDestroy(&diagonal));
  PetscCall(VecDestroy(&power));
  PetscCall(PetscFree(weights));
  *refusal = sketches.bad_rows > 0                   ? "a level's diagonal is not positive"
             : !fit(&sketches, (int)steps, smoother) ? "its smoother is not a polynomial"
                                                     : NULL;
  PetscFunctionReturn(PETSC_SUCCESS);
}
