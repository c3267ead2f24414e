#include "study/validation/validation.h"

#include "problems/collective.h"
#include "store/profile.h"
#include "study/validation/held_back.h"
#include "study/validation/measure.h"
#include "study/validation/point.h"

enum {
  JUMP = 100, /* the factor by which a rate jumps */
  /* Costs are timed between the iterations of several segments. */
  LEAST_ITERATIONS = 20,
  /* Masking and the profile of `chen` rest on this many times fewer faults than that of `scaled`.
   */
  THRIFT = 3,
  /* Each rate, and each of two jumps, has at most this many points in a series. */
  POINTS_A_RATE = VALIDATION_MAX_VALUES + 1
};
/* Points predicted to be slower are left out: the solver would shorten their segments. */
static const double MAX_SLOWDOWN = 10;

static PetscErrorCode measure_profiles(const Sweep *sweep) {
  const ValidationSettings *settings = sweep->settings;
  const MPI_Comm comm = PetscObjectComm((PetscObject)sweep->system->matrix);
  const long fewer_trials = settings->trials / THRIFT + 1;
  Profile *profiles = sweep->result->profiles;
  double masked_share = 0;
  PetscFunctionBeginUser;
  PetscCall(validation_measure_masking(sweep->system, fewer_trials, &masked_share));
  PetscCall(validation_measure_profile(sweep->system, "scaled", settings->trials,
                                       &profiles[SERIES_SCALED]));
  if (settings->series[SERIES_CHEN])
    PetscCall(
        validation_measure_profile(sweep->system, "chen", fewer_trials, &profiles[SERIES_CHEN]));
  if (settings->series[SERIES_HELD_BACK]) {
    PetscCall(held_back_register(settings->recall, settings->latency));
    profiles[SERIES_HELD_BACK] = profiles[SERIES_SCALED];
    profiles[SERIES_HELD_BACK].recall = settings->recall;
    profiles[SERIES_HELD_BACK].latency = settings->latency;
    profiles[SERIES_HELD_BACK].survival = NULL;
  }
  for (Series detector = SERIES_SCALED; detector <= SERIES_CHEN; detector++) {
    char path[PETSC_MAX_PATH_LEN];
    if (!profiles[detector].latency) continue;
    profiles[detector].masked_share = masked_share;
    PetscCall(sweep_profile_path(sweep, detector, path));
    const int error =
        collective_is_root(comm)
            ? profile_write(path, validation_series_names[detector], &profiles[detector])
            : 0;
    PetscCall(collective_check_written(comm, path, error));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Each half of the solve has its own rate. */
static PetscErrorCode add_point(const Sweep *sweep, ValidationPoint point, long segment) {
  Validation *result = sweep->result;
  Prediction later = {0};
  PetscFunctionBeginUser;
  PetscCall(point_predict(sweep, &point, point.error_rate, segment, &point.prediction));
  PetscCall(point_predict(sweep, &point, point.later_error_rate, segment, &later));
  point.prediction.slowdown = (point.prediction.slowdown + later.slowdown) / 2;
  if (point.mode == MODE_AUTO) point.prediction.segment = point.prediction.checkpoints = 0;
  if (point.prediction.slowdown <= MAX_SLOWDOWN) result->points[result->point_count++] = point;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode add_points(const Sweep *sweep, Series series, double rate, double later) {
  const ValidationSettings *settings = sweep->settings;
  ValidationPoint point = {.series = series,
                           .mode = series == SERIES_REPLICATE ? MODE_REPLICATE : MODE_PARTIAL,
                           .error_rate = rate,
                           .later_error_rate = later};
  Prediction best = {0};
  long last = 0;
  PetscFunctionBeginUser;
  PetscCall(point_predict(sweep, &point, (rate + later) / 2, 0, &best));
  for (int i = 0; series != SERIES_AUTO && i < settings->scale_count; i++) {
    const double scaled = fmax(round(settings->scales[i] * (double)best.segment), 1);
    const long segment = (long)fmin(scaled, sweep->system->iterations);
    if (segment != last) PetscCall(add_point(sweep, point, segment));
    last = segment;
  }
  point.mode = MODE_AUTO;
  if (series == SERIES_AUTO || series == SERIES_JUMP) PetscCall(add_point(sweep, point, 0));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode list_points(const Sweep *sweep) {
  const ValidationSettings *settings = sweep->settings;
  double highest = 0;
  PetscFunctionBeginUser;
  PetscCall(PetscMalloc1(SERIES_COUNT * (settings->rate_count + 1) * POINTS_A_RATE,
                         &sweep->result->points));
  for (Series series = SERIES_SCALED; series < SERIES_JUMP; series++)
    for (int i = 0; i < settings->rate_count; i++) {
      const double rate = settings->rates[i];
      if (settings->series[series]) PetscCall(add_points(sweep, series, rate, rate));
      highest = fmax(highest, rate);
    }
  if (settings->series[SERIES_JUMP]) {
    PetscCall(add_points(sweep, SERIES_JUMP, highest / JUMP, highest));
    PetscCall(add_points(sweep, SERIES_JUMP, highest, highest / JUMP));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode validation_run(const ValidationSettings *settings, ValidationSystem *system,
                              const char *label, const char *profile_prefix, Validation *result) {
  const Sweep sweep = {settings, system, profile_prefix, result};
  const MPI_Comm comm = PetscObjectComm((PetscObject)system->matrix);
  PetscFunctionBeginUser;
  *result = (Validation){.label = label, .costs = settings->costs};
  PetscCall(validation_measure_baseline(system, label));
  PetscCheck(system->iterations >= LEAST_ITERATIONS, comm, PETSC_ERR_USER_INPUT,
             "%s converges at iteration %" PetscInt_FMT
             ", and a test of the model needs %d or more",
             label, system->iterations, LEAST_ITERATIONS);
  result->iterations = system->iterations;
  PetscCall(PetscFPrintf(comm, stderr, "%s: measuring costs and profiles\n", label));
  if (!settings->costs_given) PetscCall(validation_measure_costs(system, &result->costs));
  PetscCall(measure_profiles(&sweep));
  PetscCall(list_points(&sweep));
  for (int i = 0; i < result->point_count; i++) {
    ValidationPoint *point = &result->points[i];
    if (i == 0 || point->series != point[-1].series)
      PetscCall(PetscFPrintf(comm, stderr, "%s: %s, from point %d of %d\n", label,
                             validation_series_names[point->series], i + 1, result->point_count));
    PetscCall(point_measure(&sweep, point));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode validation_destroy(Validation *validation) {
  for (Series detector = SERIES_SCALED; detector <= SERIES_CHEN; detector++)
    profile_free(&validation->profiles[detector]);
  return PetscFree(validation->points);
}
