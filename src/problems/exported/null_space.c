#include "problems/exported/null_space.h"

#include <float.h>

#include "problems/algebra/local_rows.h"
#include "problems/algebra/residual.h"

/* What is left of a vector of length 1 that was printed with six digits, and depends on others. */
static const double DEPENDENT = 1e-5;

PetscErrorCode null_space_defect(Mat matrix, Vec vector, PetscReal *defect) {
  PetscReal size;
  Vec work, image;
  PetscFunctionBeginUser;
  PetscCall(MatCreateVecs(matrix, &work, &image));
  PetscCall(vector ? VecCopy(vector, work) : VecSet(work, 1));
  PetscCall(VecNorm(work, NORM_INFINITY, &size));
  PetscCall(MatMult(matrix, work, image));
  PetscCall(MatGetDiagonal(matrix, work));
  PetscCall(VecPointwiseDivide(image, image, work));
  PetscCall(VecNorm(image, NORM_INFINITY, defect));
  *defect /= size;
  PetscCall(VecDestroy(&work));
  PetscCall(VecDestroy(&image));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Half a unit of the 15th digit, if the number was evidently printed with 15. */
static double printing_error(double entry) {
  char text[32];
  snprintf(text, sizeof text, "%.14e", fabs(entry));
  const char *exponent = strchr(text, 'e');
  if (strncmp(exponent - 2, "00", 2) == 0 || strtod(text, NULL) != fabs(entry)) return 0;
  return 5e-15 * pow(10, strtod(exponent + 1, NULL));
}

static double rounding_error(double entry) {
  return DBL_EPSILON * fabs(entry);
}

/* Takes the errors of all entries from `excess`, if there is any. */
static PetscErrorCode explain_by(double (*error_of)(double), Mat matrix, PetscReal *excess) {
  double sum = 0;
  LocalRows local;
  PetscFunctionBeginUser;
  if (*excess <= 0) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(local_rows_create(matrix, &local));
  for (const RowBlock *block = local.blocks; block < local.blocks + local.block_count; block++)
    for (PetscInt k = 0; k < block->starts[local.rows]; k++) sum += error_of(block->values[k]);
  PetscCall(local_rows_destroy(&local));
  PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, comm_of(matrix)));
  *excess -= sum;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode null_space_is_shifted(Mat matrix, bool *shifted) {
  PetscScalar excess;
  Vec ones, sums;
  PetscFunctionBeginUser;
  PetscCall(MatCreateVecs(matrix, &ones, &sums));
  PetscCall(VecSet(ones, 1));
  PetscCall(VecSet(sums, 0));
  PetscCall(residual_subtract_exactly(matrix, ones, sums));
  PetscCall(VecSum(sums, &excess));
  PetscCall(VecDestroy(&ones));
  PetscCall(VecDestroy(&sums));
  excess = fabs(excess);
  PetscCall(explain_by(rounding_error, matrix, &excess));
  PetscCall(explain_by(printing_error, matrix, &excess));
  *shifted = excess > 0;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* One pass of Gram-Schmidt, which leaves a length of 1. Returns the length that it found. */
static PetscErrorCode orthonormalise(Vec vector, PetscBool constant, PetscInt count,
                                     const Vec earlier[], PetscReal *length) {
  PetscScalar mean, product;
  PetscFunctionBeginUser;
  if (constant) {
    PetscCall(VecMean(vector, &mean));
    PetscCall(VecShift(vector, -mean));
  }
  for (PetscInt i = 0; i < count; i++) {
    PetscCall(VecDot(vector, earlier[i], &product));
    PetscCall(VecAXPY(vector, -product, earlier[i]));
  }
  PetscCall(vector_norm(vector, length));
  if (*length > 0) PetscCall(VecScale(vector, 1 / *length));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode null_space_create(MPI_Comm comm, PetscBool constant, VectorList vectors,
                                 const char *name, MatNullSpace *space) {
  PetscFunctionBeginUser;
  for (PetscInt i = 0; i < vectors.count; i++) {
    PetscReal length;
    PetscCall(orthonormalise(vectors.items[i], PETSC_FALSE, 0, NULL, &length));
    PetscCall(orthonormalise(vectors.items[i], constant, i, vectors.items, &length));
    PetscCheck(length > DEPENDENT, comm, PETSC_ERR_USER_INPUT,
               "%s: vector %" PetscInt_FMT " is zero, or a combination of those before it%s; "
               "leave it out",
               name, i + 1, constant ? " and the constants" : "");
    PetscCall(orthonormalise(vectors.items[i], constant, i, vectors.items, &length));
  }
  PetscCall(MatNullSpaceCreate(comm, constant, vectors.count, vectors.items, space));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The shell holds its matrix and its work vector as composed objects, which go when it goes. */
static PetscErrorCode multiply_projected(Mat projected, Vec in, Vec out) {
  PetscObject matrix, work;
  MatNullSpace space;
  PetscFunctionBeginUser;
  PetscCall(PetscObjectQuery((PetscObject)projected, "matrix", &matrix));
  PetscCall(PetscObjectQuery((PetscObject)projected, "work", &work));
  PetscCall(MatGetNullSpace(projected, &space));
  PetscCall(VecCopy(in, (Vec)work));
  PetscCall(MatNullSpaceRemove(space, (Vec)work));
  PetscCall(MatMult((Mat)matrix, (Vec)work, out));
  PetscCall(MatNullSpaceRemove(space, out));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode null_space_enforce(Mat matrix, MatNullSpace space, Mat *projected) {
  PetscInt rows;
  Vec work;
  PetscFunctionBeginUser;
  PetscCall(MatGetLocalSize(matrix, &rows, NULL));
  PetscCall(MatCreateShell(comm_of(matrix), rows, rows, PETSC_DETERMINE, PETSC_DETERMINE, NULL,
                           projected));
  PetscCall(MatShellSetOperation(*projected, MATOP_MULT, (void (*)(void))multiply_projected));
  PetscCall(MatSetOption(*projected, MAT_SYMMETRIC, PETSC_TRUE));
  PetscCall(MatSetNullSpace(*projected, space));
  PetscCall(MatCreateVecs(matrix, &work, NULL));
  PetscCall(PetscObjectCompose((PetscObject)*projected, "matrix", (PetscObject)matrix));
  PetscCall(PetscObjectCompose((PetscObject)*projected, "work", (PetscObject)work));
  PetscCall(VecDestroy(&work));
  PetscFunctionReturn(PETSC_SUCCESS);
}
