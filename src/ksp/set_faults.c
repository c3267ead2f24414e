/* The faults to inject: the setters and their options. */
#include <ctype.h>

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

PetscErrorCode KSPRpcgInjectNext(KSP ksp) {
  Solver *solver;

  PetscFunctionBegin;
  PetscCall(solver_of(ksp, &solver));
  if (solver) solver->run.series.arrivals.forced = true;
  PetscFunctionReturn(PETSC_SUCCESS);
}

REAL_SETTER(KSPRpcgSetInjectFalseAlarms, faults.false_alarms, "inject_false_alarms",
            value >= 0 && value < 1, "the chance must be at least 0 and below 1, not %g")

PetscErrorCode KSPRpcgSetInjectTargets(KSP ksp, const char list[]) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveMPIInt(ksp, hash_text(list), 2);
  PetscCall(fault_parse_targets(comm_of(ksp), list, &settings->faults.targets));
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

INT_SETTER(KSPRpcgSetInjectWidth, faults.width, "inject_width", value >= 1 && value <= 64,
           "a fault must be 1 to 64 bits wide, not %" PetscInt_FMT)

/* 0 unless the text is 0x and up to 16 hexadecimal digits. */
static uint64_t mask_of(const char *text) {
  if (text[0] != '0' || tolower((unsigned char)text[1]) != 'x') return 0;
  const size_t digits = strspn(text + 2, "0123456789abcdefABCDEF");
  return digits <= 16 && !text[2 + digits] ? strtoull(text, NULL, 16) : 0;
}

PetscErrorCode KSPRpcgSetInjectDamage(KSP ksp, const char kind[]) {
  const char *text = kind ? kind : "";
  const uint64_t mask = mask_of(text);
  PetscInt damage = FAULT_MASK;

  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveMPIInt(ksp, hash_text(text), 2);
  REQUIRE("inject_damage", mask || read_choice(text, damage_names, &damage),
          "give flip, zero, garble, or a mask of 1 to 64 bits such as 0x10410000, not '%s'", text);
  settings->faults.damage = (FaultDamage)damage;
  settings->faults.mask = mask;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgSetInjectBlock(KSP ksp, PetscInt numbers, PetscInt stride) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveInt(ksp, numbers, 2);
  PetscValidLogicalCollectiveInt(ksp, stride, 3);
  REQUIRE("inject_block", numbers >= 1 && numbers <= MAX_BLOCK && stride >= 1 && stride < INT_MAX,
          "a block has 1 to %d numbers, at least 1 apart, not %" PetscInt_FMT
          " that are %" PetscInt_FMT " apart",
          MAX_BLOCK, numbers, stride);
  settings->faults.block = (int)numbers;
  settings->faults.stride = (int)stride;
  PetscFunctionReturn(PETSC_SUCCESS);
}

INT_SETTER(KSPRpcgSetInjectTrigger, faults.trigger_bits, "inject_trigger",
           value >= 0 && value <= 64,
           "a trigger has 1 to 64 bits, and 0 stands for none; not %" PetscInt_FMT)

PetscErrorCode KSPRpcgSetInjectSeed(KSP ksp, PetscInt64 seed) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveMPIInt(ksp, hash(&seed, sizeof seed), 2);
  settings->faults.seed = seed;
  solver->run.series.totals.counts[COUNT_DRAWS] = 0;
  PetscCall(arrivals_reset(&solver->run.series.arrivals));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgSetInjectAt(KSP ksp, const char list[]) {
  Fault *exact;

  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveMPIInt(ksp, hash_text(list), 2);
  PetscCall(
      fault_parse_list(comm_of(ksp), list ? list : "", 0, &exact, &settings->faults.exact_count));
  PetscCall(PetscFree(settings->faults.exact));
  settings->faults.exact = exact;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgSetInjectRank(KSP ksp, PetscInt rank) {
  const int ranks = ranks_in(MPI_COMM_WORLD);

  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveInt(ksp, rank, 2);
  REQUIRE("inject_rank", rank >= ANY_RANK && rank < ranks,
          "the rank must be from 0 to %d, or -1 for any, not %" PetscInt_FMT, ranks - 1, rank);
  settings->faults.rank = (int)rank;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgSetInjectStuck(KSP ksp, PetscInt value, PetscInt iterations) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveInt(ksp, value, 2);
  PetscValidLogicalCollectiveInt(ksp, iterations, 3);
  REQUIRE("inject_stuck", value >= NOT_STUCK && value <= 1,
          "a bit sticks at 0 or at 1, and -1 stands for flips; not at %" PetscInt_FMT, value);
  REQUIRE("inject_stuck", iterations >= 0,
          "the iterations must be positive, or 0 for the rest of the solve, not %" PetscInt_FMT,
          iterations);
  settings->faults.stuck_at = (int)value;
  settings->faults.stuck_iterations = iterations;
  PetscFunctionReturn(PETSC_SUCCESS);
}

FLAG_SETTER(KSPRpcgSetInjectCell, faults.stuck_cell)

PetscErrorCode KSPRpcgSetInjectBurst(KSP ksp, PetscInt faults, PetscInt iterations) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveInt(ksp, faults, 2);
  PetscValidLogicalCollectiveInt(ksp, iterations, 3);
  REQUIRE("inject_burst", faults >= 1 && faults <= MAX_BURST && iterations >= 1,
          "a burst has 1 to %d faults in at least 1 iteration, not %" PetscInt_FMT
          " in %" PetscInt_FMT,
          MAX_BURST, faults, iterations);
  settings->faults.burst = (int)faults;
  settings->faults.burst_span = iterations;
  PetscFunctionReturn(PETSC_SUCCESS);
}

