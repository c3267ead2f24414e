/* Iterations as PETSc's users see them: history, monitors and the convergence test. */
#include "solve/steps.h"

static Place place_in_hand(const Solve *solve) {
  const Scalars *scalars = &solve->pcg.scalars;
  return (Place){(PetscInt)scalars->iteration, scalars->norm,
                 solve->history_at + scalars->iteration};
}

void convergence_rewind(Solve *solve) {
  solve->caller->ops->rewind(solve->caller->ksp, place_in_hand(solve));
}

PetscErrorCode convergence_test(Solve *solve, double norm, KSPConvergedReason *reason) {
  return solve->caller->ops->test(solve->caller->ksp, place_in_hand(solve).iteration, norm, reason);
}

/* From a nonzero guess, PETSc's test computes a norm of b for its reference. A flip in that would
   loosen the tolerance, so the test is called again until two references agree. */
PetscErrorCode convergence_check_reference(Solve *solve, double norm, KSPConvergedReason *tested) {
  const Caller *caller = solve->caller;
  KSPConvergedReason latest = *tested;
  Vote vote = {0};

  PetscFunctionBegin;
  while (!caller->guess_is_zero) {
    const double reference = solve_limits(solve).reference;
    Digest digest = digest_of(&reference, sizeof reference);
    PetscCall(digest_combine(solve->system->comm, &digest));
    if (!vote_again(&vote, digest)) break;
    PetscCall(caller->ops->test(caller->ksp, 0, norm, &latest));
  }
  if (vote.count > 2) *tested = latest;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode convergence_announce(Solve *solve) {
  Scalars *scalars = &solve->pcg.scalars;
  KSPConvergedReason tested;

  PetscFunctionBegin;
  PetscCall(solve->caller->ops->monitor(solve->caller->ksp, place_in_hand(solve)));
  /* Each claim that came no nearer makes the recurrence go twice as far below the tolerance. */
  PetscCall(convergence_test(solve, ldexp(scalars->norm, solve->refinement.stalls), &tested));

  /* As in KSPCG, a residual that passes needs no next step, so ρ does not matter. */
  const bool about_rho =
      scalars->reason == KSP_DIVERGED_INDEFINITE_PC || scalars->reason == KSP_CONVERGED_ATOL;
  if (!scalars->reason || (about_rho && tested > 0)) scalars->reason = tested;
  if (!scalars->reason && scalars->iteration >= solve_limits(solve).max_iterations)
    scalars->reason = KSP_DIVERGED_ITS;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode convergence_agree(Solve *solve, bool *unanimous) {
  PetscInt64 *reason = &solve->pcg.scalars.reason;
  double extremes[] = {(double)*reason, -(double)*reason};

  PetscFunctionBegin;
  PetscCall(system_reduce(solve->system, MPI_MAX, extremes, 2));
  *unanimous = extremes[0] == -extremes[1];
  *reason = (PetscInt64)(extremes[1] > 0 ? -extremes[1] : extremes[0]);
  PetscFunctionReturn(PETSC_SUCCESS);
}
