/* The -ksp_rpcg_ options. PETSc's own readers pass over an option without a value, and do not say
   which option a bad number belongs to, so the text is read here. */
#include <errno.h>
#include <string.h>
#include <strings.h>

#include "ksp/solver.h"

/* Each reader tells whether the text has the option's form. The setter checks the range. */
typedef struct {
  const char *name, *form, *help, *setter;
  PetscErrorCode (*read)(KSP ksp, const char *text, bool *valid);
  PetscErrorCode (*real)(KSP, PetscReal);
  PetscErrorCode (*integer)(KSP, PetscInt);
  PetscErrorCode (*flag)(KSP, PetscBool);
  PetscErrorCode (*text)(KSP, const char[]);
} Option;

static bool read_reals(const char *text, int count, double values[]) {
  for (int i = 0; i < count; i++) {
    char *end;
    values[i] = strtod(text, &end);
    if (end == text || *end != (i + 1 < count ? ',' : '\0')) return false;
    text = end + 1;
  }
  return true;
}

static bool read_integer(const char *text, char **end, long long most, long long *value) {
  errno = 0;
  *value = strtoll(text, end, 10);
  return *end != text && errno == 0 && *value >= -most && *value <= most;
}

static bool read_choice(const char *text, const char *const names[], int *choice) {
  for (*choice = 0; names[*choice]; ++*choice)
    if (strcasecmp(text, names[*choice]) == 0) return true;
  return false;
}

static PetscErrorCode read_mode(KSP ksp, const char *text, bool *valid) {
  int mode;
  *valid = read_choice(text, mode_names, &mode);
  return *valid ? KSPRpcgSetMode(ksp, (RpcgMode)mode) : PETSC_SUCCESS;
}

static PetscErrorCode read_path(KSP ksp, const char *text, bool *valid) {
  int path;
  *valid = read_choice(text, path_names, &path);
  return *valid ? KSPRpcgSetPath(ksp, (RpcgPath)path) : PETSC_SUCCESS;
}

