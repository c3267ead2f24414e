/* The promise: no "converged" without a residual recomputed from A, b and x that passes the
   caller's test. And when none will, an end that says what was attainable. */
#include "detect/builtin.h"
#include "ksp/solver.h"

/* A claim has come nearer if its true residual is below this part of the best before it. */
#define NEARER 0.8
/* Rounding in b − Ax itself is about u·S. */
#define ROUNDING_FLOOR 10.0
/* Claims in a row that came no nearer before the search ends: few if rounding explains them, more
   if it takes an inexact operator, since faults that went unseen could look the same. */
enum { STALLS_AT_FLOOR = 3, STALLS_ABOVE_FLOOR = 8 };

PetscErrorCode solver_agree_on_reason(Solver *solver, bool *unanimous) {
  PetscInt64 *reason = &solver->pcg.scalars.reason;
  double extremes[] = {(double)*reason, -(double)*reason};

  PetscFunctionBegin;
  PetscCall(system_reduce(&solver->system, MPI_MAX, extremes, 2));
  *unanimous = extremes[0] == -extremes[1];
  *reason = (PetscInt64)(extremes[1] > 0 ? -extremes[1] : extremes[0]);
  PetscFunctionReturn(PETSC_SUCCESS);
}

static Vec preconditioned(const Pcg *pcg) {
  return pcg_norm_needs_preconditioner(pcg) ? pcg->z : NULL;
}

static PetscErrorCode true_residual(Solver *solver, Residual *residual) {
  return solver_true_residual(solver, false, solver->pcg.work, preconditioned(&solver->pcg),
                              residual);
}

