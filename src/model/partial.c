/* The cost of partial detection, and the choice of D, k and M. */
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "model/model.h"
#include "model/search.h"

/* Where D is a choice, no more checkpoints than these are tried, which keeps the search short. */
enum { MAX_CHOSEN_CHECKPOINTS = 64 };
/* A solve that tries its newest checkpoint first spares a segment, but trusts that checkpoint after
   just D − 1 iterations. D is long enough if the late faults of that cost this share of a segment.
 */
static const double TRIAL_RISK = 0.1;

/* A fault at distance d from a verification has not shown with chance 1 − f + f·G(d), that is
   (1 − f)·(1 + f·G(d)/(1 − f)). The logarithms of the second factor are summed once, so that any
   Φ_j costs two look-ups. */
typedef struct {
  double hidden;   /* Σ_{d=1..n} log(1 + f·G(d)/(1 − f)) */
  double survival; /* Σ_{d=1..n} G(d) */
} Sums;

typedef struct {
  const Model *model;
  LatencyRange latencies;
  double rate;               /* f, of the faults that are ever detected */
  double log_no_fault;       /* log(1 − f) */
  double log_same_bits;      /* of the chance that no fault changes a bit of an iteration */
  double log_no_false_alarm; /* log(1 − P) */
  Sums *sums;                /* by n */
  long last;                 /* the last n; further terms vanish */
  int checkpoints;           /* k, of the plans that are being tried */
} Partial;

static bool prepare(Partial *partial, const Model *model) {
  const Profile *profile = &model->profile;
  const double rate = model->error_rate * profile->detected_share;
  Sums *sums = malloc((size_t)profile->latency * sizeof *sums);
  *partial = (Partial){.model = model,
                       .latencies = model_latencies(profile, model->latencies),
                       .rate = rate,
                       .log_no_fault = log1p(-rate),
                       .log_same_bits = log1p(-model->error_rate * (1 - profile->masked_share)),
                       .log_no_false_alarm = log1p(-profile->false_alarm),
                       .sums = sums};
  if (!sums) return false;
  sums[0] = (Sums){0};
  for (long d = 1; d < profile->latency; d++) {
    const double survival = model_survival(profile, d);
    if (survival < DBL_EPSILON) break;
    sums[d] = (Sums){sums[d - 1].hidden + log1p(rate * survival / (1 - rate)),
                     sums[d - 1].survival + survival};
    partial->last = d;
  }
  return true;
}

/* Over the distances from `start` + 1 to `start` + `segment`. */
static Sums window(const Partial *partial, long start, long segment) {
  const long last = partial->last, end = start + segment;
  const Sums low = partial->sums[start < last ? start : last];
  const Sums high = partial->sums[end < last ? end : last];
  return (Sums){high.hidden - low.hidden, high.survival - low.survival};
}

/* −log Φ_j, where Φ_j = (1 − P)·Π_{d=jM+1..(j+1)M} (1 − f + f·G(d)). */
static double hazard(const Partial *partial, long segment, int j) {
  return -(partial->log_no_false_alarm + (double)segment * partial->log_no_fault +
           window(partial, j * segment, segment).hidden);
}

/* ℓ: of a segment's faults, those still hidden `wait` iterations after its end. */
static double late_share(const Partial *partial, long segment, long wait) {
  return window(partial, wait, segment).survival / (double)segment;
}

/* The paper's: checkpoints, verifications, and the alarms that a rollback clears. */
static double rollback_overhead(const Partial *partial, long segment) {
  const Costs *costs = &partial->model->costs;
  const int k = partial->checkpoints;
  const double length = (double)segment;
  const double alarms = expm1(hazard(partial, segment, k - 1)); /* g */
  double runs = 1;                                              /* N_m */
  double earlier_runs = 0;                                      /* Σ_{i<m} N_i */
  for (int m = 1; m < k && isfinite(runs); m++) {
    earlier_runs += runs;
    runs *= exp(hazard(partial, segment, k - 1 - m));
  }
  const double redone = earlier_runs * costs->checkpoint +
                        (earlier_runs + runs) * (length + costs->verification) +
                        runs * costs->recovery;
  return (costs->checkpoint + costs->verification + alarms * redone) / length;
}

/* An alarm that no rollback clears is known as such once two runs of the k segments have had the
   same bits, which takes 2/s runs. After a false alarm the last of them is kept. */
