/* The true residual. No replay can check it, so it is computed twice, from data that is then
   audited. */
#include "solve/steps.h"

/* A preconditioner with new bits defines a new norm. If it had been lagging behind its matrix, the
   old reference could be off by any factor. */
static PetscErrorCode renew_reference(Solve *solve) {
  const Caller *caller = solve->caller;
  const ResidualRequest request = {.x_is_zero = caller->guess_is_zero, .twice = true};
  Pcg at_guess = solve->pcg;
  KSPConvergedReason tested;
  Residual residual = {0};

  PetscFunctionBegin;
  at_guess.x = solve->run->guess;
  PetscCall(check_residual(&at_guess, request, at_guess.work, at_guess.z, &residual));
  PetscCall(caller->ops->test(caller->ksp, 0, residual.norm, &tested));
  PetscCall(convergence_check_reference(solve, residual.norm, &tested));
  solve->refinement.best_norm = INFINITY;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode solve_repair(Solve *solve, int scope, Repair *repair) {
  static const char *const parts[] = {"matrix", "rhs", "pc", "copy"}; /* by bit of the scope */
  int mended;

  PetscFunctionBegin;
  PetscCall(audit_repair(&solve->run->audit, scope, repair, &mended));
  if (*repair == REPAIR_IMPOSSIBLE) PetscFunctionReturn(PETSC_SUCCESS);
  if (*repair == REPAIR_RENEWED && pcg_norm_needs_preconditioner(&solve->pcg))
    PetscCall(renew_reference(solve));
  for (size_t bit = 0; bit < PETSC_STATIC_ARRAY_LENGTH(parts); bit++) {
    if (!(mended >> bit & 1)) continue;
    solve->outcome->repairs++;
    PetscCall(events_emit(solve, RPCG_EVENT_REPAIR, parts[bit]));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode solve_true_residual(Solve *solve, bool x_is_zero, Vec r, Vec z, Residual *residual) {
  const ResidualRequest request = {.x_is_zero = x_is_zero,
                                   .twice = solve->run->audit.request.active};
  const int scope = AUDIT_RHS | (x_is_zero ? 0 : AUDIT_MATRIX) |
                    (pcg_norm_needs_preconditioner(&solve->pcg) ? AUDIT_PRECONDITIONER : 0);
  Repair repair;

  PetscFunctionBegin;
  for (int round = 0; round < VOTE_ROUNDS; round++) {
    PetscCall(check_residual(&solve->pcg, request, r, z, residual));
    PetscCall(events_faults(solve));
    PetscCall(solve_repair(solve, scope, &repair));
    if (repair == REPAIR_NEEDLESS || repair == REPAIR_IMPOSSIBLE)
      PetscFunctionReturn(PETSC_SUCCESS);
  }
  solve->run->audit.loss = "stored data is damaged again as fast as it is repaired";
  PetscFunctionReturn(PETSC_SUCCESS);
}
