/* Detectors that look on at an unprotected solve, so that studies can compare them on one fault. */
#include "solve/steps.h"

PetscErrorCode watchers_end(Solve *solve) {
  PetscFunctionBegin;
  for (int i = 0; solve->watchers && i < solve->settings->watcher_count; i++)
    PetscCall(detector_close(&solve->watchers[i]));
  PetscCall(PetscFree(solve->watchers));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static int needs_of_all(const Solve *solve) {
  int needs = 0;
  for (int i = 0; i < solve->settings->watcher_count; i++)
    needs |= solve->settings->watchers[i]->needs;
  return needs;
}

PetscErrorCode watchers_begin(Solve *solve) {
  const Settings *settings = solve->settings;

  PetscFunctionBegin;
  PetscCall(PetscCalloc1(settings->watcher_count, &solve->watchers));
  PetscCall(spectrum_require(&solve->run->spectrum, solve->system, needs_of_all(solve)));
  for (int i = 0; i < solve->settings->watcher_count; i++) {
    Detector *watcher = &solve->watchers[i];
    PetscCall(detector_open(watcher, settings->watchers[i],
                            settings->watchers[i] == settings->detector ? settings->threshold : 0));
    PetscCall(detector_begin(watcher, &solve->pcg));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode watchers_step(Solve *solve) {
  PetscFunctionBegin;
  for (int i = 0; i < solve->settings->watcher_count; i++)
    PetscCall(detector_step(&solve->watchers[i], &solve->pcg));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode give_verdict(Solve *solve, Detector *watcher, const RpcgState *state) {
  bool alarm;

  PetscFunctionBegin;
  PetscCall(detector_verify(watcher, state, &alarm));
  PetscCall(events_verification(solve, watcher, alarm));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode give_verdict_of_copy(Solve *solve, Detector copy, const RpcgState *state) {
  const void *memory = copy.memory;

  PetscFunctionBegin;
  PetscCall(PetscMalloc(copy.type->memory_size, &copy.memory));
  PetscCall(PetscMemcpy(copy.memory, memory, copy.type->memory_size));
  PetscCall(give_verdict(solve, &copy, state));
  PetscCall(detector_close(&copy));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode verify(Solve *solve, bool remember) {
  const double scale = solve->pcg.scale;
  RpcgState state;

  PetscFunctionBegin;
  PetscCall(detector_measure(&solve->pcg, &solve->run->spectrum, needs_of_all(solve), &state));
  if (!remember) solve->pcg.scale = scale;
  PetscCall(events_faults(solve));
  for (int i = 0; i < solve->settings->watcher_count; i++)
    PetscCall(remember ? give_verdict(solve, &solve->watchers[i], &state)
                       : give_verdict_of_copy(solve, solve->watchers[i], &state));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode watchers_verify(Solve *solve) {
  return verify(solve, true);
}

PetscErrorCode solve_peek(Solve *solve) {
  return verify(solve, false);
}