REAL_SETTER(KSPRpcgSetInjectWeibull, faults.weibull_shape, "inject_weibull",
            value == 0 || (value >= 0.1 && value <= 10),
            "the shape must be from 0.1 to 10, or 0 for none, not %g")

PetscErrorCode KSPRpcgSetInjectReplay(KSP ksp, const char path[]) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveMPIInt(ksp, hash_text(path), 2);
  Recording *replay = &settings->faults.replay;
  PetscCall(path && path[0] ? recording_read(comm_of(ksp), path, replay)
                            : recording_destroy(replay));
  PetscCall(files_note(ksp));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgSetInjectModel(KSP ksp, RpcgFaultDraw draw, RpcgFaultEffect effect,
                                     void *context) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveMPIInt(ksp, draw != NULL, 2);
  settings->faults.draw = draw;
  settings->faults.effect = effect;
  settings->faults.context = context;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode read_bits(KSP ksp, const char *text, bool *valid) {
  PetscInt bits[2];
  const int count = read_pair(text, '-', bits);
  *valid = count > 0;
  return *valid ? KSPRpcgSetInjectBits(ksp, bits[0], bits[count - 1]) : PETSC_SUCCESS;
}

static PetscErrorCode read_effect(KSP ksp, const char *text, bool *valid) {
  const FaultSettings *faults = &((const Solver *)ksp->data)->settings.faults;
  union {
    void *address;
    RpcgFaultEffect function;
  } effect;

  PetscFunctionBegin;
  PetscCall(PetscDLSym(NULL, text, &effect.address));
  *valid = effect.address != NULL;
  if (*valid) PetscCall(KSPRpcgSetInjectModel(ksp, faults->draw, effect.function, faults->context));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The file is read once, however often the options are: the run may be writing its trace there. */
static PetscErrorCode read_replay(KSP ksp, const char *text, PETSC_UNUSED bool *valid) {
  const Solver *solver = ksp->data;
  return same_text(text, solver->settings.faults.replay.path) ? PETSC_SUCCESS
                                                              : KSPRpcgSetInjectReplay(ksp, text);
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
    {"inject_rate", "The chance of a fault in each executed iteration",
     NUMBER(KSPRpcgSetInjectRate)},
    {"inject_targets", "What random faults strike: a list of targets, or all",
     TEXT("a list", KSPRpcgSetInjectTargets)},
    {"inject_bits", "LO-HI: the bits that random faults flip",
     READ("a range LO-HI", read_bits, KSPRpcgSetInjectBits)},
    {"inject_width", "Neighbouring bits that one fault flips", WHOLE(KSPRpcgSetInjectWidth)},
    {"inject_damage", "What a fault does to a number: flip, zero, garble, or a mask such as 0x104",
     TEXT("flip, zero, garble or a mask", KSPRpcgSetInjectDamage)},
    {"inject_block", "NUMBERS[,STRIDE]: one fault strikes several numbers",
     PAIR_OR(1, "whole numbers NUMBERS or NUMBERS,STRIDE", KSPRpcgSetInjectBlock)},
    {"inject_trigger", "A fault returns whenever this many low bits of its number do",
     WHOLE(KSPRpcgSetInjectTrigger)},
    {"inject_effect", "A function, as from -dll_append, that says what a fault does to a number",
     READ("the name of a loaded function", read_effect, KSPRpcgSetInjectModel)},
    {"inject_false_alarms", "The chance that a verification raises an alarm without cause",
     NUMBER(KSPRpcgSetInjectFalseAlarms)},
    {"inject_seed", "The seed of the random faults",
     READ("a whole number", read_seed, KSPRpcgSetInjectSeed)},
    {"inject_at", "ITER:TARGET:INDEX:BIT,...: exact faults, each once a solve",
     TEXT("a list of ITER:TARGET:INDEX:BIT", KSPRpcgSetInjectAt)},
    {"inject_rank", "The one rank that random faults strike", "any", WHOLE(KSPRpcgSetInjectRank)},
    {"inject_stuck", "VALUE[,ITERATIONS]: bits stick at 0 or 1 instead of flipping",
     PAIR_OR(0, "0 or 1, and perhaps a comma and the iterations that it lasts",
             KSPRpcgSetInjectStuck)},
    {"inject_cell", "In vectors, bits stick in a cell of memory instead of in a result",
     FLAG(KSPRpcgSetInjectCell)},
    {"inject_burst", "FAULTS[,ITERATIONS]: random faults come in bursts",
     PAIR_OR(1, "whole numbers FAULTS or FAULTS,ITERATIONS", KSPRpcgSetInjectBurst)},
    {"inject_weibull", "The shape of a Weibull law for the gaps between random faults",
     NUMBER(KSPRpcgSetInjectWeibull)},
    {"inject_replay", "A trace whose faults strike, in place of all others",
     READ("a file name", read_replay, KSPRpcgSetInjectReplay)},
    {0},
};
