/* KSPSolve, from end to end. */
#include "ksp/solver.h"

/* A fixed count below this is a smoother's, which claims no tolerance, and whose work the audits
   would double. */
enum { SMOOTHER_ITERATIONS = 20 };

static PetscErrorCode prepare(Solver *solver) {
  const KSP ksp = solver->ksp;
  const Settings *settings = &solver->settings;

  PetscFunctionBegin;
  solver->outcome = (Outcome){0};
  solver->plan = (Plan){0};
  solver->protected = settings->mode != RPCG_MODE_NONE;
  solver->fixed_count = ksp->normtype == KSP_NORM_NONE || ksp->converged == KSPConvergedSkip;
  solver->history_at = (PetscInt64)ksp->res_hist_len;
  solver->lanczos.first = 0;
  solver->refinement = (Refinement){.best = solver->refinement.best, .best_norm = INFINITY};
  PetscCall(events_begin(solver));

  const bool smoother = solver->fixed_count && ksp->max_it < SMOOTHER_ITERATIONS;
  const bool audited = solver->protected && (!smoother || settings->spare_copy);
  const bool verified = solver->protected || watch_is_on(solver);
  PetscCall(system_begin(&solver->system, ksp, settings->path, verified, audited));
  solver->probe = injector_probe(&solver->injector);
  solver->pcg = (Pcg){.system = &solver->system,
                      .probe = &solver->probe,
                      .norm_type = ksp->normtype,
                      .x = ksp->vec_sol,
                      .r = ksp->work[0],
                      .p = ksp->work[1],
                      .q = ksp->work[2],
                      .z = ksp->work[3],
                      .work = ksp->work[4]};
  PetscCall(detector_open(&solver->detector, settings->detector, settings->threshold));
  PetscCall(
      checkpoints_begin(&solver->checkpoints, solver->system.n, settings->detector->memory_size));
  PetscCall(audit_begin(&solver->audit, &solver->pcg, audited, settings->spare_copy));
  spectrum_begin(&solver->spectrum, audit_identity(&solver->audit));
  /* Here rather than in the first verification, whose time the scheduler learns from. */
  if (solver->protected && settings->mode != RPCG_MODE_REPLICATE)
    PetscCall(spectrum_require(&solver->spectrum, &solver->system, settings->detector->needs));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* One segment without end, but for the cuts that hand a state over, unverified as it is. */
static PetscErrorCode run_plain(Solver *solver) {
  PetscFunctionBegin;
  for (bool stop = false; !stop;) {
    Progress progress = {.may_cut = true};
    PetscCall(solver_advance(solver, LONG_MAX, &progress));
    if (!progress.cut) PetscFunctionReturn(PETSC_SUCCESS);
    PetscCall(hand_over_in_hand(solver, &stop));
  }
  if (!solver->pcg.scalars.reason) solver->pcg.scalars.reason = KSP_DIVERGED_ITS;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode run_unprotected(Solver *solver) {
  bool unanimous;

  PetscFunctionBegin;
  PetscCall(watch_is_on(solver) ? watch_run(solver) : run_plain(solver));
  PetscCall(solver_agree_on_reason(solver, &unanimous));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode run_protected(Solver *solver) {
  const ProtocolSettings settings = {.schedule = settings_schedule(&solver->settings)};
  Scalars *scalars = &solver->pcg.scalars;
  Ending ending;

  PetscFunctionBegin;
  const int error = protocol_run(&pcg_computation, solver, solver->scheduler, &settings,
                                 (long)scalars->iteration, &solver->outcome.tally, &ending);
  PetscCheck(error != PROTOCOL_OUT_OF_MEMORY, PETSC_COMM_SELF, PETSC_ERR_MEM,
             "no memory for the ring of checkpoints");
  PetscCall((PetscErrorCode)error);
  if (ending == ENDING_STOPPED) scalars->reason = KSP_DIVERGED_ITS;
  if ((ending == ENDING_CONFIRMED || ending == ENDING_STOPPED) && !solver->audit.loss)
    PetscFunctionReturn(PETSC_SUCCESS);

  scalars->reason = KSP_DIVERGED_BREAKDOWN;
  PetscCall(PetscStrncpy(solver->outcome.cause,
                         solver->audit.loss
                             ? solver->audit.loss
                             : "faults are too frequent: re-execution passed 100 times the work "
                               "that it kept",
                         sizeof solver->outcome.cause));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* As in KSPCG, a NaN is the preconditioner's doing if that says it failed. */
static PetscErrorCode settle_reason(Solver *solver) {
  const KSP ksp = solver->ksp;
  PCFailedReason failure;

  PetscFunctionBegin;
  solver_rewind(solver);
  ksp->reason = (KSPConvergedReason)solver->pcg.scalars.reason;
  if (ksp->reason != KSP_DIVERGED_NANORINF) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(pc_local_failure(ksp->pc, &failure));
  double failed = failure != PC_NOERROR;
  PetscCall(system_reduce(&solver->system, MPI_MAX, &failed, 1));
  if (failed != 0) ksp->reason = KSP_DIVERGED_PC_FAILED;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode run(Solver *solver) {
  PetscFunctionBegin;
  PetscCall(hand_over_begin(solver));
  PetscCall(injector_begin(&solver->injector, &solver->settings.faults, &solver->system,
                           &solver->checkpoints));
  PetscCall(solver_start(solver));
  PetscCall(solver->protected ? run_protected(solver) : run_unprotected(solver));
  PetscCall(hand_over_end(solver));
  PetscCall(settle_reason(solver));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode solver_solve(KSP ksp) {
  Solver *solver = ksp->data;

  PetscFunctionBegin;
  solver->begun = MPI_Wtime();
  PetscCall(prepare(solver));
  /* The caller gets A and b back unflipped even if a monitor or an operator raises an error. */
  const PetscErrorCode error = run(solver);
  PetscCall(injector_end(&solver->injector));
  audit_end(&solver->audit);
  PetscCall(error);

  solver->outcome.seconds = MPI_Wtime() - solver->begun;
  solver->outcome.finished = true;
  if (solver->outcome.cause[0]) PetscCall(PetscInfo(ksp, "%s\n", solver->outcome.cause));
  PetscCall(events_end(solver));
  if (solver->settings.report_path) PetscCall(report_save(solver));
  PetscFunctionReturn(PETSC_SUCCESS);
}
