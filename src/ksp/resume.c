/* Going on from a kept state, which is checked against the system as it is now. */
#include "ksp/solver.h"

/* The same preconditioner gives ρ = rᵀM⁻¹r again, but for the order of the sum. */
#define SAME_RHO 1e-9
/* A gap between r and b − Ax is harmless while it is below this part of the tolerance, or
   negligible beside r. */
#define HARMLESS_PART 0.5
#define NEGLIGIBLE_GAP 1e-8

typedef struct {
  bool same_preconditioner;
  double gap, true_norm; /* ‖b − Ax − r‖ and ‖b − Ax‖ */
  double sums[RESIDUAL_SUMS];
} Findings;

static PetscErrorCode take_vectors(Solver *solver, const State *state) {
  const Vec vectors[STATE_VECTORS] = {solver->pcg.x, solver->pcg.r, solver->pcg.p};
  const size_t n = solver->system.n;

  PetscFunctionBegin;
  for (size_t i = 0; i < STATE_VECTORS; i++) {
    double *values;
    PetscCall(VecGetArrayWrite(vectors[i], &values));
    PetscCall(PetscArraycpy(values, state->values + i * n, n));
    PetscCall(ordering_apply(solver, TO_SOLVE, 1, values));
    PetscCall(VecRestoreArrayWrite(vectors[i], &values));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode examine(Solver *solver, const StateHeader *header, Findings *findings) {
  Pcg *pcg = &solver->pcg;

  PetscFunctionBegin;
  PetscCall(system_multiply(&solver->system, pcg->x, pcg->work));
  PetscCall(VecAYPX(pcg->work, -1, solver->system.b));
  PetscCall(VecNorm(pcg->work, NORM_2, &findings->true_norm));
  PetscCall(VecAXPY(pcg->work, -1, pcg->r));
  PetscCall(VecNorm(pcg->work, NORM_2, &findings->gap));

  PetscCall(system_precondition(&solver->system, pcg->r, pcg->z));
  PetscCall(pcg_local_sums(pcg, pcg->r, pcg->z, findings->sums));
  PetscCall(system_reduce(&solver->system, MPI_SUM, findings->sums, RESIDUAL_SUMS));
  findings->same_preconditioner =
      fabs(findings->sums[SUM_RZ] - header->rho) < SAME_RHO * fabs(header->rho);
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A guess that is given for the occasion must not loosen the tolerance. Nor must the state, whose
   reference nothing can check, so the smaller one holds. In another norm the old one means nothing.
 */
static void keep_reference(Solver *solver, const StateHeader *header, const Findings *findings) {
  const KSP ksp = solver->ksp;
  const bool same_norm =
      header->norm_type == ksp->normtype &&
      (ksp->normtype == KSP_NORM_UNPRECONDITIONED || findings->same_preconditioner);
  if (!same_norm || !(header->reference > 0) || solver->fixed_count) return;
  ksp->rnorm0 = fmin(ksp->rnorm0, header->reference);
  ksp->ttol = PetscMax(ksp->rtol * ksp->rnorm0, ksp->abstol);
}

/* Goes on with the recurrence if it still holds; else begins it anew, from x if that is of use. */
static PetscErrorCode adopt(Solver *solver, const State *state, const char **manner) {
  const StateHeader *header = &state->header;
  Pcg *pcg = &solver->pcg;
  Findings findings = {0};

  PetscFunctionBegin;
  PetscCall(take_vectors(solver, state));
  PetscCall(examine(solver, header, &findings));
  keep_reference(solver, header, &findings);
  pcg->scalars = (Scalars){.iteration = header->iteration,
                           .steps = header->steps,
                           .rho = header->rho,
                           .rho_old = header->rho_old,
                           .curvature = header->curvature,
                           .alpha = header->alpha,
                           .beta = header->beta,
                           .norm = pcg_norm(pcg, findings.sums)};
  pcg->scale = header->scale;
  solver->outcome.resumed_from = (PetscInt)header->iteration;
  solver->history_at -= header->iteration;

  const double to_go = pcg->scalars.norm > 0 ? solver->ksp->ttol / pcg->scalars.norm : 0;
  const bool consistent =
      findings.gap <= fmax(HARMLESS_PART * to_go, NEGLIGIBLE_GAP) * sqrt(findings.sums[SUM_RR]);
  const bool useful = consistent || findings.true_norm <= solver->starting_norm;
  if (consistent && findings.same_preconditioner) {
    if (solver->protected) PetscCall(detector_begin(&solver->detector, pcg));
  } else {
    *manner = ", with a new search direction";
    PetscCall(solver_restart(solver, useful ? RESTART_HERE : RESTART_FROM_GUESS));
  }
  solver->lanczos.first = solver->outcome.resumed_from;
  solver_rewind(solver);

  /* The tolerance or the limit may have been met already. At iteration 0 the test would take a new
     reference. */
  if (pcg->scalars.iteration == 0) PetscFunctionReturn(PETSC_SUCCESS);
  if (pcg->scalars.reason == KSP_DIVERGED_ITS) pcg->scalars.reason = KSP_CONVERGED_ITERATING;
  PetscCall(solver_announce(solver));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode resume_from(Solver *solver, int source, State *state, bool *found) {
  const Keeper *keeper = &solver->hand_over.keepers[source];
  const char *manner = "";

  PetscFunctionBegin;
  PetscCall(keeper->fetch(solver, state, found, keeper->context));
  if (!*found) PetscFunctionReturn(PETSC_SUCCESS);
  counts_carry(solver, state->header.counts, state->header.seconds);
  hand_over_poll_soon(solver);
  PetscCall(adopt(solver, state, &manner));
  if (solver->outcome.resumed_from != state->header.iteration) {
    first_rank_says(solver->system.comm, "the state in %s does not fit the system: starting afresh",
                    keeper->name);
    PetscFunctionReturn(PETSC_SUCCESS);
  }
  /* Until this is done, one more death could lose it. */
  PetscCall(hand_over_state(solver, state, KEEPER_BUDDY + 1));
  first_rank_says(solver->system.comm, "resuming at iteration %" PetscInt_FMT " from %s%s",
                  solver->outcome.resumed_from, keeper->name, manner);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode solver_resume(Solver *solver) {
  const HandOver *hand_over = &solver->hand_over;
  State state = {0};
  bool found = false;

  PetscFunctionBegin;
  if (!hand_over->recovering && !hand_over->keepers[KEEPER_FILE].fetch)
    PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(ordering_share(solver, &state.share));
  PetscCall(checkpoints_lend(&solver->checkpoints, &state.values));
  for (int source = 0; source < KEEPERS && !found; source++)
    if (hand_over->keepers[source].fetch) PetscCall(resume_from(solver, source, &state, &found));
  if (!found && hand_over->recovering)
    first_rank_says(solver->system.comm, "there is no saved state: starting again from the guess");
  PetscFunctionReturn(PETSC_SUCCESS);
}
