/* What the files set_*.c share. Each has the public setters of one topic, which check their
   arguments, and the table of the options that call them. */
#ifndef RPCG_KSP_SETTING_H
#define RPCG_KSP_SETTING_H

#include <string.h>

#include "guard/digest.h"
#include "ksp/solver.h"

/* Opens a setter: declares `settings`, and returns at once on a KSP of another type. */
#define BEGIN_SETTER(ksp)                                                                          \
  Solver *solver;                                                                                  \
  PetscFunctionBegin;                                                                              \
  PetscCall(solver_of(ksp, &solver));                                                              \
  if (!solver) PetscFunctionReturn(PETSC_SUCCESS);                                                 \
  Settings *settings = &solver->settings

/* The message names the option, for those who did not call the setter themselves. */
#define REQUIRE(option, condition, format, ...)                                                    \
  PetscCheck(condition, comm_of(ksp), PETSC_ERR_USER_INPUT, "-%sksp_rpcg_" option ": " format,     \
             ((PetscObject)ksp)->prefix ? ((PetscObject)ksp)->prefix : "", __VA_ARGS__)

/* Defines the setter of a field. Ranks must give the same `value`, which `check` may refuse. */
#define SETTER(function, Type, Kind, field, check)                                                 \
  PetscErrorCode function(KSP ksp, Type value) {                                                   \
    BEGIN_SETTER(ksp);                                                                             \
    PetscValidLogicalCollective##Kind(ksp, value, 2);                                              \
    check;                                                                                         \
    settings->field = value;                                                                       \
    PetscFunctionReturn(PETSC_SUCCESS);                                                            \
  }
#define FLAG_SETTER(function, field) SETTER(function, PetscBool, Bool, field, )
/* The further arguments are those of REQUIRE(), and the value follows them. */
#define REAL_SETTER(function, field, ...)                                                          \
  SETTER(function, PetscReal, Real, field, REQUIRE(__VA_ARGS__, value))
#define INT_SETTER(function, field, ...)                                                           \
  SETTER(function, PetscInt, Int, field, REQUIRE(__VA_ARGS__, value))

/* Each reader tells whether the text has the option's form. The setter checks the range. */
typedef struct {
  const char *name, *help;
  const char *unset; /* what -help shows while the option has no value */
  const char *form, *setter;
  PetscErrorCode (*read)(KSP ksp, const char *text, bool *valid);
  PetscErrorCode (*real)(KSP, PetscReal);
  PetscErrorCode (*integer)(KSP, PetscInt);
  PetscErrorCode (*flag)(KSP, PetscBool);
  PetscErrorCode (*text)(KSP, const char[]);
  PetscErrorCode (*pair)(KSP, PetscInt, PetscInt);
  PetscInt second; /* of a pair, if the text has only one number */
} Option;

/* Each ends with a row without a name. */
extern const Option solver_options[], protection_options[], output_options[], faults_options[];

#define FLAG(function) .form = "true or false", .setter = #function, .flag = (function)
#define NUMBER(function) .form = "a number", .setter = #function, .real = (function)
#define WHOLE(function) .form = "a whole number", .setter = #function, .integer = (function)
#define TEXT(what, function) .form = (what), .setter = #function, .text = (function)
#define PAIR_OR(fallback, what, function)                                                          \
  .form = (what), .setter = #function, .pair = (function), .second = (fallback)
#define READ(what, reader, function) .form = (what), .setter = #function, .read = (reader)

/* For ranks to compare what PETSc has no check for. */
static inline PetscMPIInt hash(const void *data, size_t bytes) {
  return (PetscMPIInt)(digest_of(data, bytes).low & INT_MAX);
}

static inline PetscMPIInt hash_text(const char text[]) {
  return text && text[0] ? hash(text, strlen(text)) : 0;
}

static inline bool same_text(const char *one, const char *other) {
  return one && other ? strcmp(one, other) == 0 : one == other;
}

static inline PetscErrorCode replace_text(char **text, const char value[]) {
  PetscFunctionBegin;
  PetscCall(PetscFree(*text));
  PetscCall(PetscStrallocpy(value, text));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static inline bool read_integer(const char *text, char **end, long long most, long long *value) {
  errno = 0;
  *value = strtoll(text, end, 10);
  return *end != text && errno == 0 && *value >= -most && *value <= most;
}

/* Returns how many numbers the text has, 1 or 2; or 0 if it has another form. */
static inline int read_pair(const char *text, char separator, PetscInt pair[2]) {
  for (int count = 1; count <= 2; count++) {
    long long value;
    char *end;
    if (!read_integer(text, &end, INT_MAX, &value)) break;
    pair[count - 1] = (PetscInt)value;
    if (*end != separator) return *end ? 0 : count;
    text = end + 1;
  }
  return 0;
}

static inline bool read_choice(const char *text, const char *const names[], PetscInt *choice) {
  PetscBool found = PETSC_FALSE;
  PetscInt count = 0;
  while (names[count]) count++;
  return !PetscEListFind(count, names, text, choice, &found) && found;
}

#endif
