/* One solve, from end to end. */
#include "solve/steps.h"

/* A fixed count below this is a smoother's, which claims no tolerance, and whose work the audits
   would double. */
enum { SMOOTHER_ITERATIONS = 20 };

/* Iterations between two verifications by watchers, unless the user gives them. */
enum { WATCHED_SEGMENT = 20 };

static PetscErrorCode prepare(Solve *solve) {
  const Settings *settings = solve->settings;
  const Caller *caller = solve->caller;
  const PetscInt max_iterations = solve_limits(solve).max_iterations;
  const bool smoother = solve->fixed_count && max_iterations < SMOOTHER_ITERATIONS;
  const bool audited = settings_protect(settings) && (!smoother || settings->spare_copy);
  const Source source = {
      .A = caller->A, .pc = caller->pc, .model = caller->b, .transposed = caller->transposed};
  Run *run = solve->run;
  Pcg *pcg = &solve->pcg;

  PetscFunctionBegin;
  run->lanczos.first = 0;
  PetscCall(events_begin(solve));
  PetscCall(system_begin(
      solve->system, &source,
      (SystemRequest){.path = settings->path,
                      .max_iterations = max_iterations,
                      .row_sums = settings_protect(settings) || settings_watch(settings),
                      .digest = audited}));
  solve->probe = injector_probe(&solve->injector);
  *pcg = (Pcg){.recurrence = settings->recurrence,
               .system = solve->system,
               .probe = &solve->probe,
               .norm_type = caller->norm_type};
  pcg_place_vectors(pcg, caller->x, caller->work);
  PetscCall(detector_open(&solve->detector, settings->detector, settings->threshold));
  PetscCall(checkpoints_begin(&run->checkpoints, pcg, settings->detector->memory_size));
  PetscCall(audit_begin(&run->audit, solve->system,
                        (AuditRequest){audited, settings->spare_copy,
                                       pcg_norm_needs_preconditioner(pcg), pcg->work, pcg->z}));
  spectrum_begin(&run->spectrum, audit_identity(&run->audit));
  /* Here rather than in the first verification, whose time the scheduler learns from. */
  if (settings_protect(settings) && settings->mode != RPCG_MODE_REPLICATE)
    PetscCall(spectrum_require(&run->spectrum, solve->system, settings->detector->needs));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* One segment without end, but for the cuts that hand a state over, unverified as it is. */
static PetscErrorCode run_plain(Solve *solve) {
  PetscFunctionBegin;
  for (bool stop = false; !stop;) {
    Progress progress = {.may_cut = true};
    PetscCall(solve_advance(solve, LONG_MAX, &progress));
    if (!progress.cut) PetscFunctionReturn(PETSC_SUCCESS);
    PetscCall(hand_over_in_hand(solve, &stop));
  }
  if (!solve->pcg.scalars.reason) solve->pcg.scalars.reason = KSP_DIVERGED_ITS;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* All ranks count the same iterations, whereas a flip may give one of them another verdict. */
static PetscErrorCode run_watched(Solve *solve) {
  const long given = solve->settings->schedule.segment, segment = given ? given : WATCHED_SEGMENT;
  Progress progress = {0};

  PetscFunctionBegin;
  PetscCall(watchers_begin(solve));
  solve->run->watched = solve;
  do {
    PetscCall(solve_advance(solve, segment, &progress));
    if (progress.done > 0) PetscCall(watchers_verify(solve));
  } while (progress.done == segment);
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode run_unprotected(Solve *solve) {
  bool unanimous;

  PetscFunctionBegin;
  PetscCall(settings_watch(solve->settings) ? run_watched(solve) : run_plain(solve));
  PetscCall(convergence_agree(solve, &unanimous));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode run_protected(Solve *solve) {
  const ProtocolSettings settings = {.schedule = settings_schedule(solve->settings)};
  Scalars *scalars = &solve->pcg.scalars;
  Ending ending;

  PetscFunctionBegin;
  const int error = protocol_run(&pcg_computation, solve, solve->run->scheduler, &settings,
                                 (long)scalars->iteration, &solve->outcome->tally, &ending);
  PetscCheck(error != PROTOCOL_OUT_OF_MEMORY, PETSC_COMM_SELF, PETSC_ERR_MEM,
             "no memory for the ring of checkpoints");
  PetscCall((PetscErrorCode)error);
  if (ending == ENDING_STOPPED) scalars->reason = KSP_DIVERGED_ITS;
  if ((ending == ENDING_CONFIRMED || ending == ENDING_STOPPED) && !solve->run->audit.loss)
    PetscFunctionReturn(PETSC_SUCCESS);

  scalars->reason = KSP_DIVERGED_BREAKDOWN;
  outcome_set_cause(solve->outcome, "%s",
                    solve->run->audit.loss
                        ? solve->run->audit.loss
                        : "faults are too frequent: re-execution passed 100 times "
                          "the work that it kept");
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* As in KSPCG, a NaN is the preconditioner's doing if that says it failed. */
static PetscErrorCode settle_reason(Solve *solve) {
  KSPConvergedReason *reason = &solve->outcome->reason;
  PCFailedReason failure;

  PetscFunctionBegin;
  convergence_rewind(solve);
  *reason = (KSPConvergedReason)solve->pcg.scalars.reason;
  if (*reason != KSP_DIVERGED_NANORINF) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(pc_local_failure(solve->caller->pc, &failure));
  double failed = failure != PC_NOERROR;
  PetscCall(system_reduce(solve->system, MPI_MAX, &failed, 1));
  if (failed != 0) *reason = KSP_DIVERGED_PC_FAILED;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode run_to_end(Solve *solve) {
  PetscFunctionBegin;
  PetscCall(prepare(solve));
  PetscCall(hand_over_begin(solve));
  PetscCall(injector_begin(&solve->injector, &solve->settings->faults,
                           solve->run->series.totals.counts[COUNT_DRAWS], solve->system,
                           &solve->run->checkpoints));
  PetscCall(solve_start(solve));
  /* Only now, since the convergence test takes its reference at iteration 0. */
  PetscCall(solve_resume(solve));
  solve->outcome->started = true;
  PetscCall(settings_protect(solve->settings) ? run_protected(solve) : run_unprotected(solve));
  PetscCall(hand_over_end(solve));
  PetscCall(settle_reason(solve));
  PetscCall(heavy_rows_warn(solve));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The caller gets A and b back unflipped even if a monitor or an operator raises an error. */
static PetscErrorCode clean_up(Solve *solve) {
  PetscFunctionBegin;
  solve->run->watched = NULL;
  PetscCall(injector_end(&solve->injector));
  PetscCall(injector_reset(&solve->injector));
  audit_end(&solve->run->audit);
  PetscCall(watchers_end(solve));
  PetscCall(detector_close(&solve->detector));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode solve_system(const Settings *settings, Run *run, const Caller *caller) {
  Outcome *outcome = &run->outcome;
  Solve solve = {.settings = settings,
                 .caller = caller,
                 .run = run,
                 .system = &run->system,
                 .outcome = outcome,
                 .fixed_count = caller->norm_type == KSP_NORM_NONE || caller->skips_test,
                 .history_at = caller->history_length,
                 .refinement = {.best_norm = INFINITY}};

  PetscFunctionBegin;
  outcome_begin(outcome);
  const PetscErrorCode error = run_to_end(&solve);
  if (error) output_discard(&solve.trace);
  PetscCall(clean_up(&solve));
  PetscCall(error);
  outcome->seconds = MPI_Wtime() - outcome->begun;
  outcome->finished = true;
  PetscCall(events_end(&solve));
  PetscFunctionReturn(PETSC_SUCCESS);
}
