#include "study/validation/point.h"

#include "study/simulator.h"
#include "study/validation/held_back.h"

const char *const validation_series_names[SERIES_COUNT] = {"scaled",    HELD_BACK, "chen",
                                                           "replicate", "auto",    "jump"};

enum {
  MAX_CHECKPOINTS = 8, /* the solver's default */
  PILOT_RUNS = 200,    /* simulated, to foresee the spread of a point */
  LEAST_SEEDS = 3,     /* of two, the 95% interval is 13 standard errors */
  LEAST_FAULTS = 8     /* expected in a point, or its interval would say nothing of them */
};

static Series detector_of(Series series) {
  return series <= SERIES_CHEN ? series : SERIES_SCALED;
}

static Model model_of(const Sweep *sweep, Series series, double rate) {
  return (Model){rate, sweep->result->profiles[detector_of(series)], sweep->result->costs};
}

PetscErrorCode sweep_profile_path(const Sweep *sweep, Series detector,
                                  char path[PETSC_MAX_PATH_LEN]) {
  return PetscSNPrintf(path, PETSC_MAX_PATH_LEN, "%s%s.json", sweep->profile_prefix,
                       validation_series_names[detector]);
}

PetscErrorCode point_predict(const Sweep *sweep, const ValidationPoint *point, double rate,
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
  PetscCall(sweep_profile_path(sweep, detector, path));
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

PetscErrorCode point_measure(const Sweep *sweep, ValidationPoint *point) {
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
