/* The solver as a part of PETSc's other solvers. */
#include "dropin/cases.h"

#include <petscts.h>

/* F(u) = A u + u³ − b */
static PetscErrorCode cubic(PETSC_UNUSED SNES snes, Vec u, Vec f, void *context) {
  const System *system = context;
  PetscFunctionBeginUser;
  PetscCall(VecPointwiseMult(f, u, u));
  PetscCall(VecPointwiseMult(f, f, u));
  PetscCall(MatMultAdd(system->A, u, f, f));
  PetscCall(VecAXPY(f, -1, system->b));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode cubic_jacobian(PETSC_UNUSED SNES snes, Vec u, Mat J, Mat P, void *context) {
  const System *system = context;
  Vec diagonal;
  PetscFunctionBeginUser;
  PetscCall(VecDuplicate(u, &diagonal));
  PetscCall(VecPointwiseMult(diagonal, u, u));
  PetscCall(VecScale(diagonal, 3));
  PetscCall(MatCopy(system->A, P, SAME_NONZERO_PATTERN));
  PetscCall(MatDiagonalSet(P, diagonal, ADD_VALUES));
  PetscCall(VecDestroy(&diagonal));
  /* Assembly tells a matrix-free J of the new u. */
  PetscCall(MatAssemblyBegin(J, MAT_FINAL_ASSEMBLY));
  PetscCall(MatAssemblyEnd(J, MAT_FINAL_ASSEMBLY));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode inside_snes(System *system, Outcome *outcome) {
  SNES snes;
  SNESConvergedReason reason;
  PetscInt steps;
  Mat J;
  PetscFunctionBeginUser;
  PetscCall(MatDuplicate(system->A, MAT_COPY_VALUES, &J));
  PetscCall(SNESCreate(PETSC_COMM_WORLD, &snes));
  PetscCall(SNESSetKSP(snes, system->ksp));
  PetscCall(SNESSetFunction(snes, NULL, cubic, system));
  PetscCall(SNESSetJacobian(snes, J, J, cubic_jacobian, system));
  PetscCall(SNESSetFromOptions(snes));
  PetscCall(SNESSolve(snes, NULL, system->x));
  PetscCall(SNESGetConvergedReason(snes, &reason));
  PetscCall(SNESGetIterationNumber(snes, &steps));
  PetscCall(outcome_note(outcome, (Note){"Newton converged", reason > 0, 0, ALWAYS}));
  PetscCall(outcome_note(outcome, (Note){"Newton steps", steps, 0, UNDER_REPLICATION}));
  PetscCall(outcome_note_solver(outcome, system->ksp));
  PetscCall(outcome_note_answer(outcome, system->x));
  PetscCall(SNESDestroy(&snes));
  PetscCall(MatDestroy(&J));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* du/dt = −A u, by backward Euler */
PetscErrorCode inside_ts(System *system, Outcome *outcome) {
  TS ts;
  SNES snes;
  PetscFunctionBeginUser;
  PetscCall(MatScale(system->A, -1));
  PetscCall(VecCopy(system->b, system->x));
  PetscCall(TSCreate(PETSC_COMM_WORLD, &ts));
  PetscCall(TSSetProblemType(ts, TS_LINEAR));
  PetscCall(TSGetSNES(ts, &snes));
  PetscCall(SNESSetKSP(snes, system->ksp));
  PetscCall(TSSetRHSFunction(ts, NULL, TSComputeRHSFunctionLinear, NULL));
  PetscCall(TSSetRHSJacobian(ts, system->A, system->A, TSComputeRHSJacobianConstant, NULL));
  PetscCall(TSSetFromOptions(ts));
  PetscCall(TSSolve(ts, system->x));
  PetscCall(outcome_note_solver(outcome, system->ksp));
  PetscCall(outcome_note_answer(outcome, system->x));
  PetscCall(TSDestroy(&ts));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode inside_fieldsplit(System *system, Outcome *outcome) {
  PC pc;
  KSP *splits;
  PetscFunctionBeginUser;
  PetscCall(system_solve(system, outcome));
  PetscCall(KSPGetPC(system->ksp, &pc));
  PetscCall(PCFieldSplitGetSubKSP(pc, NULL, &splits));
  PetscCall(outcome_note_solver(outcome, splits[1]));
  PetscCall(PetscFree(splits));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode inside_multigrid(System *system, Outcome *outcome) {
  PC pc;
  KSP smoother;
  PetscInt levels;
  PetscFunctionBeginUser;
  PetscCall(system_solve(system, outcome));
  PetscCall(KSPGetPC(system->ksp, &pc));
  PetscCall(PCMGGetLevels(pc, &levels));
  PetscCall(PCMGGetSmoother(pc, levels - 1, &smoother));
  PetscCall(outcome_note_solver(outcome, smoother));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode inside_pcksp(System *system, Outcome *outcome) {
  PC pc;
  KSP inner;
  PetscFunctionBeginUser;
  PetscCall(system_solve(system, outcome));
  PetscCall(KSPGetPC(system->ksp, &pc));
  PetscCall(PCKSPGetKSP(pc, &inner));
  PetscCall(outcome_note_solver(outcome, inner));
  PetscFunctionReturn(PETSC_SUCCESS);
}
