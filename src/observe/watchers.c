/* In a sweep, each watcher is followed by one copy for each further threshold. Only verify() is
   told the threshold, so a copy whose memory equals that of the one before it takes no steps of its
   own: it gets that memory again before the next verification. */
#include "observe/watchers.h"

PetscErrorCode watchers_end(Watchers *watchers) {
  PetscFunctionBegin;
  for (int i = 0; i < watchers->count; i++) PetscCall(detector_close(&watchers->all[i]));
  PetscCall(PetscFree(watchers->all));
  PetscCall(PetscFree(watchers->differs));
  *watchers = (Watchers){0};
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The copies borrow the first one's equipment. */
static PetscErrorCode begin_one(const Settings *settings, const Pcg *pcg, const RpcgDetector *type,
                                Detector watcher[]) {
  PetscFunctionBegin;
  PetscCall(detector_open(watcher, type, type == settings->detector ? settings->threshold : 0));
  PetscCall(detector_begin(watcher, pcg));
  for (int i = 0; i < settings->sweep_count; i++) {
    PetscCall(detector_open(&watcher[1 + i], type, settings->sweep[i]));
    PetscCall(detector_share(&watcher[1 + i], watcher));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode watchers_begin(Watchers *watchers, Events *events, Pcg *pcg, Spectrum *spectrum) {
  const Settings *settings = events->settings;
  const int stride = 1 + settings->sweep_count, count = stride * settings->watcher_count;

  PetscFunctionBegin;
  *watchers = (Watchers){events, pcg, spectrum, .stride = stride, .needs = RPCG_NEEDS_NO_PRODUCT};
  PetscCall(PetscCalloc1(count, &watchers->all));
  PetscCall(PetscCalloc1(count, &watchers->differs));
  watchers->count = count;
  for (int i = 0; i < settings->watcher_count; i++)
    watchers->needs = detector_join_needs(watchers->needs, settings->watchers[i]->needs);
  PetscCall(spectrum_require(spectrum, pcg->system, watchers->needs));
  for (int i = 0; i < count; i += stride) {
    watchers->differs[i] = true;
    PetscCall(begin_one(settings, pcg, settings->watchers[i / stride], &watchers->all[i]));
  }
  watchers->ready = true;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode watchers_step(Watchers *watchers) {
  PetscFunctionBegin;
  for (int i = 0; i < watchers->count; i++)
    if (watchers->differs[i] != 0) PetscCall(detector_step(&watchers->all[i], watchers->pcg));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode measure(Watchers *watchers, RpcgState *state) {
  PetscFunctionBegin;
  PetscCall(detector_measure(watchers->pcg, watchers->spectrum, watchers->needs, state));
  PetscCall(events_faults(watchers->events));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode give_verdict(Events *events, Detector *watcher, const RpcgState *state) {
  bool alarm;

  PetscFunctionBegin;
  PetscCall(detector_verify(watcher, state, &alarm));
  PetscCall(events_verification(events, watcher, alarm));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode note_differences(Watchers *watchers) {
  const Detector *all = watchers->all;

  PetscFunctionBegin;
  if (watchers->stride == 1) PetscFunctionReturn(PETSC_SUCCESS);
  for (int i = 0; i < watchers->count; i++) {
    const size_t size = all[i].type->memory_size;
    watchers->differs[i] = i % watchers->stride == 0 ||
                           (size > 0 && memcmp(all[i].memory, all[i - 1].memory, size) != 0);
  }
  PetscCall(system_reduce(watchers->pcg->system, MPI_MAX, watchers->differs, watchers->count));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode watchers_verify(Watchers *watchers) {
  Detector *all = watchers->all;
  RpcgState state;

  PetscFunctionBegin;
  PetscCall(measure(watchers, &state));
  for (int i = 1; i < watchers->count; i++)
    if (watchers->differs[i] == 0)
      PetscCall(PetscMemcpy(all[i].memory, all[i - 1].memory, all[i].type->memory_size));
  for (int i = 0; i < watchers->count; i++)
    PetscCall(give_verdict(watchers->events, &all[i], &state));
  PetscCall(note_differences(watchers));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Out of the probe's sight, or a peek would take the flip that is meant for a verification. */
PetscErrorCode watchers_peek(Watchers *watchers) {
  Pcg *pcg = watchers->pcg;
  const Probe *probe = pcg->probe;
  const double scale = pcg->scale;
  RpcgState state;

  PetscFunctionBegin;
  pcg->probe = NULL;
  PetscCall(measure(watchers, &state));
  pcg->probe = probe;
  pcg->scale = scale;
  for (int i = 0; i < watchers->count; i += watchers->stride) {
    Detector copy = watchers->all[i]; /* it shares the memory, which is then put back */
    PetscCall(give_verdict(watchers->events, &copy, &state));
    PetscCall(PetscMemcpy(copy.memory, copy.earlier, copy.type->memory_size));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}
