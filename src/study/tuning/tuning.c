#include "study/tuning/tuning.h"

#include "store/profile.h"
#include "study/measure/costs.h"

typedef struct {
  const TuningSettings *settings;
  const StudySystem *systems;
  int count;
} Sweep;

static PetscErrorCode measure_costs(const Sweep *sweep, Costs *mean, double *mean_step) {
  const DetectorSetting detector = {sweep->settings->detector, 0};
  PetscFunctionBeginUser;
  *mean = (Costs){0};
  *mean_step = 0;
  for (int i = 0; i < sweep->count; i++) {
    Costs costs;
    double step;
    PetscCall(study_measure_step(&sweep->systems[i], detector.name, &step));
    *mean_step += step / sweep->count;
    PetscCall(study_measure_costs(&sweep->systems[i], detector, &costs));
    mean->checkpoint += costs.checkpoint / sweep->count;
    mean->recovery += costs.recovery / sweep->count;
    mean->verification += costs.verification / sweep->count;
    mean->digest += costs.digest / sweep->count;
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* No segment is longer than the longest solve. */
static PetscErrorCode choose_plan(const Sweep *sweep, Protection *protection) {
  long longest = 0;
  PetscFunctionBeginUser;
  for (int i = 0; i < sweep->count; i++)
    longest = PetscMax(longest, (long)sweep->systems[i].iterations);
  PetscCall(slowdown_predict(&protection->model, protection->mode, 0, &protection->plan));
  if (protection->plan.segment > longest)
    PetscCall(slowdown_predict(&protection->model, protection->mode, longest, &protection->plan));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode try_plan(const Sweep *sweep, TuningPoint *point) {
  PetscFunctionBeginUser;
  PetscCall(choose_plan(sweep, &point->protection));
  const bool worth_trying = point->protection.plan.slowdown <= SLOWDOWN_MOST_TRIED;
  point->protection.plan.slowdown *= 1 + point->protection.step_cost;
  if (!worth_trying) {
    point->measured = point->half_width = point->wall = NAN;
    PetscFunctionReturn(PETSC_SUCCESS);
  }
  for (int i = 0; i < sweep->count; i++) {
    Slowdown slowdown = {0};
    PetscCall(slowdown_measure(&sweep->systems[i], &point->protection, &sweep->settings->effort,
                               &slowdown));
    point->measured += slowdown.counted.mean / sweep->count;
    point->half_width =
        hypot(point->half_width, sample_mean_half_width(&slowdown.counted) / sweep->count);
    point->wall += slowdown.wall.mean / sweep->count;
    point->solves += slowdown.counted.count;
    point->failures += slowdown.failures;
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

static bool is_better(const TuningPoint *point, const TuningPoint *other) {
  if (tuning_is_confirmed(point) != tuning_is_confirmed(other)) return tuning_is_confirmed(point);
  return point->protection.plan.slowdown < other->protection.plan.slowdown;
}

static const TuningPoint *predict_best(const TuningPoint points[], int count) {
  const TuningPoint *best = points;
  for (int i = 1; i < count; i++)
    if (is_better(&points[i], best)) best = &points[i];
  return best;
}

/* Whether real solves show it to be faster: the two intervals are apart. */
static bool beats(const TuningPoint *point, const TuningPoint *other) {
  return point->measured + point->half_width < other->measured - other->half_width;
}

/* The least of several noisy means is too low, so it overrules the model only if it beats the
   model's choice. */
static const TuningPoint *confirm_best(const TuningPoint points[], int count) {
  const TuningPoint *predicted = predict_best(points, count), *best = predicted;
  for (const TuningPoint *point = points; point < points + count; point++)
    if (tuning_is_confirmed(point) && beats(point, predicted) && point->measured < best->measured)
      best = point;
  return best;
}

static void mark_ties(Tuning *tuning) {
  const TuningPoint *best = tuning->best;
  for (TuningPoint *point = tuning->points; point < tuning->points + tuning->count; point++)
    point->tied = point != best && tuning_is_confirmed(point) && !beats(best, point);
}

/* It has the detector's own threshold, which the sweep may lack. */
static PetscErrorCode try_immediate(const Sweep *sweep, Tuning *result) {
  TuningPoint *point = &result->points[result->count++];
  Protection *protection = &point->protection;

  PetscFunctionBeginUser;
  *protection = result->best_partial->protection;
  protection->mode = MODE_IMMEDIATE;
  protection->detector.threshold = 0;
  PetscCall(profiling_measure(sweep->count, sweep->systems, protection->detector,
                              sweep->settings->effort.flips, &protection->model.profile,
                              &point->cases));
  PetscFunctionReturn(try_plan(sweep, point));
}

PetscErrorCode tuning_run(const TuningSettings *settings, int count, const StudySystem systems[],
                          Tuning *result) {
  const Sweep sweep = {settings, systems, count};
  const MPI_Comm comm = comm_of(systems[0].matrix);
  Thresholds thresholds = settings->thresholds;

  PetscFunctionBeginUser;
  *result = (Tuning){.costs = settings->effort.costs};
  if (!settings->effort.costs_given)
    PetscCall(measure_costs(&sweep, &result->costs, &result->step_cost));
  if (!thresholds.count) PetscCall(thresholds_around_own(systems, settings->detector, &thresholds));
  for (int i = 0; i < thresholds.count; i++) {
    TuningPoint *point = &result->points[result->count++];
    PetscCall(PetscFPrintf(comm, stderr, "%s: threshold %d of %d\n", settings->detector, i + 1,
                           thresholds.count));
    point->protection =
        (Protection){.model = {.error_rate = settings->error_rate, .costs = result->costs},
                     .later_error_rate = settings->error_rate,
                     .detector = {settings->detector, thresholds.values[i]},
                     .step_cost = result->step_cost,
                     .mode = MODE_PARTIAL};
    PetscCall(profiling_measure(count, systems, point->protection.detector, settings->effort.flips,
                                &point->protection.model.profile, &point->cases));
    PetscCall(try_plan(&sweep, point));
  }
  result->best_partial = confirm_best(result->points, result->count);

  TuningPoint *replicated = &result->points[result->count++];
  replicated->protection = result->best_partial->protection;
  replicated->protection.mode = MODE_REPLICATE;
  replicated->protection.step_cost = 0; /* it has no need of this detector */
  PetscCall(try_plan(&sweep, replicated));
  /* As in a solve, whoever gives thresholds wants the detector to decide. */
  if (!settings->thresholds.count &&
      slowdown_may_be_immediate((DetectorSetting){settings->detector, 0}))
    PetscCall(try_immediate(&sweep, result));
  result->predicted_best = predict_best(result->points, result->count);
  result->best = confirm_best(result->points, result->count);
  mark_ties(result);
  PetscFunctionReturn(PETSC_SUCCESS);
}

void tuning_free(Tuning *tuning) {
  for (int i = 0; i < tuning->count; i++) {
    Protection *protection = &tuning->points[i].protection;
    if (protection->mode != MODE_REPLICATE) profile_free(&protection->model.profile);
  }
}
