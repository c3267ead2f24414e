#include "problems/exported/prepared.h"

#include <float.h>

#include "problems/algebra/vectors.h"

static PetscErrorCode eliminate(const Prepared *prepared, Mat matrix, PetscScalar diagonal) {
  PetscInt first, end, count = 0, *rows;
  PetscFunctionBeginUser;
  if (prepared->eliminated == ROW_KINDS) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(MatGetOwnershipRange(matrix, &first, &end));
  PetscCall(PetscMalloc1(end - first, &rows));
  for (PetscInt row = first; row < end; row++)
    if (prepared->rows.kinds[row - first] >= prepared->eliminated) rows[count++] = row;
  PetscCall(MatZeroRowsColumns(matrix, count, rows, diagonal, NULL, NULL));
  PetscCall(PetscFree(rows));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* This also makes the pattern symmetric, as PETSc's Cholesky factors need it to be after rows and
   columns have been filled with zeros. */
static PetscErrorCode average_with_transpose(Mat matrix) {
  Mat transpose;
  PetscFunctionBeginUser;
  PetscCall(MatScale(matrix, 0.5));
  PetscCall(MatTranspose(matrix, MAT_INITIAL_MATRIX, &transpose));
  PetscCall(MatAXPY(matrix, 1, transpose, UNKNOWN_NONZERO_PATTERN));
  PetscCall(MatDestroy(&transpose));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode prepared_adapt(const Prepared *prepared, Mat matrix) {
  PetscFunctionBeginUser;
  PetscCall(eliminate(prepared, matrix, prepared->sign * prepared->smallest_diagonal));
  if (prepared_is_inexact(prepared)) PetscCall(average_with_transpose(matrix));
  PetscCall(MatScale(matrix, ldexp(prepared->sign, prepared->exponent)));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The sizes of the diagonal entries that stay decide the exponent. */
static PetscErrorCode choose_exponent(Prepared *prepared) {
  enum { LARGEST_EXPONENT = 1000 }; /* that f, and any entry of S, may have */
  const PetscScalar *diagonal;
  double extremes[] = {-INFINITY, 0}; /* minus the smallest, and the largest */
  PetscInt count;
  PetscFunctionBeginUser;
  PetscCall(VecGetLocalSize(prepared->rows.diagonal, &count));
  PetscCall(VecGetArrayRead(prepared->rows.diagonal, &diagonal));
  for (PetscInt i = 0; i < count; i++) {
    if (prepared->rows.kinds[i] >= prepared->eliminated || diagonal[i] == 0) continue;
    extremes[0] = PetscMax(extremes[0], -fabs(diagonal[i]));
    extremes[1] = PetscMax(extremes[1], fabs(diagonal[i]));
  }
  PetscCall(VecRestoreArrayRead(prepared->rows.diagonal, &diagonal));
  PetscCallMPI(
      MPI_Allreduce(MPI_IN_PLACE, extremes, 2, MPI_DOUBLE, MPI_MAX, comm_of(prepared->given)));
  prepared->smallest_diagonal = extremes[1] > 0 ? -extremes[0] : 1;
  prepared->exponent = shift_into_range(prepared->smallest_diagonal);
  if (prepared->exponent > 0)
    prepared->exponent =
        PetscMin(prepared->exponent,
                 PetscClipInterval(LARGEST_EXPONENT - ilogb(extremes[1]), 0, LARGEST_EXPONENT));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode own_a_copy(Prepared *prepared) {
  PetscFunctionBeginUser;
  if (prepared->definite != prepared->given) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(MatDestroy(&prepared->definite));
  PetscCall(MatDuplicate(prepared->given, MAT_COPY_VALUES, &prepared->definite));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Codes that assemble the Laplacian with its own sign still put positive numbers on the diagonal of
   their boundary rows, so the free rows decide the sign. One triangle of a matrix ends in a unit
   row too, and must not pass for a system with boundary rows. */
static void choose_sign_and_rows(Prepared *prepared, const Structure *structure) {
  const RowSurvey *rows = &prepared->rows;
  const PetscInt64 free = rows->counts[ROW_FREE],
                   fixed = rows->counts[ROW_PENALTY] + rows->counts[ROW_UNIT];
  const bool negative = free ? rows->negative_free == free : rows->negative_fixed == fixed;
  prepared->sign = negative ? -1 : 1;
  prepared->eliminated = ROW_KINDS;
  if (structure->asymmetry > 0 && rows->counts[ROW_UNIT] && rows->below && rows->above)
    prepared->eliminated = ROW_UNIT;
  if (negative && rows->negative_fixed < fixed && !rows->below == !rows->above)
    prepared->eliminated = ROW_PENALTY;
}

PetscErrorCode prepared_create(Mat given, Prepared *prepared) {
  Structure structure;
  PetscFunctionBeginUser;
  *prepared = (Prepared){.given = given, .definite = given};
  PetscCall(PetscObjectReference((PetscObject)given));
  PetscCall(PetscObjectReference((PetscObject)given));
  PetscCall(rows_survey(given, &prepared->rows));
  PetscCall(structure_examine(given, 1, &structure));
  choose_sign_and_rows(prepared, &structure);
  PetscCall(choose_exponent(prepared));
  if (prepared->eliminated < ROW_KINDS) PetscCall(own_a_copy(prepared));
  PetscCall(eliminate(prepared, prepared->definite, prepared->sign * prepared->smallest_diagonal));
  if (prepared->eliminated < ROW_KINDS || prepared->sign < 0)
    PetscCall(structure_examine(prepared->definite, prepared->sign, &structure));

  if (!structure.symmetric && structure.asymmetry <= PRINTING_ERROR)
    prepared->asymmetry = structure.asymmetry;
  if (prepared_is_inexact(prepared) && structure.asymmetry <= PRINTING_ERROR) {
    PetscCall(own_a_copy(prepared));
    PetscCall(average_with_transpose(prepared->definite));
    PetscCall(MatSetOption(prepared->definite, MAT_SYMMETRIC, PETSC_TRUE));
    PetscCall(structure_examine(prepared->definite, prepared->sign, &structure));
  }
  PetscCall(PetscStrncpy(prepared->defect, structure.defect, sizeof prepared->defect));
  if (prepared->defect[0] || (prepared->sign > 0 && !prepared->exponent))
    PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(own_a_copy(prepared));
  PetscCall(MatScale(prepared->definite, ldexp(prepared->sign, prepared->exponent)));
  PetscCall(MatSetOption(prepared->definite, MAT_SYMMETRIC, PETSC_TRUE));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode prepared_destroy(Prepared *prepared) {
  PetscFunctionBeginUser;
  PetscCall(rows_forget(&prepared->rows));
  PetscCall(MatDestroy(&prepared->definite));
  PetscCall(MatDestroy(&prepared->given));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* xᵢ = bᵢ / (factor · aᵢᵢ) in the rows of kind `from` and later; 0 there if there is no b. */
static PetscErrorCode divide_rows(const Prepared *prepared, RowKind from, Vec rhs, double factor,
                                  Vec x) {
  const PetscScalar *diagonal, *b = NULL;
  PetscScalar *values;
  PetscInt count;
  PetscFunctionBeginUser;
  PetscCall(VecGetLocalSize(x, &count));
  PetscCall(VecGetArrayRead(prepared->rows.diagonal, &diagonal));
  if (rhs) PetscCall(VecGetArrayRead(rhs, &b));
  PetscCall(VecGetArray(x, &values));
  for (PetscInt i = 0; i < count; i++)
    if (prepared->rows.kinds[i] >= from) values[i] = b ? b[i] / (factor * diagonal[i]) : 0;
  PetscCall(VecRestoreArray(x, &values));
  if (rhs) PetscCall(VecRestoreArrayRead(rhs, &b));
  PetscCall(VecRestoreArrayRead(prepared->rows.diagonal, &diagonal));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* In a fixed row, bᵢ − aᵢᵢyᵢ is only the rounding of yᵢ, times the penalty. */
PetscErrorCode prepared_lift(const Prepared *prepared, Vec rhs, Vec y, Vec reduced) {
  const unsigned char *kinds = prepared->rows.kinds;
  const PetscScalar *b;
  PetscScalar *values;
  PetscInt count;
  PetscFunctionBeginUser;
  PetscCall(VecSet(y, 0));
  PetscCall(divide_rows(prepared, ROW_PENALTY, rhs, 1, y));
  PetscCall(MatResidual(prepared->given, rhs, y, reduced));
  PetscCall(VecGetLocalSize(rhs, &count));
  PetscCall(VecGetArrayRead(rhs, &b));
  PetscCall(VecGetArray(reduced, &values));
  for (PetscInt i = 0; i < count; i++)
    if (kinds[i] >= prepared->eliminated ||
        (kinds[i] != ROW_FREE && fabs(values[i]) <= 4 * DBL_EPSILON * fabs(b[i])))
      values[i] = 0;
  PetscCall(VecRestoreArray(reduced, &values));
  PetscCall(VecRestoreArrayRead(rhs, &b));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode prepared_impose(const Prepared *prepared, Vec rhs, Vec x) {
  return divide_rows(prepared, ROW_UNIT, rhs, 1, x);
}

PetscErrorCode prepared_relax(const Prepared *prepared, Vec reduced, Vec d) {
  Vec residual;
  PetscFunctionBeginUser;
  PetscCall(VecDuplicate(d, &residual));
  PetscCall(divide_rows(prepared, ROW_PENALTY, NULL, 1, d));
  PetscCall(MatResidual(prepared->definite, reduced, d, residual));
  PetscCall(
      divide_rows(prepared, ROW_PENALTY, residual, ldexp(prepared->sign, prepared->exponent), d));
  PetscCall(VecDestroy(&residual));
  PetscFunctionReturn(PETSC_SUCCESS);
}
