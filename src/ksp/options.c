/* The -ksp_rpcg_ options. PetscOptionsReal() and its kin pass over an option without a value, and
   do not say which option a bad one belongs to. So the text is fetched here, and then given to the
   parsers behind them. */
#include "ksp/setting.h"

static const Option *const topics[] = {protection_options, solver_options, output_options,
                                       faults_options};

static PetscErrorCode apply(KSP ksp, const Option *option, const char *text, bool *valid) {
  PetscBool flag = PETSC_TRUE;
  PetscReal real = 0;
  PetscInt pair[2] = {0, option->second};

  PetscFunctionBegin;
  *valid = text[0] || option->flag;
  PetscCall(PetscPushErrorHandler(PetscReturnErrorHandler, NULL));
  if (text[0] && option->flag) *valid = !PetscOptionsStringToBool(text, &flag);
  /* Whole numbers too, which may be written as 1e3 or 10.0. */
  if (text[0] && (option->real || option->integer)) *valid = !PetscOptionsStringToReal(text, &real);
  PetscCall(PetscPopErrorHandler());
  if (option->integer && !(real == floor(real) && fabs(real) <= INT_MAX)) *valid = false;
  if (option->pair) *valid = read_pair(text, ',', pair) > 0;
  if (!*valid) PetscFunctionReturn(PETSC_SUCCESS);

  if (option->flag) PetscCall(option->flag(ksp, flag));
  if (option->real) PetscCall(option->real(ksp, real));
  if (option->integer) PetscCall(option->integer(ksp, (PetscInt)real));
  if (option->pair) PetscCall(option->pair(ksp, pair[0], pair[1]));
  if (option->text) PetscCall(option->text(ksp, text));
  if (option->read) PetscCall(option->read(ksp, text, valid));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The values in the report, and those that it has elsewhere, in another form or not at all. */
static json_t *current_values(const Settings *settings) {
  const FaultSettings *faults = &settings->faults;
  json_t *values = describe_settings(settings);
  json_object_update_new(
      values, json_pack("{sb sb sb so so so sb so so sI}",                                       //
                        "summary", (int)settings->summary,                                       //
                        "trace_run", (int)settings->trace_run,                                   //
                        "monitor", (int)settings->monitor,                                       //
                        "trace", json_text(settings->trace_path ? settings->trace_path : ""),    //
                        "report", json_text(settings->report_path ? settings->report_path : ""), //
                        "restart_seconds", json_number_or_null(settings->restart_seconds),       //
                        "resume", (int)settings->resume,                                         //
                        "resume_tolerance", json_number_or_null(settings->resume_tolerance),     //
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

static PetscErrorCode set_options(KSP ksp, const Option topic[], const json_t *values,
                                  OptionItems PetscOptionsObject) {
  const PetscObject object = (PetscObject)ksp;

  PetscFunctionBegin;
  for (const Option *option = topic; option->name; option++) {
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
  PetscErrorCode error = PETSC_SUCCESS;
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(topics) && !error; i++)
    error = set_options(ksp, topics[i], values, PetscOptionsObject);
  json_decref(values);
  PetscCall(error);
  PetscOptionsHeadEnd();
  PetscFunctionReturn(PETSC_SUCCESS);
}
