#include "study/validation/validation.h"

#include "problems/collective.h"
#include "store/profile.h"
#include "study/simulator.h"
#include "study/validation/held_back.h"

const char *const validation_series_names[SERIES_COUNT] = {"scaled",    HELD_BACK, "chen",
                                                           "replicate", "auto",    "jump"};

enum {
  MAX_CHECKPOINTS = 8, /* the solver's default */
  PILOT_RUNS = 200,    /* simulated, to foresee the spread of a point */
  LEAST_SEEDS = 3,
  LEAST_FAULTS = 8, /* expected in a point, or its interval would say nothing of them */
  JUMP = 100,
  /* Each rate, and each of two jumps, has at most this many points in a series. */
  POINTS_A_RATE = VALIDATION_MAX_VALUES + 1
};
/* Points predicted to be slower are left out: the solver would shorten their segments. */
static const double MAX_SLOWDOWN = 10;

typedef struct {
  const ValidationSettings *settings;
  const ValidationSystem *system;
  const char *profile_prefix;
  Validation *result;
  MPI_Comm comm;
} Sweep;

static Series detector_of(Series series) {
  return series <= SERIES_CHEN ? series : SERIES_SCALED;
}

static Model model_of(const Sweep *sweep, Series series, double rate) {
  return (Model){rate, sweep->result->profiles[detector_of(series)], sweep->result->costs};
}

static PetscErrorCode profile_path(const Sweep *sweep, Series detector,
                                   char path[PETSC_MAX_PATH_LEN]) {
  return PetscSNPrintf(path, PETSC_MAX_PATH_LEN, "%s%s.json", sweep->profile_prefix,
                       validation_series_names[detector]);
}

/* ---- What the model is told ---- */

