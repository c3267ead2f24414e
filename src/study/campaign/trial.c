#include "study/campaign/trial.h"

#include <float.h>
#include <string.h>

#include "model/random.h"
#include "problems/problem.h"
#include "store/file.h"

/* A result is worse than the fault-free one if it passes it by this factor, and for iterations by
   this many more. */
#define WORSE 1.1
enum { SPARE_ITERATIONS = 2 };
/* A trial is cut off at this multiple of the fault-free iterations, plus a few for short solves. It
   is harmful long before. */
enum { LIMIT_FACTOR = 3, LIMIT_EXTRA = 30 };
/* After a false alarm the solver wants this many times the value that raised it. So does a trial,
   or a detector that cries wolf would be credited with every flip. */
#define FALSE_ALARM_MARGIN 30.0
/* A draw comes to nothing if its target does not exist in this solve. */
enum { MAX_DRAWS = 64 };
enum { STREAM_SOLUTION, STREAM_ITERATION, STREAM_FAULT };

/* What the fault-free solves showed of a detector. */
typedef struct {
  double excused[RPCG_MAX_TESTS]; /* values up to these are no detection */
  json_t *scores;                 /* one a verification */
  long false_alarms;
  double seconds; /* of its fastest verification */
} Baseline;

struct Subject {
  const Campaign *campaign;
  uint64_t seed;
  Mat matrix;
  Vec rhs, solution, reference;
  KSP ksp;
  int detectors;

  /* Of the fault-free solve of `rhs`. */
  PetscInt iterations;
  double right_residual; /* the largest that is not wrong */
  Baseline *baselines;

  /* Of the solve under way, which is fault-free if the trial's iteration is 0. */
  Trial trial;
  long *first_alarms; /* latencies, if only at a peek */
  bool peeking, is_reference;
  int turn; /* whose verification comes next */
  double last_event, shared_seconds, iteration_seconds;
};

const RpcgDetector *campaign_detector(int index) {
  const RpcgDetector *detector = NULL;
  PetscCallAbort(PETSC_COMM_SELF, RpcgDetectorGet(index, &detector));
  return detector;
}

int campaign_detector_count(void) {
  int count = 0;
  while (campaign_detector(count)) count++;
  return count;
}

int campaign_test_count(const RpcgDetector *detector) {
  int count = 0;
  while (count < RPCG_MAX_TESTS && detector->tests[count].name) count++;
  return count;
}

static double score_of(double value, double threshold) {
  if (value <= threshold) return value > 0 ? value / threshold : 0;
  return value / threshold > 1 ? value / threshold : INFINITY;
}

static void note_fault_free(Subject *subject, const RpcgEvent *event, double seconds) {
  Baseline *baseline = &subject->baselines[subject->turn];
  double score = 0;
  for (int test = 0; test < event->tests; test++) {
    const double value = event->values[test], own = score_of(value, event->thresholds[test]);
    score = fmax(score, own);
    if (own > 1 && subject->is_reference)
      baseline->excused[test] = fmax(baseline->excused[test], FALSE_ALARM_MARGIN * value);
  }
  json_array_append_new(baseline->scores, json_real(fmin(score, DBL_MAX)));
  baseline->false_alarms += event->alarm;
  /* The product comes before the first detector, whose own arithmetic is a few operations. */
  if (subject->turn == 0) subject->shared_seconds = seconds;
  baseline->seconds =
      fmin(baseline->seconds, subject->shared_seconds + (subject->turn ? seconds : 0));
}

static void note_in_trial(Subject *subject, const RpcgEvent *event) {
  Finding *finding = &subject->trial.findings[subject->turn];
  const double *excused = subject->baselines[subject->turn].excused;
  const long latency = (long)event->iteration - subject->trial.iteration + 1;
  long *first_alarm = &subject->first_alarms[subject->turn];
  double score = 0;

  if (latency < 1) {
    finding->false_alarms += event->alarm;
    return;
  }
  for (int test = 0; test < event->tests; test++)
    score =
        fmax(score, score_of(event->values[test], fmax(event->thresholds[test], excused[test])));
  if (score > 1 && !*first_alarm) *first_alarm = latency;
  if (subject->peeking) return;

  if (score > 1) finding->latency = *first_alarm;
  finding->score = fmax(finding->score, score);
  for (int test = 0; test < event->tests; test++)
    finding->values[test] =
        isnan(event->values[test]) ? INFINITY : fmax(finding->values[test], event->values[test]);
}

