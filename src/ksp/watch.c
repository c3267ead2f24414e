/* Detectors that look on at an unprotected solve, so that studies can compare them on one fault. */
#include "ksp/solver.h"

enum { DEFAULT_SEGMENT = 20 };

PetscErrorCode KSPRpcgAddWatcher(KSP ksp, const char name[]) {
  const RpcgDetector *type;
  Solver *solver;

  PetscFunctionBegin;
  PetscCall(solver_of(ksp, &solver));
  if (!solver) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(RpcgDetectorFind(name, &type));
  PetscCall(
      PetscRealloc((size_t)(solver->watcher_count + 1) * sizeof(Detector), &solver->watchers));
  solver->watchers[solver->watcher_count++] = (Detector){.type = type};
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode watch_destroy(Solver *solver) {
  PetscFunctionBegin;
  for (int i = 0; i < solver->watcher_count; i++) PetscCall(detector_close(&solver->watchers[i]));
  PetscCall(PetscFree(solver->watchers));
  PetscFunctionReturn(PETSC_SUCCESS);
}

bool watch_is_on(const Solver *solver) {
  return solver->watcher_count > 0 && !solver->protected;
}

static int needs_of_all(const Solver *solver) {
  int needs = 0;
  for (int i = 0; i < solver->watcher_count; i++) needs |= solver->watchers[i].type->needs;
  return needs;
}

static PetscErrorCode begin(Solver *solver) {
  const Settings *settings = &solver->settings;

  PetscFunctionBegin;
  PetscCall(spectrum_require(&solver->spectrum, &solver->system, needs_of_all(solver)));
  if (!solver->ksp->guess_zero) PetscCall(check_scale(&solver->pcg, &solver->pcg.scale));
  for (int i = 0; i < solver->watcher_count; i++) {
    Detector *watcher = &solver->watchers[i];
    PetscCall(detector_open(watcher, watcher->type,
                            watcher->type == settings->detector ? settings->threshold : 0));
    PetscCall(detector_begin(watcher, &solver->pcg));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode watch_step(Solver *solver) {
  PetscFunctionBegin;
  for (int i = 0; i < solver->watcher_count; i++)
    PetscCall(detector_step(&solver->watchers[i], &solver->pcg));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode give_verdict(Solver *solver, Detector *watcher, const RpcgState *state) {
  bool alarm;

  PetscFunctionBegin;
  PetscCall(detector_verify(watcher, state, &alarm));
  PetscCall(events_verification(solver, watcher, alarm));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode give_verdict_of_copy(Solver *solver, Detector copy, const RpcgState *state) {
  const void *memory = copy.memory;

  PetscFunctionBegin;
  PetscCall(PetscMalloc(copy.type->memory_size, &copy.memory));
  PetscCall(PetscMemcpy(copy.memory, memory, copy.type->memory_size));
  PetscCall(give_verdict(solver, &copy, state));
  PetscCall(detector_close(&copy));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode verify(Solver *solver, bool remember) {
  const double scale = solver->pcg.scale;
  RpcgState state;

  PetscFunctionBegin;
  PetscCall(detector_measure(&solver->pcg, &solver->spectrum, needs_of_all(solver), &state));
  if (!remember) solver->pcg.scale = scale;
  PetscCall(events_faults(solver));
  for (int i = 0; i < solver->watcher_count; i++)
    PetscCall(remember ? give_verdict(solver, &solver->watchers[i], &state)
                       : give_verdict_of_copy(solver, solver->watchers[i], &state));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgPeek(KSP ksp) {
  Solver *solver;

  PetscFunctionBegin;
  PetscCall(solver_of(ksp, &solver));
  PetscCheck(solver && solver->watching, PetscObjectComm((PetscObject)ksp),
             PETSC_ERR_ARG_WRONGSTATE,
             "only an observer can peek, during a solve of mode none that has watchers");
  PetscCall(verify(solver, false));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* All ranks count the same iterations, whereas a flip may give one of them another verdict. */
static PetscErrorCode run_segments(Solver *solver) {
  const long given = solver->settings.schedule.segment, segment = given ? given : DEFAULT_SEGMENT;
  Progress progress = {0};

  PetscFunctionBegin;
  do {
    PetscCall(solver_advance(solver, segment, &progress));
    if (progress.done > 0) PetscCall(verify(solver, true));
  } while (progress.done == segment);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode watch_run(Solver *solver) {
  PetscFunctionBegin;
  PetscCall(begin(solver));
  solver->watching = true;
  const PetscErrorCode error = run_segments(solver);
  solver->watching = false;
  PetscFunctionReturn(error);
}
