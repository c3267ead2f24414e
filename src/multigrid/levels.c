/* Reads the levels of a PCMG. Its public functions give neither the shape of the cycle nor, without
   creating one, the second smoother, so this file uses its private header. */
#include "multigrid/levels.h"

#include "multigrid/inverse.h"
#include "operator/kinds.h"
#include "operator/matrix_arrays.h"
#include "packed/chain.h"

#include <petsc/private/pcmgimpl.h>

PetscErrorCode levels_finest_matrix(PC pc, Mat *A) {
  const PC_MG *mg = pc->data;
  return KSPGetOperators(mg->levels[mg->nlevels - 1]->smoothd, A, NULL);
}

/* ---- Copies ---- */

static PetscErrorCode update_matrix(Mat A, Packing packing, Level *level) {
  bool done = false;
  PetscFunctionBegin;
  if (level->A) PetscCall(packed_refill(level->A, A, &done));
  if (done) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(operator_destroy(&level->factor)); /* whose pattern may be out of date too */
  PetscCall(packed_destroy(&level->A));
  PetscCall(packed_create(A, packing, &level->A));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Gives a new reference to the matrix, or to a conversion: to AIJ on the host, or to A's type on
   the device. */
static PetscErrorCode as_aij(const Cycle *cycle, Mat A, Mat given, Mat *result) {
  MatType type = MATAIJ;
  PetscFunctionBegin;
  *result = given;
  bool serves = cycle->on->remote ? device_holds(given) : HAS_TYPE(given, MATSEQAIJ, MATMPIAIJ);
  PetscCall(ranks_agree(cycle->comm, &serves));
  if (serves) PetscFunctionReturn(PetscObjectReference((PetscObject)given));
  PetscCall(MatConvert(given, type, MAT_INITIAL_MATRIX, result));
  PetscCall(MatGetType(A, &type));
  if (cycle->on->remote) PetscCall(MatConvert(*result, type, MAT_INPLACE_MATRIX, result));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static Packing packing_of(const Cycle *cycle, bool insist) {
  return (Packing){insist, cycle->single, .slack = PACKED_SLACK, .on_device = cycle->on->remote};
}

/* PCMG takes the interpolation or its transpose, and tells them apart by their shapes. */
static PetscErrorCode update_transfer(const Cycle *cycle, Mat A, Mat given, Level *level) {
  const Packing packing = packing_of(cycle, true);
  Digest state = {0};
  Mat transpose = NULL;
  PetscInt n = 0, given_rows = 0;
  PetscFunctionBegin;
  PetscCall(matrix_digest_state(given, &state));
  bool same = level->P && digest_equal(state, level->P_state);
  level->P_state = state;
  PetscCall(ranks_agree(cycle->comm, &same)); /* a state can rise on one rank alone */
  if (same) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(packed_destroy(&level->P));
  PetscCall(packed_destroy(&level->R));
  PetscCall(MatGetSize(A, &n, NULL));
  PetscCall(MatGetSize(given, &given_rows, NULL));
  Packed **as_given = given_rows == n ? &level->P : &level->R;
  Packed **transposed = given_rows == n ? &level->R : &level->P;
  PetscCall(as_aij(cycle, A, given, &given));
  PetscCall(MatTranspose(given, MAT_INITIAL_MATRIX, &transpose));
  PetscCall(packed_create(transpose, packing, transposed));
  PetscCall(MatDestroy(&transpose));
  PetscCall(packed_create(given, packing, as_given));
  PetscCall(MatDestroy(&given));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode update_factor(const Cycle *cycle, KSP smoother, Mat A, Level *level,
                                    const char **refusal) {
  Source source = {.A = A, .insist = true, .keep_double = !cycle->single};
  const char *unused = NULL;
  bool done = false;
  PetscFunctionBegin;
  if (level->smoother.is_diagonal) PetscFunctionReturn(operator_destroy(&level->factor));
  if (cycle->on->remote) {
    *refusal = "on a device, its smoother's preconditioner must be Jacobi";
    PetscFunctionReturn(PETSC_SUCCESS);
  }
  PetscCall(KSPGetPC(smoother, &source.pc));
  PetscCall(MatCreateVecs(A, &source.model, NULL));
  if (level->factor) PetscCall(level->factor->ops->refill(level->factor, &source, &done));
  if (!done) PetscCall(operator_destroy(&level->factor));
  if (!done) PetscCall(factor_create(&source, &level->factor, &unused));
  PetscCall(VecDestroy(&source.model));
  if (!level->factor) *refusal = "its smoother's preconditioner cannot be packed";
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* ---- Levels ---- */

static PetscErrorCode level_free(const Cycle *cycle, Level *level) {
  PetscFunctionBegin;
  backend_free(cycle->on, level->vectors[0]);
  PetscCall(operator_destroy(&level->factor));
  PetscCall(packed_destroy(&level->A));
  PetscCall(packed_destroy(&level->P));
  PetscCall(packed_destroy(&level->R));
  *level = (Level){0};
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* One array holds the vectors and the diagonal, so that each is the slack of those before it. On
   the host, a vector that the cycle does not use takes up no memory. */
static PetscErrorCode allocate_vectors(const BackendOps *on, size_t rows, size_t count,
                                       Level *level) {
  enum { LINE = 8, PAGE = 512 }; /* in doubles */
  /* Equal entries of the vectors lie in different sets of the cache. */
  const size_t stride = (rows + PAGE - 1) / PAGE * PAGE + 5L * LINE;
  double *array = NULL;
  PetscFunctionBegin;
  if (level->vectors[count - 1] && level->rows == rows) PetscFunctionReturn(PETSC_SUCCESS);
  backend_free(on, level->vectors[0]);
  PetscCall(PetscArrayzero(level->vectors, LEVEL_VECTORS));
  const size_t slack = on->remote ? 0 : PACKED_SLACK;
  PetscCall(backend_allocate(on, (count * stride + slack) * sizeof *array, &array));
  level->memory = on->remote;
  for (size_t i = 0; i < count; i++) level->vectors[i] = array + i * stride;
  level->rows = rows;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode update_shape(const Cycle *cycle, const PC_MG_Levels *given, Level *level) {
  Mat A = NULL;
  PetscInt rows = 0, terms = 0;
  PetscFunctionBegin;
  PetscCall(KSPGetOperators(given->smoothd, &A, NULL));
  PetscCall(MatGetLocalSize(A, &rows, NULL));
  PetscCall(KSPGetTolerances(given->smoothd, NULL, NULL, NULL, &terms));
  const bool needs_few = cycle->on->remote && given->level == cycle->count - 1 && terms <= 2;
  PetscCall(allocate_vectors(cycle->on, (size_t)rows, needs_few ? LEVEL_B : LEVEL_VECTORS, level));
  level->smoother.diagonal = level->vectors[LEVEL_DIAGONAL];
  level->twice = given->level > 1 && given->cycles == PC_MG_CYCLE_W;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A smoother's first call in a cycle starts from zero. */
static PetscErrorCode fit_first_call(KSP ksp, Vec b, Vec x, void *context) {
  Level *level = context;
  PetscFunctionBegin;
  PetscCall(KSPSetPostSolve(ksp, NULL, NULL));
  PetscCall(smoother_fit(ksp, b, x, level->memory, &level->smoother, &level->misfit));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The hooks are free, since a watched smoother is refused. None may outlast an error. */
static PetscErrorCode apply_and_fit(PC pc, Vec b, Vec z, Cycle *cycle) {
  const PC_MG *mg = pc->data;
  PetscFunctionBegin;
  for (int l = 1; l < cycle->count; l++)
    PetscCall(KSPSetPostSolve(mg->levels[l]->smoothd, fit_first_call, &cycle->levels[l]));
  const PetscErrorCode error = PCApply(pc, b, z);
  for (int l = 1; l < cycle->count; l++)
    PetscCall(KSPSetPostSolve(mg->levels[l]->smoothd, NULL, NULL));
  PetscCall(error);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode levels_update_smoothers(PC pc, Vec b, Vec z, Cycle *cycle, const char **refusal) {
  const PC_MG *mg = pc->data;
  PetscFunctionBegin;
  if (cycle->count != mg->nlevels) {
    PetscCall(levels_free(cycle));
    PetscCall(PetscCalloc1(mg->nlevels, &cycle->levels));
    cycle->count = (int)mg->nlevels;
  }
  for (int l = 0; l < cycle->count; l++)
    PetscCall(update_shape(cycle, mg->levels[l], &cycle->levels[l]));
  PetscCall(apply_and_fit(pc, b, z, cycle));
  *refusal = NULL;
  for (int l = 1; l < cycle->count && !*refusal; l++) *refusal = cycle->levels[l].misfit;
  const PC_MG_Levels *coarsest = mg->levels[0];
  PetscCall(coarse_take(&cycle->coarse, coarsest->smoothd, coarsest->b, coarsest->x,
                        cycle->levels[cycle->count - 1].rows));
  bool inverts = cycle->on->remote && !*refusal && device_holds(pc->pmat);
  if (cycle->on->remote) PetscCall(ranks_agree(cycle->comm, &inverts));
  if (inverts)
    PetscCall(inverse_create(coarsest->smoothd, coarsest->b, coarsest->x,
                             ((PetscObject)pc->pmat)->type_name, &cycle->coarse.inverse));
  size_t most_rows = 0;
  for (int l = 0; l < cycle->count; l++) most_rows = PetscMax(most_rows, cycle->levels[l].rows);
  PetscCall(PetscFree(cycle->chain_work));
  PetscCall(PetscMalloc1(chain_work_bytes(most_rows) + 1, &cycle->chain_work));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode levels_update_copies(const Source *source, bool single, Cycle *cycle,
                                    const char **refusal) {
  const PC_MG *mg = source->pc->data;
  PetscFunctionBegin;
  for (int l = 1; l < cycle->count && single != cycle->single; l++) {
    PetscCall(packed_destroy(&cycle->levels[l].A));
    PetscCall(packed_destroy(&cycle->levels[l].P));
  }
  cycle->single = single;
  *refusal = NULL;
  for (int l = cycle->count - 1; l > 0 && !*refusal; l--) {
    Level *level = &cycle->levels[l];
    const bool insist = source->insist || l < cycle->count - 1;
    Mat A = NULL;
    PetscCall(KSPGetOperators(mg->levels[l]->smoothd, &A, NULL));
    PetscCall(update_matrix(A, packing_of(cycle, insist), level));
    if (level->A) PetscCall(update_transfer(cycle, A, mg->levels[l]->interpolate, level));
    if (level->A && level->P && level->R)
      PetscCall(update_factor(cycle, mg->levels[l]->smoothd, A, level, refusal));
    else
      *refusal = cycle->on->remote && (level->A || !device_holds(A))
                     ? "a level's matrix is not on the device"
                     : "the rows of A differ too much in length to be packed";
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode levels_free(Cycle *cycle) {
  PetscFunctionBegin;
  PetscCall(coarse_release(&cycle->coarse));
  for (int l = 0; l < cycle->count; l++) PetscCall(level_free(cycle, &cycle->levels[l]));
  PetscCall(PetscFree(cycle->levels));
  PetscCall(PetscFree(cycle->chain_work));
  cycle->count = 0;
  PetscFunctionReturn(PETSC_SUCCESS);
}
