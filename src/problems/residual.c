#include "problems/residual.h"

#include <float.h>

#include "problems/vectors.h"

/* Of Σⱼ|aᵢⱼxⱼ|. A sum of a hundred terms seldom errs by a third of this. */
static const double ROUNDING = 16 * DBL_EPSILON;

PetscErrorCode residual_compute(Mat matrix, Vec rhs, Vec x, Vec residual) {
  PetscFunctionBeginUser;
  PetscCall(MatMult(matrix, x, residual));
  PetscCall(VecAYPX(residual, -1, rhs));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode residual_scaled_norm(Vec residual, Vec diagonal, PetscReal *norm) {
  Vec scaled;
  PetscFunctionBeginUser;
  PetscCall(VecDuplicate(residual, &scaled));
  PetscCall(VecPointwiseDivide(scaled, residual, diagonal));
  PetscCall(vector_norm(scaled, norm));
  PetscCall(VecDestroy(&scaled));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode drop_signs(Mat block) {
  PetscScalar *values;
  MatInfo info;
  PetscFunctionBeginUser;
  PetscCall(MatGetInfo(block, MAT_LOCAL, &info));
  PetscCall(MatSeqAIJGetArray(block, &values));
  for (PetscInt i = 0; i < (PetscInt)info.nz_used; i++) values[i] = fabs(values[i]);
  PetscCall(MatSeqAIJRestoreArray(block, &values));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* |A||x|. */
static PetscErrorCode sum_magnitudes(Mat matrix, Vec x, Vec sums) {
  Mat magnitudes, own, others = NULL;
  PetscBool distributed;
  Vec sizes;
  PetscFunctionBeginUser;
  PetscCall(MatDuplicate(matrix, MAT_COPY_VALUES, &magnitudes));
  PetscCall(PetscObjectTypeCompare((PetscObject)magnitudes, MATMPIAIJ, &distributed));
  own = magnitudes;
  if (distributed) PetscCall(MatMPIAIJGetSeqAIJ(magnitudes, &own, &others, NULL));
  PetscCall(drop_signs(own));
  if (others) PetscCall(drop_signs(others));
  PetscCall(VecDuplicate(x, &sizes));
  PetscCall(VecCopy(x, sizes));
  PetscCall(VecAbs(sizes));
  PetscCall(MatMult(magnitudes, sizes, sums));
  PetscCall(VecDestroy(&sizes));
  PetscCall(MatDestroy(&magnitudes));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode residual_drop_rounding(Mat matrix, Vec x, Vec residual) {
  const PetscScalar *sums;
  PetscScalar *values;
  PetscInt count;
  Vec magnitudes;
  PetscFunctionBeginUser;
  PetscCall(VecDuplicate(x, &magnitudes));
  PetscCall(sum_magnitudes(matrix, x, magnitudes));
  PetscCall(VecGetLocalSize(x, &count));
  PetscCall(VecGetArrayRead(magnitudes, &sums));
  PetscCall(VecGetArray(residual, &values));
  for (PetscInt i = 0; i < count; i++)
    if (fabs(values[i]) <= ROUNDING * sums[i]) values[i] = 0;
  PetscCall(VecRestoreArray(residual, &values));
  PetscCall(VecRestoreArrayRead(magnitudes, &sums));
  PetscCall(VecDestroy(&magnitudes));
  PetscFunctionReturn(PETSC_SUCCESS);
}
