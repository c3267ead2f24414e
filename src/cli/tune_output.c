#include "cli/tune_output.h"

#include <float.h>

#include "cli/json_table.h"
#include "cli/model_options.h"
#include "store/file.h"
#include "study/simulator.h"

enum { CSV_VERSION = 1 };

/* E[X] = Σ_{d≥0} G(d) */
static double mean_latency(const Profile *profile) {
  double sum = 0;
  for (int d = 0; d < profile->latency; d++) sum += model_survival(profile, d);
  return sum;
}

/* A new string: the options that select the detector and its threshold. */
static json_t *detector_options(DetectorSetting detector) {
  if (detector.threshold == 0) return json_sprintf("-ksp_rpcg_detector %s", detector.name);
  return json_sprintf("-ksp_rpcg_detector %s -ksp_rpcg_threshold %.*g", detector.name, DBL_DIG,
                      detector.threshold);
}

/* A new string: the options with which a solve runs as the point's did. */
static json_t *plan_options(const Protection *protection) {
  const Prediction *plan = &protection->plan;
  if (protection->mode == MODE_REPLICATE)
    return json_sprintf("-ksp_rpcg_mode replicate -ksp_rpcg_segment %ld", plan->segment);
  json_t *detector = detector_options(protection->detector);
  json_t *options =
      json_sprintf("%s -ksp_rpcg_mode partial -ksp_rpcg_segment %ld -ksp_rpcg_latency %d",
                   json_string_value(detector), plan->segment, plan->latency);
  json_decref(detector);
  return options;
}

static void print_point(const TuningPoint *point, bool best) {
  const Protection *protection = &point->protection;
  const Profile *profile = &protection->model.profile;
  const Prediction *plan = &protection->plan;
  char threshold[32] = "its own";

  if (protection->detector.threshold > 0)
    (void)snprintf(threshold, sizeof threshold, "%g", protection->detector.threshold);
  if (protection->mode == MODE_REPLICATE)
    printf("%-55s %6ld %5s", "replication", plan->segment, "");
  else if (profile->detected_share == 0)
    printf("%-10s %7.1f%% %7s %7s %8s %10.2g %6ld %5d", threshold, 0.0, "-", "-", "-",
           profile->false_alarm_rate, plan->segment, plan->latency);
  else
    printf("%-10s %7.1f%% %6.1f%% %7.2f %8d %10.2g %6ld %5d", threshold,
           100 * profile->detected_share, 100 * profile->recall, mean_latency(profile),
           profile->latency, profile->false_alarm_rate, plan->segment, plan->latency);
  printf(" %10.3f", plan->slowdown);
  if (point->solves) printf(" %9.3f %6.3f", point->measured, point->half_width);
  if (point->failures) printf("  %ld not converged", point->failures);
  printf("%s\n", best ? "  best" : "");
}

/* Whether the best of several given thresholds is the least or the largest of them. */
static bool best_is_at_an_end(const Tuning *tuning) {
  const double best = tuning->best->protection.detector.threshold;
  int below = 0, above = 0;
  for (int i = 0; i < tuning->count; i++) {
    const double threshold = tuning->points[i].protection.detector.threshold;
    below += threshold > 0 && threshold < best;
    above += threshold > best;
  }
  return tuning->best->protection.mode == MODE_PARTIAL && best > 0 && !below != !above;
}

static void print_options(json_t *options, const char *ending) {
  printf("  %s%s", json_string_value(options), ending);
  json_decref(options);
}

void tuning_print(const Tuning *tuning, const char *profile) {
  const Protection *best = &tuning->best->protection;
  const Costs *costs = &tuning->costs;

  printf("%s at %g faults an iteration; checkpoint %.2f, recovery %.2f, verification %.2f, "
         "digest %.2f\n\n",
         best->detector.name, best->model.error_rate, costs->checkpoint, costs->recovery,
         costs->verification, costs->digest);
  printf("%-27s %16s %10s %12s %27s\n", "", "latency    ", "false", "",
         "slowdown, in counted costs");
  printf("%-10s %8s %7s %7s %8s %10s %6s %5s %10s %9s %6s\n", "threshold", "detected", "prompt",
         "mean", "longest", "alarms", "M", "D", "predicted", "measured", "+-");
  for (int i = 0; i < tuning->count; i++)
    print_point(&tuning->points[i], &tuning->points[i] == tuning->best);

  if (tuning->step_cost > 0)
    printf("The detector's step adds %.0f%% to each iteration, which its slowdowns include.\n",
           100 * tuning->step_cost);
  printf("\n%s\n", tuning_is_confirmed(tuning->best)
                       ? "Use these options:"
                       : "Real solves confirmed no plan. The model prefers these options:");
  print_options(plan_options(best), "\n");
  if (tuning->best != tuning->predicted_best)
    printf("The model preferred another row, but real solves were clearly faster with these.\n");
  if (best_is_at_an_end(tuning))
    printf("This threshold is at an end of the sweep, so try others beyond it with -thresholds.\n");
  printf("If the fault rate may differ, let the scheduler choose the plan from the profile:\n");
  print_options(detector_options(best->detector), " -ksp_rpcg_profile ");
  printf("%s\n\n", profile);
}

