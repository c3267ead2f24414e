#include "dropin/cases.h"

PetscErrorCode diffusion_matrix(MPI_Comm comm, PetscInt side, PetscReal absorption, Mat *A) {
  const PetscInt n = side * side;
  PetscInt first, end;
  PetscFunctionBeginUser;
  PetscCall(MatCreateAIJ(comm, PETSC_DECIDE, PETSC_DECIDE, n, n, 5, NULL, 4, NULL, A));
  PetscCall(MatGetOwnershipRange(*A, &first, &end));
  for (PetscInt row = first; row < end; row++) {
    const PetscInt neighbours[] = {row - side, row % side ? row - 1 : -1,
                                   (row + 1) % side ? row + 1 : -1, row + side};
    PetscScalar diagonal = absorption;
    for (int k = 0; k < 4; k++) {
      if (neighbours[k] < 0 || neighbours[k] >= n) continue;
      const PetscScalar conductance = 1.5 + sin(0.1 * (double)(row + neighbours[k]));
      PetscCall(MatSetValue(*A, row, neighbours[k], -conductance, INSERT_VALUES));
      diagonal += conductance;
    }
    PetscCall(MatSetValue(*A, row, row, diagonal, INSERT_VALUES));
  }
  PetscCall(MatAssemblyBegin(*A, MAT_FINAL_ASSEMBLY));
  PetscCall(MatAssemblyEnd(*A, MAT_FINAL_ASSEMBLY));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode system_create(Mat A, const char prefix[], System *system) {
  PetscInt first, end;
  PetscScalar *b;
  PetscFunctionBeginUser;
  system->A = A;
  PetscCall(MatCreateVecs(A, &system->x, &system->b));
  PetscCall(VecGetOwnershipRange(system->b, &first, &end));
  PetscCall(VecGetArray(system->b, &b));
  for (PetscInt i = first; i < end; i++) b[i - first] = 0.5 + cos((double)(i * i));
  PetscCall(VecRestoreArray(system->b, &b));
  PetscCall(KSPCreate(PetscObjectComm((PetscObject)A), &system->ksp));
  PetscCall(KSPSetOptionsPrefix(system->ksp, prefix));
  PetscCall(KSPSetOperators(system->ksp, A, A));
  PetscCall(KSPSetTolerances(system->ksp, 1e-10, PETSC_DEFAULT, PETSC_DEFAULT, PETSC_DEFAULT));
  PetscCall(KSPSetFromOptions(system->ksp));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode system_solve(System *system, Outcome *outcome) {
  PetscFunctionBeginUser;
  PetscCall(KSPSolve(system->ksp, system->b, system->x));
  PetscCall(outcome_note_solver(outcome, system->ksp));
  PetscCall(outcome_note_answer(outcome, system->x));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode system_destroy(System *system) {
  PetscFunctionBeginUser;
  PetscCall(KSPDestroy(&system->ksp));
  PetscCall(MatDestroy(&system->A));
  PetscCall(VecDestroy(&system->b));
  PetscCall(VecDestroy(&system->x));
  PetscFunctionReturn(PETSC_SUCCESS);
}
