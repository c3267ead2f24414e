/* A detector watches once at its own threshold, and once at each of the sweep's. One rule judges
   all these watchers, so a point of the sweep is what a campaign at that threshold would find. */
#include "study/measure/watch.h"

#include <float.h>
#include <string.h>

/* After a false alarm from rounding, the solver raises that test's threshold to this many times the
   value that failed. Trials do the same, or a detector that also alarms without a fault would be
   credited with every flip. */
#define FALSE_ALARM_MARGIN 30.0

/* What a watcher said at one verification. It has only doubles, of which the ranks take the
   largest: a flip may show on one alone. */
typedef struct {
  double alarm, score;
  double values[RPCG_MAX_TESTS], failing[RPCG_MAX_TESTS]; /* the latter are 0 where a test passed */
} Reading;

/* What the fault-free solves showed of a watcher. */
typedef struct {
  double relaxed[RPCG_MAX_TESTS]; /* each test's threshold after its false alarms, or 0 */
  long false_alarms;
} Baseline;

/* And of a detector at its own threshold. */
typedef struct {
  json_t *scores;                                        /* one a verification */
  double least[RPCG_MAX_TESTS], largest[RPCG_MAX_TESTS]; /* of each test's thresholds */
  int governed; /* a test whose threshold is the one that the user can give */
} Record;

struct Watch {
  KSP ksp;
  const Roster *roster;
  Trial *trial;
  long follow;
  int stride, watchers; /* the watchers of one detector, and of all */
  Baseline *baselines;
  Record *records;

  /* Of the solve under way. */
  Reading *readings;
  long *first_alarms; /* each detector's latency to its first alarm, peeks included; or 0 */
  bool peeking, is_reference;
  int turn; /* the watcher whose verification comes next */
};

/* Above 1 just when the test raises an alarm, which a NaN does. */
static double score_of(double value, double threshold) {
  if (value <= threshold) return value > 0 ? value / threshold : 0;
  return value / threshold > 1 ? value / threshold : INFINITY;
}

static void note_thresholds(Watch *watch, const RpcgEvent *event) {
  Record *record = &watch->records[watch->turn / watch->stride];
  const int place = watch->turn % watch->stride;
  for (int test = 0; place <= 1 && test < event->tests; test++) {
    const double threshold = event->thresholds[test];
    if (place == 1 && threshold == sweep_threshold(0)) record->governed = test;
    if (place == 1 || !(threshold > 0 && isfinite(threshold))) continue;
    record->least[test] =
        record->least[test] > 0 ? fmin(record->least[test], threshold) : threshold;
    record->largest[test] = fmax(record->largest[test], threshold);
  }
}

static void take_reading(Watch *watch, const RpcgEvent *event) {
  const double *relaxed = watch->baselines[watch->turn].relaxed;
  const bool fault_free = watch->trial->iteration == 0;
  Reading *reading = &watch->readings[watch->turn];

  *reading = (Reading){.alarm = event->alarm};
  for (int test = 0; test < event->tests; test++) {
    const double value = event->values[test];
    const double score =
        score_of(value, fmax(event->thresholds[test], fault_free ? 0 : relaxed[test]));
    reading->score = fmax(reading->score, score);
    reading->values[test] = isnan(value) ? INFINITY : value;
    if (score > 1 && !isnan(value)) reading->failing[test] = value;
  }
  if (fault_free) note_thresholds(watch, event);
}

static void note_fault_free(Watch *watch, int watcher) {
  const Reading *reading = &watch->readings[watcher];
  Baseline *baseline = &watch->baselines[watcher];

  baseline->false_alarms += reading->alarm != 0;
  for (int test = 0; watch->is_reference && test < RPCG_MAX_TESTS; test++)
    baseline->relaxed[test] =
        fmax(baseline->relaxed[test], FALSE_ALARM_MARGIN * reading->failing[test]);
  if (watcher % watch->stride == 0)
    json_array_append_new(watch->records[watcher / watch->stride].scores,
                          json_real(fmin(reading->score, DBL_MAX)));
}

static void note_in_trial(Watch *watch, int detector, long latency) {
  const Reading *own = &watch->readings[(size_t)detector * (size_t)watch->stride];
  Finding *finding = &watch->trial->findings[detector];
  long *first_alarm = &watch->first_alarms[detector];

  if (latency < 1) {
    finding->false_alarms += own->alarm != 0;
    return;
  }
  if (own->score > 1 && !*first_alarm) *first_alarm = latency;
  if (watch->peeking) return;

  if (own->score > 1) finding->latency = *first_alarm;
  finding->score = fmax(finding->score, own->score);
  for (int test = 0; test < RPCG_MAX_TESTS; test++)
    finding->values[test] = fmax(finding->values[test], own->values[test]);
  for (int step = 0; step < watch->stride - 1; step++)
    finding->swept[step] |= own[1 + step].score > 1;
}

