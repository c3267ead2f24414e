/* The model against values computed at 50 digits, from the CSV file in RPCG_MODEL_REFERENCE. */
#include "model/check.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "model/model.h"

enum { SKIPPED = 77 };
enum { MODE, RATE, RECALL, LATENCY, SEGMENT, C, R, V, FALSE_ALARM, CHECKPOINTS, SLOWDOWN, COLUMNS };

static void check_row(char *line) {
  double cells[COLUMNS];
  char *rest = line;
  for (int column = 0; column < COLUMNS; column++) {
    const char *cell = strsep(&rest, ",");
    cells[column] = cell ? strtod(cell, NULL) : NAN;
  }
  const Model model = {.error_rate = cells[RATE],
                       .profile = {.recall = cells[RECALL],
                                   .latency = (int)cells[LATENCY],
                                   .detected_share = 1,
                                   .false_alarm = cells[FALSE_ALARM]},
                       .costs = {cells[C], cells[R], cells[V], MODEL_STORED_ATTEMPTS}};
  Prediction prediction = model_replicate(&model, (long)cells[SEGMENT]);
  if (strcmp(line, "partial") == 0) {
    assert_true(model_partial(&model, (long)cells[SEGMENT], 0, &prediction));
    assert_int_equal(prediction.checkpoints, (int)cells[CHECKPOINTS]);
  }
  assert_close(prediction.slowdown, cells[SLOWDOWN], 1e-9);
}

static void every_reference_value_is_reproduced(void **state) {
  char line[256];
  int rows = 0;
  assert_non_null(fgets(line, sizeof line, *state));
  for (; fgets(line, sizeof line, *state); rows++) check_row(line);
  assert_true(rows > 0);
}

int main(void) {
  const char *path = getenv("RPCG_MODEL_REFERENCE");
  if (!path || !*path) return SKIPPED;
  FILE *file = fopen(path, "r");
  if (!file) {
    perror(path);
    return EXIT_FAILURE;
  }
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_prestate(every_reference_value_is_reproduced, file)};
  const int failures = cmocka_run_group_tests(tests, NULL, NULL);
  fclose(file);
  return failures;
}
