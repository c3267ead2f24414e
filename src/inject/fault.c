#include "inject/fault.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

const TargetInfo target_table[TARGETS] = {
    [TARGET_X] = {"x", .site = SITE_X},
    [TARGET_R] = {"r", .site = SITE_R},
    [TARGET_P] = {"p", .site = SITE_P},
    [TARGET_Z] = {"z", .site = SITE_Z},
    [TARGET_SPMV_OUT] = {"spmv_out", .site = SITE_PRODUCT_OUTPUT},
    [TARGET_SPMV_IN] = {"spmv_in", .site = SITE_PRODUCT_INPUT},
    [TARGET_SCALAR] = {"scalar", .site = SITE_CURVATURE},
    [TARGET_MATRIX] = {"matrix", .lasting = true, .at_start = true},
    [TARGET_RHS] = {"rhs", .lasting = true, .at_start = true},
    [TARGET_PC] = {"pc", .lasting = true, .at_start = true},
    [TARGET_CHECKPOINT] = {"checkpoint", .lasting = true},
    [TARGET_VERIFY] = {"verify", .at_start = true, .site = SITE_CHECK_PRODUCT},
    [TARGET_INDEX] = {"index", .lasting = true, .at_start = true},
    [TARGET_HALO] = {"halo", .site = SITE_HALO},
    [TARGET_CONTRIBUTION] = {"contribution", .site = SITE_CONTRIBUTION},
    [TARGET_REDUCTION] = {"reduction", .site = SITE_REDUCTION}};

#define BLANKS " \t"

/* A stretch of a list, without the blanks around it. */
typedef struct {
  const char *text;
  int length;
} Word;

/* Takes the next word off the front of `rest`. */
static Word split(Word *rest, char separator) {
  const char *end = memchr(rest->text, separator, (size_t)rest->length);
  Word word = {rest->text, end ? (int)(end - rest->text) : rest->length};
  const int taken = word.length + (end != NULL);
  *rest = (Word){rest->text + taken, rest->length - taken};
  while (word.length && strchr(BLANKS, word.text[0])) word = (Word){word.text + 1, word.length - 1};
  while (word.length && strchr(BLANKS, word.text[word.length - 1])) word.length--;
  return word;
}

static bool spells(Word word, const char *name) {
  return (size_t)word.length == strlen(name) && !strncasecmp(word.text, name, strlen(name));
}

static bool read_number(Word word, uint64_t most, uint64_t *number) {
  if (word.length == 0 || (int)strspn(word.text, "0123456789") != word.length) return false;
  errno = 0;
  *number = strtoull(word.text, NULL, 10);
  return errno == 0 && *number <= most;
}

static PetscErrorCode read_target(MPI_Comm comm, Word word, Target *target) {
  char known[256] = "";

  PetscFunctionBegin;
  for (*target = 0; *target < TARGETS; ++*target) {
    if (spells(word, target_table[*target].name)) PetscFunctionReturn(PETSC_SUCCESS);
    PetscCall(PetscStrlcat(known, *target ? ", " : "", sizeof known));
    PetscCall(PetscStrlcat(known, target_table[*target].name, sizeof known));
  }
  SETERRQ(comm, PETSC_ERR_USER_INPUT, "unknown fault target '%.*s': choose from %s", word.length,
          word.text, known);
}

PetscErrorCode fault_parse_targets(MPI_Comm comm, const char list[], unsigned *targets) {
  Word rest = {list, (int)strlen(list)};
  unsigned found = 0;

  PetscFunctionBegin;
  do {
    const Word word = split(&rest, ',');
    Target target;
    if (spells(word, "all")) {
      found |= (1U << TARGET_HALO) - 1;
    } else {
      PetscCall(read_target(comm, word, &target));
      found |= 1U << target;
    }
  } while (rest.length);
  *targets = found;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode read_fault(MPI_Comm comm, Word item, uint64_t iteration, Fault *fault) {
  Word rest = item;
  const bool given = iteration > 0;
  uint64_t bit;

  PetscFunctionBegin;
  const bool has_iteration = given || read_number(split(&rest, ':'), INT64_MAX, &iteration);
  const Word target = split(&rest, ':');
  const bool has_index = read_number(split(&rest, ':'), INT64_MAX, &fault->index);
  PetscCheck(has_iteration && has_index && read_number(split(&rest, ','), 63, &bit), comm,
             PETSC_ERR_USER_INPUT,
             "the fault '%.*s' is not %sTARGET:INDEX:BIT, with whole numbers and a BIT up to 63",
             item.length, item.text, given ? "" : "ITER:");
  PetscCall(read_target(comm, target, &fault->target));
  PetscCheck(iteration > 0 || target_table[fault->target].at_start, comm, PETSC_ERR_USER_INPUT,
             "the fault '%.*s' cannot strike: iterations count from 1, and 0 is the start of the "
             "solve, for matrix, index, rhs, pc and verify",
             item.length, item.text);
  fault->iteration = (PetscInt64)iteration;
  fault->bit = (int)bit;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode fault_parse_list(MPI_Comm comm, const char list[], PetscInt64 iteration,
                                Fault **faults, size_t *count) {
  const Word whole = {list, (int)strlen(list)};
  size_t found = 0;
  Fault fault;

  PetscFunctionBegin;
  for (Word rest = whole; rest.length; found++)
    PetscCall(read_fault(comm, split(&rest, ','), (uint64_t)iteration, &fault));
  PetscCall(PetscMalloc1(found, faults));
  *count = found;
  Word rest = whole;
  for (size_t i = 0; i < found; i++)
    PetscCall(read_fault(comm, split(&rest, ','), (uint64_t)iteration, &(*faults)[i]));
  PetscFunctionReturn(PETSC_SUCCESS);
}

void fault_format(const Fault *fault, char *text, size_t size) {
  snprintf(text, size, "%" PRId64 ":%s:%" PRIu64 ":%d", (int64_t)fault->iteration,
           target_table[fault->target].name, fault->index, fault->bit);
}
