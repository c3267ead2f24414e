#include "study/campaign/tally.h"

#include "store/file.h"
#include "study/sample_mean.h"

/* D covers this share of the detections. The longest latency would grow with the trials, and the
   ring with it, whereas a later detection only costs the solver a restart. */
#define LATENCY_QUANTILE 0.999

static double sweep_factor(int step) {
  return pow(10, (SWEEP_FIRST + step) / 2.0);
}

bool tally_add_trial(DetectorTally *tally, Outcome outcome, const Finding *finding) {
  if (finding->latency > 0 && !latencies_add(&tally->latencies, finding->latency)) return false;
  tally->trials[outcome]++;
  tally->detected[outcome] += finding->latency > 0;
  tally->alarmed_early += finding->false_alarms > 0;
  for (int step = 0; step < SWEEP_STEPS && finding->score > sweep_factor(step); step++)
    tally->swept[step][outcome]++;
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
  latencies_free(&tally->latencies);
}

static json_int_t at_least(const long counts[OUTCOMES], Outcome least) {
  json_int_t sum = 0;
  for (Outcome outcome = least; outcome < OUTCOMES; outcome++) sum += counts[outcome];
  return sum;
}

/* With Wilson's 95% interval, which stays honest at 0% and 100%; null if there are no cases. */
static json_t *describe_share(json_int_t hits, json_int_t cases) {
  if (cases == 0) return json_null();
  const double n = (double)cases, share = (double)hits / n, z2 = NORMAL_QUANTILE * NORMAL_QUANTILE;
  const double centre = (share + z2 / (2 * n)) / (1 + z2 / n);
  const double half =
      NORMAL_QUANTILE * sqrt(share * (1 - share) / n + z2 / (4 * n * n)) / (1 + z2 / n);
  return json_pack("{sf sf sf}", "share", share, "low", hits ? centre - half : 0, "high",
                   hits < cases ? centre + half : 1);
}

static json_t *describe_recall(const DetectorTally *tally, Outcome least) {
  return describe_share(at_least(tally->detected, least), at_least(tally->trials, least));
}

/* Pairs of a latency and its count. */
static json_t *describe_latencies(const Latencies *latencies) {
  json_t *pairs = json_array();
  for (long d = 0; d < latencies->longest; d++)
    if (latencies->counts[d])
      json_array_append_new(pairs,
                            json_pack("[II]", (json_int_t)d + 1, (json_int_t)latencies->counts[d]));
  return pairs;
}

static json_t *describe_sweep(const DetectorTally *tally) {
  json_t *sweep = json_array();
  for (int step = 0; step < SWEEP_STEPS; step++)
    json_array_append_new(
        sweep, json_pack("{sf sI sI sI sI}", "factor", sweep_factor(step), "detected",
                         at_least(tally->swept[step], OUTCOME_MASKED), "harmful_detected",
                         at_least(tally->swept[step], OUTCOME_HARMFUL), "wrong_detected",
                         at_least(tally->swept[step], OUTCOME_WRONG), "false_alarms",
                         (json_int_t)tally->swept_false_alarms[step]));
  return sweep;
}

json_t *tally_describe(const DetectorTally *tally, bool whole_solves) {
  const json_int_t trials = at_least(tally->trials, OUTCOME_MASKED);
  const json_int_t detected = at_least(tally->detected, OUTCOME_MASKED);
  const json_int_t harmful_detected = at_least(tally->detected, OUTCOME_HARMFUL);
  json_t *description = json_pack(
      "{sI sI sI sI sI sI sI s{so so so} so so so so}", "trials", trials, "detected", detected,
      "harmful", at_least(tally->trials, OUTCOME_HARMFUL), "harmful_detected", harmful_detected,
      "wrong", at_least(tally->trials, OUTCOME_WRONG), "wrong_detected",
      at_least(tally->detected, OUTCOME_WRONG), "masked", (json_int_t)tally->trials[OUTCOME_MASKED],
      "recall", "all", describe_recall(tally, OUTCOME_MASKED), "harmful",
      describe_recall(tally, OUTCOME_HARMFUL), "wrong", describe_recall(tally, OUTCOME_WRONG),
      "precision", describe_share(detected, detected + tally->alarmed_early), "harmful_precision",
      describe_share(harmful_detected, detected + tally->alarmed_early), "never_detected",
      describe_share(trials - detected, trials), "latencies",
      describe_latencies(&tally->latencies));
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
  const double trials = (double)at_least(tally->trials, OUTCOME_MASKED);
  const double detected = (double)at_least(tally->detected, OUTCOME_MASKED);
  if (detected == 0) return false;

  /* The model takes no certain false alarm, so one verification that passes is added. */
  *profile =
      (Profile){.detected_share = detected / trials,
                .masked_share = (double)tally->trials[OUTCOME_MASKED] / trials,
                .false_alarm = (double)tally->false_alarms / ((double)tally->verifications + 1)};
  return latencies_fit(&tally->latencies, LATENCY_QUANTILE, 1, profile);
}
