/* States that rest on no earlier one: the start, restarts, and the true residual behind both. No
   replay can check these, so each is computed twice, from data that is then audited. */
#include "ksp/solver.h"

/* An x whose residual has grown by KSP's usual divergence factor is a worse start than the guess.
 */
#define HOPELESS_GROWTH 1e5

PetscErrorCode solver_repair(Solver *solver, int scope, Repair *repair) {
  static const char *const parts[] = {"matrix", "rhs", "pc", "copy"}; /* by bit of the scope */
  int mended;

  PetscFunctionBegin;
  PetscCall(audit_repair(&solver->audit, &solver->pcg, scope, repair, &mended));
  if (*repair == REPAIR_IMPOSSIBLE) PetscFunctionReturn(PETSC_SUCCESS);
  for (size_t bit = 0; bit < PETSC_STATIC_ARRAY_LENGTH(parts); bit++) {
    if (!(mended >> bit & 1)) continue;
    solver->outcome.repairs++;
    PetscCall(events_emit(solver, RPCG_EVENT_REPAIR, parts[bit]));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode solver_true_residual(Solver *solver, bool x_is_zero, Vec r, Vec z,
                                    Residual *residual) {
  const ResidualRequest request = {.x_is_zero = x_is_zero, .twice = solver->audit.active};
  const int scope = AUDIT_RHS | (x_is_zero ? 0 : AUDIT_MATRIX) |
                    (solver->pcg.norm_type == KSP_NORM_UNPRECONDITIONED ? 0 : AUDIT_PRECONDITIONER);
  Repair repair;

  PetscFunctionBegin;
  for (int round = 0; round < VOTE_ROUNDS; round++) {
    PetscCall(check_residual(&solver->pcg, request, r, z, residual));
    PetscCall(events_faults(solver));
    PetscCall(solver_repair(solver, scope, &repair));
    if (repair == REPAIR_NEEDLESS || repair == REPAIR_IMPOSSIBLE)
      PetscFunctionReturn(PETSC_SUCCESS);
  }
  solver->audit.loss = "stored data is damaged again as fast as it is repaired";
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode begin_recurrence(Solver *solver, bool x_is_zero, Residual *residual) {
  Pcg *pcg = &solver->pcg;

  PetscFunctionBegin;
  PetscCall(solver_true_residual(solver, x_is_zero, pcg->r, pcg->p, residual));
  pcg_begin(pcg, residual->sums);
  pcg->scalars.norm = residual->norm;
  /* A breakdown takes the protocol to the audit, where it learns of the loss. */
  if (solver->audit.loss) pcg->scalars.reason = KSP_DIVERGED_NANORINF;
  pcg->scale = 0;
  if (!solver->protected) PetscFunctionReturn(PETSC_SUCCESS);
  if (!x_is_zero) PetscCall(check_scale(pcg, &pcg->scale));
  PetscCall(detector_begin(&solver->detector, pcg));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* From a nonzero guess, PETSc's test takes a norm of b for its reference, and a flip in that would
   loosen the tolerance. */
static PetscErrorCode settle_reference(Solver *solver) {
  const KSP ksp = solver->ksp;
  Scalars *scalars = &solver->pcg.scalars;
  KSPConvergedReason tested = KSP_CONVERGED_ITERATING;
  Vote vote = {0};
  Digest digest = {0};

  PetscFunctionBegin;
  digest_add(&digest, &ksp->rnorm0, sizeof ksp->rnorm0);
  while (vote_again(&vote, digest)) {
    PetscCall(solver_test(solver, scalars->norm, &tested));
    digest = (Digest){0};
    digest_add(&digest, &ksp->rnorm0, sizeof ksp->rnorm0);
  }
  /* The first reference may have given a verdict that the settled one does not. */
  if (vote.count > 2 && ksp->max_it > 0 && isfinite(scalars->rho) && scalars->rho != 0)
    scalars->reason = tested;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode solver_start(Solver *solver) {
  const KSP ksp = solver->ksp;
  Residual residual = {0};

  PetscFunctionBegin;
  if (!ksp->guess_zero) {
    if (!solver->guess) PetscCall(VecDuplicate(ksp->vec_sol, &solver->guess));
    PetscCall(VecCopy(ksp->vec_sol, solver->guess));
  }
  PetscCall(begin_recurrence(solver, ksp->guess_zero, &residual));
  solver->starting_norm = sqrt(residual.sums[SUM_RR]);
  PetscCall(solver_announce(solver));
  if (!ksp->guess_zero && solver->audit.active) PetscCall(settle_reference(solver));
  /* Only now, since the convergence test takes its reference at iteration 0. */
  PetscCall(solver_resume(solver));
  solver->settings.resume = false; /* the file is this solve's from here on */
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode solver_restart(Solver *solver, Origin origin) {
  const KSP ksp = solver->ksp;
  Scalars *scalars = &solver->pcg.scalars;
  Residual residual = {0};

  PetscFunctionBegin;
  if (origin == RESTART_HERE) {
    PetscCall(begin_recurrence(solver, false, &residual));
    if (!(sqrt(residual.sums[SUM_RR]) <= HOPELESS_GROWTH * solver->starting_norm))
      origin = RESTART_FROM_GUESS;
  }
  if (origin == RESTART_FROM_GUESS) {
    PetscCall(ksp->guess_zero ? VecSet(ksp->vec_sol, 0) : VecCopy(solver->guess, ksp->vec_sol));
    scalars->iteration = 0;
    solver->history_at += solver->outcome.resumed_from;
    solver->outcome.resumed_from = 0;
    PetscCall(begin_recurrence(solver, ksp->guess_zero, &residual));
  }
  solver_rewind(solver);
  if (!scalars->reason && scalars->iteration >= ksp->max_it)
    scalars->reason = ksp->converged == KSPConvergedSkip ? KSP_CONVERGED_ITS : KSP_DIVERGED_ITS;
  PetscFunctionReturn(PETSC_SUCCESS);
}
