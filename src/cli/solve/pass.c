#include "cli/solve/pass.h"

/* Boundary values may make ‖b‖, and with it the tolerance, this much larger than the rest of the
   system does. Up to here the solver gets b as it is, and counts the iterations that it would in
   any other program. */
static const double MOST_INFLATION = 1e3;

static PetscErrorCode lift_if_needed(const Prepared *matrix, Pass *pass) {
  const PetscInt64 *counts = matrix->rows.counts;
  const bool must = matrix->eliminated < ROW_KINDS;
  PetscReal norm;
  Vec reduced;
  PetscFunctionBeginUser;
  if (!must && (!counts[ROW_FREE] || counts[ROW_PENALTY] + counts[ROW_UNIT] == 0))
    PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(VecDuplicate(pass->rhs, &pass->boundary));
  PetscCall(VecDuplicate(pass->rhs, &reduced));
  PetscCall(prepared_lift(matrix, pass->rhs, pass->boundary, reduced));
  PetscCall(vector_norm(reduced, &norm));
  if (must || norm < pass->norm / MOST_INFLATION) {
    PetscCall(VecCopy(reduced, pass->rhs));
    pass->norm = norm;
  } else {
    PetscCall(VecDestroy(&pass->boundary));
  }
  PetscCall(VecDestroy(&reduced));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode pass_create(const SolveSystem *system, Vec residual, Pass *pass) {
  PetscFunctionBeginUser;
  PetscCall(VecDuplicate(residual, &pass->rhs));
  PetscCall(VecDuplicate(residual, &pass->d));
  PetscCall(VecSet(pass->d, 0));
  PetscCall(VecCopy(residual, pass->rhs));
  PetscCall(vector_norm(pass->rhs, &pass->norm));
  PetscCall(lift_if_needed(&system->matrix, pass));
  /* Twice, since the first leaves the rounding of what it removes. */
  for (int i = 0; i < 2 && system->null_space; i++) {
    PetscCall(MatNullSpaceRemove(system->null_space, pass->rhs));
    PetscCall(vector_norm(pass->rhs, &pass->norm));
  }
  pass->shift = shift_into_range(pass->norm);
  PetscCall(vector_shift(pass->rhs, pass->shift));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode pass_start_from(const SolveSystem *system, Pass *pass, Vec guess,
                               PetscReal divergence, PetscBool *taken) {
  const Prepared *matrix = &system->matrix;
  PetscReal norm;
  Vec residual;
  PetscFunctionBeginUser;
  PetscCall(VecCopy(guess, pass->d));
  if (pass->boundary) PetscCall(VecAXPY(pass->d, -1, pass->boundary));
  PetscCall(VecScale(pass->d, matrix->sign));
  PetscCall(vector_shift(pass->d, pass->shift - matrix->exponent));
  if (pass->boundary) PetscCall(prepared_relax(matrix, pass->rhs, pass->d));

  PetscCall(VecDuplicate(guess, &residual));
  PetscCall(MatResidual(system->amat, pass->rhs, pass->d, residual));
  PetscCall(vector_norm(residual, &norm));
  PetscCall(VecDestroy(&residual));
  *taken = norm <= divergence * ldexp(pass->norm, pass->shift) ? PETSC_TRUE : PETSC_FALSE;
  if (!*taken) PetscCall(VecSet(pass->d, 0));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode pass_step(const SolveSystem *system, const Pass *pass, Vec d, Vec step) {
  PetscFunctionBeginUser;
  PetscCall(VecCopy(d, step));
  PetscCall(vector_shift(step, system->matrix.exponent - pass->shift));
  PetscCall(VecScale(step, system->matrix.sign));
  if (pass->boundary) PetscCall(VecAXPY(step, 1, pass->boundary));
  if (system->null_space) PetscCall(MatNullSpaceRemove(system->null_space, step));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode pass_destroy(Pass *pass) {
  PetscFunctionBeginUser;
  PetscCall(VecDestroy(&pass->rhs));
  PetscCall(VecDestroy(&pass->d));
  PetscCall(VecDestroy(&pass->boundary));
  PetscFunctionReturn(PETSC_SUCCESS);
}