static double replay_overhead(const Partial *partial, long segment, double late_rate) {
  const Costs *costs = &partial->model->costs;
  const double false_rate = partial->model->profile.false_alarm_rate;
  if (late_rate == 0 && false_rate == 0) return 0;
  const double k = partial->checkpoints, length = (double)segment;
  const double run =
      k * (length + costs->verification) + (k - 1) * costs->checkpoint + costs->recovery;
  const double runs = 2 * exp(-k * length * partial->log_same_bits);
  return run * (late_rate * runs + false_rate * (runs - 1));
}

/* Without the missed faults, whose cost no plan changes. */
static double overhead(const void *context, long segment) {
  const Partial *partial = context;
  const double late_rate =
      partial->rate * late_share(partial, segment, (partial->checkpoints - 1) * segment);
  double sum = rollback_overhead(partial, segment) + replay_overhead(partial, segment, late_rate);
  if (late_rate > 0) sum += (1 + sum) * expm1(late_rate * partial->model->profile.late_cost);
  return isnan(sum) ? INFINITY : sum; /* an overflow times a cost of 0 */
}

/* The segments for which some D of the range needs just k checkpoints; none if `high` < `low`. */
static void segments_for(LatencyRange latencies, int k, long *low, long *high) {
  *low = k == 1 || latencies.least == 1 ? 1 : (latencies.least - 2) / (k - 1) + 1;
  *high = k == 1 && latencies.least > 1 ? 0
          : k <= 2                      ? MODEL_MAX_SEGMENT
                                        : (latencies.most - 2) / (k - 2);
}

/* An alarm costs k segments, so no overhead is below (C + V)/M + f·k·M, for any M from 1 on. */
static double least_overhead(const Partial *partial, int k) {
  const Costs *costs = &partial->model->costs;
  const double redone = partial->rate * k;
  return fmax(redone, 2 * sqrt(redone * (costs->checkpoint + costs->verification)));
}

/* The overhead jumps wherever k does, so the segments of each k are searched alone. */
static Prediction best_plan(Partial *partial, long given, int max_checkpoints, double *least) {
  const LatencyRange latencies = partial->latencies;
  const bool chosen = latencies.least < latencies.most;
  const int fewest = model_checkpoints(latencies.least, given ? given : MODEL_MAX_SEGMENT);
  int most = model_checkpoints(latencies.most, given ? given : 1);
  Prediction best = {0};

  if (max_checkpoints && most > max_checkpoints) most = max_checkpoints;
  if (chosen && most > MAX_CHOSEN_CHECKPOINTS) most = MAX_CHOSEN_CHECKPOINTS;
  *least = INFINITY;
  for (int k = fewest; k <= most && least_overhead(partial, k) <= *least; k++) {
    long low = given, high = given;
    if (!given) segments_for(latencies, k, &low, &high);
    if (high < low) continue;
    partial->checkpoints = k;
    const long uneven = partial->model->profile.late_cost > 0 ? partial->last : 0;
    const long segment = search_segment(overhead, partial, low, high, uneven);
    const double value = overhead(partial, segment);
    if (best.segment && !(value < *least)) continue;
    best = (Prediction){.segment = segment, .checkpoints = k};
    *least = value;
  }
  return best;
}

/* Every D with the plan's k runs the paper's protocol alike. This is the least that is also safe
   for a solve that tries its newest checkpoint. */
static int choose_latency(const Partial *partial, Prediction plan) {
  const long segment = plan.segment, wait = (plan.checkpoints - 1) * segment;
  const double bearable = TRIAL_RISK * (double)segment;
  long low = wait - segment + 2, high = wait + 1;
  if (low < partial->latencies.least) low = partial->latencies.least;
  if (high > partial->latencies.most) high = partial->latencies.most;
  while (low < high) {
    const long middle = (low + high) / 2;
    const double more = late_share(partial, segment, middle - 1) - plan.late_share;
    if (more * partial->model->profile.late_cost <= bearable)
      high = middle;
    else
      low = middle + 1;
  }
  return (int)high;
}

bool model_partial(const Model *model, long segment, int max_checkpoints, Prediction *prediction) {
  const Profile *profile = &model->profile;
  Partial partial;
  double least = INFINITY;

  *prediction = (Prediction){.slowdown = INFINITY};
  if (!prepare(&partial, model)) return false;
  Prediction plan = best_plan(&partial, segment, max_checkpoints, &least);
  if (plan.segment) {
    const double missed_rate = model->error_rate * (1 - profile->detected_share);
    plan.slowdown = (1 + least) * exp(missed_rate * profile->missed_cost);
    plan.late_share = late_share(&partial, plan.segment, (plan.checkpoints - 1) * plan.segment);
    plan.latency = choose_latency(&partial, plan);
    *prediction = plan;
  }
  free(partial.sums);
  return true;
}
