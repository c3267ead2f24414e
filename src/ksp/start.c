/* States that rest on no earlier one: the start, restarts, and the true residual behind both. No
   replay can check these, so each is computed twice, from data that is then audited. */
#include "ksp/solver.h"

/* An x whose residual has grown by this much is a worse start than the guess. */
#define HOPELESS_GROWTH 1e5

/* At iteration 0 the convergence test takes its reference, and from a nonzero guess PETSc's
   computes a norm of b for it. A flip in that would loosen the tolerance, so the test, which has
   been called once, is called again until two references agree. `tested` changes only if the first
   was off. */
static PetscErrorCode settle_reference(Solver *solver, double norm, KSPConvergedReason *tested) {
  KSPConvergedReason latest = *tested;
  Vote vote = {0};

  PetscFunctionBegin;
  while (!solver->ksp->guess_zero) {
    Digest digest = {0};
    digest_add(&digest, &solver->ksp->rnorm0, sizeof(PetscReal));
    PetscCall(digest_combine(solver->system.comm, &digest));
    if (!vote_again(&vote, digest)) break;
    PetscCall(solver_test(solver, norm, &latest));
  }
  if (vote.count > 2) *tested = latest;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A preconditioner with new bits defines a new norm. If it had been lagging behind its matrix, the
   old reference could be off by any factor. */
static PetscErrorCode renew_reference(Solver *solver) {
  const KSP ksp = solver->ksp;
  const PetscInt iteration = ksp->its;
  const ResidualRequest request = {.x_is_zero = ksp->guess_zero, .twice = true};
  Pcg at_guess = solver->pcg;
  KSPConvergedReason tested;
  Residual residual = {0};

  PetscFunctionBegin;
  at_guess.x = solver->guess;
  PetscCall(check_residual(&at_guess, request, at_guess.work, at_guess.z, &residual));
  ksp->its = 0;
  PetscCall(solver_test(solver, residual.norm, &tested));
  PetscCall(settle_reference(solver, residual.norm, &tested));
  ksp->its = iteration;
  solver->refinement.best_norm = INFINITY;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode solver_repair(Solver *solver, int scope, Repair *repair) {
  static const char *const parts[] = {"matrix", "rhs", "pc", "copy"}; /* by bit of the scope */
  int mended;

  PetscFunctionBegin;
  PetscCall(audit_repair(&solver->audit, &solver->pcg, scope, repair, &mended));
  if (*repair == REPAIR_IMPOSSIBLE) PetscFunctionReturn(PETSC_SUCCESS);
  if (*repair == REPAIR_RENEWED && pcg_norm_needs_preconditioner(&solver->pcg))
    PetscCall(renew_reference(solver));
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
                    (pcg_norm_needs_preconditioner(&solver->pcg) ? AUDIT_PRECONDITIONER : 0);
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

PetscErrorCode solver_start(Solver *solver) {
  const KSP ksp = solver->ksp;
  Scalars *scalars = &solver->pcg.scalars;
  Residual residual = {0};

  PetscFunctionBegin;
  if (!ksp->guess_zero) {
    if (!solver->guess) PetscCall(VecDuplicate(ksp->vec_sol, &solver->guess));
    PetscCall(VecCopy(ksp->vec_sol, solver->guess));
  }
  PetscCall(begin_recurrence(solver, ksp->guess_zero, &residual));
  solver->starting_norm = sqrt(residual.sums[SUM_RR]);
  PetscCall(solver_announce(solver));
  KSPConvergedReason tested = (KSPConvergedReason)scalars->reason;
  if (solver->audit.active) PetscCall(settle_reference(solver, scalars->norm, &tested));
  if (ksp->max_it > 0 && isnormal(scalars->rho) && !solver->audit.loss) scalars->reason = tested;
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
