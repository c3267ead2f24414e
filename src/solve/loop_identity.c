#include "solve/loop_identity.h"

#include <petscdmda.h>
#include <xxhash.h>

#include "model/random.h"

/* These are part of the file format, through the fingerprint. */
enum { SEED = 1 };
enum { STREAM_V, STREAM_W };

static double weight(uint64_t stream, int64_t row) {
  return 2 * random_uniform(SEED, stream, (uint64_t)row) - 1;
}

/* wᵀu and ‖u‖ of the vectors u. */
static PetscErrorCode project(const Joined *vectors, double *dot, double *norm) {
  double sums[2] = {0}, *values;
  RowRange share;

  PetscFunctionBegin;
  PetscCall(joined_allocate(vectors, &share, &values));
  const PetscErrorCode error = joined_gather(vectors, values);
  for (int64_t i = 0; i < share.count && !error; i++) {
    sums[0] += weight(STREAM_W, share.first + i) * values[i];
    sums[1] += values[i] * values[i];
  }
  PetscCall(PetscFree(values));
  PetscCall(error);
  PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_DOUBLE, MPI_SUM, vectors->comm));
  *dot = sums[0];
  *norm = sqrt(sums[1]);
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode project_matrix(const Joined *vectors, Mat A, Vec v, Vec product,
                                     Fingerprint *system) {
  const Joined input = {vectors->comm, 1, &v, vectors->grid};
  const Joined output = {vectors->comm, 1, &product, vectors->grid};
  RowRange share;
  double *values;

  PetscFunctionBegin;
  PetscCall(joined_allocate(&input, &share, &values));
  for (int64_t i = 0; i < share.count; i++) values[i] = weight(STREAM_V, share.first + i);
  const PetscErrorCode error = joined_scatter(&input, values);
  PetscCall(PetscFree(values));
  PetscCall(error);
  PetscCall(MatMult(A, v, product));
  PetscCall(project(&output, &system->product, &system->product_norm));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode take_layout(const Joined *vectors, uint64_t *layout) {
  PetscFunctionBegin;
  *layout = 0;
  for (PetscInt i = 0; i < vectors->count; i++) {
    PetscInt length;
    PetscCall(VecGetSize(vectors->vectors[i], &length));
    *layout = XXH3_64bits_withSeed(&(int64_t){length}, sizeof(int64_t), *layout);
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode loop_check_layout(const Loop *loop, const Joined *vectors) {
  uint64_t layout;

  PetscFunctionBegin;
  PetscCall(take_layout(vectors, &layout));
  PetscCheck(layout == loop->identity.layout, vectors->comm, PETSC_ERR_ARG_SIZ,
             "every step must have as many vectors as the first, of the same lengths");
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode loop_identify(Loop *loop, Mat A, const Joined *vectors) {
  StateHeader *identity = &loop->identity;
  Fingerprint *system = &identity->system;
  PetscBool on_grid;
  RowRange share;

  PetscFunctionBegin;
  PetscCall(PetscObjectTypeCompare((PetscObject)vectors->grid, DMDA, &on_grid));
  if (A) {
    Vec v, product;
    PetscCall(MatCreateVecs(A, &v, &product));
    const PetscErrorCode error = project_matrix(vectors, A, v, product, system);
    PetscCall(VecDestroy(&v));
    PetscCall(VecDestroy(&product));
    PetscCall(error);
  }
  PetscCall(project(vectors, &system->rhs, &system->rhs_norm));
  PetscCall(take_layout(vectors, &identity->layout));
  PetscCall(joined_share(vectors, &share));
  identity->rows = share.rows;
  loop->awaits_matrix = system->product_norm == 0 && !on_grid;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* 0 for a matrix that does not show its rows. */
static PetscErrorCode digest_pattern(Mat A, uint64_t *digest) {
  PetscBool has_rows;
  PetscInt first, end;

  PetscFunctionBegin;
  *digest = 0;
  PetscCall(PetscObjectBaseTypeCompareAny((PetscObject)A, &has_rows, MATSEQAIJ, MATMPIAIJ,
                                          MATSEQBAIJ, MATMPIBAIJ, ""));
  if (!has_rows) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(MatGetOwnershipRange(A, &first, &end));
  for (PetscInt row = first; row < end; row++) {
    const PetscInt *columns;
    PetscInt count;
    PetscCall(MatGetRow(A, row, &count, &columns, NULL));
    for (PetscInt i = 0; i < count; i++)
      *digest += random_bits(SEED, (uint64_t)row, (uint64_t)columns[i]);
    PetscCall(MatRestoreRow(A, row, &count, &columns, NULL));
  }
  PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, digest, 1, MPI_UINT64_T, MPI_SUM,
                             PetscObjectComm((PetscObject)A)));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Many loops begin with constant vectors, and assemble A in their first step. Its values may change
   from step to step, but its pattern seldom does. */
PetscErrorCode loop_check_order(Loop *loop, Mat A) {
  const MPI_Comm comm = PetscObjectComm((PetscObject)A);
  const uint64_t saved = loop->identity.pattern;
  uint64_t pattern;

  PetscFunctionBegin;
  PetscCall(digest_pattern(A, &pattern));
  PetscCheck(!saved || !pattern || pattern == saved, comm, PETSC_ERR_FILE_UNEXPECTED,
             "the matrix has another pattern than in the loop that was resumed, so its rows seem "
             "to be in another order: resume with the same ranks and partition. A loop whose "
             "pattern changes by itself has to assemble its matrix before the first step");
  loop->identity.pattern = pattern;
  loop->awaits_matrix = false;
  PetscFunctionReturn(PETSC_SUCCESS);
}
