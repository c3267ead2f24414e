#include "protect/rate.h"

#include <math.h>

static const double LOWEST_RATE = 0x1p-24;

/* These were tuned in the simulator, for the least loss against the best fixed plan at rates from
   1e-4 to 2e-2, under a bound of 2% on the cost of a fault-free solve of 2,000 iterations. */
/* The prior's weight on each rung. What is left goes to the lowest: a healthy machine. */
static const double PRIOR_PER_RUNG = 0.007;
/* The chance that the rate jumps to any rung: for each iteration, and for each expected fault,
   since bursts end sooner than calms. */
static const double JUMPS_PER_ITERATION = 3e-5;
static const double JUMPS_PER_FAULT = 0.01;
/* The iterations that an estimate looks ahead, a typical short segment. */
static const double HORIZON = 24;

/* e^(−rate·exposure) − 1 on every rung, from one exponential: (1 + x)² − 1 = x·(2 + x). */
static void quiet_less_one(double exposure, double values[RATE_RUNGS]) {
  values[0] = expm1(-LOWEST_RATE * exposure);
  for (int rung = 1; rung < RATE_RUNGS; rung++)
    values[rung] = values[rung - 1] * (2 + values[rung - 1]);
}

RateBelief rate_prior(void) {
  RateBelief belief = {.weights = {1 - (RATE_RUNGS - 1) * PRIOR_PER_RUNG}};
  for (int rung = 1; rung < RATE_RUNGS; rung++) belief.weights[rung] = PRIOR_PER_RUNG;
  return belief;
}

static void allow_jump(RateBelief *belief, double iterations) {
  double rate = LOWEST_RATE, moved = 0;
  for (int rung = 0; rung < RATE_RUNGS; rung++) {
    const double jumps = iterations * (JUMPS_PER_ITERATION + JUMPS_PER_FAULT * rate);
    const double leaving = belief->weights[rung] * jumps / (1 + jumps);
    belief->weights[rung] -= leaving;
    moved += leaving;
    rate *= 2;
  }
  for (int rung = 0; rung < RATE_RUNGS; rung++) belief->weights[rung] += moved / RATE_RUNGS;
}

void rate_observe(RateBelief *belief, double length, int clean, int struck, double share) {
  double quiet[RATE_RUNGS], total = 0;
  RateBelief next = *belief;
  allow_jump(&next, length * (clean + struck));
  quiet_less_one(length * share, quiet);
  for (int rung = 0; rung < RATE_RUNGS; rung++) {
    for (int i = 0; i < clean; i++) next.weights[rung] *= 1 + quiet[rung];
    for (int i = 0; i < struck; i++) next.weights[rung] *= -quiet[rung];
    total += next.weights[rung];
  }
  /* What no rate explains, such as an alarm from a detector said to see nothing, teaches nothing.
   */
  if (!(total > 0)) return;
  for (int rung = 0; rung < RATE_RUNGS; rung++) belief->weights[rung] = next.weights[rung] / total;
}

/* The one rate with the believed chance of a quiet horizon. The mean rate would be ruled by the
   highest rungs, though a segment can be lost only once. */
double rate_estimate(const RateBelief *belief) {
  double quiet[RATE_RUNGS], mean = 0;
  quiet_less_one(HORIZON, quiet);
  for (int rung = 0; rung < RATE_RUNGS; rung++) mean += belief->weights[rung] * quiet[rung];
  return -expm1(log1p(mean) / HORIZON);
}
