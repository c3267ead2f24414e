/* Reads the levels of a PCMG. Its public functions give neither the shape of the cycle nor, without
   creating one, the second smoother, so this file alone uses its private header. */
#include "linear/cycle_levels.h"

#include "kernels/memory.h"
#include "linear/packed_chain.h"

#include <petsc/private/pcmgimpl.h>

/* ---- What can be run ---- */

static PetscErrorCode examine_matrix(Mat A, const char **refusal) {
  PetscBool stored = PETSC_FALSE;
  PetscFunctionBegin;
  PetscCall(PetscObjectTypeCompareAny((PetscObject)A, &stored, MATSEQAIJ, MATMPIAIJ, MATSEQBAIJ,
                                      MATMPIBAIJ, MATSEQSBAIJ, MATMPISBAIJ, MATSEQMAIJ, MATMPIMAIJ,
                                      ""));
  *refusal = stored ? NULL : "a level's matrix is not AIJ, BAIJ or SBAIJ";
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode examine_level(const PC_MG_Levels *level, const char **refusal) {
  Mat A = NULL;
  PetscFunctionBegin;
  PetscCall(KSPGetOperators(level->smoothd, &A, NULL));
  *refusal = level->restrct != level->interpolate ? "it restricts with a matrix of its own"
             : level->A && level->A != A          ? "it takes residuals with a matrix of its own"
             : level->cr                          ? "it uses compatible relaxation"
                                                  : NULL;
  if (!*refusal) PetscCall(smoother_examine(level->smoothd, refusal));
  if (!*refusal) PetscCall(smoother_examine(level->smoothu, refusal));
  if (!*refusal) PetscCall(examine_matrix(A, refusal));
  if (!*refusal) PetscCall(examine_matrix(level->interpolate, refusal));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode levels_examine(PC pc, const char **refusal) {
  const PC_MG *mg = pc->data;
  PetscBool direct = PETSC_FALSE;
  PetscFunctionBegin;
  *refusal = "it has only one level";
  if (!mg->levels || mg->nlevels < 2) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(PetscObjectTypeCompare((PetscObject)mg->levels[0]->smoothd, KSPPREONLY, &direct));
  *refusal = mg->am != PC_MG_MULTIPLICATIVE ? "it is not a V- or W-cycle"
             : mg->cyclesperpcapply != 1    ? "it runs several cycles at a time"
             : !direct                      ? "its coarsest solver iterates"
                                            : NULL;
  for (PetscInt l = mg->nlevels - 1; l > 0 && !*refusal; l--)
    PetscCall(examine_level(mg->levels[l], refusal));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode levels_finest_matrix(PC pc, Mat *A) {
  const PC_MG *mg = pc->data;
  return KSPGetOperators(mg->levels[mg->nlevels - 1]->smoothd, A, NULL);
}

/* ---- Copies ---- */

static PetscErrorCode version_of(Mat A, Version *version) {
  PetscFunctionBegin;
  PetscCall(PetscObjectGetId((PetscObject)A, &version->id));
  PetscCall(MatGetNonzeroState(A, &version->pattern));
  PetscCall(PetscObjectStateGet((PetscObject)A, &version->values));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A state can rise on one rank alone. Collective. */
static PetscErrorCode on_all_ranks(MPI_Comm comm, bool *holds) {
  int all = *holds;
  PetscFunctionBegin;
  PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, &all, 1, MPI_INT, MPI_LAND, comm));
  *holds = all;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode update_matrix(const Cycle *cycle, Mat A, PetscBool force, Level *level) {
  const Version old = level->A_version;
  PetscFunctionBegin;
  PetscCall(version_of(A, &level->A_version));
  bool done = level->A && old.id == level->A_version.id && old.pattern == level->A_version.pattern;
  PetscCall(on_all_ranks(cycle->comm, &done));
  if (done) PetscCall(packed_refill(level->A, A, &done));
  if (done) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(packed_destroy(&level->A));
  PetscCall(packed_create_with_slack(A, force, cycle->single, &level->A));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* PCMG takes the interpolation or its transpose, and tells them apart by their shapes. */
static PetscErrorCode update_transfer(const Cycle *cycle, Mat A, Mat given, Level *level) {
  const Version old = level->P_version;
  Mat transpose = NULL;
  PetscInt n = 0, given_rows = 0;
  PetscBool aij = PETSC_FALSE;
  PetscFunctionBegin;
  PetscCall(version_of(given, &level->P_version));
  bool same = level->P && old.id == level->P_version.id && old.values == level->P_version.values;
  PetscCall(on_all_ranks(cycle->comm, &same));
  if (same) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(packed_destroy(&level->P));
  PetscCall(packed_destroy(&level->R));
  PetscCall(MatGetSize(A, &n, NULL));
  PetscCall(MatGetSize(given, &given_rows, NULL));
  Packed **as_given = given_rows == n ? &level->P : &level->R;
  Packed **transposed = given_rows == n ? &level->R : &level->P;
  PetscCall(PetscObjectTypeCompareAny((PetscObject)given, &aij, MATSEQAIJ, MATMPIAIJ, ""));
  if (aij)
    PetscCall(PetscObjectReference((PetscObject)given));
  else
    PetscCall(MatConvert(given, MATAIJ, MAT_INITIAL_MATRIX, &given));
  PetscCall(MatTranspose(given, MAT_INITIAL_MATRIX, &transpose));
  PetscCall(packed_create_with_slack(transpose, PETSC_TRUE, cycle->single, transposed));
  PetscCall(MatDestroy(&transpose));
  PetscCall(packed_create_with_slack(given, PETSC_TRUE, cycle->single, as_given));
  PetscCall(MatDestroy(&given));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* ---- Levels ---- */

static PetscErrorCode level_free(Level *level) {
  PetscFunctionBegin;
  memory_free(level->vectors[0]);
  PetscCall(packed_destroy(&level->A));
  PetscCall(packed_destroy(&level->P));
  PetscCall(packed_destroy(&level->R));
  *level = (Level){0};
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* One array holds the vectors and the diagonal, so that each is the slack of those before it. A
   vector that the cycle does not use takes up no memory. */
static PetscErrorCode allocate_vectors(size_t rows, Level *level) {
  enum { LINE = 8, PAGE = 512 }; /* in doubles */
  /* Equal entries of the vectors lie in different sets of the cache. */
  const size_t stride = (rows + PAGE - 1) / PAGE * PAGE + 5L * LINE;
  double *array = NULL;
  PetscFunctionBegin;
  if (level->vectors[0] && level->rows == rows) PetscFunctionReturn(PETSC_SUCCESS);
  memory_free(level->vectors[0]);
  level->vectors[0] = NULL;
  PetscCall(memory_allocate((LEVEL_VECTORS * stride + PACKED_SLACK) * sizeof *array, &array));
  for (size_t i = 0; i < LEVEL_VECTORS; i++) level->vectors[i] = array + i * stride;
  level->rows = rows;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode update_coarsest(Cycle *cycle, KSP coarse) {
  Level *level = &cycle->levels[0];
  Mat A = NULL;
  PetscInt rows = 0;
  PetscFunctionBegin;
  PetscCall(PetscObjectReference((PetscObject)coarse));
  PetscCall(KSPDestroy(&cycle->coarse));
  cycle->coarse = coarse;
  PetscCall(KSPGetOperators(coarse, &A, NULL));
  PetscCall(MatGetLocalSize(A, &rows, NULL));
  PetscCall(allocate_vectors((size_t)rows, level));
  PetscCall(VecDestroy(&cycle->coarse_b));
  PetscCall(VecDestroy(&cycle->coarse_x));
  PetscCall(MatCreateVecs(A, &cycle->coarse_x, &cycle->coarse_b));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode levels_solve_coarsest(Cycle *cycle) {
  const Level *level = &cycle->levels[0];
  double *b = NULL;
  const double *x = NULL;
  PetscFunctionBegin;
  PetscCall(VecGetArrayWrite(cycle->coarse_b, &b));
  PetscCall(PetscArraycpy(b, level->vectors[LEVEL_B], level->rows));
  PetscCall(VecRestoreArrayWrite(cycle->coarse_b, &b));
  PetscCall(KSPSolve(cycle->coarse, cycle->coarse_b, cycle->coarse_x));
  PetscCall(VecGetArrayRead(cycle->coarse_x, &x));
  PetscCall(PetscArraycpy(level->vectors[LEVEL_OUT], x, level->rows));
  PetscCall(VecRestoreArrayRead(cycle->coarse_x, &x));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode update_smoother(const PC_MG_Levels *given, Level *level,
                                      const char **refusal) {
  Mat A = NULL;
  PetscInt rows = 0;
  PetscFunctionBegin;
  PetscCall(KSPGetOperators(given->smoothd, &A, NULL));
  PetscCall(MatGetLocalSize(A, &rows, NULL));
  PetscCall(allocate_vectors((size_t)rows, level));
  double *const *vectors = level->vectors;
  double *const work[] = {vectors[LEVEL_U], vectors[LEVEL_X], vectors[LEVEL_T]};
  level->smoother.diagonal = vectors[LEVEL_DIAGONAL];
  level->twice = given->level > 1 && given->cycles == PC_MG_CYCLE_W;
  PetscCall(smoother_fit(given->smoothd, given->smoothu, A, work, &level->smoother, refusal));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode levels_update_smoothers(PC pc, Cycle *cycle, const char **refusal) {
  const PC_MG *mg = pc->data;
  PetscFunctionBegin;
  if (cycle->count != mg->nlevels) {
    PetscCall(levels_free(cycle));
    PetscCall(PetscCalloc1(mg->nlevels, &cycle->levels));
    cycle->count = (int)mg->nlevels;
  }
  PetscCall(update_coarsest(cycle, mg->levels[0]->smoothd));
  *refusal = NULL;
  for (int l = 1; l < cycle->count && !*refusal; l++)
    PetscCall(update_smoother(mg->levels[l], &cycle->levels[l], refusal));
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
  for (int l = cycle->count - 1; l > 0; l--) {
    Level *level = &cycle->levels[l];
    const PetscBool force = source->insist || l < cycle->count - 1 ? PETSC_TRUE : PETSC_FALSE;
    Mat A = NULL;
    PetscCall(KSPGetOperators(mg->levels[l]->smoothd, &A, NULL));
    PetscCall(update_matrix(cycle, A, force, level));
    if (!level->A) {
      *refusal = "the rows of A differ too much in length to be packed";
      break;
    }
    PetscCall(update_transfer(cycle, A, mg->levels[l]->interpolate, level));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode levels_free(Cycle *cycle) {
  PetscFunctionBegin;
  PetscCall(VecDestroy(&cycle->coarse_b));
  PetscCall(VecDestroy(&cycle->coarse_x));
  PetscCall(KSPDestroy(&cycle->coarse));
  for (int l = 0; l < cycle->count; l++) PetscCall(level_free(&cycle->levels[l]));
  PetscCall(PetscFree(cycle->levels));
  PetscCall(PetscFree(cycle->chain_work));
  cycle->count = 0;
  PetscFunctionReturn(PETSC_SUCCESS);
}
