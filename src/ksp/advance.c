/* Iterations as PETSc's users see them: history, monitors and the convergence test. */
#include "ksp/solver.h"

static void set_history_length(KSP ksp, PetscInt64 length) {
  ksp->res_hist_len = (size_t)PetscClipInterval(length, 0, (PetscInt64)ksp->res_hist_max);
}

void solver_rewind(Solver *solver) {
  const Scalars *scalars = &solver->pcg.scalars;
  solver->ksp->its = (PetscInt)scalars->iteration;
  solver->ksp->rnorm = scalars->norm;
  if (solver->ksp->res_hist)
    set_history_length(solver->ksp, solver->history_at + scalars->iteration + 1);
}

/* PETSc's test communicates when it meets NaN, which one rank alone may hold. */
PetscErrorCode solver_test(Solver *solver, double norm, KSPConvergedReason *reason) {
  const KSP ksp = solver->ksp;
  *reason = KSP_CONVERGED_ITERATING;
  return ksp->converged(ksp, ksp->its, isfinite(norm) ? norm : PETSC_MAX_REAL, reason, ksp->cnvP);
}

PetscErrorCode solver_announce(Solver *solver) {
  const KSP ksp = solver->ksp;
  Scalars *scalars = &solver->pcg.scalars;
  KSPConvergedReason tested;

  PetscFunctionBegin;
  ksp->its = (PetscInt)scalars->iteration;
  ksp->rnorm = scalars->norm;
  if (ksp->res_hist) set_history_length(ksp, solver->history_at + scalars->iteration);
  PetscCall(KSPLogResidualHistory(ksp, scalars->norm));
  PetscCall(KSPMonitor(ksp, ksp->its, scalars->norm));
  /* Each claim that came no nearer makes the recurrence go twice as far below the tolerance. */
  PetscCall(solver_test(solver, ldexp(scalars->norm, solver->refinement.stalls), &tested));

  /* As in KSPCG, a residual that passes needs no next step, so ρ does not matter. */
  const bool about_rho =
      scalars->reason == KSP_DIVERGED_INDEFINITE_PC || scalars->reason == KSP_CONVERGED_ATOL;
  if (!scalars->reason || (about_rho && tested > 0)) scalars->reason = tested;
  if (!scalars->reason && ksp->its >= ksp->max_it) scalars->reason = KSP_DIVERGED_ITS;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static Verdict verdict_of(PetscInt64 reason) {
  switch (reason) {
  case KSP_CONVERGED_ITERATING:
    return VERDICT_NONE;
  case KSP_DIVERGED_NANORINF:
  case KSP_DIVERGED_DTOL:
  case KSP_DIVERGED_INDEFINITE_MAT:
  case KSP_DIVERGED_INDEFINITE_PC:
    return VERDICT_BREAKDOWN;
  default:
    return VERDICT_FINISHED;
  }
}

/* If the residual goes on falling as it has on average. 0 if it has not fallen. */
static long iterations_to_come(const Solver *solver) {
  const KSP ksp = solver->ksp;
  const double limit = (double)ksp->max_it - (double)ksp->its, norm = solver->pcg.scalars.norm;
  if (solver->fixed_count) return (long)limit;
  const double estimate = (double)ksp->its * log(norm / ksp->ttol) / log(ksp->rnorm0 / norm);
  return norm < ksp->rnorm0 && estimate > 0 ? (long)ceil(fmin(estimate, limit)) : 0;
}

PetscErrorCode solver_advance(Solver *solver, long count, Progress *progress) {
  Pcg *pcg = &solver->pcg;

  PetscFunctionBegin;
  solver->evidence = (Digest){0};
  for (progress->done = 0; progress->done < count && !progress->cut; progress->done++) {
    bool done;
    PetscCall(pcg_iterate(pcg, &done));
    if (!done) break;
    if (solver->protected) PetscCall(detector_step(&solver->detector, pcg));
    if (watch_is_on(solver)) PetscCall(watch_step(solver));
    if (solver->ksp->calc_sings) PetscCall(lanczos_record(&solver->lanczos, &pcg->scalars));
    PetscCall(solver_announce(solver));
    PetscCall(events_faults(solver));
    PetscCall(events_emit(solver, RPCG_EVENT_ITERATION, ""));
    if (pcg->executed >= solver->hand_over.next_poll) PetscCall(hand_over_poll(solver, progress));
  }
  progress->verdict = verdict_of(pcg->scalars.reason);
  progress->remaining = iterations_to_come(solver);
  PetscFunctionReturn(PETSC_SUCCESS);
}
