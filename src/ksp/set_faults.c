/* The faults to inject: the setters and their options. */
#include <errno.h>

#include "ksp/setting.h"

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

static bool read_integer(const char *text, char **end, long long most, long long *value) {
  errno = 0;
  *value = strtoll(text, end, 10);
  return *end != text && errno == 0 && *value >= -most && *value <= most;
}

static PetscErrorCode read_bits(KSP ksp, const char *text, bool *valid) {
  long long low, high;
  char *end;
  *valid = read_integer(text, &end, INT_MAX, &low);
  high = low;
  if (*valid && *end == '-') *valid = read_integer(end + 1, &end, INT_MAX, &high);
  *valid = *valid && !*end;
  return *valid ? KSPRpcgSetInjectBits(ksp, (PetscInt)low, (PetscInt)high) : PETSC_SUCCESS;
}

/* A program that reads its options again before each solve must not get the same faults in each. */
static PetscErrorCode read_seed(KSP ksp, const char *text, bool *valid) {
  const Solver *solver = ksp->data;
  long long seed;
  char *end;
  *valid = read_integer(text, &end, LLONG_MAX, &seed) && !*end;
  return *valid && seed != solver->settings.faults.seed ? KSPRpcgSetInjectSeed(ksp, seed)
                                                        : PETSC_SUCCESS;
}

const Option faults_options[] = {
    {"inject_rate", NUMBER, "The chance of a fault in each executed iteration",
     BY(real, KSPRpcgSetInjectRate)},
    {"inject_targets", "a list", "What random faults strike: a list of targets, or all",
     BY(text, KSPRpcgSetInjectTargets)},
    {"inject_bits", "a range LO-HI", "LO-HI: the bits that random faults flip",
     WITH(read_bits, KSPRpcgSetInjectBits)},
    {"inject_width", WHOLE, "Neighbouring bits that one fault flips",
     BY(integer, KSPRpcgSetInjectWidth)},
    {"inject_seed", WHOLE, "The seed of the random faults", WITH(read_seed, KSPRpcgSetInjectSeed)},
    {"inject_at", "a list of ITER:TARGET:INDEX:BIT",
     "ITER:TARGET:INDEX:BIT,...: exact faults, each once a solve", BY(text, KSPRpcgSetInjectAt)},
    {0},
};
