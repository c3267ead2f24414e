#include "inject/faults.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "model/random.h"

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
    [TARGET_INDEX] = {"index", .lasting = true, .at_start = true}};

#define BLANKS " \t"

FaultSettings faults_default(void) {
  return (FaultSettings){
      .targets = (1U << TARGET_SPMV_IN) - 1, .high_bit = 63, .width = 1, .seed = 1};
}

PetscErrorCode faults_destroy(FaultSettings *settings) {
  return PetscFree(settings->exact);
}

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
  char known[128] = "";

  PetscFunctionBegin;
  for (*target = 0; *target < TARGETS; ++*target) {
    if (spells(word, target_table[*target].name)) PetscFunctionReturn(PETSC_SUCCESS);
    PetscCall(PetscStrlcat(known, *target ? ", " : "", sizeof known));
    PetscCall(PetscStrlcat(known, target_table[*target].name, sizeof known));
  }
  SETERRQ(comm, PETSC_ERR_USER_INPUT, "unknown fault target '%.*s': choose from %s", word.length,
          word.text, known);
}

PetscErrorCode faults_parse_targets(MPI_Comm comm, const char list[], FaultSettings *settings) {
  Word rest = {list, (int)strlen(list)};
  unsigned targets = 0;

  PetscFunctionBegin;
  do {
    const Word word = split(&rest, ',');
    Target target;
    if (spells(word, "all")) {
      targets = (1U << TARGETS) - 1;
    } else {
      PetscCall(read_target(comm, word, &target));
      targets |= 1U << target;
    }
  } while (rest.length);
  settings->targets = targets;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode read_fault(MPI_Comm comm, Word item, Fault *fault) {
  Word rest = item;
  uint64_t iteration, bit;

  PetscFunctionBegin;
  const bool has_iteration = read_number(split(&rest, ':'), INT64_MAX, &iteration);
  const Word target = split(&rest, ':');
  const bool has_index = read_number(split(&rest, ':'), INT64_MAX, &fault->index);
  PetscCheck(has_iteration && has_index && read_number(split(&rest, ','), 63, &bit), comm,
             PETSC_ERR_USER_INPUT,
             "the fault '%.*s' is not ITER:TARGET:INDEX:BIT, with whole numbers and a BIT up to 63",
             item.length, item.text);
  PetscCall(read_target(comm, target, &fault->target));
  PetscCheck(iteration > 0 || target_table[fault->target].at_start, comm, PETSC_ERR_USER_INPUT,
             "the fault '%.*s' cannot strike: iterations count from 1, and 0 is the start of the "
             "solve, for matrix, index, rhs, pc and verify",
             item.length, item.text);
  fault->iteration = (PetscInt64)iteration;
  fault->bit = (int)bit;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode faults_parse_exact(MPI_Comm comm, const char list[], FaultSettings *settings) {
  const Word whole = {list, (int)strlen(list)};
  size_t count = 0;
  Fault fault;

  PetscFunctionBegin;
  for (Word rest = whole; rest.length; count++)
    PetscCall(read_fault(comm, split(&rest, ','), &fault));
  PetscCall(PetscFree(settings->exact));
  PetscCall(PetscMalloc1(count, &settings->exact));
  settings->exact_count = count;
  Word rest = whole;
  for (size_t i = 0; i < count; i++)
    PetscCall(read_fault(comm, split(&rest, ','), &settings->exact[i]));
  PetscFunctionReturn(PETSC_SUCCESS);
}

bool faults_draw(const FaultSettings *settings, Draw draw, uint64_t counter, Fault *fault) {
  enum { WHETHER, WHICH, INDEX, BIT, STREAMS };
  const uint64_t seed = (uint64_t)settings->seed, first = (uint64_t)draw * STREAMS;
  if (settings->rate == 0 || random_uniform(seed, first + WHETHER, counter) >= settings->rate)
    return false;

  Target chosen[TARGETS];
  uint64_t count = 0;
  for (Target target = 0; target < TARGETS; target++)
    if (settings->targets >> target & 1 && (draw == DRAW_ITERATION || target == TARGET_VERIFY))
      chosen[count++] = target;
  if (count == 0) return false;

  const uint64_t bits = (uint64_t)settings->high_bit - (uint64_t)settings->low_bit + 1;
  *fault =
      (Fault){.target = chosen[random_bits(seed, first + WHICH, counter) % count],
              .index = random_bits(seed, first + INDEX, counter),
              .bit = settings->low_bit + (int)(random_bits(seed, first + BIT, counter) % bits)};
  return true;
}

bool faults_involve(const FaultSettings *settings, Target target) {
  for (size_t i = 0; i < settings->exact_count; i++)
    if (settings->exact[i].target == target) return true;
  return settings->targets >> target & 1;
}

void faults_flip(void *value, int bit, int width) {
  uint64_t word;
  memcpy(&word, value, sizeof word);
  word ^= UINT64_MAX >> (64 - width) << (bit + width > 64 ? 64 - width : bit);
  memcpy(value, &word, sizeof word);
}

void faults_format(const Fault *fault, char *text, size_t size) {
  snprintf(text, size, "%" PRId64 ":%s:%" PRIu64 ":%d", (int64_t)fault->iteration,
           target_table[fault->target].name, fault->index, fault->bit);
}