static json_t *number_if(bool known, double number) {
  return known ? json_number_or_null(number) : json_null();
}

static json_t *count_if(bool known, long count) {
  return known ? json_integer(count) : json_null();
}

static json_t *point_json(const TuningPoint *point, bool best) {
  const Protection *protection = &point->protection;
  const Profile *profile = &protection->model.profile;
  const Prediction *plan = &protection->plan;
  const bool partial = protection->mode == MODE_PARTIAL;
  const bool detects = partial && profile->detected_share > 0;
  return json_pack("{ss so so so so so so so so sI so si so so so so so sI sI so sb so}", //
                   "mode", simulator_mode_names[protection->mode],                        //
                   "threshold", number_if(partial, protection->detector.threshold),       //
                   "detected_share", number_if(partial, profile->detected_share),         //
                   "prompt_share", number_if(detects, profile->recall),                   //
                   "mean_latency", number_if(detects, mean_latency(profile)),             //
                   "longest_latency", count_if(detects, profile->latency),                //
                   "false_alarm_rate", number_if(partial, profile->false_alarm_rate),     //
                   "late_cost", number_if(partial, profile->late_cost),                   //
                   "missed_cost", number_if(partial, profile->missed_cost),               //
                   "segment", (json_int_t)plan->segment,                                  //
                   "latency", count_if(partial, plan->latency),                           //
                   "checkpoints", plan->checkpoints,                                      //
                   "late_share", number_if(partial, plan->late_share),                    //
                   "predicted", json_number_or_null(plan->slowdown),                      //
                   "measured", json_number_or_null(point->measured),                      //
                   "half_width", json_number_or_null(point->half_width),                  //
                   "wall", json_number_or_null(point->wall),                              //
                   "solves", (json_int_t)point->solves,                                   //
                   "not_converged", (json_int_t)point->failures,                          //
                   "trials", count_if(partial, point->trials),                            //
                   "best", best,                                                          //
                   "options", plan_options(protection));
}

json_t *tuning_json(const Tuning *tuning) {
  const Protection *best = &tuning->best->protection;
  json_t *points = json_array();
  for (int i = 0; i < tuning->count; i++)
    json_array_append_new(points,
                          point_json(&tuning->points[i], &tuning->points[i] == tuning->best));
  return json_pack(
      "{so sf so sf so so so}", "detector", json_text(best->detector.name), "error_rate",
      best->model.error_rate, "costs", model_options_costs_json(&tuning->costs), "step_cost",
      tuning->step_cost, "best", point_json(tuning->best, true), "predicted_best",
      point_json(tuning->predicted_best, tuning->predicted_best == tuning->best), "points", points);
}

int tuning_write_csv(const char *path, const json_t *tuning, const json_t *labels) {
  const json_t *points = json_object_get(tuning, "points");
  const json_t *costs = json_object_get(tuning, "costs");
  json_t *rows = json_array(), *matrices = json_copy(json_array_get(labels, 0));

  for (size_t i = 1; i < json_array_size(labels); i++) {
    json_t *joined = json_sprintf("%s %s", json_string_value(matrices),
                                  json_string_value(json_array_get(labels, i)));
    json_decref(matrices);
    matrices = joined;
  }
  for (size_t i = 0; i < json_array_size(points); i++) {
    json_t *row = json_pack("{sO sO sO sO sO sO sO sO}", "matrices", matrices,       //
                            "detector", json_object_get(tuning, "detector"),         //
                            "error_rate", json_object_get(tuning, "error_rate"),     //
                            "step_cost", json_object_get(tuning, "step_cost"),       //
                            "seed", json_object_get(tuning, "seed"),                 //
                            "checkpoint_cost", json_object_get(costs, "checkpoint"), //
                            "recovery_cost", json_object_get(costs, "recovery"),     //
                            "verification_cost", json_object_get(costs, "verification"));
    json_object_update(row, json_array_get(points, i));
    json_object_del(row, "options"); /* which a spreadsheet would take for a formula */
    json_array_append_new(rows, row);
  }
  const int error = json_table_write(path, CSV_VERSION, rows);
  json_decref(rows);
  json_decref(matrices);
  return error;
}
