/* The promise: no "converged" without a residual recomputed from A, b and x that passes the
   caller's test. And when none will, an end that says what was attainable. */
#include "detect/builtin.h"
#include "solve/steps.h"

/* A claim has come nearer if its true residual is below this part of the best before it. */
#define NEARER 0.8
/* Rounding in b − Ax itself is about u·S. */
#define ROUNDING_FLOOR 10.0
/* Claims in a row that came no nearer before the search ends: few if rounding explains them, more
   if it takes an inexact operator, since faults that went unseen could look the same. */
enum { STALLS_AT_FLOOR = 3, STALLS_ABOVE_FLOOR = 8 };
/* After this many iterations an audit of A costs under 2% more. It mends the flips that no check
   has seen, before they can add up to what the next solve would take for the caller's own change.
 */
enum { ITERATIONS_TO_AUDIT = 48 };

static Vec preconditioned(const Pcg *pcg) {
  return pcg_norm_needs_preconditioner(pcg) ? pcg->z : NULL;
}

static PetscErrorCode true_residual(Solve *solve, Residual *residual) {
  const Pcg *pcg = &solve->pcg;

  PetscFunctionBegin;
  if (!solve->gap_is_current) PetscCall(solve_guard_product(solve));
  const Product product = solve->gap_is_current ? PRODUCT_IN_GAP : PRODUCT_CALLERS;
  PetscCall(solve_true_residual(
      solve, (Evaluation){product, pcg->x, pcg->work, preconditioned(pcg)}, residual));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Whether the norm that gave the verdict was far below that of r itself. */
static PetscErrorCode norm_was_flipped(Solve *solve, bool *flipped) {
  Pcg *pcg = &solve->pcg;
  const Vec z = preconditioned(pcg);
  double sums[RESIDUAL_SUMS];

  PetscFunctionBegin;
  if (z) PetscCall(system_precondition(solve->system, pcg->r, z));
  PetscCall(vector_sums(pcg->r, z ? z : pcg->r, sums));
  PetscCall(system_reduce(solve->system, MPI_SUM, sums, RESIDUAL_SUMS));
  double below = pcg->scalars.rho != 0 && pcg->scalars.norm < pcg_norm(pcg, sums) / 2;
  PetscCall(system_reduce(solve->system, MPI_MAX, &below, 1));
  *flipped = below != 0;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode is_at_floor(Solve *solve, const Residual *residual, bool *at_floor) {
  double scale, b_norm;

  PetscFunctionBegin;
  PetscCall(spectrum_require(&solve->run->spectrum, solve->system, RPCG_NEEDS_ROUNDING_SCALE));
  PetscCall(check_scale(&solve->pcg, &scale));
  PetscCall(VecNorm(solve->system->b, NORM_2, &b_norm));
  const double rounding =
      UNIT_ROUNDOFF * detector_rounding_scale(solve->system, &solve->run->spectrum, scale, b_norm);
  *at_floor = isfinite(rounding) && residual->r_norm <= ROUNDING_FLOOR * rounding;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode record_claim(Solve *solve, double norm) {
  Refinement *refinement = &solve->refinement;

  PetscFunctionBegin;
  refinement->stalls = norm < NEARER * refinement->best_norm ? 0 : refinement->stalls + 1;
  if (!(norm < refinement->best_norm)) PetscFunctionReturn(PETSC_SUCCESS);
  if (!solve->run->best) PetscCall(VecDuplicate(solve->pcg.x, &solve->run->best));
  PetscCall(VecCopy(solve->pcg.x, solve->run->best));
  refinement->best_norm = norm;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Ends with the best x, whose residual is taken again since the copy was not protected. */
static PetscErrorCode end_search(Solve *solve) {
  Scalars *scalars = &solve->pcg.scalars;
  Residual residual;
  bool at_floor;

  PetscFunctionBegin;
  if (isfinite(solve->refinement.best_norm)) PetscCall(VecCopy(solve->run->best, solve->pcg.x));
  PetscCall(true_residual(solve, &residual));
  PetscCall(is_at_floor(solve, &residual, &at_floor));
  scalars->norm = residual.norm;
  scalars->reason =
      at_floor && solve->settings->accept_rounding_floor ? KSP_CONVERGED_ATOL : KSP_DIVERGED_ITS;
  const double reference = solve_limits(solve).reference;
  const char *cause =
      at_floor ? "the tolerance is below what rounding allows"
      : scalars->iteration >= solve_limits(solve).max_iterations ? "the iteration limit was reached"
      : residual.most > 2 * residual.least ? "the operator's results do not scale with its input, "
                                             "as with a stuck bit or an inexact operator"
                                           : "the true residual has stopped falling, as with an "
                                             "inexact operator, a stuck bit or faults that the "
                                             "detector misses";
  const char *remedy = at_floor ? "raise -ksp_rtol, or use -ksp_rpcg_accept_rounding_floor"
                       : scalars->iteration >= solve_limits(solve).max_iterations
                           ? "raise -ksp_max_it"
                           : "raise -ksp_rtol";
  char relative[48] = "";
  if (reference > 0)
    snprintf(relative, sizeof relative, ", a relative tolerance of %.2e",
             residual.most / reference);
  outcome_set_cause(solve->outcome, "%s: the attainable residual norm is %.2e%s (%s)", cause,
                    residual.most / solve->scaling.factor, relative, remedy);
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode answer_failed_claim(Solve *solve, const Residual *residual, bool repaired,
                                          Confirmation *confirmation) {
  Scalars *scalars = &solve->pcg.scalars;
  const bool may_go_on = scalars->iteration < solve_limits(solve).max_iterations;
  bool flipped = false, at_floor;

  PetscFunctionBegin;
  /* A recurrence that ran on damaged data cannot go on, whatever its norm says. */
  if (may_go_on && !repaired) PetscCall(norm_was_flipped(solve, &flipped));
  if (flipped) {
    scalars->reason = KSP_CONVERGED_ITERATING;
    *confirmation = CONFIRM_GO_ON;
    PetscFunctionReturn(PETSC_SUCCESS);
  }
  PetscCall(record_claim(solve, residual->most));
  PetscCall(is_at_floor(solve, residual, &at_floor));
  const int patience = at_floor ? STALLS_AT_FLOOR : STALLS_ABOVE_FLOOR;
  if (may_go_on && solve->refinement.stalls < patience)
    *confirmation = CONFIRM_RESTART;
  else
    PetscCall(end_search(solve));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode test_true_residual(Solve *solve, Residual *residual, bool *passes) {
  KSPConvergedReason tested;

  PetscFunctionBegin;
  PetscCall(true_residual(solve, residual));
  outcome_note_true_norm(solve->outcome, residual->r_norm / solve->scaling.factor);
  PetscCall(convergence_test(solve, residual->most, &tested));
  if (!(tested > 0 && isfinite(residual->most)))
    tested =
        residual->r_norm == 0 && residual->most == 0 ? KSP_CONVERGED_ATOL : KSP_CONVERGED_ITERATING;
  *passes = tested > 0;
  if (*passes) solve->pcg.scalars.reason = tested;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode judge_claim(Solve *solve, Confirmation *confirmation) {
  const bool worth_an_audit =
      solve->outcome->executed >= ITERATIONS_TO_AUDIT || solve->settings->spare_copy;
  const Audit *audit = &solve->run->audit;
  const int64_t repairs = solve->outcome->repairs;
  Repair repair = REPAIR_NEEDLESS;
  Residual residual = {0};
  bool passes = false;

  PetscFunctionBegin;
  /* First, so that x is the last thing read. Without a copy, the residual's own audit does it. */
  if (worth_an_audit && solve->system->copy && !solve->system->matrix->ops->opaque)
    PetscCall(solve_repair(solve, AUDIT_MATRIX, &repair));
  PetscCall(test_true_residual(solve, &residual, &passes));
  if (passes || audit_lost(audit)) PetscFunctionReturn(PETSC_SUCCESS);
  /* In a badly scaled system, damage can hide from the balances and still fail a claim. */
  PetscCall(solve_repair(solve, AUDIT_ALL, &repair));
  if (repair != REPAIR_NEEDLESS) PetscCall(test_true_residual(solve, &residual, &passes));
  if (!passes && !audit_lost(audit))
    PetscCall(
        answer_failed_claim(solve, &residual, solve->outcome->repairs > repairs, confirmation));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode solve_confirm(Solve *solve, Confirmation *confirmation) {
  Scalars *scalars = &solve->pcg.scalars;
  bool unanimous = true, real = true;
  Repair repair;

  PetscFunctionBegin;
  *confirmation = CONFIRMED;
  PetscCall(convergence_agree(solve, &unanimous));
  if (!unanimous && scalars->iteration < solve_limits(solve).max_iterations) {
    scalars->reason = KSP_CONVERGED_ITERATING;
    *confirmation = CONFIRM_GO_ON;
    PetscFunctionReturn(PETSC_SUCCESS);
  }
  /* Near the rounding floor a restarted recurrence can break down on a sound system. */
  const bool searching = scalars->reason < 0 && isfinite(solve->refinement.best_norm);
  if (searching && scalars->reason != KSP_DIVERGED_ITS) PetscFunctionReturn(end_search(solve));
  PetscCall(breakdown_is_real(solve, &real));
  if (!real && scalars->iteration >= solve_limits(solve).max_iterations)
    scalars->reason = KSP_DIVERGED_ITS;
  else if (!real)
    *confirmation = CONFIRM_RESTART;
  else if (solve->fixed_count)
    PetscCall(solve_repair(solve, AUDIT_MATRIX | AUDIT_RHS, &repair));
  else if (searching || (scalars->reason > 0 && scalars->reason != KSP_CONVERGED_ITS))
    PetscCall(judge_claim(solve, confirmation));
  PetscFunctionReturn(PETSC_SUCCESS);
}
