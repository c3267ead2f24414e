#include "cli/command_line.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "problems/collective.h"
#include "problems/names.h"
#include "store/file.h"

/* The options of the command line and their values, without the operands. */
static char **typed;
static int typed_count;

/* As for PETSc, -1 and -inf are values. */
static PetscBool is_option(const char *word) {
  if (word[0] != '-' || !word[1]) return PETSC_FALSE;
  char *end;
  (void)strtod(word, &end);
  return *end && (isalpha((unsigned char)word[1]) || word[1] == '-') ? PETSC_TRUE : PETSC_FALSE;
}

int command_line_separate(int count, char *words[]) {
  int operands = 0;
  for (int i = 0; i < count; i++) {
    char *word = words[i];
    if (is_option(word)) {
      if (word[1] == '-' && isalpha((unsigned char)word[2])) words[i]++;
      if (i + 1 < count && !is_option(words[i + 1])) i++;
    } else {
      memmove(words + operands + 1, words + operands, (size_t)(i - operands) * sizeof *words);
      words[operands++] = word;
    }
  }
  typed = words + operands;
  typed_count = count - operands;
  return operands;
}

static PetscBool has_word(const char *text, const char *word) {
  const size_t length = strlen(word);
  if (!length) return PETSC_FALSE;
  for (const char *at = strstr(text, word); at; at = strstr(at + 1, word))
    if ((at == text || at[-1] == ' ') && (!at[length] || at[length] == ' ')) return PETSC_TRUE;
  return PETSC_FALSE;
}

const char *command_line_find_quoted(const char *message) {
  for (int i = 1; i < typed_count; i++)
    if (!is_option(typed[i]) && has_word(message, typed[i]) && !strstr(message, typed[i - 1]))
      return typed[i - 1];
  return NULL;
}

/* The place of an option among the typed words, or -1. */
static int find_typed(const char *name) {
  for (int i = 0; i < typed_count; i++)
    if (is_option(typed[i]) && strcasecmp(typed[i] + 1, name) == 0) return i;
  return -1;
}

PetscBool command_line_gave(const char *name) {
  const char *shared = getenv("PETSC_OPTIONS");
  const bool from_file = find_typed("options_file") >= 0 && !(shared && strstr(shared, name));
  return find_typed(name) >= 0 || from_file ? PETSC_TRUE : PETSC_FALSE;
}

/* The options that nothing has read yet. Unlike a look-up, listing them leaves them unread. */
typedef struct {
  PetscInt count;
  char **names, **values;
} Unread;

static const char *value_of(const Unread *unread, const char *name) {
  for (PetscInt i = 0; i < unread->count; i++)
    if (strcasecmp(unread->names[i], name) == 0) return unread->values[i];
  return NULL;
}

/* PETSc passes over an option that lacks its value, and does not tell which options take one, so
   the common ones are known by their endings. One that is missed keeps its default, as in any PETSc
   program; a switch that is caught by mistake can be given the value true. */
static bool seems_to_take_value(const char *name) {
  static const char *const endings[] = {"tol",   "_it",     "_its",     "_type",    "_levels",
                                        "_fill", "_omega",  "_overlap", "_blocks",  "_threshold",
                                        "_file", "_amount", "_side",    "_nsmooths"};
  if (strncmp(name, "log_", strlen("log_")) == 0 || text_ends_with(name, "_diagonal_fill"))
    return false;
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(endings); i++)
    if (text_ends_with(name, endings[i])) return true;
  return false;
}

static PetscErrorCode check_values_present(const Unread *unread) {
  PetscFunctionBeginUser;
  for (PetscInt i = 0; i < unread->count; i++) {
    const char *name = unread->names[i], *value = unread->values[i];
    PetscCheck((value && value[0]) || !command_line_gave(name) || !seems_to_take_value(name),
               PETSC_COMM_WORLD, PETSC_ERR_USER_INPUT,
               "-%s needs a value (true, if it is a switch)", name);
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The options, of any command, that name a file to write, and those that name one to read. */
static const char *const outputs[] = {
    "solution",     "report", "ksp_rpcg_report", "ksp_rpcg_trace", "ksp_rpcg_restart_file",
    "restart_file", NULL};
static const char *const inputs[] = {
    "rhs", "guess", "pmat", "null_space", "near_null_space", "profile", "ksp_rpcg_profile", NULL};

/* The solution goes on from the guess, and the command's report holds all of the solver's. */
static bool may_replace(const char *output, const char *other) {
  return (strcmp(output, "solution") == 0 && strcmp(other, "guess") == 0) ||
         (strcmp(output, "report") == 0 && strcmp(other, "ksp_rpcg_report") == 0);
}

static PetscErrorCode check_inputs_kept(const Invocation *invocation, const Unread *unread,
                                        const char *output, const char *path) {
  const MPI_Comm comm = PETSC_COMM_WORLD;
  const int options_file = find_typed("options_file");
  PetscFunctionBeginUser;
  for (int i = 0; i < invocation->operand_count; i++)
    PetscCall(names_check_distinct(comm, path, invocation->operands[i], CONTENT_MATRIX));
  for (const char *const *input = inputs; *input; input++)
    if (!may_replace(output, *input))
      PetscCall(names_check_distinct(comm, path, value_of(unread, *input), CONTENT_VECTOR));
  if (options_file >= 0 && options_file + 1 < typed_count)
    PetscCall(names_check_distinct(comm, path, typed[options_file + 1], CONTENT_VECTOR));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode check_files_distinct(const Invocation *invocation, const Unread *unread) {
  const PetscBool root = collective_is_root(PETSC_COMM_WORLD);
  Complaint complaint = {""};
  PetscFunctionBeginUser;
  for (const char *const *output = outputs; *output; output++) {
    const char *path = value_of(unread, *output);
    if (!path) continue;
    PetscCall(check_inputs_kept(invocation, unread, *output, path));
    for (const char *const *other = output + 1; root && *other; other++) {
      const char *other_path = value_of(unread, *other);
      if (other_path && !may_replace(*output, *other) && output_replaces(path, other_path))
        complaint_set(&complaint, path, "-%s and -%s name the same file", *output, *other);
    }
  }
  PetscCall(collective_refuse(PETSC_COMM_WORLD, complaint.text));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode command_line_check(const Command *command, const Invocation *invocation) {
  const int count = invocation->operand_count, most = command->operand ? 1 : 0;
  Unread unread;
  PetscFunctionBeginUser;
  PetscCheck(count > 0 || !command->operand, invocation->comm, PETSC_ERR_USER_INPUT,
             "%s needs a %s, before the options; see rpcg %s --help", command->name,
             command->operand, command->name);
  PetscCheck(count <= most || command->many_operands, invocation->comm, PETSC_ERR_USER_INPUT,
             "unexpected argument '%s'; see rpcg %s --help", invocation->operands[most],
             command->name);
  PetscCall(PetscOptionsLeftGet(NULL, &unread.count, &unread.names, &unread.values));
  PetscCall(check_values_present(&unread));
  PetscCall(check_files_distinct(invocation, &unread));
  PetscCall(PetscOptionsLeftRestore(NULL, &unread.count, &unread.names, &unread.values));
  PetscFunctionReturn(PETSC_SUCCESS);
}
