#include "problems/algebra/residual.h"

#include <float.h>

#include "problems/algebra/local_rows.h"
#include "problems/algebra/vectors.h"

/* Of Σⱼ|aᵢⱼxⱼ|. A sum of a hundred terms seldom errs by a third of this. */
static const double ROUNDING = 16 * DBL_EPSILON;

PetscErrorCode residual_scaled_norm(Vec residual, Vec diagonal, PetscReal *norm) {
  Vec scaled;
  PetscFunctionBeginUser;
  PetscCall(VecDuplicate(residual, &scaled));
  PetscCall(VecPointwiseDivide(scaled, residual, diagonal));
  PetscCall(vector_norm(scaled, norm));
  PetscCall(VecDestroy(&scaled));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* What becomes of one entry of a residual, given x in the local columns. */
typedef double RowUpdate(const LocalRows *local, PetscInt row, const double x[], double residual);

static PetscErrorCode update_rows(Mat matrix, Vec x, RowUpdate *update, Vec residual) {
  PetscScalar *gathered, *values;
  LocalRows local;
  PetscFunctionBeginUser;
  PetscCall(local_rows_create(matrix, &local));
  PetscCall(local_rows_gather(&local, x, &gathered));
  PetscCall(VecGetArray(residual, &values));
  for (PetscInt i = 0; i < local.rows; i++) values[i] = update(&local, i, gathered, values[i]);
  PetscCall(VecRestoreArray(residual, &values));
  PetscCall(PetscFree(gathered));
  PetscCall(local_rows_destroy(&local));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static double drop_rounding(const LocalRows *local, PetscInt row, const double x[],
                            double residual) {
  double magnitudes = 0;
  for (const RowBlock *block = local->blocks; block < local->blocks + local->block_count; block++)
    for (PetscInt k = block->starts[row]; k < block->starts[row + 1]; k++)
      magnitudes += fabs(block->values[k] * x[block->offset + block->columns[k]]);
  return fabs(residual) <= ROUNDING * magnitudes ? 0 : residual;
}

PetscErrorCode residual_drop_rounding(Mat matrix, Vec x, Vec residual) {
  return update_rows(matrix, x, drop_rounding, residual);
}

/* The rounding error of each product and each sum is itself a double, and is added in the end. */
static double subtract_exactly(const LocalRows *local, PetscInt row, const double x[],
                               double residual) {
  double errors = 0;
  for (const RowBlock *block = local->blocks; block < local->blocks + local->block_count; block++)
    for (PetscInt k = block->starts[row]; k < block->starts[row + 1]; k++) {
      const double entry = -block->values[k], factor = x[block->offset + block->columns[k]];
      const double product = entry * factor, sum = residual + product, added = sum - residual;
      errors += fma(entry, factor, -product) + ((residual - (sum - added)) + (product - added));
      residual = sum;
    }
  return residual + errors;
}

PetscErrorCode residual_subtract_exactly(Mat matrix, Vec x, Vec residual) {
  return update_rows(matrix, x, subtract_exactly, residual);
}
