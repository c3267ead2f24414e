#include "cli/options/options.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/options/command_line.h"
#include "cli/options/resolved.h"
#include "problems/errors/collective.h"
#include "store/file.h"

PetscErrorCode option_text(const char *name, const char **value) {
  const char *text;
  PetscBool given;
  PetscFunctionBeginUser;
  PetscCall(PetscOptionsFindPair(NULL, NULL, name, &text, &given));
  REFUSE_UNLESS(!given || (text && *text), "%s needs a value", name);
  if (given) *value = text;
  resolved_note(name, *value ? json_text(*value) : json_null());
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode option_require(const char *name) {
  const char *text = NULL;
  PetscFunctionBeginUser;
  PetscCall(option_text(name, &text));
  REFUSE_UNLESS(text, "%s is required; see --help", name);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode option_refuse(const char *name, const char *objection) {
  PetscBool given;
  PetscFunctionBeginUser;
  PetscCall(PetscOptionsHasName(NULL, NULL, name, &given));
  REFUSE_UNLESS(!given, "%s %s", name, objection);
  resolved_omit(name);
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode read_reals(const char *name, double low, double high, int capacity,
                                 double values[], int *count) {
  const char *text = NULL;
  int found = 0;
  char *end = NULL;
  PetscFunctionBeginUser;
  PetscCall(option_text(name, &text));
  if (!text) PetscFunctionReturn(PETSC_SUCCESS);
  for (const char *next = text; found < capacity && (!end || *end); next = end + 1) {
    const double value = strtod(next, &end);
    REFUSE_UNLESS(end > next && !isnan(value) && (!*end || (*end == ',' && capacity > 1)),
                  "%s %s: expected %s", name, text,
                  capacity > 1 ? "numbers separated by commas" : "a number, such as 0.5 or 1e-3");
    REFUSE_UNLESS(value >= low && value <= high, "%s %s: must be from %g to %g", name, text, low,
                  high);
    values[found++] = value;
  }
  REFUSE_UNLESS(end && !*end && (count || found == capacity),
                "%s %s: expected %s%d numbers separated by commas", name, text,
                count ? "at most " : "", capacity);
  if (count) *count = found;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A default outside the option's range stands for no value, and is noted as null. */
PetscErrorCode option_reals(const char *name, double low, double high, int capacity,
                            double values[], int *count) {
  PetscFunctionBeginUser;
  PetscCall(read_reals(name, low, high, capacity, values, count));
  json_t *list = json_array();
  for (int i = 0; i < (count ? *count : capacity) && values[i] >= low && values[i] <= high; i++)
    json_array_append_new(list, json_number_or_null(values[i]));
  if (json_array_size(list))
    resolved_note(name, json_incref(capacity > 1 ? list : json_array_get(list, 0)));
  json_decref(list);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode option_real(const char *name, double low, double high, double *value) {
  return option_reals(name, low, high, 1, value, NULL);
}

PetscErrorCode option_integer(const char *name, long low, long high, long *value) {
  const char *text = NULL;
  char *end;
  PetscFunctionBeginUser;
  PetscCall(option_text(name, &text));
  if (!text) resolved_note(name, json_integer_if(*value >= low && *value <= high, *value));
  if (!text) PetscFunctionReturn(PETSC_SUCCESS);
  const long double number = strtold(text, &end);
  REFUSE_UNLESS(!*end && number == floorl(number), "%s %s: expected a whole number", name, text);
  REFUSE_UNLESS(number >= low && number <= high, "%s %s: must be from %ld to %ld", name, text, low,
                high);
  *value = (long)number;
  resolved_note(name, json_integer(*value));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode option_seed(const char *name, uint64_t *seed) {
  return option_integer(name, 0, INT64_MAX, (long *)seed);
}

PetscErrorCode option_costs(const char *name, double most, Costs *costs) {
  double values[] = {costs->checkpoint, costs->recovery, costs->verification};
  PetscFunctionBeginUser;
  PetscCall(option_reals(name, 0, most, 3, values, NULL));
  *costs = (Costs){values[0], values[1], values[2], costs->digest};
  PetscFunctionReturn(PETSC_SUCCESS);
}

bool option_next_word(const char **list, char word[OPTION_WORD_SIZE]) {
  const char *start = *list + strspn(*list, ", ");
  *list = start + strcspn(start, ", ");
  snprintf(word, OPTION_WORD_SIZE, "%.*s", (int)(*list - start), start);
  return word[0];
}

PetscErrorCode option_choice(const char *name, const char *const choices[], int *value) {
  const char *text = NULL;
  char list[512] = "";
  PetscFunctionBeginUser;
  PetscCall(option_text(name, &text));
  for (int i = 0; !text && choices[i]; i++)
    if (i == *value) resolved_note(name, json_string(choices[i]));
  if (!text) PetscFunctionReturn(PETSC_SUCCESS);
  for (int i = 0; choices[i]; i++) {
    if (strcasecmp(text, choices[i]) == 0) {
      *value = i;
      PetscFunctionReturn(PETSC_SUCCESS);
    }
    if (i) PetscCall(PetscStrlcat(list, ", ", sizeof list));
    PetscCall(PetscStrlcat(list, choices[i], sizeof list));
  }
  SETERRQ(PETSC_COMM_WORLD, PETSC_ERR_USER_INPUT, "%s %s: expected one of %s", name, text, list);
}

PetscErrorCode option_output_path(const char *name, const char **path) {
  PetscFunctionBeginUser;
  PetscCall(option_text(name, path));
  if (!*path) PetscFunctionReturn(PETSC_SUCCESS);
  const int error = first_rank_is_here(PETSC_COMM_WORLD) ? output_check(*path) : 0;
  PetscCall(collective_check_written(PETSC_COMM_WORLD, *path, error));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* PETSc reads these only after the solve, or at exit. */
static PetscBool is_read_late(const char *name) {
  static const char *const names[] = {"log_view",     "log_view_memory", "log_view_gpu_time",
                                      "options_left", "options_view",    "memory_view",
                                      "malloc_view",  "malloc_dump",     "objects_dump",
                                      "citations",    "get_total_flops", "ksp_converged_reason"};
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(names); i++)
    if (strcasecmp(name, names[i]) == 0) return PETSC_TRUE;
  return PETSC_FALSE;
}

/* Leaves in `option` one that no rank has read, or "". */
static PetscErrorCode find_unused(MPI_Comm comm, char option[], int size) {
  PetscInt count;
  char **names, **values;
  PetscFunctionBeginUser;
  PetscCall(PetscOptionsLeftGet(NULL, &count, &names, &values));
  for (PetscInt i = 0;; i++) {
    while (i < count && (is_read_late(names[i]) || !command_line_gave(names[i]))) i++;
    snprintf(option, (size_t)size, "%s", i < count ? names[i] : "");
    PetscCallMPI(MPI_Bcast(option, size, MPI_CHAR, 0, comm));
    if (!option[0]) break;
    bool unused = false;
    for (PetscInt j = 0; j < count; j++) unused |= !strncmp(names[j], option, (size_t)size - 1);
    PetscCall(ranks_agree(comm, &unused));
    if (unused) break;
  }
  PetscCall(PetscOptionsLeftRestore(NULL, &count, &names, &values));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode options_check_all_used(MPI_Comm comm) {
  char option[OPTION_WORD_SIZE];
  PetscFunctionBeginUser;
  PetscCall(find_unused(comm, option, sizeof option));
  PetscCheck(!strchr(option, '='), comm, PETSC_ERR_USER_INPUT,
             "-%s: put a space, not '=', between an option and its value", option);
  PetscCheck(!option[0], comm, PETSC_ERR_USER_INPUT,
             "unknown option -%s, or one that has no effect with the others; see --help", option);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode options_check_all_used_by(KSP ksp) {
  const MPI_Comm comm = comm_of(ksp);
  char option[OPTION_WORD_SIZE];
  PetscFunctionBeginUser;
  PetscCall(KSPSetUp(ksp));
  PetscCall(KSPSetUpOnBlocks(ksp));
  PetscCall(find_unused(comm, option, sizeof option));
  if (!option[0]) PetscFunctionReturn(PETSC_SUCCESS);

  /* The blocks within multigrid's levels are set up only when first applied. */
  PC pc;
  Mat matrix;
  Vec in, out;
  PetscCall(KSPGetPC(ksp, &pc));
  PetscCall(KSPGetOperators(ksp, &matrix, NULL));
  PetscCall(MatCreateVecs(matrix, &in, &out));
  PetscCall(VecSet(in, 1));
  PetscCall(PCApply(pc, in, out));
  PetscCall(VecDestroy(&in));
  PetscCall(VecDestroy(&out));
  PetscCall(options_check_all_used(comm));
  PetscFunctionReturn(PETSC_SUCCESS);
}
