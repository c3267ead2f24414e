#include "inject/stored.h"

/* Random faults fall evenly on up to eight checkpoints, and nearly so on more. */
enum { CHECKPOINT_CHOICES = 840 };

static PetscErrorCode matrix_values(Mat matrix, double **values, uint64_t *count) {
  PetscBool parallel, aij, sbaij;
  MatInfo info;

  PetscFunctionBegin;
  PetscCall(PetscObjectTypeCompare((PetscObject)matrix, MATMPIAIJ, &parallel));
  if (parallel) PetscCall(MatGetDiagonalBlock(matrix, &matrix));
  PetscCall(PetscObjectTypeCompare((PetscObject)matrix, MATSEQAIJ, &aij));
  PetscCall(PetscObjectTypeCompare((PetscObject)matrix, MATSEQSBAIJ, &sbaij));
  if (!aij && !sbaij) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(MatGetInfo(matrix, MAT_LOCAL, &info));
  *count = (uint64_t)info.nz_used;
  if (aij) {
    const double *borrowed;
    PetscCall(MatSeqAIJGetArrayRead(matrix, &borrowed));
    *values = (double *)borrowed;
    PetscCall(MatSeqAIJRestoreArrayRead(matrix, &borrowed));
  } else {
    double *borrowed;
    PetscCall(MatSeqSBAIJGetArray(matrix, &borrowed));
    *values = borrowed;
    PetscCall(MatSeqSBAIJRestoreArray(matrix, &borrowed));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A read pointer, as a flip in memory raises no object's state. */
static PetscErrorCode vector_values(Vec vector, double **values) {
  const double *borrowed;

  PetscFunctionBegin;
  PetscCall(VecGetArrayRead(vector, &borrowed));
  *values = (double *)borrowed;
  PetscCall(VecRestoreArrayRead(vector, &borrowed));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* What PETSc lets one reach: a factor, that of the first local block, or the first coarse matrix.
 */
static PetscErrorCode preconditioner_matrix(PC pc, Mat *matrix) {
  PetscBool blocks, schwarz, factor, multigrid;
  PetscInt count = 0;
  KSP *parts, smoother;

  PetscFunctionBegin;
  *matrix = NULL;
  PetscCall(PetscObjectTypeCompare((PetscObject)pc, PCBJACOBI, &blocks));
  PetscCall(PetscObjectTypeCompare((PetscObject)pc, PCASM, &schwarz));
  if (blocks) PetscCall(PCBJacobiGetSubKSP(pc, &count, NULL, &parts));
  if (schwarz) PetscCall(PCASMGetSubKSP(pc, &count, NULL, &parts));
  if (count > 0) PetscCall(KSPGetPC(parts[0], &pc));

  PetscCall(
      PetscObjectTypeCompareAny((PetscObject)pc, &factor, PCICC, PCILU, PCCHOLESKY, PCLU, ""));
  if (factor) PetscCall(PCFactorGetMatrix(pc, matrix));
  PetscCall(PetscObjectTypeCompare((PetscObject)pc, PCGAMG, &multigrid));
  if (multigrid) PetscCall(PCMGGetLevels(pc, &count));
  if (multigrid && count > 1) {
    PetscCall(PCMGGetSmoother(pc, count - 2, &smoother));
    PetscCall(KSPGetOperators(smoother, matrix, NULL));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode preconditioner_values(const System *system, double **values,
                                            uint64_t *count) {
  Mat matrix;
  PC pc;

  PetscFunctionBegin;
  *count = 0;
  if (system->diagonal) {
    *count = system->plain_vectors ? system->n : 0;
    PetscCall(vector_values(system->diagonal, values));
    PetscFunctionReturn(PETSC_SUCCESS);
  }
  PetscCall(KSPGetPC(system->ksp, &pc));
  PetscCall(preconditioner_matrix(pc, &matrix));
  if (matrix) PetscCall(matrix_values(matrix, values, count));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode number_over_ranks(MPI_Comm comm, uint64_t count, Share *share) {
  PetscFunctionBegin;
  share->count = count;
  PetscCallMPI(MPI_Scan(&count, &share->first, 1, MPI_UINT64_T, MPI_SUM, comm));
  PetscCallMPI(MPI_Allreduce(&count, &share->total, 1, MPI_UINT64_T, MPI_SUM, comm));
  share->first -= count;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode stored_begin(Stored *stored, const System *system, const Checkpoints *checkpoints,
                            const FaultSettings *settings) {
  PetscInt first, total;

  PetscFunctionBegin;
  PetscCall(VecGetOwnershipRange(system->b, &first, NULL));
  PetscCall(VecGetSize(system->b, &total));
  *stored = (Stored){.system = system,
                     .checkpoints = checkpoints,
                     .rows = {(uint64_t)first, system->n, (uint64_t)total}};
  if (faults_involve(settings, TARGET_MATRIX))
    PetscCall(number_over_ranks(system->comm, system->blocks[0].count + system->blocks[1].count,
                                &stored->nonzeros));
  if (faults_involve(settings, TARGET_PC)) {
    double *values;
    uint64_t count;
    PetscCall(preconditioner_values(system, &values, &count));
    PetscCall(number_over_ranks(system->comm, count, &stored->preconditioner));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

uint64_t stored_size(const Stored *stored, Target target) {
  switch (target) {
  case TARGET_MATRIX:
    return stored->nonzeros.total * (stored->system->packed ? 2 : 1);
  case TARGET_PC:
    return stored->preconditioner.total;
  case TARGET_CHECKPOINT:
    return CHECKPOINT_VECTORS * stored->rows.total * CHECKPOINT_CHOICES;
  default: /* b */
    return stored->system->plain_vectors ? stored->rows.total : 0;
  }
}

/* Counts row by row and by global column, so that an index names one entry on any number of ranks.
   A row holds the outer block's entries left of the rank's columns, its own, and then the rest. */
static PetscErrorCode locate_nonzero(const Stored *stored, PetscInt k, double **value) {
  const System *system = stored->system;
  const Block *blocks = system->blocks;
  const PetscInt *starts[2], *columns[2];
  PetscInt rows, row = 0;
  PetscBool done;

  PetscFunctionBegin;
  *value = blocks[0].values + k;
  if (blocks[1].count == 0) PetscFunctionReturn(PETSC_SUCCESS);
  for (int i = 0; i < 2; i++)
    PetscCall(MatGetRowIJ(blocks[i].matrix, 0, PETSC_FALSE, PETSC_FALSE, &rows, &starts[i],
                          &columns[i], &done));
  while (starts[0][row + 1] + starts[1][row + 1] <= k) row++;
  PetscInt right = starts[1][row];
  while (right < starts[1][row + 1] &&
         (uint64_t)system->outer_columns[columns[1][right]] < stored->rows.first)
    right++;
  if (k < starts[0][row] + right)
    *value = blocks[1].values + (k - starts[0][row]);
  else if (k < starts[0][row + 1] + right)
    *value = blocks[0].values + (k - right);
  else
    *value = blocks[1].values + (k - starts[0][row + 1]);
  for (int i = 0; i < 2; i++)
    PetscCall(MatRestoreRowIJ(blocks[i].matrix, 0, PETSC_FALSE, PETSC_FALSE, &rows, &starts[i],
                              &columns[i], &done));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Indices past the caller's matrix name the packed copy. */
static PetscErrorCode locate_in_matrix(const Stored *stored, uint64_t index, double **value) {
  const Share share = stored->nonzeros;
  size_t count;

  if (!share_holds(share, index % share.total)) return PETSC_SUCCESS;
  const uint64_t local = index % share.total - share.first;
  if (index < share.total) return locate_nonzero(stored, (PetscInt)local, value);
  double *values = packed_values(stored->system->packed, &count);
  if (count) *value = values + local % count;
  return PETSC_SUCCESS;
}

static double *locate_in_checkpoint(const Stored *stored, uint64_t index) {
  const Checkpoints *checkpoints = stored->checkpoints;
  const uint64_t row = index % stored->rows.total, vector = index / stored->rows.total;
  if (checkpoints->used == 0 || !share_holds(stored->rows, row)) return NULL;
  const Snapshot *snapshot =
      &checkpoints->slots[vector / CHECKPOINT_VECTORS % (uint64_t)checkpoints->used];
  return snapshot->vectors + vector % CHECKPOINT_VECTORS * checkpoints->n +
         (row - stored->rows.first);
}

PetscErrorCode stored_locate(const Stored *stored, const Fault *fault, double **value) {
  const uint64_t index = fault->index;
  double *values;
  uint64_t count;

  PetscFunctionBegin;
  *value = NULL;
  if (fault->target == TARGET_MATRIX) {
    PetscCall(locate_in_matrix(stored, index, value));
  } else if (fault->target == TARGET_CHECKPOINT) {
    *value = locate_in_checkpoint(stored, index);
  } else if (fault->target == TARGET_RHS && share_holds(stored->rows, index)) {
    PetscCall(vector_values(stored->system->b, &values));
    *value = values + (index - stored->rows.first);
  } else if (fault->target == TARGET_PC && share_holds(stored->preconditioner, index)) {
    PetscCall(preconditioner_values(stored->system, &values, &count));
    if (count) *value = values + (index - stored->preconditioner.first) % count;
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}