static PetscErrorCode read_costs(KSP ksp, const char *text, bool *valid) {
  double costs[3];
  *valid = read_reals(text, 3, costs);
  return *valid ? KSPRpcgSetCosts(ksp, costs[0], costs[1], costs[2]) : PETSC_SUCCESS;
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

static PetscErrorCode read_seed(KSP ksp, const char *text, bool *valid) {
  long long seed;
  char *end;
  *valid = read_integer(text, &end, LLONG_MAX, &seed) && !*end;
  return *valid ? KSPRpcgSetInjectSeed(ksp, seed) : PETSC_SUCCESS;
}

#define BY(kind, function) #function, .kind = (function)
#define WITH(reader, function) #function, .read = (reader)

static const Option options[] = {
    {"mode", "auto, partial, replicate or none", "Protection (auto)",
     WITH(read_mode, KSPRpcgSetMode)},
    {"detector", "a name", "scaled, chen, gap_alpha or a registered detector (scaled)",
     BY(text, KSPRpcgSetDetector)},
    {"threshold", "a number", "The detector's threshold (its own)", BY(real, KSPRpcgSetThreshold)},
    {"segment", "a whole number", "Iterations a segment (from the model)",
     BY(integer, KSPRpcgSetSegment)},
    {"max_checkpoints", "a whole number", "Cap on the checkpoints in memory (8)",
     BY(integer, KSPRpcgSetMaxCheckpoints)},
    {"accept_rounding_floor", "true or false", "Converge when only rounding is in the way (false)",
     BY(flag, KSPRpcgSetAcceptRoundingFloor)},
    {"spare_copy", "true or false", "Keep a copy of A and b to repair them from (false)",
     BY(flag, KSPRpcgSetSpareCopy)},
    {"path", "auto, general or tuned", "Whose sparse product iterations use (auto)",
     WITH(read_path, KSPRpcgSetPath)},
    {"error_rate", "a number", "Expected faults an iteration (learnt)",
     BY(real, KSPRpcgSetErrorRate)},
    {"mtbf", "a number", "Expected seconds between faults (learnt)", BY(real, KSPRpcgSetMTBF)},
    {"profile", "a file", "The detector's profile, from a campaign (built in)",
     BY(text, KSPRpcgSetProfile)},
    {"recall", "a number", "The detector's recall an iteration (from its profile)",
     BY(real, KSPRpcgSetRecall)},
    {"latency", "a whole number", "The bound on its latency (from its profile or the recall)",
     BY(integer, KSPRpcgSetLatency)},
    {"costs", "three numbers C,R,V", "Checkpoint, recovery and verification, in iterations (timed)",
     WITH(read_costs, KSPRpcgSetCosts)},
    {"monitor", "true or false", "Print segments, faults, alarms, rollbacks and plans (false)",
     BY(flag, KSPRpcgSetMonitor)},
    {"trace", "a file", "Write those and the iterations as CSV", BY(text, KSPRpcgSetTrace)},
    {"report", "a file", "Write the JSON report", BY(text, KSPRpcgSetReport)},
    {"restart_file", "a file", "Save the verified state there", BY(text, KSPRpcgSetRestartFile)},
    {"restart_seconds", "a number", "Seconds from one save to the next (600)",
     BY(real, KSPRpcgSetRestartSeconds)},
    {"resume", "true or false", "Go on from the restart file, if there is one (false)",
     BY(flag, KSPRpcgSetResume)},
    {"inject_rate", "a number", "Chance of a fault in each executed iteration (0)",
     BY(real, KSPRpcgSetInjectRate)},
    {"inject_targets", "a list", "What faults strike, or all (x,r,p,z,spmv_out)",
     BY(text, KSPRpcgSetInjectTargets)},
    {"inject_bits", "a range LO-HI", "Which bits faults flip (0-63)",
     WITH(read_bits, KSPRpcgSetInjectBits)},
    {"inject_width", "a whole number", "Neighbouring bits a fault flips (1)",
     BY(integer, KSPRpcgSetInjectWidth)},
    {"inject_seed", "a whole number", "Seed of the faults (1)",
     WITH(read_seed, KSPRpcgSetInjectSeed)},
    {"inject_at", "a list of ITER:TARGET:INDEX:BIT", "Exact faults, each once",
     BY(text, KSPRpcgSetInjectAt)},
};

static PetscErrorCode apply(KSP ksp, const Option *option, const char *text, bool *valid) {
  static const char *const truths[] = {"false", "true", "0", "1", "no", "yes", "off", "on", NULL};
  double real;
  int truth = 1;

  if (option->flag) {
    *valid = !text[0] || read_choice(text, truths, &truth);
    return *valid ? option->flag(ksp, (PetscBool)(truth % 2)) : PETSC_SUCCESS;
  }
  if (option->real) {
    *valid = read_reals(text, 1, &real);
    return *valid ? option->real(ksp, real) : PETSC_SUCCESS;
  }
  if (option->integer) { /* as 1e3 too, like PETSc's own */
    *valid = read_reals(text, 1, &real) && real == floor(real) && fabs(real) <= INT_MAX;
    return *valid ? option->integer(ksp, (PetscInt)real) : PETSC_SUCCESS;
  }
  *valid = text[0] != '\0';
  if (!*valid) return PETSC_SUCCESS;
  return option->text ? option->text(ksp, text) : option->read(ksp, text, valid);
}

PetscErrorCode solver_set_from_options(KSP ksp, OptionItems PetscOptionsObject) {
  const PetscObject object = (PetscObject)ksp;

  PetscFunctionBegin;
  PetscOptionsHeadBegin(PetscOptionsObject, "KSP rpcg options");
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(options); i++) {
    const Option *option = &options[i];
    const char *text;
    char name[64], unread[2];
    PetscBool given;
    bool valid;

    PetscCall(PetscSNPrintf(name, sizeof name, "-ksp_rpcg_%s", option->name));
    /* For -help. The value is fetched apart, so that it may have any length. */
    PetscCall(PetscOptionsString(name, option->help, option->setter, option->form, unread,
                                 sizeof unread, NULL));
    PetscCall(PetscOptionsFindPair(object->options, object->prefix, name, &text, &given));
    if (!given) continue;
    PetscCall(apply(ksp, option, text ? text : "", &valid));
    PetscCheck(valid, PetscObjectComm(object), PETSC_ERR_USER_INPUT, "-%s%s needs %s%s%s%s",
               object->prefix ? object->prefix : "", name + 1, option->form, text ? ", not '" : "",
               text ? text : "", text ? "'" : "");
  }
  PetscOptionsHeadEnd();
  PetscFunctionReturn(PETSC_SUCCESS);
}
