#include "ksp/hand_over.h"

#include "ksp/solver.h"

PetscErrorCode hand_over_attach(KSP ksp, const Survival *survival) {
  Solver *solver = NULL;

  PetscFunctionBegin;
  if (ksp) PetscCall(solver_of(ksp, &solver));
  if (solver) solver->run.survival = *survival;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode hand_over_add_totals(KSP ksp, Totals *totals) {
  Solver *solver = NULL;

  PetscFunctionBegin;
  if (ksp) PetscCall(solver_of(ksp, &solver));
  if (!solver) PetscFunctionReturn(PETSC_SUCCESS);
  const Totals latest = outcome_totals(&solver->run.outcome);
  for (int i = 0; i < STATE_COUNTS; i++)
    totals->counts[i] = PetscMax(totals->counts[i], latest.counts[i]);
  totals->seconds = fmax(totals->seconds, latest.seconds);
  PetscFunctionReturn(PETSC_SUCCESS);
}