/* Whether the norm that gave the verdict was far below that of r itself. */
static PetscErrorCode norm_was_flipped(Solver *solver, bool *flipped) {
  Pcg *pcg = &solver->pcg;
  const Vec z = preconditioned(pcg);
  double sums[RESIDUAL_SUMS];

  PetscFunctionBegin;
  if (z) PetscCall(system_precondition(&solver->system, pcg->r, z));
  PetscCall(pcg_local_sums(pcg, pcg->r, z ? z : pcg->r, sums));
  PetscCall(system_reduce(&solver->system, MPI_SUM, sums, RESIDUAL_SUMS));
  double below = pcg->scalars.rho != 0 && pcg->scalars.norm < pcg_norm(pcg, sums) / 2;
  PetscCall(system_reduce(&solver->system, MPI_MAX, &below, 1));
  *flipped = below != 0;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode is_at_floor(Solver *solver, const Residual *residual, bool *at_floor) {
  double scale, b_norm;

  PetscFunctionBegin;
  PetscCall(spectrum_require(&solver->spectrum, &solver->system, RPCG_NEEDS_ROUNDING_SCALE));
  PetscCall(check_scale(&solver->pcg, &scale));
  PetscCall(VecNorm(solver->system.b, NORM_2, &b_norm));
  const double rounding =
      UNIT_ROUNDOFF * detector_rounding_scale(&solver->system, &solver->spectrum, scale, b_norm);
  *at_floor = isfinite(rounding) && sqrt(residual->sums[SUM_RR]) <= ROUNDING_FLOOR * rounding;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode record_claim(Solver *solver, double norm) {
  Refinement *refinement = &solver->refinement;

  PetscFunctionBegin;
  refinement->stalls = norm < NEARER * refinement->best_norm ? 0 : refinement->stalls + 1;
  if (!(norm < refinement->best_norm)) PetscFunctionReturn(PETSC_SUCCESS);
  if (!refinement->best) PetscCall(VecDuplicate(solver->pcg.x, &refinement->best));
  PetscCall(VecCopy(solver->pcg.x, refinement->best));
  refinement->best_norm = norm;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Ends with the best x, whose residual is taken again since the copy was not protected. */
static PetscErrorCode end_search(Solver *solver) {
  Scalars *scalars = &solver->pcg.scalars;
  Outcome *outcome = &solver->outcome;
  Residual residual;
  bool at_floor;

  PetscFunctionBegin;
  if (isfinite(solver->refinement.best_norm))
    PetscCall(VecCopy(solver->refinement.best, solver->pcg.x));
  PetscCall(true_residual(solver, &residual));
  PetscCall(is_at_floor(solver, &residual, &at_floor));
  scalars->norm = residual.norm;
  scalars->reason =
      at_floor && solver->settings.accept_rounding_floor ? KSP_CONVERGED_ATOL : KSP_DIVERGED_ITS;
  const char *cause = at_floor ? "the tolerance is below what rounding allows"
                      : scalars->iteration >= solver->ksp->max_it
                          ? "the iteration limit was reached"
                          : "the true residual has stopped falling, as with an inexact operator or "
                            "faults that the detector misses";
  const int length = snprintf(outcome->cause, sizeof outcome->cause,
                              "%s: the attainable residual norm is %.2e", cause, residual.norm);
  if (solver->ksp->rnorm0 > 0)
    snprintf(outcome->cause + length, sizeof outcome->cause - (size_t)length,
             ", a relative tolerance of %.2e", residual.norm / solver->ksp->rnorm0);
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode answer_failed_claim(Solver *solver, const Residual *residual,
                                          Confirmation *confirmation) {
  Scalars *scalars = &solver->pcg.scalars;
  const bool may_go_on = scalars->iteration < solver->ksp->max_it;
  bool flipped = false, at_floor;

  PetscFunctionBegin;
  if (may_go_on) PetscCall(norm_was_flipped(solver, &flipped));
  if (flipped) {
    scalars->reason = KSP_CONVERGED_ITERATING;
    *confirmation = CONFIRM_GO_ON;
    PetscFunctionReturn(PETSC_SUCCESS);
  }
  PetscCall(record_claim(solver, residual->norm));
  PetscCall(is_at_floor(solver, residual, &at_floor));
  const int patience = at_floor ? STALLS_AT_FLOOR : STALLS_ABOVE_FLOOR;
  if (may_go_on && solver->refinement.stalls < patience)
    *confirmation = CONFIRM_RESTART;
  else
    PetscCall(end_search(solver));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode solver_confirm(Solver *solver, Confirmation *confirmation) {
  Scalars *scalars = &solver->pcg.scalars;
  KSPConvergedReason tested;
  Residual residual;
  bool unanimous = true;

  PetscFunctionBegin;
  *confirmation = CONFIRMED;
  PetscCall(solver_agree_on_reason(solver, &unanimous));
  if (!unanimous && scalars->iteration < solver->ksp->max_it) {
    scalars->reason = KSP_CONVERGED_ITERATING;
    *confirmation = CONFIRM_GO_ON;
    PetscFunctionReturn(PETSC_SUCCESS);
  }
  /* Near the rounding floor a restarted recurrence can break down on a sound system. */
  const bool searching = scalars->reason < 0 && isfinite(solver->refinement.best_norm);
  if (searching && scalars->reason != KSP_DIVERGED_ITS) PetscFunctionReturn(end_search(solver));
  const bool claims = scalars->reason > 0 && scalars->reason != KSP_CONVERGED_ITS;
  Repair repair;
  if (solver->fixed_count) PetscCall(solver_repair(solver, AUDIT_MATRIX | AUDIT_RHS, &repair));
  if (solver->fixed_count || !(claims || searching)) PetscFunctionReturn(PETSC_SUCCESS);

  PetscCall(true_residual(solver, &residual));
  if (solver->audit.loss) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(solver_test(solver, residual.norm, &tested));
  if (tested > 0 && isfinite(residual.norm))
    scalars->reason = tested;
  else if (residual.sums[SUM_RR] == 0 && residual.norm == 0)
    scalars->reason = KSP_CONVERGED_ATOL;
  else
    PetscCall(answer_failed_claim(solver, &residual, confirmation));
  PetscFunctionReturn(PETSC_SUCCESS);
}
