#define _GNU_SOURCE // NOLINT: for dladdr()
#include "trial.h"

#include <ctype.h>
#include <dlfcn.h>
#include <inttypes.h>

static const char *const outcome_names[] = {"right", "wrong", "failed", "crashed", "hung"};

/* A flip may have struck the text, so whatever is not plain ASCII becomes a question mark. */
static void print_text(const char *text, size_t most) {
  putchar('"');
  for (size_t i = 0; i < most && text[i]; i++)
    putchar(isprint((unsigned char)text[i]) && !strchr("\"\\", text[i]) ? text[i] : '?');
  putchar('"');
}

/* Each as its file and the offset in it. A child's libraries lie where its parent's do. */
static void print_calls(const char *key, const Calls *calls) {
  const char *separator = "";
  Dl_info place;
  printf(", \"%s\": [", key);
  for (int i = 0; i < calls->count; i++) {
    if (!dladdr(calls->frames[i], &place)) continue;
    printf("%s[", separator);
    print_text(place.dli_fname, PETSC_MAX_PATH_LEN);
    printf(", %td]", (char *)calls->frames[i] - (char *)place.dli_fbase);
    separator = ", ";
  }
  printf("]");
}

static void print_details(const Trial *trial) {
  const Strike *strike = &trial->strike;
  printf(", \"replay\": \"%d,%.6f,%g,%" PetscInt_FMT ",%.6f,%d,%d,%" PRIdPTR ",%d\"", trial->rank,
         trial->limits.window, trial->limits.residual, trial->limits.iterations, strike->seconds,
         (int)strike->place.kind, strike->place.block, strike->place.offset, strike->bit);
  printf(", \"array_bytes\": %zu, \"offset\": %zu, \"signal\": %d, \"status\": %d, \"reason\": %d",
         strike->array_bytes, strike->offset, trial->ending.signal, trial->ending.status,
         (int)trial->answer.reason);
  printf(", \"mapping\": ");
  print_text(strike->mapping, sizeof strike->mapping);
  printf(", \"cause\": ");
  print_text(trial->answer.cause, sizeof trial->answer.cause);
  print_calls("allocated_in", &strike->origin);
  print_calls("struck_in", &strike->interrupted);
  print_calls("ended_in", &trial->ending.calls);
}

void trial_print(const Trial *trial) {
  const Strike *strike = &trial->strike;
  printf("{\"trial\": %" PRIu64 ", \"outcome\": \"%s\", \"rank\": %d, \"struck\": \"%s\"",
         trial->number, outcome_names[trial->outcome], trial->rank,
         strike->struck ? strike->what : "nothing");
  printf(", \"bit\": %d, \"eligible_bytes\": %zu, \"flip_seconds\": %.6f, \"solve_seconds\": %.6f",
         strike->word_bit, strike->eligible_bytes, strike->seconds, trial->answer.seconds);
  printf(isfinite(trial->residual) ? ", \"residual\": %.4e" : ", \"residual\": null",
         trial->residual);
  if (trial->outcome != OUTCOME_RIGHT) print_details(trial);
  printf("}\n");
}

bool trial_parse(const char *replay, Trial *trial) {
  Strike *strike = &trial->strike;
  int kind = 0;
  const int fields = // NOLINTNEXTLINE(cert-err34-c): the numbers are those of print_details()
      sscanf(replay, "%d,%lf,%lf,%" PetscInt_FMT ",%lf,%d,%d,%" SCNdPTR ",%d", &trial->rank,
             &trial->limits.window, &trial->limits.residual, &trial->limits.iterations,
             &strike->seconds, &kind, &strike->place.block, &strike->place.offset, &strike->bit);
  strike->place.kind = kind;
  return fields == 9 && trial->limits.window > 0 && strike->seconds >= 0 && strike->bit >= 0 &&
         strike->bit < 8;
}
