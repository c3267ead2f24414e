/* The -ksp_rpcg_ options. PetscOptionsReal() and its kin pass over an option without a value, and
   do not say which option a bad one belongs to. So the text is fetched here, and then given to the
   parsers behind them. */
#include <errno.h>
#include <string.h>

#include "ksp/solver.h"

/* Each reader tells whether the text has the option's form. The setter checks the range. */
typedef struct {
  const char *name, *form, *help;
  const char *unset; /* what -help shows while the option has no value */
  const char *setter;
  PetscErrorCode (*read)(KSP ksp, const char *text, bool *valid);
  PetscErrorCode (*real)(KSP, PetscReal);
  PetscErrorCode (*integer)(KSP, PetscInt);
  PetscErrorCode (*flag)(KSP, PetscBool);
  PetscErrorCode (*text)(KSP, const char[]);
} Option;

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

static bool read_integer(const char *text, char **end, long long most, long long *value) {
  errno = 0;
  *value = strtoll(text, end, 10);
  return *end != text && errno == 0 && *value >= -most && *value <= most;
}

static bool read_choice(const char *text, const char *const names[], PetscInt *choice) {
  PetscBool found = PETSC_FALSE;
  PetscInt count = 0;
  while (names[count]) count++;
  return !PetscEListFind(count, names, text, choice, &found) && found;
}

static PetscErrorCode read_mode(KSP ksp, const char *text, bool *valid) {
  PetscInt mode;
  *valid = read_choice(text, mode_names, &mode);
  return *valid ? KSPRpcgSetMode(ksp, (RpcgMode)mode) : PETSC_SUCCESS;
}

