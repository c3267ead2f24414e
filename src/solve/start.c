/* States that rest on no earlier one: the start, and restarts. */
#include "solve/steps.h"

/* An x whose residual has grown by this much is a worse start than the guess. */
#define HOPELESS_GROWTH 1e5

static PetscErrorCode begin_recurrence(Solve *solve, bool x_is_zero, Residual *residual) {
  Pcg *pcg = &solve->pcg;

  PetscFunctionBegin;
  PetscCall(solve_true_residual(solve, x_is_zero, pcg->r, pcg->p, residual));
  PetscCall(pcg_begin(pcg, residual->sums));
  pcg->scalars.norm = residual->norm;
  /* A breakdown takes the protocol to the audit, where it learns of the loss. */
  if (solve->run->audit.loss) pcg->scalars.reason = KSP_DIVERGED_NANORINF;
  pcg->scale = 0;
  if (!settings_protect(solve->settings)) PetscFunctionReturn(PETSC_SUCCESS);
  if (!x_is_zero) PetscCall(check_scale(pcg, &pcg->scale));
  PetscCall(detector_begin(&solve->detector, pcg));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode solve_start(Solve *solve) {
  const Caller *caller = solve->caller;
  Scalars *scalars = &solve->pcg.scalars;
  Residual residual = {0};

  PetscFunctionBegin;
  if (!caller->guess_is_zero) {
    if (!solve->run->guess) PetscCall(VecDuplicate(caller->x, &solve->run->guess));
    PetscCall(VecCopy(caller->x, solve->run->guess));
  }
  PetscCall(begin_recurrence(solve, caller->guess_is_zero, &residual));
  solve->starting_norm = sqrt(residual.sums[SUM_RR]);
  PetscCall(convergence_announce(solve));
  KSPConvergedReason tested = (KSPConvergedReason)scalars->reason;
  if (solve->run->audit.request.active)
    PetscCall(convergence_check_reference(solve, scalars->norm, &tested));
  if (solve_limits(solve).max_iterations > 0 && isnormal(scalars->rho) && !solve->run->audit.loss)
    scalars->reason = tested;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode solve_restart(Solve *solve, Origin origin) {
  const Caller *caller = solve->caller;
  Scalars *scalars = &solve->pcg.scalars;
  Residual residual = {0};

  PetscFunctionBegin;
  if (origin == RESTART_HERE) {
    PetscCall(begin_recurrence(solve, false, &residual));
    if (!(sqrt(residual.sums[SUM_RR]) <= HOPELESS_GROWTH * solve->starting_norm))
      origin = RESTART_FROM_GUESS;
  }
  if (origin == RESTART_FROM_GUESS) {
    PetscCall(caller->guess_is_zero ? VecSet(caller->x, 0) : VecCopy(solve->run->guess, caller->x));
    scalars->iteration = 0;
    solve->history_at += solve->outcome->resumed_from;
    solve->outcome->resumed_from = 0;
    PetscCall(begin_recurrence(solve, caller->guess_is_zero, &residual));
  }
  convergence_rewind(solve);
  if (!scalars->reason && scalars->iteration >= solve_limits(solve).max_iterations)
    scalars->reason = caller->skips_test ? KSP_CONVERGED_ITS : KSP_DIVERGED_ITS;
  PetscFunctionReturn(PETSC_SUCCESS);
}