static PetscErrorCode follow_flip(Subject *subject, PetscInt iteration) {
  const long latency = (long)iteration - subject->trial.iteration + 1;
  bool all_alarmed = true;

  PetscFunctionBeginUser;
  if (latency < 1 || latency > subject->campaign->follow) PetscFunctionReturn(PETSC_SUCCESS);
  for (int i = 0; i < subject->detectors; i++) all_alarmed &= subject->first_alarms[i] > 0;
  subject->peeking = true;
  if (!all_alarmed) PetscCall(KSPRpcgPeek(subject->ksp));
  subject->peeking = false;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static void observe_fault_free(Subject *subject, const RpcgEvent *event) {
  const double seconds = MPI_Wtime() - subject->last_event;
  if (event->kind == RPCG_EVENT_VERIFICATION) note_fault_free(subject, event, seconds);
  if (event->kind == RPCG_EVENT_ITERATION)
    subject->iteration_seconds = fmin(subject->iteration_seconds, seconds);
  subject->last_event = MPI_Wtime();
}

static PetscErrorCode observe(PETSC_UNUSED KSP ksp, const RpcgEvent *event, void *context) {
  Subject *subject = context;
  Trial *trial = &subject->trial;

  PetscFunctionBeginUser;
  if (trial->iteration == 0)
    observe_fault_free(subject, event);
  else if (event->kind == RPCG_EVENT_ITERATION)
    PetscCall(follow_flip(subject, event->iteration));
  else if (event->kind == RPCG_EVENT_FAULT)
    PetscCall(PetscStrncpy(trial->fault, event->detail, sizeof trial->fault));
  else if (event->kind == RPCG_EVENT_VERIFICATION)
    note_in_trial(subject, event);
  if (event->kind == RPCG_EVENT_VERIFICATION)
    subject->turn = (subject->turn + 1) % subject->detectors;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The injector draws the flip, from the user's targets and bits: its rate is 1 for one iteration.
   A monitor, unlike an observer, is also called before the first. */
static PetscErrorCode arm(KSP ksp, PetscInt iteration, PETSC_UNUSED PetscReal norm, void *context) {
  const long flip = ((const Subject *)context)->trial.iteration;
  if (iteration != flip - 1 && iteration != flip) return PETSC_SUCCESS;
  return KSPRpcgSetInjectRate(ksp, iteration < flip);
}

/* b = Ax for the `draw`-th x, whose entries are uniform on [−1, 1). */
static PetscErrorCode random_rhs(const Subject *subject, uint64_t draw, Vec rhs) {
  const uint64_t seed = random_bits(subject->seed, STREAM_SOLUTION, draw);
  PetscInt rows;
  double *x;

  PetscFunctionBeginUser;
  PetscCall(VecGetSize(subject->solution, &rows));
  PetscCall(VecGetArray(subject->solution, &x));
  for (PetscInt i = 0; i < rows; i++) x[i] = 2 * random_uniform(seed, 0, (uint64_t)i) - 1;
  PetscCall(VecRestoreArray(subject->solution, &x));
  PetscCall(MatMult(subject->matrix, subject->solution, rhs));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode subject_create(const Campaign *campaign, const char *name, const char *key,
                              Subject **subject) {
  Subject *own;

  PetscFunctionBeginUser;
  PetscCall(PetscNew(&own));
  *subject = own;
  own->campaign = campaign;
  own->seed = XXH3_64bits_withSeed(key, strlen(key), (uint64_t)campaign->seed);
  own->detectors = campaign_detector_count();
  PetscCall(PetscCalloc3(own->detectors, &own->baselines, own->detectors, &own->trial.findings,
                         own->detectors, &own->first_alarms));
  PetscCall(problem_load_matrix(PETSC_COMM_SELF, name, &own->matrix));
  PetscCall(MatCreateVecs(own->matrix, &own->solution, &own->rhs));
  PetscCall(VecDuplicate(own->solution, &own->reference));
  PetscCall(campaign->rhs ? problem_load_vector(campaign->rhs, own->rhs)
                          : random_rhs(own, 0, own->rhs));
  PetscCall(campaign->make_solver(own->matrix, &own->ksp));
  PetscCall(KSPRpcgSetMode(own->ksp, RPCG_MODE_NONE));
  PetscCall(KSPRpcgSetSegment(own->ksp, (PetscInt)campaign->segment));
  for (int i = 0; i < own->detectors; i++)
    PetscCall(KSPRpcgAddWatcher(own->ksp, campaign_detector(i)->name));
  PetscCall(KSPRpcgAddObserver(own->ksp, observe, own));
  PetscCall(KSPMonitorSet(own->ksp, arm, own, NULL));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode subject_destroy(Subject **subject) {
  Subject *own = *subject;

  PetscFunctionBeginUser;
  PetscCall(KSPDestroy(&own->ksp));
  PetscCall(MatDestroy(&own->matrix));
  PetscCall(VecDestroy(&own->rhs));
  PetscCall(VecDestroy(&own->solution));
  PetscCall(VecDestroy(&own->reference));
  PetscCall(PetscFree3(own->baselines, own->trial.findings, own->first_alarms));
  PetscCall(PetscFree(*subject));
  PetscFunctionReturn(PETSC_SUCCESS);
}

Vec subject_rhs(const Subject *subject) {
  return subject->rhs;
}

/* Of b and A·(random x), which no change to A leaves as it is. */
PetscErrorCode subject_digest(const Subject *subject, uint64_t *digest) {
  const double *values;
  PetscInt rows;
  Vec parts[] = {subject->rhs, NULL};

  PetscFunctionBeginUser;
  PetscCall(VecDuplicate(subject->rhs, &parts[1]));
  PetscCall(random_rhs(subject, 0, parts[1]));
  PetscCall(VecGetSize(subject->rhs, &rows));
  *digest = 0;
  for (int i = 0; i < 2; i++) {
    PetscCall(VecGetArrayRead(parts[i], &values));
    *digest = XXH3_64bits_withSeed(values, (size_t)rows * sizeof *values, *digest);
    PetscCall(VecRestoreArrayRead(parts[i], &values));
  }
  PetscCall(VecDestroy(&parts[1]));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode solve(Subject *subject, Vec rhs) {
  Trial *trial = &subject->trial;
  PC pc;

  PetscFunctionBeginUser;
  PetscCall(PetscArrayzero(trial->findings, subject->detectors));
  PetscCall(PetscArrayzero(subject->first_alarms, subject->detectors));
  trial->fault[0] = '\0';
  subject->last_event = MPI_Wtime();
  PetscCall(VecSet(subject->solution, 0));
  PetscCall(KSPSolve(subject->ksp, rhs, subject->solution));
  PetscCall(KSPGetConvergedReason(subject->ksp, &trial->reason));
  PetscCall(KSPGetIterationNumber(subject->ksp, &trial->iterations));
  PetscCall(problem_relative_residual(subject->matrix, rhs, subject->solution, &trial->residual));
  /* A NaN that reached an inner solve leaves its mark on the preconditioner. */
  PetscCall(KSPGetPC(subject->ksp, &pc));
  if (trial->iteration > 0) PetscCall(PCSetFailedReason(pc, PC_NOERROR));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The first has b = A·1, which is what `rpcg solve` takes. */
static PetscErrorCode solve_other_systems(Subject *subject) {
  Vec rhs;

  PetscFunctionBeginUser;
  PetscCall(VecDuplicate(subject->rhs, &rhs));
  for (PetscInt64 draw = 1; draw < subject->campaign->fault_free; draw++) {
    PetscCall(draw == 1 ? problem_default_rhs(subject->matrix, rhs)
                        : random_rhs(subject, (uint64_t)draw, rhs));
    PetscCall(solve(subject, rhs));
  }
  PetscCall(VecDestroy(&rhs));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static json_t *describe_baselines(const Subject *subject) {
  json_t *detectors = json_object();
  for (int i = 0; i < subject->detectors; i++) {
    const Baseline *baseline = &subject->baselines[i];
    json_object_set_new(
        detectors, campaign_detector(i)->name,
        json_pack("{sI so so}", "false_alarms", (json_int_t)baseline->false_alarms, "cost",
                  json_number_or_null(baseline->seconds / subject->iteration_seconds), "scores",
                  baseline->scores));
  }
  return detectors;
}

PetscErrorCode subject_calibrate(Subject *subject, json_t **facts) {
  const Trial *last = &subject->trial;
  PetscReal relative, absolute, divergence, rhs_norm;
  PetscInt limit, rows;

  PetscFunctionBeginUser;
  subject->iteration_seconds = INFINITY;
  for (int i = 0; i < subject->detectors; i++)
    subject->baselines[i] = (Baseline){.scores = json_array(), .seconds = INFINITY};
  PetscCall(solve_other_systems(subject));
  subject->is_reference = true;
  PetscCall(solve(subject, subject->rhs));
  PetscCall(VecCopy(subject->solution, subject->reference));
  subject->iterations = last->iterations;

  PetscCall(KSPGetTolerances(subject->ksp, &relative, &absolute, &divergence, &limit));
  PetscCall(VecNorm(subject->rhs, NORM_2, &rhs_norm));
  subject->right_residual = WORSE * fmax(fmax(relative, absolute / rhs_norm), last->residual);
  limit = (PetscInt)PetscMin(limit, LIMIT_FACTOR * (PetscInt64)last->iterations + LIMIT_EXTRA);
  PetscCall(KSPSetTolerances(subject->ksp, relative, absolute, divergence, limit));

  PetscCall(VecGetSize(subject->rhs, &rows));
  *facts = json_pack("{sI sI so sI sf so}", "rows", (json_int_t)rows, "iterations",
                     (json_int_t)last->iterations, "true_relative_residual",
                     json_number_or_null(last->residual), "limit", (json_int_t)limit,
                     "iteration_seconds", fmin(subject->iteration_seconds, DBL_MAX), "detectors",
                     describe_baselines(subject));
  if (last->reason <= 0 || last->iterations == 0)
    json_object_set_new(*facts, "skipped",
                        json_sprintf("without faults it ends with %s after %lld iterations",
                                     KSPConvergedReasons[last->reason],
                                     (long long)last->iterations));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode judge(Subject *subject) {
  Trial *trial = &subject->trial;
  PetscBool same;

  PetscFunctionBeginUser;
  PetscCall(VecEqual(subject->solution, subject->reference, &same));
  if (trial->reason > 0 && !(trial->residual <= subject->right_residual))
    trial->effect = EFFECT_WRONG;
  else if (trial->reason <= 0 || trial->iterations > WORSE * subject->iterations + SPARE_ITERATIONS)
    trial->effect = EFFECT_HARMFUL;
  else
    trial->effect = same ? EFFECT_MASKED : EFFECT_HARMLESS;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode subject_try(Subject *subject, long number, const Trial **trial) {
  const uint64_t seed = random_bits(subject->seed, STREAM_FAULT, (uint64_t)number);
  const uint64_t when = random_bits(subject->seed, STREAM_ITERATION, (uint64_t)number);

  PetscFunctionBeginUser;
  *trial = &subject->trial;
  subject->trial.number = number;
  subject->trial.iteration = 1 + (long)(when % (uint64_t)subject->iterations);
  for (uint64_t draw = 0; draw < MAX_DRAWS; draw++) {
    PetscCall(KSPRpcgSetInjectSeed(subject->ksp, (PetscInt64)(random_bits(seed, 0, draw) >> 1)));
    PetscCall(solve(subject, subject->rhs));
    if (subject->trial.fault[0]) PetscFunctionReturn(judge(subject));
  }
  SETERRQ(PETSC_COMM_SELF, PETSC_ERR_USER_INPUT,
          "none of the targets can be struck: an unprotected solve has no checkpoint, and the "
          "injector cannot reach the data of every preconditioner");
}