static PetscErrorCode measure_profiles(const Sweep *sweep) {
  const ValidationSettings *settings = sweep->settings;
  Profile *profiles = sweep->result->profiles;
  double masked_share = 0;
  PetscFunctionBeginUser;
  PetscCall(validation_measure_masking(sweep->system, settings->trials / 3 + 1, &masked_share));
  PetscCall(validation_measure_profile(sweep->system, "scaled", settings->trials,
                                       &profiles[SERIES_SCALED]));
  if (settings->series[SERIES_CHEN])
    PetscCall(validation_measure_profile(sweep->system, "chen", settings->trials / 3 + 1,
                                         &profiles[SERIES_CHEN]));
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
    PetscCall(profile_path(sweep, detector, path));
    const int error =
        collective_is_root(sweep->comm)
            ? profile_write(path, validation_series_names[detector], &profiles[detector])
            : 0;
    PetscCall(collective_check_written(sweep->comm, path, error));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* ---- One point ---- */

typedef struct {
  PetscInt middle;
  double later_error_rate;
} Jump;

static PetscErrorCode jump_midway(KSP ksp, const RpcgEvent *event, void *context) {
  const Jump *jump = context;
  if (event->kind != RPCG_EVENT_ITERATION || event->iteration != jump->middle) return PETSC_SUCCESS;
  return KSPRpcgSetInjectRate(ksp, jump->later_error_rate);
}

static PetscErrorCode configure(const Sweep *sweep, const ValidationPoint *point, KSP ksp) {
  const Costs *costs = &sweep->result->costs;
  const Series detector = detector_of(point->series);
  char path[PETSC_MAX_PATH_LEN];
  PetscFunctionBeginUser;
  PetscCall(KSPRpcgSetInjectRate(ksp, point->error_rate));
  PetscCall(KSPRpcgSetDetector(ksp, validation_series_names[detector]));
  PetscCall(KSPRpcgSetMaxCheckpoints(ksp, MAX_CHECKPOINTS));
  PetscCall(KSPRpcgSetSegment(ksp, (PetscInt)point->prediction.segment));
  if (point->mode == MODE_AUTO) {
    PetscCall(KSPRpcgSetMode(ksp, RPCG_MODE_AUTO));
    if (sweep->settings->costs_given)
      PetscCall(KSPRpcgSetCosts(ksp, costs->checkpoint, costs->recovery, costs->verification));
    PetscFunctionReturn(PETSC_SUCCESS);
  }
  PetscCall(
      KSPRpcgSetMode(ksp, point->mode == MODE_PARTIAL ? RPCG_MODE_PARTIAL : RPCG_MODE_REPLICATE));
  PetscCall(profile_path(sweep, detector, path));
  PetscCall(KSPRpcgSetProfile(ksp, path));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Each replicated segment has a recovery before its second attempt, which is no rollback. */
static PetscErrorCode add_sample(const Sweep *sweep, KSP ksp, double seconds,
                                 ValidationPoint *point) {
  const Costs *costs = &sweep->result->costs;
  const struct {
    RpcgCount count;
    double cost;
    SampleMean *samples;
  } items[] = {{RPCG_COUNT_EXECUTED_ITERATIONS, 1, NULL},
               {RPCG_COUNT_CHECKPOINTS, costs->checkpoint, NULL},
               {RPCG_COUNT_VERIFICATIONS, costs->verification, NULL},
               {RPCG_COUNT_ATTEMPTS, costs->digest, NULL},
               {RPCG_COUNT_REPLICATED_SEGMENTS, costs->recovery, NULL},
               {RPCG_COUNT_ROLLBACKS, costs->recovery, &point->rollbacks},
               {RPCG_COUNT_RESTARTS, 0, &point->restarts},
               {RPCG_COUNT_FAULTS_INJECTED, 0, &point->faults}};
  double time = 0;
  PetscInt kept;
  KSPConvergedReason reason;
  PetscFunctionBeginUser;
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(items); i++) {
    PetscInt64 count;
    PetscCall(KSPRpcgGetCount(ksp, items[i].count, &count));
    time += items[i].cost * (double)count;
    if (items[i].samples) sample_mean_add(items[i].samples, (double)count);
  }
  PetscCall(KSPGetIterationNumber(ksp, &kept));
  PetscCall(KSPGetConvergedReason(ksp, &reason));
  sample_mean_add(&point->counted, time / sweep->system->iterations);
  sample_mean_add(&point->per_kept, time / PetscMax(kept, 1));
  sample_mean_add(&point->wall, seconds / sweep->system->seconds);
  point->failures += reason <= 0;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The number is fixed beforehand. Stopping once the interval looks narrow would favour the seeds
   that meet no fault. */
static PetscErrorCode count_seeds(const Sweep *sweep, const ValidationPoint *point, long *seeds) {
  const ValidationSettings *settings = sweep->settings;
  const Simulation simulation = {.model = model_of(sweep, point->series, point->error_rate),
                                 .later_error_rate = point->later_error_rate,
                                 .mode = point->mode,
                                 .segment = point->prediction.segment,
                                 .max_checkpoints = MAX_CHECKPOINTS,
                                 .iterations = sweep->system->iterations,
                                 .runs = PILOT_RUNS};
  SimulationResult pilot;
  PetscFunctionBeginUser;
  *seeds = settings->seeds;
  if (*seeds) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCheck(simulator_run(&simulation, &pilot), PETSC_COMM_SELF, PETSC_ERR_MEM,
             "no room to simulate");
  const double excess = pilot.half_width / (settings->precision * pilot.slowdown);
  const double wanted = fmax(PILOT_RUNS * excess * excess, LEAST_FAULTS / pilot.faults);
  *seeds = (long)fmax(ceil(fmin(wanted, settings->budget / pilot.time)), LEAST_SEEDS);
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode measure_point(const Sweep *sweep, ValidationPoint *point) {
  const ValidationSystem *system = sweep->system;
  Jump jump = {system->iterations / 2, point->later_error_rate};
  long seeds = 0;
  PetscFunctionBeginUser;
  PetscCall(count_seeds(sweep, point, &seeds));
  for (long seed = 0; seed < seeds; seed++) {
    KSP ksp;
    double seconds = 0;
    PetscCall(system->create_solver(system->matrix, &ksp));
    PetscCall(configure(sweep, point, ksp));
    PetscCall(KSPRpcgSetInjectSeed(ksp, system->seed + seed));
    if (point->series == SERIES_JUMP) PetscCall(KSPRpcgAddObserver(ksp, jump_midway, &jump));
    PetscCall(validation_solve(system, ksp, &seconds));
    PetscCall(add_sample(sweep, ksp, seconds, point));
    PetscCall(KSPDestroy(&ksp));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* ---- The points of the sweep ---- */

static PetscErrorCode predict(const Sweep *sweep, const ValidationPoint *point, double rate,
                              long segment, Prediction *prediction) {
  const Model model = model_of(sweep, point->series, rate);
  PetscFunctionBeginUser;
  if (point->mode == MODE_REPLICATE)
    *prediction = model_replicate(&model, segment);
  else
    PetscCheck(model_partial(&model, segment, MAX_CHECKPOINTS, prediction), PETSC_COMM_SELF,
               PETSC_ERR_MEM, "no room for the model's table of latencies");
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Each half of the solve has its own rate. */
static PetscErrorCode add_point(const Sweep *sweep, ValidationPoint point, long segment) {
  Validation *result = sweep->result;
  Prediction later = {0};
  PetscFunctionBeginUser;
  PetscCall(predict(sweep, &point, point.error_rate, segment, &point.prediction));
  PetscCall(predict(sweep, &point, point.later_error_rate, segment, &later));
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
  PetscCall(predict(sweep, &point, (rate + later) / 2, 0, &best));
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
  const Sweep sweep = {settings, system, profile_prefix, result,
                       PetscObjectComm((PetscObject)system->matrix)};
  /* Costs are timed between the iterations of several segments. */
  const PetscInt least_iterations = 20;
  PetscFunctionBeginUser;
  *result = (Validation){.label = label, .costs = settings->costs};
  PetscCall(validation_measure_baseline(system, label));
  PetscCheck(system->iterations >= least_iterations, sweep.comm, PETSC_ERR_USER_INPUT,
             "%s converges at iteration %" PetscInt_FMT
             ", and a test of the model needs %" PetscInt_FMT " or more",
             label, system->iterations, least_iterations);
  result->iterations = system->iterations;
  PetscCall(PetscFPrintf(sweep.comm, stderr, "%s: measuring costs and profiles\n", label));
  if (!settings->costs_given) PetscCall(validation_measure_costs(system, &result->costs));
  PetscCall(measure_profiles(&sweep));
  PetscCall(list_points(&sweep));
  for (int i = 0; i < result->point_count; i++) {
    ValidationPoint *point = &result->points[i];
    if (i == 0 || point->series != point[-1].series)
      PetscCall(PetscFPrintf(sweep.comm, stderr, "%s: %s, from point %d of %d\n", label,
                             validation_series_names[point->series], i + 1, result->point_count));
    PetscCall(measure_point(&sweep, point));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode validation_destroy(Validation *validation) {
  for (Series detector = SERIES_SCALED; detector <= SERIES_CHEN; detector++)
    profile_free(&validation->profiles[detector]);
  return PetscFree(validation->points);
}
