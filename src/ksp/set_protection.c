/* The protocol, the detector and what the scheduler is told: the setters and their options. */
#include "ksp/setting.h"
#include "model/model.h"
#include "store/profile.h"

SETTER(KSPRpcgSetMode, RpcgMode, Enum, mode,
       REQUIRE("mode", (unsigned)value <= RPCG_MODE_IMMEDIATE, "there is no mode %d", (int)value))

PetscErrorCode KSPRpcgSetDetector(KSP ksp, const char name[]) {
  const RpcgDetector *detector;
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveMPIInt(ksp, hash_text(name), 2);
  PetscCall(RpcgDetectorFind(name, &detector));
  if (detector != settings->detector) settings->profile_checked = false;
  settings->detector = detector;
  PetscFunctionReturn(PETSC_SUCCESS);
}

REAL_SETTER(KSPRpcgSetThreshold, threshold, "threshold", value >= 0 && isfinite(value),
            "the threshold must be positive, or 0 for the detector's own, not %g")

INT_SETTER(
    KSPRpcgSetSegment, schedule.segment, "segment", value >= 0 && value <= MODEL_MAX_SEGMENT,
    "a segment must have 1 to %ld iterations, or 0 for the scheduler's choice, not %" PetscInt_FMT,
    MODEL_MAX_SEGMENT)

PetscErrorCode KSPRpcgSetMaxCheckpoints(KSP ksp, PetscInt count) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveInt(ksp, count, 2);
  REQUIRE("max_checkpoints", count >= 1, "the cap must be at least 1, not %" PetscInt_FMT, count);
  settings->schedule.max_checkpoints = (int)PetscMin(count, MODEL_MAX_LATENCY);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgSetErrorRate(KSP ksp, PetscReal rate) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveReal(ksp, rate, 2);
  REQUIRE("error_rate", rate >= 0 && rate < 1,
          "the error rate must be at least 0 and below 1, not %g", rate);
  settings->schedule.error_rate = rate;
  settings->schedule.mtbf = 0;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgSetMTBF(KSP ksp, PetscReal seconds) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveReal(ksp, seconds, 2);
  REQUIRE("mtbf", seconds > 0 && isfinite(seconds), "the MTBF must be a positive time, not %g",
          seconds);
  settings->schedule.error_rate = -1;
  settings->schedule.mtbf = seconds;
  PetscFunctionReturn(PETSC_SUCCESS);
}

REAL_SETTER(KSPRpcgSetRecall, recall, "recall", value > 0 && value <= 1,
            "the recall must be above 0 and at most 1, not %g")

INT_SETTER(KSPRpcgSetLatency, latency, "latency", value >= 1 && value <= MODEL_MAX_LATENCY,
           "the latency must be 1 to %d iterations, not %" PetscInt_FMT, MODEL_MAX_LATENCY)

