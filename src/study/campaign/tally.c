#include "study/campaign/tally.h"

#include <float.h>

#include "store/file.h"
#include "study/measure/delays.h"

bool tally_add_trial(DetectorTally *tally, const TableRow *row, const Finding *finding) {
  if (finding->latency > 0 && !latencies_add(&tally->latencies, finding->latency)) return false;
  if (finding->latency == 0) tally->missed_error = fmax(tally->missed_error, row->error);
  tally->trials[row->outcome]++;
  tally->detected[row->outcome] += finding->latency > 0;
  tally->alarmed_early += finding->false_alarms > 0;
  for (int step = 0; step < SWEEP_STEPS; step++)
    tally->swept[step][row->outcome] += finding->swept[step];
  return true;
}

static void add_if_known(SampleMean *mean, const json_t *number) {
  if (json_is_number(number)) sample_mean_add(mean, json_number_value(number));
}

void tally_add_fault_free(DetectorTally *tally, const json_t *baseline) {
  const json_t *swept = json_object_get(baseline, "swept_false_alarms");
  const json_t *thresholds = json_object_get(baseline, "thresholds");
  const double least = json_number_value(json_array_get(thresholds, 0));

  for (size_t step = 0; step < SWEEP_STEPS; step++)
    tally->swept_false_alarms[step] += (long)json_integer_value(json_array_get(swept, step));
  tally->verifications += (long)json_array_size(json_object_get(baseline, "scores"));
  tally->false_alarms += (long)json_integer_at(baseline, "false_alarms");
  if (least > 0 && (least < tally->least_threshold || tally->least_threshold == 0))
    tally->least_threshold = least;
  tally->largest_threshold =
      fmax(tally->largest_threshold, json_number_value(json_array_get(thresholds, 1)));
  add_if_known(&tally->cost, json_object_get(baseline, "cost"));
  add_if_known(&tally->step_cost, json_object_get(baseline, "step_cost"));
  delays_add_json(&tally->delays, json_object_get(baseline, "delays"));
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

static json_t *describe_point(double factor, double threshold, const long detected[OUTCOMES],
                              long false_alarms) {
  return json_pack("{sf so sI sI sI sI}", "factor", factor, "threshold",
                   json_number_if(threshold > 0, threshold), "detected",
                   at_least(detected, OUTCOME_MASKED), "harmful_detected",
                   at_least(detected, OUTCOME_HARMFUL), "wrong_detected",
                   at_least(detected, OUTCOME_WRONG), "false_alarms", (json_int_t)false_alarms);
}

/* The campaign's own result has the factor 1. A threshold that tunes itself is `fixed` at 0, and
   the factors then refer to the middle of its range. */
static json_t *describe_sweep(const DetectorTally *tally, int steps, double fixed) {
  const double middle = sqrt(tally->least_threshold) * sqrt(tally->largest_threshold);
  const double unit = fixed > 0 ? fixed : middle > 0 ? middle : 1;
  json_t *sweep = json_array();
  size_t below = 0;

  for (int step = 0; step < steps; step++) {
    const double threshold = sweep_threshold(step), factor = fmin(threshold / unit, DBL_MAX);
    below += factor < 1;
    if (factor != 1)
      json_array_append_new(sweep, describe_point(factor, threshold, tally->swept[step],
                                                  tally->swept_false_alarms[step]));
  }
  json_array_insert_new(sweep, below,
                        describe_point(1, fixed, tally->detected, tally->false_alarms));
  return sweep;
}

json_t *tally_describe_solves(const DetectorTally *tally, const Roster *roster, double threshold) {
  if (threshold == 0 && tally->least_threshold == tally->largest_threshold)
    threshold = tally->least_threshold;
  json_t *description =
      json_pack("{sI sI so so so so so}", "verifications", (json_int_t)tally->verifications,
                "false_alarms", (json_int_t)tally->false_alarms, "false_alarm_rate",
                describe_share(tally->false_alarms, tally->verifications), "verification_cost",
                json_number_if(tally->cost.count, tally->cost.mean), "step_cost",
                json_number_if(tally->step_cost.count, tally->step_cost.mean), "threshold",
                json_number_if(threshold > 0, threshold), "sweep",
                describe_sweep(tally, roster_sweep_steps(roster), threshold));
  /* The first version recorded no thresholds, and null would say that they tune themselves. */
  if (roster->version == 1 && threshold == 0) json_object_del(description, "threshold");
  return description;
}

json_t *tally_describe(const DetectorTally *tally, const Roster *roster) {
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
  if (roster->version > 1)
    json_object_set_new(description, "missed_error", json_real(fmin(tally->missed_error, DBL_MAX)));
  return description;
}

bool tally_profile(const DetectorTally *tally, Profile *profile) {
  const Evidence evidence = {.flips = (long)at_least(tally->trials, OUTCOME_MASKED),
                             .masked = tally->trials[OUTCOME_MASKED],
                             .latencies = tally->latencies,
                             .delays = tally->delays};
  if (tally->latencies.total == 0 || !evidence_fit(&evidence, profile)) return false;
  /* Without protected solves only the watchers tell of false alarms. The model takes no certain
     one, so one verification that passes is added. */
  if (tally->delays.flips == 0)
    profile->false_alarm = (double)tally->false_alarms / ((double)tally->verifications + 1);
  return true;
}
