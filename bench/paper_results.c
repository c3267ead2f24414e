/* Prints, as CSV, the results behind the figures that bench/paper draws. The paper gives its
   iterations, recall and latencies, but no costs: with these, its crossing of the two modes falls
   within the rates that it shows. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "study/simulator.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum {
  FORMAT_VERSION = 1,
  ITERATIONS = 100000,
  DEFAULT_RUNS = 40,
  LATENCY = 70,
  OTHER_LATENCY = 80
};
static const double RECALL = 0.4;
static const Costs COSTS = {3, 3, 1, MODEL_STORED_ATTEMPTS};
static const double RATES[] = {1e-4, 1e-3, 3e-3, 1e-2};
/* Curves end here, where a simulation would take long and tell nothing. */
static const double MAX_SLOWDOWN = 12;

static void fail(void) {
  fputs("paper_results: out of memory\n", stderr);
  exit(EXIT_FAILURE);
}

/* A segment of 0 is the best one. With no runs, the row holds the prediction alone. */
static void row(const char *figure, Mode mode, double rate, long latency, long segment, long runs) {
  const Model model = {
      rate, {.recall = RECALL, .latency = (int)latency, .detected_share = 1}, COSTS};
  Prediction prediction = model_replicate(&model, segment);
  if (mode == MODE_PARTIAL && !model_partial(&model, segment, 0, &prediction)) fail();
  if (runs && prediction.slowdown > MAX_SLOWDOWN) return;

  printf("%d,%s,%s,%.6g,%ld,%ld,%d,%.8g,", FORMAT_VERSION, figure, simulator_mode_names[mode], rate,
         latency, prediction.segment, prediction.checkpoints, prediction.slowdown);
  if (!runs) {
    puts(",,");
    return;
  }
  static uint64_t seed; /* one for each point, so that their errors are independent */
  const Simulation simulation = {.model = model,
                                 .later_error_rate = -1,
                                 .mode = mode,
                                 .segment = prediction.segment,
                                 .iterations = ITERATIONS,
                                 .runs = runs,
                                 .seed = ++seed};
  SimulationResult result;
  if (!simulator_run(&simulation, &result)) fail();
  printf("%.8g,%.3g,%.8g\n", result.slowdown, result.half_width, result.faults);
}

static double ladder(double lowest, int steps_a_decade, int step) {
  return lowest * pow(10, (double)step / steps_a_decade);
}

/* About a quarter more. */
static long next_whole(long value) {
  return value + (value + 3) / 4;
}

int main(int count, char *words[]) {
  const long runs = count > 1 ? strtol(words[1], NULL, 10) : DEFAULT_RUNS;
  if (count > 2 || runs < 2) {
    fputs("usage: paper_results [RUNS], with at least 2 runs for each simulated point\n", stderr);
    return 2;
  }
  puts("version,figure,mode,error_rate,latency,segment,checkpoints,predicted,slowdown,half_width,"
       "faults");
  for (int step = 0; step <= 17; step++) {
    row("model", MODE_PARTIAL, ladder(1e-6, 4, step), LATENCY, 0, runs);
    row("model", MODE_PARTIAL, ladder(1e-6, 4, step), OTHER_LATENCY, 0, runs);
  }
  for (size_t i = 0; i < COUNT(RATES); i++) {
    for (long segment = 2; segment <= 500; segment = next_whole(segment))
      row("segment", MODE_PARTIAL, RATES[i], LATENCY, segment, runs);
    for (long latency = 1; latency <= 300; latency = next_whole(latency))
      row("latency", MODE_PARTIAL, RATES[i], latency, 0, runs);
  }
  for (int step = 0; step <= 6; step++)
    for (long segment = 2; segment <= 1000; segment = next_whole(segment))
      row("replication", MODE_REPLICATE, ladder(1e-4, 2, step), 1, segment, runs);
  for (int step = 0; step <= 48; step++) {
    const double rate = ladder(3e-5, 12, step);
    row("map", MODE_REPLICATE, rate, 1, 0, 0);
    for (long latency = 1; latency <= 1000; latency = next_whole(latency))
      row("map", MODE_PARTIAL, rate, latency, 0, 0);
  }
  return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
