/* The public setters, which check their arguments. */
#include <string.h>

#include "guard/digest.h"
#include "ksp/solver.h"
#include "model/model.h"
#include "store/profile.h"

/* Opens a setter: declares `settings`, and returns at once on a KSP of another type. */
#define BEGIN_SETTER(ksp)                                                                          \
  Solver *solver;                                                                                  \
  PetscFunctionBegin;                                                                              \
  PetscCall(solver_of(ksp, &solver));                                                              \
  if (!solver) PetscFunctionReturn(PETSC_SUCCESS);                                                 \
  Settings *settings = &solver->settings

/* The message names the option, for those who did not call the setter themselves. */
#define REQUIRE(option, condition, format, ...)                                                    \
  PetscCheck(condition, PetscObjectComm((PetscObject)ksp), PETSC_ERR_USER_INPUT,                   \
             "-%sksp_rpcg_" option ": " format,                                                    \
             ((PetscObject)ksp)->prefix ? ((PetscObject)ksp)->prefix : "", __VA_ARGS__)

/* For ranks to compare what PETSc has no check for. */
static PetscMPIInt hash(const void *data, size_t bytes) {
  return (PetscMPIInt)(digest_of(data, bytes).low & INT_MAX);
}

static PetscMPIInt hash_text(const char text[]) {
  return text && text[0] ? hash(text, strlen(text)) : 0;
}

static bool same_text(const char *one, const char *other) {
  return one && other ? strcmp(one, other) == 0 : one == other;
}

