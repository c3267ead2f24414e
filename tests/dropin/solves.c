/* The systems and the calls that a program brings to its solver. */
#include "dropin/cases.h"

/* The second solve starts from the answer, and a looser tolerance lets it stop at once. */
PetscErrorCode solve_from_guess(System *system, Outcome *outcome) {
  PetscFunctionBeginUser;
  PetscCall(VecCopy(system->b, system->x));
  PetscCall(KSPSetInitialGuessNonzero(system->ksp, PETSC_TRUE));
  PetscCall(system_solve(system, outcome));
  PetscCall(KSPSetTolerances(system->ksp, 1e-6, 1e-7, PETSC_DEFAULT, PETSC_DEFAULT));
  PetscCall(system_solve(system, outcome));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode solve_zero(System *system, Outcome *outcome) {
  PetscFunctionBeginUser;
  PetscCall(VecSet(system->b, 0));
  PetscCall(VecSet(system->x, 1));
  PetscCall(system_solve(system, outcome));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode solve_nan(System *system, Outcome *outcome) {
  PetscFunctionBeginUser;
  PetscCall(VecSetValue(system->b, 0, NAN, INSERT_VALUES));
  PetscCall(VecAssemblyBegin(system->b));
  PetscCall(VecAssemblyEnd(system->b));
  PetscCall(KSPSolve(system->ksp, system->b, system->x));
  PetscCall(outcome_note_solver(outcome, system->ksp));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode solve_indefinite(System *system, Outcome *outcome) {
  PetscFunctionBeginUser;
  PetscCall(MatShift(system->A, -0.3));
  PetscCall(system_solve(system, outcome));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* b has a part along the null space, which the solver must remove. */
PetscErrorCode solve_singular(System *system, Outcome *outcome) {
  Mat A;
  MatNullSpace constants;
  PetscFunctionBeginUser;
  PetscCall(diffusion_matrix(PETSC_COMM_WORLD, SIDE, 0, &A));
  PetscCall(MatNullSpaceCreate(PETSC_COMM_WORLD, PETSC_TRUE, 0, NULL, &constants));
  PetscCall(MatSetNullSpace(A, constants));
  PetscCall(MatSetTransposeNullSpace(A, constants));
  PetscCall(KSPSetOperators(system->ksp, A, A));
  PetscCall(system_solve(system, outcome));
  PetscCall(MatNullSpaceDestroy(&constants));
  PetscCall(MatDestroy(&A));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode multiply(Mat shell, Vec in, Vec out) {
  Mat A;
  PetscFunctionBeginUser;
  PetscCall(MatShellGetContext(shell, &A));
  PetscCall(MatMult(A, in, out));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Makes the operator a shell that can do nothing but the one operation. */
static PetscErrorCode hide_matrix(System *system, MatOperation operation) {
  Mat shell;
  PetscInt rows;
  PetscFunctionBeginUser;
  PetscCall(MatGetLocalSize(system->A, &rows, NULL));
  PetscCall(MatCreateShell(PETSC_COMM_WORLD, rows, rows, PETSC_DETERMINE, PETSC_DETERMINE,
                           system->A, &shell));
  PetscCall(MatShellSetOperation(shell, operation, (void (*)(void))multiply));
  PetscCall(KSPSetOperators(system->ksp, shell, system->A));
  PetscCall(MatDestroy(&shell));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode solve_matrix_free(System *system, Outcome *outcome) {
  PetscFunctionBeginUser;
  PetscCall(hide_matrix(system, MATOP_MULT));
  PetscCall(system_solve(system, outcome));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A is symmetric, so only an operator without MatMult shows that the transpose is used. */
PetscErrorCode solve_transposed(System *system, Outcome *outcome) {
  PetscFunctionBeginUser;
  for (int hidden = 0; hidden < 2; hidden++) {
    if (hidden) PetscCall(hide_matrix(system, MATOP_MULT_TRANSPOSE));
    PetscCall(KSPSolveTranspose(system->ksp, system->b, system->x));
    PetscCall(outcome_note_solver(outcome, system->ksp));
    PetscCall(outcome_note_answer(outcome, system->x));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode solve_in_place(System *system, Outcome *outcome) {
  PetscFunctionBeginUser;
  PetscCall(KSPSolve(system->ksp, system->b, system->b));
  PetscCall(outcome_note_solver(outcome, system->ksp));
  PetscCall(outcome_note_answer(outcome, system->b));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode solve_block(System *system, Outcome *outcome) {
  enum { COLUMNS = 2 };
  Mat B, X;
  PetscFunctionBeginUser;
  PetscCall(
      MatCreateDense(PETSC_COMM_WORLD, PETSC_DECIDE, PETSC_DECIDE, SIDE * SIDE, COLUMNS, NULL, &B));
  PetscCall(MatSetRandom(B, NULL));
  PetscCall(MatDuplicate(B, MAT_DO_NOT_COPY_VALUES, &X));
  PetscCall(KSPMatSolve(system->ksp, B, X));
  PetscCall(outcome_note_solver(outcome, system->ksp));
  for (PetscInt column = 0; column < COLUMNS; column++) {
    PetscCall(MatGetColumnVector(X, system->x, column));
    PetscCall(outcome_note_answer(outcome, system->x));
  }
  PetscCall(MatDestroy(&B));
  PetscCall(MatDestroy(&X));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* One KSP meets a new b, new values, new values under the old preconditioner, a new matrix, and
   after a reset a new size. */
PetscErrorCode solve_changing_systems(System *system, Outcome *outcome) {
  PetscFunctionBeginUser;
  PetscCall(system_solve(system, outcome));
  PetscCall(VecShift(system->b, -2));
  PetscCall(system_solve(system, outcome));
  PetscCall(MatShift(system->A, 1));
  PetscCall(system_solve(system, outcome));
  PetscCall(KSPSetReusePreconditioner(system->ksp, PETSC_TRUE));
  PetscCall(MatShift(system->A, 2));
  PetscCall(system_solve(system, outcome));
  PetscCall(KSPSetReusePreconditioner(system->ksp, PETSC_FALSE));

  PetscCall(MatDestroy(&system->A));
  PetscCall(diffusion_matrix(PETSC_COMM_WORLD, SIDE, 0.5, &system->A));
  PetscCall(KSPSetOperators(system->ksp, system->A, system->A));
  PetscCall(system_solve(system, outcome));

  PetscCall(KSPReset(system->ksp));
  PetscCall(MatDestroy(&system->A));
  PetscCall(VecDestroy(&system->b));
  PetscCall(VecDestroy(&system->x));
  PetscCall(diffusion_matrix(PETSC_COMM_WORLD, SIDE + 3, 0.5, &system->A));
  PetscCall(MatCreateVecs(system->A, &system->x, &system->b));
  PetscCall(MatGetDiagonal(system->A, system->b));
  PetscCall(KSPSetOperators(system->ksp, system->A, system->A));
  PetscCall(system_solve(system, outcome));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode solve_another(MPI_Comm comm, PetscInt side, const char prefix[],
                                    Outcome *outcome) {
  System other;
  Mat A;
  PetscFunctionBeginUser;
  PetscCall(diffusion_matrix(comm, side, 0.2, &A));
  PetscCall(system_create(A, prefix, &other));
  PetscCall(system_solve(&other, outcome));
  PetscCall(system_destroy(&other));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode solve_two_prefixed(System *system, Outcome *outcome) {
  PetscFunctionBeginUser;
  PetscCall(solve_another(PETSC_COMM_WORLD, SIDE, "heat_", outcome));
  PetscCall(system_solve(system, outcome));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The halves solve systems of different sizes, so a stray collective on the world would hang. */
PetscErrorCode solve_on_subcommunicators(System *system, Outcome *outcome) {
  MPI_Comm half;
  PetscMPIInt rank;
  PetscFunctionBeginUser;
  PetscCallMPI(MPI_Comm_rank(PetscObjectComm((PetscObject)system->A), &rank));
  PetscCallMPI(MPI_Comm_split(PETSC_COMM_WORLD, rank % 2, rank, &half));
  PetscCall(solve_another(half, rank % 2 ? SIDE / 2 : SIDE, NULL, outcome));
  PetscCallMPI(MPI_Comm_free(&half));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A solve that converges raises no error, whatever struck it. An indefinite matrix does. */
PetscErrorCode solve_with_error(System *system, Outcome *outcome) {
  PetscFunctionBeginUser;
  PetscCall(system_solve(system, outcome));
  PetscCall(MatShift(system->A, -0.3));
  PetscCall(PetscPushErrorHandler(PetscReturnErrorHandler, NULL));
  const PetscErrorCode error = KSPSolve(system->ksp, system->b, system->x);
  PetscCall(PetscPopErrorHandler());
  PetscCheck(error == PETSC_ERR_NOT_CONVERGED, PETSC_COMM_SELF, PETSC_ERR_PLIB,
             "The solve returned %d", (int)error);
  PetscFunctionReturn(PETSC_SUCCESS);
}
