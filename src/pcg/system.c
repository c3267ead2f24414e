#include "pcg/system.h"

#include <petsc/private/kspimpl.h>

#include "kernels/memory.h"

/* Packing costs about as much as this many iterations gain from it. */
enum { ITERATIONS_TO_REPAY_PACKING = 20 };

static PetscErrorCode read_block(Mat matrix, Block *block) {
  const double *values;
  MatInfo info;

  PetscFunctionBegin;
  /* A read pointer, because write access would make the preconditioner set itself up again. */
  PetscCall(MatSeqAIJGetArrayRead(matrix, &values));
  PetscCall(MatGetInfo(matrix, MAT_LOCAL, &info));
  *block = (Block){matrix, (double *)values, (size_t)info.nz_used};
  PetscCall(MatSeqAIJRestoreArrayRead(matrix, &values));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode find_blocks(System *system) {
  PetscBool serial, parallel;
  Mat own = system->A, outer = NULL;

  PetscFunctionBegin;
  PetscCall(PetscObjectTypeCompare((PetscObject)system->A, MATSEQAIJ, &serial));
  PetscCall(PetscObjectTypeCompare((PetscObject)system->A, MATMPIAIJ, &parallel));
  system->is_aij = serial || parallel;
  system->blocks[0] = system->blocks[1] = (Block){0};
  if (parallel) PetscCall(MatMPIAIJGetSeqAIJ(system->A, &own, &outer, &system->outer_columns));
  if (system->is_aij) PetscCall(read_block(own, &system->blocks[0]));
  if (outer) PetscCall(read_block(outer, &system->blocks[1]));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode add_row_sums(const Block *block, double *sums) {
  const PetscInt *starts;
  PetscInt rows;
  PetscBool done;

  PetscFunctionBegin;
  if (!block->matrix) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(MatGetRowIJ(block->matrix, 0, PETSC_FALSE, PETSC_FALSE, &rows, &starts, NULL, &done));
  for (PetscInt row = 0; row < rows; row++) {
    double sum = 0;
    for (PetscInt k = starts[row]; k < starts[row + 1]; k++) sum += fabs(block->values[k]);
    sums[row] += sum;
  }
  PetscCall(
      MatRestoreRowIJ(block->matrix, 0, PETSC_FALSE, PETSC_FALSE, &rows, &starts, NULL, &done));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode drop_derived(System *system) {
  PetscFunctionBegin;
  PetscCall(packed_destroy(&system->packed));
  memory_free(system->row_sums);
  system->row_sums = NULL;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode system_derive(System *system) {
  const RpcgPath path = system->made_for.path;

  PetscFunctionBegin;
  PetscCall(drop_derived(system));
  if (path != RPCG_PATH_GENERAL)
    PetscCall(packed_create(system->A, (PetscBool)(path == RPCG_PATH_TUNED), &system->packed));
  if (system->made_for.row_sums) {
    PetscCall(memory_allocate((system->n + 1) * sizeof(double), &system->row_sums));
    PetscCall(PetscArrayzero(system->row_sums, system->n));
    for (int i = 0; i < 2; i++) PetscCall(add_row_sums(&system->blocks[i], system->row_sums));
  }
  system->derived = system_digest_derived(system);
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The choice rests on types and limits alone, never on timings, so that a solve repeats its bits.
 */
static PetscErrorCode choose_path(const System *system, RpcgPath *path) {
  const KSP ksp = system->ksp;
  PetscBool few_products;

  PetscFunctionBegin;
  PetscCall(PetscObjectTypeCompareAny((PetscObject)ksp->pc, &few_products, PCMG, PCGAMG, PCHYPRE,
                                      PCML, PCLU, PCCHOLESKY, ""));
  const bool possible = system->is_aij && system->plain_vectors && !ksp->transpose_solve;
  const bool too_short = few_products || ksp->max_it < ITERATIONS_TO_REPAY_PACKING;
  if (!possible || (*path == RPCG_PATH_AUTO && too_short)) *path = RPCG_PATH_GENERAL;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* PETSc's state does not show values that were changed in the caller's own arrays; a digest does.
 */
static PetscErrorCode note_changes(System *system, bool digest, bool *changed) {
  Mat matrices[2];
  double differs = 0;

  PetscFunctionBegin;
  PetscCall(PCGetOperators(system->ksp->pc, &matrices[0], &matrices[1]));
  for (int i = 0; i < 2; i++) {
    PetscObjectId id;
    PetscObjectState state;
    PetscCall(PetscObjectGetId((PetscObject)matrices[i], &id));
    PetscCall(PetscObjectStateGet((PetscObject)matrices[i], &state));
    if (id != system->made_for.id[i] || state != system->made_for.state[i]) differs = 1;
    system->made_for.id[i] = id;
    system->made_for.state[i] = state;
  }
  if (digest) {
    const Digest values = system_digest_values(system);
    if (!digest_equal(values, system->values)) differs = 1;
    system->values = values;
  }
  PetscCall(system_reduce(system, MPI_MAX, &differs, 1));
  *changed = differs != 0;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode choose_fusion(System *system) {
  PetscBool jacobi, none;
  MatNullSpace right, left;

  PetscFunctionBegin;
  PetscCall(PetscObjectTypeCompare((PetscObject)system->ksp->pc, PCJACOBI, &jacobi));
  PetscCall(PetscObjectTypeCompare((PetscObject)system->ksp->pc, PCNONE, &none));
  PetscCall(MatGetNullSpace(system->A, &right));
  PetscCall(MatGetTransposeNullSpace(system->A, &left));
  system->fused = (jacobi || none) && !right && !left;
  if (!system->fused || none) {
    PetscCall(VecDestroy(&system->diagonal));
  } else if (!system->diagonal) {
    PetscCall(VecDuplicate(system->b, &system->diagonal));
    PetscCall(memory_move_to_huge_pages(system->diagonal));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode system_begin(System *system, KSP ksp, RpcgPath path, bool protect, bool audit) {
  PetscInt n;
  PetscBool plain;
  bool changed = true;

  PetscFunctionBegin;
  system->ksp = ksp;
  system->b = ksp->vec_rhs;
  system->comm = PetscObjectComm((PetscObject)ksp);
  PetscCallMPI(MPI_Comm_size(system->comm, &system->ranks));
  PetscCall(PCGetOperators(ksp->pc, &system->A, NULL));
  PetscCall(VecGetLocalSize(system->b, &n));
  system->n = (size_t)n;
  PetscCall(PetscObjectTypeCompareAny((PetscObject)system->b, &plain, VECSEQ, VECMPI, ""));
  system->plain_vectors = plain;
  PetscCall(find_blocks(system));
  PetscCall(choose_fusion(system));
  PetscCall(choose_path(system, &path));

  const bool row_sums = protect && system->is_aij;
  PetscCall(note_changes(system, system->is_aij && (audit || path != RPCG_PATH_GENERAL), &changed));
  if (changed) system->generation++;
  if (changed || path != system->made_for.path || (row_sums && !system->row_sums)) {
    system->made_for.path = path;
    system->made_for.row_sums = row_sums;
    PetscCall(system_derive(system));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode system_reset(System *system) {
  PetscFunctionBegin;
  PetscCall(drop_derived(system));
  PetscCall(VecDestroy(&system->diagonal));
  *system = (System){.generation = system->generation + 1};
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Applying it to ones serves every variant of Jacobi, in every version of PETSc. */
PetscErrorCode system_read_diagonal(System *system, Vec work) {
  PetscFunctionBegin;
  PetscCall(VecSet(work, 1));
  PetscCall(KSP_PCApply(system->ksp, work, system->diagonal));
  PetscFunctionReturn(PETSC_SUCCESS);
}

Digest system_digest_values(const System *system) {
  Digest digest = {0};
  for (int i = 0; i < 2; i++)
    digest_add(&digest, system->blocks[i].values, system->blocks[i].count * sizeof(double));
  return digest;
}

Digest system_digest_derived(const System *system) {
  Digest digest = {0};
  if (system->row_sums) digest_add(&digest, system->row_sums, system->n * sizeof(double));
  if (system->packed) {
    size_t count;
    const double *values = packed_values(system->packed, &count);
    digest_add(&digest, values, count * sizeof *values);
  }
  return digest;
}

PetscErrorCode system_multiply(const System *system, Vec x, Vec y) {
  return KSP_MatMult(system->ksp, system->A, x, y);
}

PetscErrorCode system_precondition(const System *system, Vec r, Vec z) {
  if (system->diagonal) return VecPointwiseMult(z, system->diagonal, r);
  return KSP_PCApply(system->ksp, r, z);
}

PetscErrorCode system_reduce(const System *system, MPI_Op operation, double *values, int count) {
  PetscFunctionBegin;
  if (system->ranks > 1)
    PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, operation, system->comm));
  PetscFunctionReturn(PETSC_SUCCESS);
}
