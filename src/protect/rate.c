#include "protect/rate.h"

#include <math.h>

static const double LOWEST_RATE = 0x1p-24;

/* These were tuned in the simulator, for the least loss against the best fixed plan at rates from
   1e-4 to 2e-2, under a bound of 2% on the cost of a fault-free solve of 2,000 iterations. */
/* The prior's weight on each candidate rate. What is left goes to the lowest: a healthy machine. */
static const double PRIOR_PER_CANDIDATE = 0.007;
/* The chance that the rate jumps to any candidate: for each iteration, and for each expected fault,
   since a high rate tends not to last. */
static const double JUMPS_PER_ITERATION = 3e-5;
static const double JUMPS_PER_FAULT = 0.01;
/* The iterations that an estimate looks ahead, a typical short segment. */
static const double HORIZON = 24;

/* e^(−rate·exposure) − 1 for every candidate, from one exponential: (1 + x)² − 1 = x·(2 + x). */
static void no_fault_less_one(double exposure, double values[RATE_CANDIDATES]) {
  values[0] = expm1(-LOWEST_RATE * exposure);
  for (int i = 1; i < RATE_CANDIDATES; i++) values[i] = values[i - 1] * (2 + values[i - 1]);
}

RateBelief rate_prior(void) {
  RateBelief belief = {.weights = {1 - (RATE_CANDIDATES - 1) * PRIOR_PER_CANDIDATE}};
  for (int i = 1; i < RATE_CANDIDATES; i++) belief.weights[i] = PRIOR_PER_CANDIDATE;
  return belief;
}

static void allow_jump(RateBelief *belief, double iterations) {
  double rate = LOWEST_RATE, moved = 0;
  for (int i = 0; i < RATE_CANDIDATES; i++) {
    const double jumps = iterations * (JUMPS_PER_ITERATION + JUMPS_PER_FAULT * rate);
    const double leaving = belief->weights[i] * jumps / (1 + jumps);
    belief->weights[i] -= leaving;
    moved += leaving;
    rate *= 2;
  }
  for (int i = 0; i < RATE_CANDIDATES; i++) belief->weights[i] += moved / RATE_CANDIDATES;
}

void rate_observe(RateBelief *belief, double length, int clean, int struck, double share) {
  double no_fault[RATE_CANDIDATES], total = 0;
  RateBelief next = *belief;
  allow_jump(&next, length * (clean + struck));
  no_fault_less_one(length * share, no_fault);
  for (int i = 0; i < RATE_CANDIDATES; i++) {
    for (int run = 0; run < clean; run++) next.weights[i] *= 1 + no_fault[i];
    for (int run = 0; run < struck; run++) next.weights[i] *= -no_fault[i];
    total += next.weights[i];
  }
  /* What no rate explains, such as an alarm from a detector said to see nothing, is ignored. */
  if (!(total > 0)) return;
  for (int i = 0; i < RATE_CANDIDATES; i++) belief->weights[i] = next.weights[i] / total;
}

/* The one rate with the believed chance of no fault in HORIZON iterations. The mean rate would be
   ruled by the highest candidates, though a segment can be lost only once. */
double rate_estimate(const RateBelief *belief) {
  double no_fault[RATE_CANDIDATES], mean = 0;
  no_fault_less_one(HORIZON, no_fault);
  for (int i = 0; i < RATE_CANDIDATES; i++) mean += belief->weights[i] * no_fault[i];
  return -expm1(log1p(mean) / HORIZON);
}