static PetscErrorCode replace_text(char **text, const char value[]) {
  PetscFunctionBegin;
  PetscCall(PetscFree(*text));
  PetscCall(PetscStrallocpy(value, text));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgSetMode(KSP ksp, RpcgMode mode) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveEnum(ksp, mode, 2);
  REQUIRE("mode", (unsigned)mode <= RPCG_MODE_NONE, "there is no mode %d", (int)mode);
  settings->mode = mode;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgSetPath(KSP ksp, RpcgPath path) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveEnum(ksp, path, 2);
  REQUIRE("path", (unsigned)path <= RPCG_PATH_TUNED, "there is no path %d", (int)path);
  settings->path = path;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgSetDetector(KSP ksp, const char name[]) {
  const RpcgDetector *detector;
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveMPIInt(ksp, hash_text(name), 2);
  PetscCall(RpcgDetectorFind(name, &detector));
  settings->detector = detector;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgSetThreshold(KSP ksp, PetscReal threshold) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveReal(ksp, threshold, 2);
  REQUIRE("threshold", threshold >= 0 && isfinite(threshold),
          "the threshold must be positive, or 0 for the detector's own, not %g", threshold);
  settings->threshold = threshold;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgSetSegment(KSP ksp, PetscInt iterations) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveInt(ksp, iterations, 2);
  REQUIRE("segment", iterations >= 0 && iterations <= MODEL_MAX_SEGMENT,
          "a segment must have 1 to %ld iterations, or 0 for the scheduler's choice, not "
          "%" PetscInt_FMT,
          MODEL_MAX_SEGMENT, iterations);
  settings->schedule.segment = (long)iterations;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgSetMaxCheckpoints(KSP ksp, PetscInt count) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveInt(ksp, count, 2);
  REQUIRE("max_checkpoints", count >= 1, "the cap must be at least 1, not %" PetscInt_FMT, count);
  settings->schedule.max_checkpoints = (int)PetscMin(count, MODEL_MAX_LATENCY);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgSetAcceptRoundingFloor(KSP ksp, PetscBool accept) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveBool(ksp, accept, 2);
  settings->accept_rounding_floor = accept;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgSetSpareCopy(KSP ksp, PetscBool keep) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveBool(ksp, keep, 2);
  settings->spare_copy = keep;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgSetRepairBetweenSolves(KSP ksp, PetscBool repair) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveBool(ksp, repair, 2);
  settings->repair_between_solves = repair;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgSetKeepDouble(KSP ksp, PetscBool keep) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveBool(ksp, keep, 2);
  settings->keep_double = keep;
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

PetscErrorCode KSPRpcgSetRecall(KSP ksp, PetscReal recall) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveReal(ksp, recall, 2);
  REQUIRE("recall", recall > 0 && recall <= 1, "the recall must be above 0 and at most 1, not %g",
          recall);
  settings->recall = recall;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgSetLatency(KSP ksp, PetscInt iterations) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveInt(ksp, iterations, 2);
  REQUIRE("latency", iterations >= 1 && iterations <= MODEL_MAX_LATENCY,
          "the latency must be 1 to %d iterations, not %" PetscInt_FMT, MODEL_MAX_LATENCY,
          iterations);
  settings->latency = (int)iterations;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Rank 0 reads, so that all ranks plan from one profile even without a shared file system. */
static PetscErrorCode read_profile(MPI_Comm comm, const char path[], Profile *profile) {
  struct {
    Profile profile;
    int failed;
    char cause[256];
  } read = {0};
  PetscMPIInt rank;

  PetscFunctionBegin;
  PetscCallMPI(MPI_Comm_rank(comm, &rank));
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
  if (path) PetscCall(read_profile(PetscObjectComm((PetscObject)ksp), path, &settings->profile));
  PetscCall(replace_text(&settings->profile_path, path));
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

PetscErrorCode KSPRpcgSetRestartFile(KSP ksp, const char path[]) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveMPIInt(ksp, path != NULL, 2);
  REQUIRE("restart_file", !path || path[0], "the restart file needs a name, not '%s'", path);
  if (!same_text(settings->restart_path, path)) solver->run.series.file = (RestartFile){0};
  PetscCall(replace_text(&settings->restart_path, path));
  settings->restart_path_chosen = true;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgSetRestartSeconds(KSP ksp, PetscReal seconds) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveReal(ksp, seconds, 2);
  REQUIRE("restart_seconds", seconds >= 0, "the time must be 0 or more, not %.6g", seconds);
  settings->restart_seconds = seconds;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgSetResume(KSP ksp, PetscBool resume) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveBool(ksp, resume, 2);
  settings->resume = resume;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgSetInjectRate(KSP ksp, PetscReal rate) {
  BEGIN_SETTER(ksp);
  /* An observer may decide by numbers that a fault has changed on its rank alone. */
  if (!solver->solving) PetscValidLogicalCollectiveReal(ksp, rate, 2);
  REQUIRE("inject_rate", rate >= 0 && rate <= 1, "the injection rate must be from 0 to 1, not %g",
          rate);
  settings->faults.rate = rate;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgSetInjectTargets(KSP ksp, const char list[]) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveMPIInt(ksp, hash_text(list), 2);
  PetscCall(faults_parse_targets(PetscObjectComm((PetscObject)ksp), list, &settings->faults));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgSetInjectBits(KSP ksp, PetscInt low, PetscInt high) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveInt(ksp, low, 2);
  PetscValidLogicalCollectiveInt(ksp, high, 3);
  REQUIRE("inject_bits", 0 <= low && low <= high && high <= 63,
          "the bits must be a rising range within 0-63, not %" PetscInt_FMT "-%" PetscInt_FMT, low,
          high);
  settings->faults.low_bit = (int)low;
  settings->faults.high_bit = (int)high;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgSetInjectWidth(KSP ksp, PetscInt bits) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveInt(ksp, bits, 2);
  REQUIRE("inject_width", bits >= 1 && bits <= 64,
          "a fault must be 1 to 64 bits wide, not %" PetscInt_FMT, bits);
  settings->faults.width = (int)bits;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgSetInjectSeed(KSP ksp, PetscInt64 seed) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveMPIInt(ksp, hash(&seed, sizeof seed), 2);
  settings->faults.seed = seed;
  solver->run.series.totals.counts[COUNT_DRAWS] = 0;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgSetInjectAt(KSP ksp, const char list[]) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveMPIInt(ksp, hash_text(list), 2);
  PetscCall(
      faults_parse_exact(PetscObjectComm((PetscObject)ksp), list ? list : "", &settings->faults));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgSetMonitor(KSP ksp, PetscBool on) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveBool(ksp, on, 2);
  settings->monitor = on;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgSetTrace(KSP ksp, const char path[]) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveMPIInt(ksp, path != NULL, 2);
  if (!same_text(settings->trace_path, path)) series_end_trace(&solver->run.series);
  PetscCall(replace_text(&settings->trace_path, path));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgSetTraceRun(KSP ksp, PetscBool whole) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveBool(ksp, whole, 2);
  if (settings->trace_run != (bool)whole) series_end_trace(&solver->run.series);
  settings->trace_run = whole;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgSetReport(KSP ksp, const char path[]) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveMPIInt(ksp, path != NULL, 2);
  if (same_text(settings->report_path, path)) PetscFunctionReturn(PETSC_SUCCESS);
  report_flush(solver);
  solver->report = (ReportFile){0};
  solver->run.series.report = (OutputStatus){0};
  PetscCall(replace_text(&settings->report_path, path));
  if (path) PetscCall(ending_expect(ksp));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgSetSummary(KSP ksp, PetscBool on) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveBool(ksp, on, 2);
  settings->summary = on;
  if (on) PetscCall(ending_expect(ksp));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgAddObserver(KSP ksp, RpcgObserver observer, void *context) {
  BEGIN_SETTER(ksp);
  PetscCheck(observer && settings->observer_count < MAX_OBSERVERS,
             PetscObjectComm((PetscObject)ksp), PETSC_ERR_ARG_OUTOFRANGE,
             "a KSP takes up to %d observers, none of them NULL", MAX_OBSERVERS);
  settings->observers[settings->observer_count].function = observer;
  settings->observers[settings->observer_count++].context = context;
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
