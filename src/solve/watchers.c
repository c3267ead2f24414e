/* Detectors that look on at an unprotected solve, so that studies can compare them on one fault.

   In a sweep, each watcher is followed by one copy for each further threshold. Only verify() is
   told the threshold, so a copy whose memory equals that of the one before it takes no steps of its
   own: it gets that memory again before the next verification. */
#include "solve/steps.h"

struct Watchers {
  int count, stride; /* of all, and from one watcher of the settings to the next */
  int needs;
  Detector *all;
  double *differs; /* for each, whether it must take steps: a number, since the ranks agree on it */
};

PetscErrorCode watchers_end(Solve *solve) {
  Watchers *watchers = solve->watchers;

  PetscFunctionBegin;
  if (!watchers) PetscFunctionReturn(PETSC_SUCCESS);
  for (int i = 0; i < watchers->count; i++) PetscCall(detector_close(&watchers->all[i]));
  PetscCall(PetscFree(watchers->all));
  PetscCall(PetscFree(watchers->differs));
  PetscCall(PetscFree(solve->watchers));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The copies borrow the first one's context. */
static PetscErrorCode begin_one(Solve *solve, const RpcgDetector *type, Detector watcher[]) {
  const Settings *settings = solve->settings;

  PetscFunctionBegin;
  PetscCall(detector_open(watcher, type, type == settings->detector ? settings->threshold : 0));
  PetscCall(detector_begin(watcher, &solve->pcg));
  for (int i = 0; i < settings->sweep_count; i++) {
    PetscCall(detector_open(&watcher[1 + i], type, settings->sweep[i]));
    watcher[1 + i].context = watcher->context;
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode watchers_begin(Solve *solve) {
  const Settings *settings = solve->settings;
  const int stride = 1 + settings->sweep_count, count = stride * settings->watcher_count;

  PetscFunctionBegin;
  PetscCall(PetscNew(&solve->watchers));
  Watchers *watchers = solve->watchers;
  PetscCall(PetscCalloc1(count, &watchers->all));
  PetscCall(PetscCalloc1(count, &watchers->differs));
  watchers->count = count;
  watchers->stride = stride;
  watchers->needs = RPCG_NEEDS_NO_PRODUCT;
  for (int i = 0; i < settings->watcher_count; i++)
    watchers->needs = detector_join_needs(watchers->needs, settings->watchers[i]->needs);
  PetscCall(spectrum_require(&solve->run->spectrum, solve->system, watchers->needs));
  for (int i = 0; i < count; i += stride) {
    watchers->differs[i] = true;
    PetscCall(begin_one(solve, settings->watchers[i / stride], &watchers->all[i]));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode watchers_step(Solve *solve) {
  Watchers *watchers = solve->watchers;

  PetscFunctionBegin;
  for (int i = 0; i < watchers->count; i++)
    if (watchers->differs[i] != 0) PetscCall(detector_step(&watchers->all[i], &solve->pcg));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode measure(Solve *solve, RpcgState *state) {
  PetscFunctionBegin;
  PetscCall(detector_measure(&solve->pcg, &solve->run->spectrum, solve->watchers->needs, state));
  PetscCall(events_faults(solve));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode give_verdict(Solve *solve, Detector *watcher, const RpcgState *state) {
  bool alarm;

  PetscFunctionBegin;
  PetscCall(detector_verify(watcher, state, &alarm));
  PetscCall(events_verification(solve, watcher, alarm));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode note_differences(Solve *solve) {
  Watchers *watchers = solve->watchers;
  const Detector *all = watchers->all;

  PetscFunctionBegin;
  if (watchers->stride == 1) PetscFunctionReturn(PETSC_SUCCESS);
  for (int i = 0; i < watchers->count; i++) {
    const size_t size = all[i].type->memory_size;
    watchers->differs[i] = i % watchers->stride == 0 ||
                           (size > 0 && memcmp(all[i].memory, all[i - 1].memory, size) != 0);
  }
  PetscCall(system_reduce(solve->system, MPI_MAX, watchers->differs, watchers->count));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode watchers_verify(Solve *solve) {
  const Watchers *watchers = solve->watchers;
  Detector *all = watchers->all;
  RpcgState state;

  PetscFunctionBegin;
  PetscCall(measure(solve, &state));
  for (int i = 1; i < watchers->count; i++)
    if (watchers->differs[i] == 0)
      PetscCall(PetscMemcpy(all[i].memory, all[i - 1].memory, all[i].type->memory_size));
  for (int i = 0; i < watchers->count; i++) PetscCall(give_verdict(solve, &all[i], &state));
  PetscCall(note_differences(solve));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode give_verdict_of_copy(Solve *solve, Detector copy, const RpcgState *state) {
  const void *memory = copy.memory;

  PetscFunctionBegin;
  PetscCall(PetscMalloc(copy.type->memory_size, &copy.memory));
  PetscCall(PetscMemcpy(copy.memory, memory, copy.type->memory_size));
  const PetscErrorCode error = give_verdict(solve, &copy, state);
  PetscCall(PetscFree(copy.memory));
  PetscFunctionReturn(error);
}

/* Out of the probe's sight, or a peek would take the flip that is meant for a verification. */
PetscErrorCode solve_peek(Solve *solve) {
  const Watchers *watchers = solve->watchers;
  Pcg *pcg = &solve->pcg;
  const Probe *probe = pcg->probe;
  const double scale = pcg->scale;
  RpcgState state;

  PetscFunctionBegin;
  pcg->probe = NULL;
  PetscCall(measure(solve, &state));
  pcg->probe = probe;
  pcg->scale = scale;
  for (int i = 0; i < watchers->count; i += watchers->stride)
    PetscCall(give_verdict_of_copy(solve, watchers->all[i], &state));
  PetscFunctionReturn(PETSC_SUCCESS);
}