/* When the last watcher has spoken. */
static PetscErrorCode note_readings(Watch *watch, long latency) {
  const int numbers = watch->watchers * (int)(sizeof(Reading) / sizeof(double));

  PetscFunctionBeginUser;
  PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, watch->readings, numbers, MPI_DOUBLE, MPI_MAX,
                             comm_of(watch->ksp)));
  if (watch->trial->iteration == 0)
    for (int i = 0; i < watch->watchers; i++) note_fault_free(watch, i);
  else
    for (int i = 0; i < watch->roster->count; i++) note_in_trial(watch, i, latency);
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode follow_flip(Watch *watch, long latency) {
  bool all_alarmed = true;

  PetscFunctionBeginUser;
  if (latency < 1 || latency > watch->follow) PetscFunctionReturn(PETSC_SUCCESS);
  for (int i = 0; i < watch->roster->count; i++) all_alarmed &= watch->first_alarms[i] > 0;
  watch->peeking = true;
  if (!all_alarmed) PetscCall(KSPRpcgPeek(watch->ksp));
  watch->peeking = false;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The earliest stays first, though one that waits for a check is told of late. */
static PetscErrorCode note_fault(Trial *trial, const char *fault) {
  const char *others = trial->fault ? trial->fault : "";
  const bool first = strtol(fault, NULL, 10) < strtol(others, NULL, 10);
  const size_t size = strlen(others) + strlen(fault) + sizeof ",";
  char *all;

  PetscFunctionBeginUser;
  PetscCall(PetscMalloc1(size, &all));
  (void)snprintf(all, size, others[0] ? "%s,%s" : "%s%s", first ? fault : others,
                 first ? others : fault);
  PetscCall(PetscFree(trial->fault));
  trial->fault = all;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode observe(PETSC_UNUSED KSP ksp, const RpcgEvent *event, void *context) {
  Watch *watch = context;
  Trial *trial = watch->trial;
  const long latency = (long)event->iteration - trial->iteration + 1;

  PetscFunctionBeginUser;
  if (event->kind == RPCG_EVENT_ITERATION && trial->iteration > 0)
    PetscCall(follow_flip(watch, latency));
  if (event->kind == RPCG_EVENT_FAULT) PetscCall(note_fault(trial, event->detail));
  if (event->kind != RPCG_EVENT_VERIFICATION) PetscFunctionReturn(PETSC_SUCCESS);
  take_reading(watch, event);
  watch->turn = (watch->turn + (watch->peeking ? watch->stride : 1)) % watch->watchers;
  if (watch->turn == 0) PetscCall(note_readings(watch, latency));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The injector draws the flip, from the user's targets and bits. A monitor, unlike an observer, is
 * also called before the first. */
static PetscErrorCode arm(KSP ksp, PetscInt iteration, PETSC_UNUSED PetscReal norm, void *context) {
  const Trial *trial = context;
  if (iteration == trial->iteration - 1) return KSPRpcgInjectNext(ksp);
  const bool struck = iteration == trial->iteration && iteration > 0;
  return struck ? KSPRpcgSetInjectRate(ksp, trial->rate) : PETSC_SUCCESS;
}

PetscErrorCode watch_create(KSP ksp, const Roster *roster, long follow, Trial *trial,
                            Watch **watch) {
  const int detectors = roster->count, steps = roster_sweep_steps(roster);
  PetscReal thresholds[SWEEP_STEPS];
  Watch *own;

  PetscFunctionBeginUser;
  PetscCall(PetscNew(&own));
  *watch = own;
  *own = (Watch){.ksp = ksp,
                 .roster = roster,
                 .trial = trial,
                 .follow = follow,
                 .stride = 1 + steps,
                 .watchers = (1 + steps) * detectors};
  PetscCall(PetscCalloc5(own->watchers, &own->baselines, own->watchers, &own->readings, detectors,
                         &own->records, detectors, &trial->findings, detectors,
                         &own->first_alarms));
  for (int i = 0; i < detectors; i++) {
    own->records[i].scores = json_array();
    PetscCall(KSPRpcgAddWatcher(ksp, roster_get(roster, i)->name));
  }
  for (int step = 0; step < SWEEP_STEPS; step++) thresholds[step] = sweep_threshold(step);
  PetscCall(KSPRpcgSetWatcherSweep(ksp, steps, thresholds));
  PetscCall(KSPRpcgAddObserver(ksp, observe, own));
  PetscCall(KSPMonitorSet(ksp, arm, trial, NULL));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode watch_destroy(Watch **watch) {
  Watch *own = *watch;

  PetscFunctionBeginUser;
  for (int i = 0; i < own->roster->count; i++) json_decref(own->records[i].scores);
  PetscCall(PetscFree5(own->baselines, own->readings, own->records, own->trial->findings,
                       own->first_alarms));
  PetscCall(PetscFree(own->trial->fault));
  PetscCall(PetscFree(*watch));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode watch_solve(Watch *watch, Vec rhs, Vec solution, bool is_reference) {
  PC pc;

  PetscFunctionBeginUser;
  PetscCall(PetscArrayzero(watch->trial->findings, watch->roster->count));
  PetscCall(PetscArrayzero(watch->first_alarms, watch->roster->count));
  PetscCall(PetscFree(watch->trial->fault));
  PetscCall(KSPRpcgSetInjectRate(watch->ksp, 0));
  watch->is_reference = is_reference;
  PetscCall(VecSet(solution, 0));
  PetscCall(KSPSolve(watch->ksp, rhs, solution));
  /* A NaN that reached an inner solve leaves its mark on the preconditioner. */
  PetscCall(KSPGetPC(watch->ksp, &pc));
  if (watch->trial->iteration > 0) PetscCall(PCSetFailedReason(pc, PC_NOERROR));
  PetscFunctionReturn(PETSC_SUCCESS);
}

json_t *watch_describe(const Watch *watch) {
  json_t *detectors = json_object();
  for (int i = 0; i < watch->roster->count; i++) {
    const Baseline *own = &watch->baselines[(size_t)i * (size_t)watch->stride];
    const Record *record = &watch->records[i];
    json_t *swept = json_array();
    for (int step = 0; step < watch->stride - 1; step++)
      json_array_append_new(swept, json_integer(own[1 + step].false_alarms));
    json_object_set_new(detectors, roster_get(watch->roster, i)->name,
                        json_pack("{sI sO so s[ff]}", "false_alarms", (json_int_t)own->false_alarms,
                                  "scores", record->scores, "swept_false_alarms", swept,
                                  "thresholds", record->least[record->governed],
                                  record->largest[record->governed]));
  }
  return detectors;
}
