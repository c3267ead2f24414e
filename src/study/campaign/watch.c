#include "study/campaign/watch.h"

#include <float.h>

#include "compat/petsc.h"
#include "store/file.h"

/* After a false alarm from rounding, the solver raises that test's threshold to this many times the
   value that failed. Trials do the same, or a detector that also alarms without a fault would be
   credited with every flip. */
#define FALSE_ALARM_MARGIN 30.0

/* What the fault-free solves showed of a detector. */
typedef struct {
  double relaxed[RPCG_MAX_TESTS]; /* each test's threshold after its false alarms, or 0 */
  json_t *scores;                 /* one a verification */
  long false_alarms;
  double seconds; /* of its fastest verification */
} Baseline;

struct Watch {
  KSP ksp;
  Trial *trial;
  long follow;
  int detectors;
  Baseline *baselines;
  double iteration_seconds; /* of the fastest fault-free one */

  /* Of the solve under way. */
  long *first_alarms; /* each detector's latency to its first alarm, peeks included; or 0 */
  bool peeking, is_reference;
  int turn; /* the detector whose verification comes next */
  double last_event, shared_seconds;
};

/* Above 1 just when the test raises an alarm, which a NaN does. */
static double score_of(double value, double threshold) {
  if (value <= threshold) return value > 0 ? value / threshold : 0;
  return value / threshold > 1 ? value / threshold : INFINITY;
}

static void note_fault_free(Watch *watch, const RpcgEvent *event, double seconds) {
  Baseline *baseline = &watch->baselines[watch->turn];
  double score = 0;
  for (int test = 0; test < event->tests; test++) {
    const double value = event->values[test], own = score_of(value, event->thresholds[test]);
    score = fmax(score, own);
    if (own > 1 && watch->is_reference)
      baseline->relaxed[test] = fmax(baseline->relaxed[test], FALSE_ALARM_MARGIN * value);
  }
  json_array_append_new(baseline->scores, json_real(fmin(score, DBL_MAX)));
  baseline->false_alarms += event->alarm;
  /* The product comes before the first detector, whose own arithmetic is a few operations. */
  if (watch->turn == 0) watch->shared_seconds = seconds;
  baseline->seconds = fmin(baseline->seconds, watch->shared_seconds + (watch->turn ? seconds : 0));
}

static void note_in_trial(Watch *watch, const RpcgEvent *event) {
  Finding *finding = &watch->trial->findings[watch->turn];
  const double *relaxed = watch->baselines[watch->turn].relaxed;
  const long latency = (long)event->iteration - watch->trial->iteration + 1;
  long *first_alarm = &watch->first_alarms[watch->turn];
  double score = 0;

  if (latency < 1) {
    finding->false_alarms += event->alarm;
    return;
  }
  for (int test = 0; test < event->tests; test++)
    score =
        fmax(score, score_of(event->values[test], fmax(event->thresholds[test], relaxed[test])));
  if (score > 1 && !*first_alarm) *first_alarm = latency;
  if (watch->peeking) return;

  if (score > 1) finding->latency = *first_alarm;
  finding->score = fmax(finding->score, score);
  for (int test = 0; test < event->tests; test++)
    finding->values[test] =
        isnan(event->values[test]) ? INFINITY : fmax(finding->values[test], event->values[test]);
}

static PetscErrorCode follow_flip(Watch *watch, PetscInt iteration) {
  const long latency = (long)iteration - watch->trial->iteration + 1;
  bool all_alarmed = true;

  PetscFunctionBeginUser;
  if (latency < 1 || latency > watch->follow) PetscFunctionReturn(PETSC_SUCCESS);
  for (int i = 0; i < watch->detectors; i++) all_alarmed &= watch->first_alarms[i] > 0;
  watch->peeking = true;
  if (!all_alarmed) PetscCall(KSPRpcgPeek(watch->ksp));
  watch->peeking = false;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static void observe_fault_free(Watch *watch, const RpcgEvent *event) {
  const double seconds = MPI_Wtime() - watch->last_event;
  if (event->kind == RPCG_EVENT_VERIFICATION) note_fault_free(watch, event, seconds);
  if (event->kind == RPCG_EVENT_ITERATION)
    watch->iteration_seconds = fmin(watch->iteration_seconds, seconds);
  watch->last_event = MPI_Wtime();
}

static PetscErrorCode observe(PETSC_UNUSED KSP ksp, const RpcgEvent *event, void *context) {
  Watch *watch = context;
  Trial *trial = watch->trial;

  PetscFunctionBeginUser;
  if (trial->iteration == 0)
    observe_fault_free(watch, event);
  else if (event->kind == RPCG_EVENT_ITERATION)
    PetscCall(follow_flip(watch, event->iteration));
  else if (event->kind == RPCG_EVENT_FAULT)
    PetscCall(PetscStrncpy(trial->fault, event->detail, sizeof trial->fault));
  else if (event->kind == RPCG_EVENT_VERIFICATION)
    note_in_trial(watch, event);
  if (event->kind == RPCG_EVENT_VERIFICATION) watch->turn = (watch->turn + 1) % watch->detectors;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode watch_create(KSP ksp, long follow, Trial *trial, Watch **watch) {
  const int detectors = detectors_count();
  Watch *own;

  PetscFunctionBeginUser;
  PetscCall(PetscNew(&own));
  *watch = own;
  *own = (Watch){.ksp = ksp,
                 .trial = trial,
                 .follow = follow,
                 .detectors = detectors,
                 .iteration_seconds = INFINITY};
  PetscCall(PetscCalloc3(detectors, &own->baselines, detectors, &trial->findings, detectors,
                         &own->first_alarms));
  for (int i = 0; i < detectors; i++) {
    own->baselines[i] = (Baseline){.scores = json_array(), .seconds = INFINITY};
    PetscCall(KSPRpcgAddWatcher(ksp, detectors_get(i)->name));
  }
  PetscCall(KSPRpcgAddObserver(ksp, observe, own));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode watch_destroy(Watch **watch) {
  Watch *own = *watch;

  PetscFunctionBeginUser;
  for (int i = 0; i < own->detectors; i++) json_decref(own->baselines[i].scores);
  PetscCall(PetscFree3(own->baselines, own->trial->findings, own->first_alarms));
  PetscCall(PetscFree(*watch));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode watch_begin(Watch *watch, bool is_reference) {
  PetscFunctionBeginUser;
  PetscCall(PetscArrayzero(watch->trial->findings, watch->detectors));
  PetscCall(PetscArrayzero(watch->first_alarms, watch->detectors));
  watch->trial->fault[0] = '\0';
  watch->is_reference = is_reference;
  watch->last_event = MPI_Wtime();
  PetscFunctionReturn(PETSC_SUCCESS);
}

json_t *watch_describe(const Watch *watch) {
  json_t *detectors = json_object();
  for (int i = 0; i < watch->detectors; i++) {
    const Baseline *baseline = &watch->baselines[i];
    json_object_set_new(detectors, detectors_get(i)->name,
                        json_pack("{sI so sO}", "false_alarms", (json_int_t)baseline->false_alarms,
                                  "cost",
                                  json_number_or_null(baseline->seconds / watch->iteration_seconds),
                                  "scores", baseline->scores));
  }
  return json_pack("{sf so}", "iteration_seconds", fmin(watch->iteration_seconds, DBL_MAX),
                   "detectors", detectors);
}
