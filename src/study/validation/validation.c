#include "study/validation/validation.h"

#include "problems/errors/collective.h"
#include "store/profile.h"
#include "study/measure/costs.h"
#include "study/measure/profiling.h"
#include "study/validation/held_back.h"

enum { JUMP = 100 }; /* the factor by which a rate jumps */

typedef struct {
  const ValidationSettings *settings;
  const StudySystem *system;
  const char *profile_prefix;
  Validation *result;
} Sweep;

static DetectorSetting setting_of(const ValidationSettings *settings, const char *detector) {
  const bool given = strcmp(detector, settings->detector.name) == 0;
  return given ? settings->detector : (DetectorSetting){detector, 0};
}

static const ValidationProfile *find_profile(const Validation *result, const char *detector) {
  for (int i = 0; i < result->profile_count; i++)
    if (strcmp(result->profiles[i].detector, detector) == 0) return &result->profiles[i];
  return NULL;
}

/* The held-back detector is the paper's case, with the shares of `scaled` and no late faults. */
static PetscErrorCode make_profile(const Sweep *sweep, ValidationProfile *made) {
  const ValidationSettings *settings = sweep->settings;
  PetscFunctionBeginUser;
  made->borrowed = settings->profile && strcmp(made->detector, settings->detector.name) == 0;
  if (made->borrowed) {
    made->profile = *settings->profile;
  } else if (strcmp(made->detector, HELD_BACK) == 0) {
    made->profile = find_profile(sweep->result, "scaled")->profile;
    made->profile.recall = settings->recalls[0];
    made->profile.latency = settings->longest[0];
    made->profile.survival = NULL;
    made->profile.late_cost = 0;
    made->profile.late_cost_assumed = false;
  } else {
    PetscCall(profiling_measure(1, sweep->system, setting_of(settings, made->detector),
                                settings->effort.flips, &made->profile, NULL));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The file's name has the chance of injected false alarms, if there is one. */
static PetscErrorCode write_profile(const Sweep *sweep, const char *detector,
                                    const Profile *profile, double false_alarm,
                                    char path[PETSC_MAX_PATH_LEN]) {
  const MPI_Comm comm = comm_of(sweep->system->matrix);
  char chance[32] = "";
  PetscFunctionBeginUser;
  if (false_alarm > 0) (void)snprintf(chance, sizeof chance, "-%.15g", false_alarm);
  PetscCall(PetscSNPrintf(path, PETSC_MAX_PATH_LEN, "%s%s%s.json", sweep->profile_prefix, detector,
                          chance));
  const int error = first_rank_is_here(comm) ? profile_write(path, detector, profile) : 0;
  PetscCall(collective_check_written(comm, path, error));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode require_profile(const Sweep *sweep, const char *detector) {
  char path[PETSC_MAX_PATH_LEN];
  Validation *result = sweep->result;
  PetscFunctionBeginUser;
  if (find_profile(result, detector)) PetscFunctionReturn(PETSC_SUCCESS);
  ValidationProfile *made = &result->profiles[result->profile_count++];
  made->detector = detector;
  PetscCall(make_profile(sweep, made));
  if (!sweep->settings->effort.costs_given)
    PetscCall(study_measure_step(sweep->system, detector, &made->step_cost));
  PetscCall(write_profile(sweep, detector, &made->profile, 0, path));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static bool same_plan(const ValidationPoint *one, const ValidationPoint *other) {
  const Protection *a = &one->protection, *b = &other->protection;
  return one->series.name == other->series.name && a->model.error_rate == b->model.error_rate &&
         a->false_alarm == b->false_alarm && a->model.profile.recall == b->model.profile.recall &&
         a->plan.segment == b->plan.segment && a->plan.checkpoints == b->plan.checkpoints;
}

/* Each half of the solve has its own rate. */
static PetscErrorCode add_point(const Sweep *sweep, ValidationPoint point, long segment) {
  Validation *result = sweep->result;
  Protection *protection = &point.protection;
  Prediction *plan = &protection->plan, later;
  Model model = protection->model;

  PetscFunctionBeginUser;
  PetscCall(slowdown_predict(&model, protection->mode, segment, plan));
  model.error_rate = protection->later_error_rate;
  PetscCall(slowdown_predict(&model, protection->mode, segment, &later));
  plan->slowdown = (plan->slowdown + later.slowdown) / 2;
  if (protection->mode == MODE_AUTO) *plan = (Prediction){.slowdown = plan->slowdown};
  if (!(plan->slowdown <= SLOWDOWN_MOST_TRIED)) {
    result->left_out++;
    PetscFunctionReturn(PETSC_SUCCESS);
  }
  plan->slowdown *= 1 + protection->step_cost;
  for (int i = 0; i < result->point_count; i++)
    if (same_plan(&result->points[i], &point)) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(PetscRealloc((size_t)(result->point_count + 1) * sizeof point, &result->points));
  result->points[result->point_count++] = point;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode add_fixed_plans(const Sweep *sweep, ValidationPoint point, int latency) {
  const ValidationSettings *settings = sweep->settings;
  Model model = point.protection.model;
  Prediction best;

  PetscFunctionBeginUser;
  model.error_rate = (model.error_rate + point.protection.later_error_rate) / 2;
  model.latencies = (LatencyRange){latency, latency};
  PetscCall(slowdown_predict(&model, point.protection.mode, 0, &best));
  /* Under a jump, one D has to serve both rates. */
  if (point.series.kind == SERIES_JUMP) latency = best.latency;
  point.protection.model.latencies = (LatencyRange){latency, latency};
  for (int i = 0; i < settings->scale_count; i++) {
    const double scaled = fmax(round(settings->scales[i] * (double)best.segment), 1);
    PetscCall(add_point(sweep, point, (long)fmin(scaled, sweep->system->iterations)));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode add_plans(const Sweep *sweep, ValidationPoint point, double false_alarm) {
  const ValidationSettings *settings = sweep->settings;
  const SeriesKind kind = point.series.kind;
  const bool has_fixed_plans = kind != SERIES_AUTO && kind != SERIES_PROFILED;
  Protection *protection = &point.protection;
  Profile *profile = &protection->model.profile;

  PetscFunctionBeginUser;
  protection->false_alarm = false_alarm;
  profile->false_alarm += false_alarm * (1 - profile->false_alarm);
  for (int i = 0; has_fixed_plans && i < settings->latency_count; i++)
    PetscCall(add_fixed_plans(sweep, point, (int)settings->latencies[i]));
  if (has_fixed_plans && kind != SERIES_JUMP) PetscFunctionReturn(PETSC_SUCCESS);

  protection->mode = MODE_AUTO;
  if (settings->profile || kind == SERIES_PROFILED)
    PetscCall(write_profile(sweep, protection->detector.name, profile, false_alarm,
                            protection->profile_path));
  PetscCall(add_point(sweep, point, 0));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode add_points(const Sweep *sweep, Series series, double rate, double later) {
  const ValidationSettings *settings = sweep->settings;
  const char *detector = series.kind == SERIES_PARTIAL ? series.name : settings->detector.name;
  const bool held_back = strcmp(detector, HELD_BACK) == 0;

  PetscFunctionBeginUser;
  if (held_back) PetscCall(require_profile(sweep, "scaled"));
  PetscCall(require_profile(sweep, detector));
  const ValidationProfile *known = find_profile(sweep->result, detector);
  ValidationPoint point = {
      .series = series,
      .protection = {
          .model = {.error_rate = rate, .profile = known->profile, .costs = sweep->result->costs},
          .later_error_rate = later,
          .step_cost = known->step_cost,
          .detector = setting_of(settings, detector),
          .mode = series.kind == SERIES_REPLICATE ? MODE_REPLICATE : MODE_PARTIAL}};
  Protection *protection = &point.protection;
  protection->model.may_be_immediate = slowdown_may_be_immediate(protection->detector);
  if (series.kind == SERIES_IMMEDIATE ||
      (series.kind == SERIES_JUMP && protection->model.may_be_immediate))
    protection->mode = MODE_IMMEDIATE;
  if (series.kind == SERIES_REPLICATE || series.kind == SERIES_IMMEDIATE)
    PetscFunctionReturn(add_plans(sweep, point, 0));
  for (int i = 0; i < (held_back ? settings->recall_count : 1); i++) {
    if (held_back) {
      protection->model.profile.recall = settings->recalls[i];
      protection->model.profile.latency = settings->longest[i];
    }
    for (int k = 0; k < settings->false_alarm_count; k++)
      PetscCall(add_plans(sweep, point, settings->false_alarms[k]));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode add_series(const Sweep *sweep, Series series) {
  const ValidationSettings *settings = sweep->settings;
  double highest = 0;
  PetscFunctionBeginUser;
  for (int i = 0; i < settings->rate_count; i++) {
    const double rate = settings->rates[i];
    if (series.kind != SERIES_JUMP) PetscCall(add_points(sweep, series, rate, rate));
    highest = fmax(highest, rate);
  }
  if (series.kind != SERIES_JUMP) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(add_points(sweep, series, highest / JUMP, highest));
  PetscCall(add_points(sweep, series, highest, highest / JUMP));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode validation_run(const ValidationSettings *settings, const StudySystem *system,
                              const char *label, const char *profile_prefix, Validation *result) {
  const Sweep sweep = {settings, system, profile_prefix, result};
  const MPI_Comm comm = comm_of(system->matrix);
  const double threshold = setting_of(settings, "scaled").threshold;

  PetscFunctionBeginUser;
  *result = (Validation){.label = label, .costs = settings->effort.costs};
  result->iterations = system->iterations;
  PetscCall(PetscFPrintf(comm, stderr, "%s: measuring costs and profiles\n", label));
  if (!settings->effort.costs_given)
    PetscCall(study_measure_costs(system, settings->detector, &result->costs));
  PetscCall(held_back_register(settings->recalls[0], settings->longest[0], threshold));
  /* One for each series, and that of `scaled` for the held-back detector. */
  PetscCall(PetscCalloc1(settings->series_count + 1, &result->profiles));
  for (int i = 0; i < settings->series_count; i++)
    PetscCall(add_series(&sweep, settings->series[i]));

  for (int i = 0; i < result->point_count; i++) {
    ValidationPoint *point = &result->points[i];
    if (i == 0 || point->series.name != point[-1].series.name)
      PetscCall(PetscFPrintf(comm, stderr, "%s: %s, from point %d of %d\n", label,
                             point->series.name, i + 1, result->point_count));
    const Profile *profile = &point->protection.model.profile;
    if (strcmp(point->series.name, HELD_BACK) == 0)
      PetscCall(held_back_register(profile->recall, profile->latency, threshold));
    PetscCall(slowdown_measure(system, &point->protection, &settings->effort, &point->slowdown));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode validation_destroy(Validation *validation) {
  PetscFunctionBeginUser;
  for (int i = 0; i < validation->profile_count; i++)
    if (!validation->profiles[i].borrowed) profile_free(&validation->profiles[i].profile);
  PetscCall(PetscFree(validation->profiles));
  PetscCall(PetscFree(validation->points));
  PetscFunctionReturn(PETSC_SUCCESS);
}
