#include "model/model.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

const Costs MODEL_TYPICAL_COSTS = {
    .checkpoint = 1, .recovery = 1, .verification = 1.5, .digest = 0.5};

int model_latency_at_risk(double recall, double risk) {
  /* Where (1 − θ)^d equals the risk, as 0.1^6 does 1e-6, rounding must not add an iteration. */
  const double slack = 1e-9;
  const double latency = ceil(log(risk) / log1p(-recall) - slack);
  return (int)fmin(fmax(latency, 1), MODEL_MAX_LATENCY + 1);
}

double model_survival(const Profile *profile, long distance) {
  if (distance <= 0) return 1;
  if (distance >= profile->latency) return 0;
  if (profile->survival) return profile->survival[distance];
  return pow(1 - profile->recall, (double)distance);
}

int model_checkpoints(int latency, long segment) {
  return latency <= 1 ? 1 : (int)((latency - 2) / segment) + 2;
}

/* ---- The search for the best segment ---- */

/* Slowdown less its constant part, which would drown the differences between long segments. */
typedef double (*Overhead)(const void *context, long segment);

/* The minimum of an overhead that falls and then rises on [low, high]. It is bracketed by doubling
   from the low end, since long segments overflow and the best one is usually short. */
static long best_segment(Overhead overhead, const void *context, long low, long high) {
  long middle = low;
  double least = overhead(context, middle);
  while (middle < high) {
    const long next = middle > high / 2 ? high : 2 * middle;
    const double value = overhead(context, next);
    if (!(value < least)) {
      high = next - 1;
      break;
    }
    low = middle + 1;
    middle = next;
    least = value;
  }
  while (low < high) {
    const bool above = high - middle > middle - low;
    const long probe = above ? middle + (high - middle + 1) / 2 : middle - (middle - low + 1) / 2;
    const double value = overhead(context, probe);
    if (value < least) {
      if (above) low = middle + 1;
      if (!above) high = middle - 1;
      middle = probe;
      least = value;
    } else if (above) {
      high = probe - 1;
    } else {
      low = probe + 1;
    }
  }
  return middle;
}

/* ---- Partial detection ---- */

/* A fault at distance d from a verification has not shown with chance 1 − f + f·G(d), that is
   (1 − f)·(1 + f·G(d)/(1 − f)). The logarithms of the second factor are summed once, so that any
   Φ_j costs two look-ups. */
typedef struct {
  const Model *model;
  double log_no_fault;       /* log(1 − f) */
  double log_no_false_alarm; /* log(1 − P) */
  double *hidden;            /* hidden[n] = Σ_{d=1..n} log(1 + f·G(d)/(1 − f)) */
  long last;                 /* the last n of `hidden`; further terms vanish */
} Partial;

static bool partial_prepare(Partial *partial, const Model *model) {
  const Profile *profile = &model->profile;
  const double rate = model->error_rate * profile->detected_share;
  *partial = (Partial){.model = model,
                       .log_no_fault = log1p(-rate),
                       .log_no_false_alarm = log1p(-profile->false_alarm),
                       .hidden = malloc((size_t)profile->latency * sizeof(double))};
  if (!partial->hidden) return false;
  partial->hidden[0] = 0;
  for (long distance = 1; distance < profile->latency; distance++) {
    const double survival = model_survival(profile, distance);
    if (survival < DBL_EPSILON) break;
    partial->hidden[distance] = partial->hidden[distance - 1] + log1p(rate * survival / (1 - rate));
    partial->last = distance;
  }
  return true;
}

static double partial_hidden(const Partial *partial, long distance) {
  return partial->hidden[distance < partial->last ? distance : partial->last];
}

/* −log Φ_j, where Φ_j = (1 − P)·Π_{d=jM+1..(j+1)M} (1 − f + f·G(d)). */
static double partial_hazard(const Partial *partial, long segment, int j) {
  return -(partial->log_no_false_alarm + (double)segment * partial->log_no_fault +
           (partial_hidden(partial, (j + 1) * segment) - partial_hidden(partial, j * segment)));
}

static double partial_overhead(const void *context, long segment) {
  const Partial *partial = context;
  const Costs *costs = &partial->model->costs;
  const int k = model_checkpoints(partial->model->profile.latency, segment);
  const double length = (double)segment;
  const double alarms = expm1(partial_hazard(partial, segment, k - 1)); /* g */
  double runs = 1;                                                      /* N_m */
  double earlier_runs = 0;                                              /* Σ_{i<m} N_i */
  for (int m = 1; m < k && isfinite(runs); m++) {
    earlier_runs += runs;
    runs *= exp(partial_hazard(partial, segment, k - 1 - m));
  }
  const double redone = earlier_runs * costs->checkpoint +
                        (earlier_runs + runs) * (length + costs->verification) +
                        runs * costs->recovery;
  const double overhead = (costs->checkpoint + costs->verification + alarms * redone) / length;
  return isnan(overhead) ? INFINITY : overhead; /* an overflow times a cost of 0 */
}

/* The overhead jumps wherever k does, so each run of segments with one k is searched alone. */
static long partial_best_segment(const Partial *partial, int max_checkpoints) {
  const int latency = partial->model->profile.latency;
  long best = 0;
  double least = INFINITY;
  for (long high = MODEL_MAX_SEGMENT; high >= 1;) {
    const int k = model_checkpoints(latency, high);
    if (max_checkpoints && k > max_checkpoints) break;
    const long low = k == 1 ? 1 : (latency - 2) / (k - 1) + 1;
    const long segment = best_segment(partial_overhead, partial, low, high);
    const double overhead = partial_overhead(partial, segment);
    if (!best || overhead < least) {
      best = segment;
      least = overhead;
    }
    high = low - 1;
  }
  return best;
}

bool model_partial(const Model *model, long segment, int max_checkpoints, Prediction *prediction) {
  Partial partial;
  *prediction = (Prediction){.slowdown = INFINITY};
  if (!partial_prepare(&partial, model)) return false;
  if (!segment) segment = partial_best_segment(&partial, max_checkpoints);
  if (segment) {
    const int k = model_checkpoints(model->profile.latency, segment);
    if (!max_checkpoints || k <= max_checkpoints)
      *prediction = (Prediction){segment, k, 1 + partial_overhead(&partial, segment)};
  }
  free(partial.hidden);
  return true;
}

/* ---- Replication ---- */

/* An attempt is clean with chance s = (1 − f)^M, so two clean ones take 2/s attempts. */
static double replicate_overhead(const void *context, long segment) {
  const Model *model = context;
  const Costs *costs = &model->costs;
  const bool stored = costs->digest < 0;
  const double each_attempt = stored ? costs->checkpoint : costs->digest;
  const double last_attempt = stored ? 0 : costs->checkpoint;
  const double rate = model->error_rate * (1 - model->profile.masked_share);
  const double length = (double)segment;
  const double spoilt = 2 * expm1(-length * log1p(-rate)); /* 2/s − 2 */
  return (2 * each_attempt + costs->recovery + last_attempt +
          spoilt * (costs->recovery + length + each_attempt)) /
         length;
}

Prediction model_replicate(const Model *model, long segment) {
  if (!segment) segment = best_segment(replicate_overhead, model, 1, MODEL_MAX_SEGMENT);
  return (Prediction){segment, 1, 2 + replicate_overhead(model, segment)};
}