/* Rank 0 reads, so that all ranks plan from one profile even without a shared file system. */
static PetscErrorCode read_profile(MPI_Comm comm, const char path[], Profile *profile) {
  struct {
    Profile profile;
    int failed;
    char cause[256];
  } read = {0};

  PetscFunctionBegin;
  const int rank = rank_in(comm);
  if (rank == 0) read.failed = profile_read(path, &read.profile, read.cause, sizeof read.cause);
  PetscCallMPI(MPI_Bcast(&read, (int)sizeof read, MPI_BYTE, 0, comm));
  PetscCheck(!read.failed, comm, PETSC_ERR_USER_INPUT, "%s: %s", path, read.cause);
  profile_free(profile);
  *profile = read.profile;
  if (!profile->survival) PetscFunctionReturn(PETSC_SUCCESS);
  if (rank != 0) profile->survival = malloc((size_t)profile->latency * sizeof(double));
  PetscCheck(profile->survival, PETSC_COMM_SELF, PETSC_ERR_MEM, "no memory for a profile");
  PetscCallMPI(MPI_Bcast(profile->survival, profile->latency, MPI_DOUBLE, 0, comm));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgSetProfile(KSP ksp, const char path[]) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveMPIInt(ksp, path != NULL, 2);
  if (path) PetscCall(read_profile(comm_of(ksp), path, &settings->profile));
  if (!same_text(path, settings->profile_path)) settings->profile_checked = false;
  PetscCall(replace_text(&settings->profile_path, path));
  PetscCall(files_note(ksp));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgSetCosts(KSP ksp, PetscReal checkpoint, PetscReal recovery,
                               PetscReal verification) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveReal(ksp, checkpoint, 2);
  PetscValidLogicalCollectiveReal(ksp, recovery, 3);
  PetscValidLogicalCollectiveReal(ksp, verification, 4);
  REQUIRE("costs",
          checkpoint >= 0 && recovery >= 0 && verification >= 0 &&
              isfinite(checkpoint + recovery + verification),
          "the costs must be finite and not negative, not %g,%g,%g", checkpoint, recovery,
          verification);
  settings->schedule.costs_given = true;
  settings->schedule.checkpoint = checkpoint;
  settings->schedule.recovery = recovery;
  settings->schedule.verification = verification;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgAddWatcher(KSP ksp, const char name[]) {
  const RpcgDetector *type;
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveMPIInt(ksp, hash_text(name), 2);
  PetscCall(RpcgDetectorFind(name, &type));
  PetscCall(PetscRealloc((size_t)(settings->watcher_count + 1) * sizeof type, &settings->watchers));
  settings->watchers[settings->watcher_count++] = type;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgSetWatcherSweep(KSP ksp, PetscInt count, const PetscReal thresholds[]) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveInt(ksp, count, 2);
  PetscCheck(count >= 0 && count <= MAX_SWEEP, comm_of(ksp), PETSC_ERR_ARG_OUTOFRANGE,
             "a sweep has 0 to %d thresholds, not %" PetscInt_FMT, MAX_SWEEP, count);
  for (PetscInt i = 0; i < count; i++)
    PetscCheck(thresholds[i] > 0 && isfinite(thresholds[i]), comm_of(ksp), PETSC_ERR_ARG_OUTOFRANGE,
               "the thresholds of a sweep must be positive, not %g", thresholds[i]);
  PetscCall(PetscArraycpy(settings->sweep, thresholds, count));
  settings->sweep_count = (int)count;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* PETSc's lists allow no blank after a comma, and its integers may have only 32 bits. */
static bool read_reals(const char *text, int count, double values[]) {
  for (int i = 0; i < count; i++) {
    char *end;
    values[i] = strtod(text, &end);
    if (end == text || *end != (i + 1 < count ? ',' : '\0')) return false;
    text = end + 1;
  }
  return true;
}

static PetscErrorCode read_mode(KSP ksp, const char *text, bool *valid) {
  PetscInt mode;
  *valid = read_choice(text, mode_names, &mode);
  return *valid ? KSPRpcgSetMode(ksp, (RpcgMode)mode) : PETSC_SUCCESS;
}

static PetscErrorCode read_costs(KSP ksp, const char *text, bool *valid) {
  double costs[3];
  *valid = read_reals(text, 3, costs);
  return *valid ? KSPRpcgSetCosts(ksp, costs[0], costs[1], costs[2]) : PETSC_SUCCESS;
}

const Option protection_options[] = {
    {"mode", "The protocol: auto, immediate, partial, replicate or none",
     READ("auto, immediate, partial, replicate or none", read_mode, KSPRpcgSetMode)},
    {"detector",
     "The detector: scaled, chen, chen_b, gap_alpha, checksum, meurant, new_sum, final or a "
     "registered one",
     TEXT("a name", KSPRpcgSetDetector)},
    {"threshold", "The detector's threshold", "its own", NUMBER(KSPRpcgSetThreshold)},
    {"segment", "Iterations from one checkpoint to the next", "from the model",
     WHOLE(KSPRpcgSetSegment)},
    {"max_checkpoints", "The most checkpoints to hold in memory", WHOLE(KSPRpcgSetMaxCheckpoints)},
    {"error_rate", "Expected faults an iteration", "learnt", NUMBER(KSPRpcgSetErrorRate)},
    {"mtbf", "Expected seconds between faults", "learnt", NUMBER(KSPRpcgSetMTBF)},
    {"profile", "A file with the detector's profile, from rpcg tune or campaign", "built in",
     TEXT("a file", KSPRpcgSetProfile)},
    {"recall", "The chance that a fault shows with each further iteration",
     NUMBER(KSPRpcgSetRecall)},
    {"latency", "D: the iterations within which a fault is taken to show", "from the model",
     WHOLE(KSPRpcgSetLatency)},
    {"costs", "C,R,V: the costs of a checkpoint, a recovery and a verification, in iterations",
     "timed", READ("three numbers C,R,V", read_costs, KSPRpcgSetCosts)},
    {0},
};
