#include "study/campaign/tally.h"

#include <stdlib.h>
#include <string.h>

#include "model/model.h"
#include "store/file.h"

/* The normal law's 97.5% point. */
#define Z_95 1.959963984540054
/* D covers this share of the detections. The longest latency would grow with the trials, and the
   ring with it, whereas a later detection only costs the solver a restart. */
#define LATENCY_QUANTILE 0.999

static double sweep_factor(int step) {
  return pow(10, (SWEEP_FIRST + step) / 2.0);
}

bool tally_add_trial(DetectorTally *tally, Effect effect, const Finding *finding) {
  if (finding->latency > tally->longest) {
    long *grown = realloc(tally->latencies, (size_t)finding->latency * sizeof *grown);
    if (!grown) return false;
    memset(grown + tally->longest, 0, (size_t)(finding->latency - tally->longest) * sizeof *grown);
    tally->latencies = grown;
    tally->longest = finding->latency;
  }
  tally->trials[effect]++;
  tally->detected[effect] += finding->latency > 0;
  if (finding->latency > 0) tally->latencies[finding->latency - 1]++;
  tally->alarmed_early += finding->false_alarms > 0;
  for (int step = 0; step < SWEEP_STEPS && finding->score > sweep_factor(step); step++)
    tally->swept[step][effect]++;
  return true;
}

void tally_add_fault_free(DetectorTally *tally, const json_t *baseline) {
  const json_t *scores = json_object_get(baseline, "scores");
  const json_t *cost = json_object_get(baseline, "cost");
  for (size_t i = 0; i < json_array_size(scores); i++) {
    const double score = json_number_value(json_array_get(scores, i));
    for (int step = 0; step < SWEEP_STEPS && score > sweep_factor(step); step++)
      tally->swept_false_alarms[step]++;
  }
  tally->verifications += (long)json_array_size(scores);
  tally->false_alarms += (long)json_integer_value(json_object_get(baseline, "false_alarms"));
  tally->cost_sum += json_number_value(cost);
  tally->costs += json_is_number(cost);
}

void tally_free(DetectorTally *tally) {
  free(tally->latencies);
}

static json_int_t at_least(const long counts[EFFECTS], Effect least) {
  json_int_t sum = 0;
  for (Effect effect = least; effect < EFFECTS; effect++) sum += counts[effect];
  return sum;
}

/* With Wilson's 95% interval, which stays honest at 0% and 100%; null if there are no cases. */
static json_t *describe_share(json_int_t hits, json_int_t cases) {
  if (cases == 0) return json_null();
  const double n = (double)cases, share = (double)hits / n, z2 = Z_95 * Z_95;
  const double centre = (share + z2 / (2 * n)) / (1 + z2 / n);
  const double half = Z_95 * sqrt(share * (1 - share) / n + z2 / (4 * n * n)) / (1 + z2 / n);
  return json_pack("{sf sf sf}", "share", share, "low", hits ? centre - half : 0, "high",
                   hits < cases ? centre + half : 1);
}

static json_t *describe_recall(const DetectorTally *tally, Effect least) {
  return describe_share(at_least(tally->detected, least), at_least(tally->trials, least));
}

/* Pairs of a latency and its count. */
static json_t *describe_latencies(const DetectorTally *tally) {
  json_t *pairs = json_array();
  for (long d = 0; d < tally->longest; d++)
    if (tally->latencies[d])
      json_array_append_new(pairs,
                            json_pack("[II]", (json_int_t)d + 1, (json_int_t)tally->latencies[d]));
  return pairs;
}

static json_t *describe_sweep(const DetectorTally *tally) {
  json_t *sweep = json_array();
  for (int step = 0; step < SWEEP_STEPS; step++)
    json_array_append_new(sweep,
                          json_pack("{sf sI sI sI sI}", "factor", sweep_factor(step), "detected",
                                    at_least(tally->swept[step], EFFECT_MASKED), "harmful_detected",
                                    at_least(tally->swept[step], EFFECT_HARMFUL), "wrong_detected",
                                    at_least(tally->swept[step], EFFECT_WRONG), "false_alarms",
                                    (json_int_t)tally->swept_false_alarms[step]));
  return sweep;
}

json_t *tally_describe(const DetectorTally *tally, bool whole_solves) {
  const json_int_t trials = at_least(tally->trials, EFFECT_MASKED);
  const json_int_t detected = at_least(tally->detected, EFFECT_MASKED);
  const json_int_t harmful_detected = at_least(tally->detected, EFFECT_HARMFUL);
  json_t *description = json_pack(
      "{sI sI sI sI sI sI sI s{so so so} so so so so}", "trials", trials, "detected", detected,
      "harmful", at_least(tally->trials, EFFECT_HARMFUL), "harmful_detected", harmful_detected,
      "wrong", at_least(tally->trials, EFFECT_WRONG), "wrong_detected",
      at_least(tally->detected, EFFECT_WRONG), "masked", (json_int_t)tally->trials[EFFECT_MASKED],
      "recall", "all", describe_recall(tally, EFFECT_MASKED), "harmful",
      describe_recall(tally, EFFECT_HARMFUL), "wrong", describe_recall(tally, EFFECT_WRONG),
      "precision", describe_share(detected, detected + tally->alarmed_early), "harmful_precision",
      describe_share(harmful_detected, detected + tally->alarmed_early), "never_detected",
      describe_share(trials - detected, trials), "latencies", describe_latencies(tally));
  if (whole_solves)
    json_object_update_new(
        description,
        json_pack("{sI sI so so so}", "verifications", (json_int_t)tally->verifications,
                  "false_alarms", (json_int_t)tally->false_alarms, "false_alarm_rate",
                  describe_share(tally->false_alarms, tally->verifications), "verification_cost",
                  json_number_or_null(tally->cost_sum / (double)tally->costs), "sweep",
                  describe_sweep(tally)));
  return description;
}

bool tally_profile(const DetectorTally *tally, Profile *profile) {
  const double trials = (double)at_least(tally->trials, EFFECT_MASKED);
  const double detected = (double)at_least(tally->detected, EFFECT_MASKED);
  if (detected == 0) return false;

  /* The model takes no certain false alarm, so one verification that passes is added. */
  *profile =
      (Profile){.recall = fmax((double)tally->latencies[0], 1) / detected,
                .survival = malloc((size_t)tally->longest * sizeof(double)),
                .detected_share = detected / trials,
                .masked_share = (double)tally->trials[EFFECT_MASKED] / trials,
                .false_alarm = (double)tally->false_alarms / ((double)tally->verifications + 1)};
  if (!profile->survival) return false;
  long shown = 0;
  while ((double)shown < LATENCY_QUANTILE * detected && profile->latency < MODEL_MAX_LATENCY) {
    profile->survival[profile->latency] = 1 - (double)shown / detected;
    shown += tally->latencies[profile->latency++];
  }
  return true;
}
