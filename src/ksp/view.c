/* What -ksp_view prints. */
#include "ksp/solver.h"

static PetscErrorCode view_settings(const Settings *settings, PetscViewer viewer) {
  const Profile profile = settings_schedule(settings).profile;
  const FaultSettings *faults = &settings->faults;

  PetscFunctionBegin;
  PetscCall(PetscViewerASCIIPrintf(viewer, "  mode: %s\n", mode_names[settings->mode]));
  PetscCall(PetscViewerASCIIPrintf(viewer, "  recurrence: %s\n", settings->recurrence->name));
  if (settings->mode != RPCG_MODE_NONE)
    PetscCall(PetscViewerASCIIPrintf(
        viewer, "  detector: %s, recall %g, latency %d; at most %d checkpoints\n",
        settings->detector->name, profile.recall, profile.latency,
        settings->schedule.max_checkpoints));
  if (settings->radius != 0)
    PetscCall(PetscViewerASCIIPrintf(viewer, "  trust region: radius %g\n", settings->radius));
  if (faults->rate > 0 || faults->exact_count > 0)
    PetscCall(PetscViewerASCIIPrintf(
        viewer, "  injection: rate %g, seed %" PetscInt64_FMT ", bits %d-%d, %zu exact faults\n",
        faults->rate, faults->seed, faults->low_bit, faults->high_bit, faults->exact_count));
  if (faults->replay.path)
    PetscCall(PetscViewerASCIIPrintf(viewer, "  injection: replaying the %zu faults of %s\n",
                                     faults->replay.fault_count, faults->replay.path));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode view_trust(const char *name, Trust trust, PetscViewer viewer) {
  if (trust.state == TRUST_NOISY)
    return PetscViewerASCIIPrintf(viewer, "  trust in %s: noisy, at a level of %.0e\n", name,
                                  trust.noise);
  return PetscViewerASCIIPrintf(viewer, "  trust in %s: %s\n", name,
                                trust.state == TRUST_EXACT ? "exact and symmetric"
                                                           : "repeatable, but not symmetric");
}

static PetscErrorCode view_outcome(const Solver *solver, PetscViewer viewer) {
  const System *system = &solver->run.system;
  const Outcome *outcome = &solver->run.outcome;
  const char *refusal = system->backend.refusal;

  PetscFunctionBegin;
  PetscCall(PetscViewerASCIIPrintf(viewer, "  back end: %s%s%s\n", system->backend.ops->name,
                                   refusal ? ", since " : "", refusal ? refusal : ""));
  PetscCall(PetscViewerASCIIPrintf(
      viewer, "  path: %s (%s)%s\n", system->copy ? "tuned" : "general",
      (system->copy ? system->copy : system->matrix)->name,
      system->preconditioner->ops->update_residual ? ", preconditioner fused in" : ""));
  if (system->preconditioner_copy)
    PetscCall(PetscViewerASCIIPrintf(viewer, "  preconditioner: a copy of PETSc's (%s)\n",
                                     system->preconditioner->name));
  else if (!system->preconditioner->ops->update_residual)
    PetscCall(PetscViewerASCIIPrintf(viewer, "  preconditioner: PETSc's own, since %s\n",
                                     system->refusal ? system->refusal
                                     : system->tuned ? "rpcg has no kernels for its type"
                                                     : "the path is general"));
  if (solver->run.audit.request.active) {
    PetscCall(view_trust("A", system->trust[PART_MATRIX], viewer));
    PetscCall(view_trust("the preconditioner", system->trust[PART_PRECONDITIONER], viewer));
  }
  if (settings_protect(&solver->settings) && outcome->plan_count)
    PetscCall(PetscViewerASCIIPrintf(viewer, "  last plan: %s, segments of %ld, %d checkpoints\n",
                                     mode_names[plan_mode(&outcome->plan)], outcome->plan.segment,
                                     outcome->plan.checkpoints));
  PetscCall(PetscViewerASCIIPrintf(
      viewer,
      "  last solve: %" PetscInt64_FMT " iterations executed, %" PetscInt64_FMT
      " faults injected, %" PetscInt64_FMT " alarms (%" PetscInt64_FMT " false), %" PetscInt64_FMT
      " rollbacks, %" PetscInt64_FMT " restarts\n",
      outcome->executed, outcome->faults, outcome->tally.alarms, outcome->tally.false_alarms,
      outcome->tally.rollbacks, outcome->tally.restarts));
  if (outcome->lasting_faults)
    PetscCall(PetscViewerASCIIPrintf(
        viewer, "  lasting faults: %" PetscInt64_FMT "; the first of any solve was on rank %d\n",
        outcome->lasting_faults, solver->run.series.suspects.named.world_rank));
  if (outcome->cause[0]) PetscCall(PetscViewerASCIIPrintf(viewer, "  cause: %s\n", outcome->cause));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode solver_view(KSP ksp, PetscViewer viewer) {
  const Solver *solver = ksp->data;

  PetscFunctionBegin;
  const bool ascii = HAS_TYPE(viewer, PETSCVIEWERASCII);
  if (ascii) PetscCall(view_settings(&solver->settings, viewer));
  if (ascii && solver->run.outcome.finished && solver->run.system.preconditioner)
    PetscCall(view_outcome(solver, viewer));
  PetscFunctionReturn(PETSC_SUCCESS);
}