static PetscErrorCode read_path(KSP ksp, const char *text, bool *valid) {
  PetscInt path;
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

/* A program that reads its options again before each solve must not get the same faults in each. */
static PetscErrorCode read_seed(KSP ksp, const char *text, bool *valid) {
  const Solver *solver = ksp->data;
  long long seed;
  char *end;
  *valid = read_integer(text, &end, LLONG_MAX, &seed) && !*end;
  return *valid && seed != solver->settings.faults.seed ? KSPRpcgSetInjectSeed(ksp, seed)
                                                        : PETSC_SUCCESS;
}

#define BY(kind, function) .setter = #function, .kind = (function)
#define WITH(reader, function) .setter = #function, .read = (reader)
#define FLAG "true or false"
#define NUMBER "a number"
#define WHOLE "a whole number"

static const Option options[] = {
    {"mode", "auto, partial, replicate or none", "The protocol: auto, partial, replicate or none",
     WITH(read_mode, KSPRpcgSetMode)},
    {"detector", "a name", "The detector: scaled, chen, gap_alpha or a registered one",
     BY(text, KSPRpcgSetDetector)},
    {"threshold", NUMBER, "The detector's threshold", "its own", BY(real, KSPRpcgSetThreshold)},
    {"segment", WHOLE, "Iterations from one checkpoint to the next", "from the model",
     BY(integer, KSPRpcgSetSegment)},
    {"max_checkpoints", WHOLE, "The most checkpoints to hold in memory",
     BY(integer, KSPRpcgSetMaxCheckpoints)},
    {"accept_rounding_floor", FLAG, "Converge when only rounding is in the way",
     BY(flag, KSPRpcgSetAcceptRoundingFloor)},
    {"spare_copy", FLAG, "Keep a copy of A and b to repair them from",
     BY(flag, KSPRpcgSetSpareCopy)},
    {"repair_between_solves", FLAG, "Take a few bits of A that changed between solves for a fault",
     BY(flag, KSPRpcgSetRepairBetweenSolves)},
    {"path", "auto, general or tuned",
     "Whose product and preconditioner to apply: general (PETSc's), tuned (rpcg's) or auto",
     WITH(read_path, KSPRpcgSetPath)},
    {"keep_double", FLAG, "Keep the values of a packed preconditioner in double precision",
     BY(flag, KSPRpcgSetKeepDouble)},
    {"error_rate", NUMBER, "Expected faults an iteration", "learnt", BY(real, KSPRpcgSetErrorRate)},
    {"mtbf", NUMBER, "Expected seconds between faults", "learnt", BY(real, KSPRpcgSetMTBF)},
    {"profile", "a file", "A file with the detector's profile, from a campaign", "built in",
     BY(text, KSPRpcgSetProfile)},
    {"recall", NUMBER, "The chance that a fault shows with each further iteration",
     BY(real, KSPRpcgSetRecall)},
    {"latency", WHOLE, "The iterations within which a fault shows", BY(integer, KSPRpcgSetLatency)},
    {"costs", "three numbers C,R,V",
     "C,R,V: the costs of a checkpoint, a recovery and a verification, in iterations", "timed",
     WITH(read_costs, KSPRpcgSetCosts)},
    {"monitor", FLAG, "Print segments, faults, alarms, rollbacks and plans",
     BY(flag, KSPRpcgSetMonitor)},
    {"trace", "a file", "A CSV file for the events and iterations", BY(text, KSPRpcgSetTrace)},
    {"trace_run", FLAG, "Let the trace cover all solves, not just the last",
     BY(flag, KSPRpcgSetTraceRun)},
    {"report", "a file", "A JSON file for the report", BY(text, KSPRpcgSetReport)},
    {"summary", FLAG, "Print the totals when the KSP is destroyed", BY(flag, KSPRpcgSetSummary)},
    {"restart_file", "a file", "A file to save the verified state in",
     BY(text, KSPRpcgSetRestartFile)},
    {"restart_seconds", NUMBER, "Seconds from one save to the next",
     BY(real, KSPRpcgSetRestartSeconds)},
    {"resume", FLAG, "Go on from the restart file, if there is one", BY(flag, KSPRpcgSetResume)},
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
};

static PetscErrorCode apply(KSP ksp, const Option *option, const char *text, bool *valid) {
  PetscBool flag = PETSC_TRUE;
  PetscReal real = 0;

  PetscFunctionBegin;
  *valid = text[0] || option->flag;
  PetscCall(PetscPushErrorHandler(PetscReturnErrorHandler, NULL));
  if (text[0] && option->flag) *valid = !PetscOptionsStringToBool(text, &flag);
  /* Whole numbers too, which may be written as 1e3 or 10.0. */
  if (text[0] && (option->real || option->integer)) *valid = !PetscOptionsStringToReal(text, &real);
  PetscCall(PetscPopErrorHandler());
  if (option->integer && !(real == floor(real) && fabs(real) <= INT_MAX)) *valid = false;
  if (!*valid) PetscFunctionReturn(PETSC_SUCCESS);

  if (option->flag) PetscCall(option->flag(ksp, flag));
  if (option->real) PetscCall(option->real(ksp, real));
  if (option->integer) PetscCall(option->integer(ksp, (PetscInt)real));
  if (option->text) PetscCall(option->text(ksp, text));
  if (option->read) PetscCall(option->read(ksp, text, valid));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The values in the report, and those that it has elsewhere, in another form or not at all. */
static json_t *current_values(const Settings *settings) {
  const FaultSettings *faults = &settings->faults;
  json_t *values = describe_settings(settings);
  json_object_update_new(
      values, json_pack("{sb sb sb so so so sb so sI}",                                          //
                        "summary", (int)settings->summary,                                       //
                        "trace_run", (int)settings->trace_run,                                   //
                        "monitor", (int)settings->monitor,                                       //
                        "trace", json_text(settings->trace_path ? settings->trace_path : ""),    //
                        "report", json_text(settings->report_path ? settings->report_path : ""), //
                        "restart_seconds", json_number_or_null(settings->restart_seconds),       //
                        "resume", (int)settings->resume,                                         //
                        "inject_bits", json_sprintf("%d-%d", faults->low_bit, faults->high_bit), //
                        "inject_seed", (json_int_t)faults->seed));
  return values;
}

/* Appends a value as one would type it. */
static void spell(const json_t *value, char *text, size_t size) {
  const size_t used = strlen(text);
  if (json_is_string(value)) snprintf(text + used, size - used, "%s", json_string_value(value));
  if (json_is_real(value)) snprintf(text + used, size - used, "%g", json_real_value(value));
  if (json_is_integer(value))
    snprintf(text + used, size - used, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
}

static PetscErrorCode print_help(const Option *option, const char *name, const json_t *value,
                                 OptionItems PetscOptionsObject) {
  char current[PETSC_MAX_PATH_LEN] = "", given[PETSC_MAX_PATH_LEN] = "";
  PetscBool flag = (PetscBool)json_is_true(value);

  PetscFunctionBegin;
  spell(value, current, sizeof current);
  for (size_t i = 0; i < json_array_size(value); i++) {
    if (i > 0) PetscCall(PetscStrlcat(current, ",", sizeof current));
    spell(json_array_get(value, i), current, sizeof current);
  }
  if (!current[0])
    PetscCall(PetscStrlcat(current, option->unset ? option->unset : "none", sizeof current));
  PetscCall(option->flag ? PetscOptionsBool(name, option->help, option->setter, flag, &flag, NULL)
                         : PetscOptionsString(name, option->help, option->setter, current, given,
                                              sizeof given, NULL));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode set_options(KSP ksp, const json_t *values, OptionItems PetscOptionsObject) {
  const PetscObject object = (PetscObject)ksp;

  PetscFunctionBegin;
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(options); i++) {
    const Option *option = &options[i];
    const char *text;
    char name[64];
    PetscBool given;
    bool valid = true;

    PetscCall(PetscSNPrintf(name, sizeof name, "-ksp_rpcg_%s", option->name));
    PetscCall(PetscOptionsFindPair(object->options, object->prefix, name, &text, &given));
    if (given) PetscCall(apply(ksp, option, text ? text : "", &valid));
    PetscCheck(valid, PetscObjectComm(object), PETSC_ERR_USER_INPUT, "-%s%s needs %s%s%s%s",
               object->prefix ? object->prefix : "", name + 1, option->form, text ? ", not '" : "",
               text ? text : "", text ? "'" : "");
    if (values)
      PetscCall(
          print_help(option, name, json_object_get(values, option->name), PetscOptionsObject));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode solver_set_from_options(KSP ksp, OptionItems PetscOptionsObject) {
  const Solver *solver = ksp->data;

  PetscFunctionBegin;
  PetscCall(cause_read_options(ksp));
  PetscOptionsHeadBegin(PetscOptionsObject, "KSP rpcg options");
  json_t *values = PetscOptionsObject->printhelp ? current_values(&solver->settings) : NULL;
  const PetscErrorCode error = set_options(ksp, values, PetscOptionsObject);
  json_decref(values);
  PetscCall(error);
  PetscOptionsHeadEnd();
  PetscFunctionReturn(PETSC_SUCCESS);
}
