#include "cli/validate_output.h"

#include <string.h>

#include "cli/json_table.h"
#include "cli/model_options.h"
#include "study/simulator.h"

enum { CSV_VERSION = 2 }; /* 1 ends with the column not_converged */

/* The least slowdown measured for any fixed plan at this point's rates; NaN if there was none.
   Other detectors are no plans that the scheduler could have chosen. */
static double best_fixed(const Validation *validation, const ValidationPoint *point) {
  const Protection *own = &point->protection;
  double best = NAN;
  for (int i = 0; own->mode == MODE_AUTO && i < validation->point_count; i++) {
    const Protection *other = &validation->points[i].protection;
    if (other->mode != MODE_AUTO && strcmp(other->detector.name, own->detector.name) == 0 &&
        other->model.error_rate == own->model.error_rate &&
        other->later_error_rate == own->later_error_rate)
      best = fmin(best, validation->points[i].slowdown.counted.mean);
  }
  return best;
}

static void print_point(const Validation *validation, const ValidationPoint *point) {
  const Protection *protection = &point->protection;
  const Prediction *plan = &protection->plan;
  const SampleMean *counted = &point->slowdown.counted;
  char rates[32], segment[24] = "auto", latency[16] = "";
  (void)snprintf(rates, sizeof rates, point->series.kind == SERIES_JUMP ? "%.3g>%.3g" : "%.3g",
                 protection->model.error_rate, protection->later_error_rate);
  if (plan->segment) (void)snprintf(segment, sizeof segment, "%ld", plan->segment);
  if (plan->latency) (void)snprintf(latency, sizeof latency, "%d", plan->latency);
  printf("%-10s %-12s %7s %4s %6ld %10.3f %9.3f %6.3f %+6.1f%% %7.2f", point->series.name, rates,
         segment, latency, counted->count, plan->slowdown, counted->mean,
         sample_mean_half_width(counted), 100 * (counted->mean / plan->slowdown - 1),
         point->slowdown.wall.mean);
  const double best = best_fixed(validation, point);
  if (!isnan(best)) printf("  %+.1f%% on the best fixed", 100 * (counted->mean / best - 1));
  if (point->slowdown.failures) printf("  %ld not converged", point->slowdown.failures);
  printf("\n");
}

void validation_print(const Validation *validation) {
  const Costs *costs = &validation->costs;
  printf("%s: %" PetscInt_FMT " iterations; checkpoint %.2f, recovery %.2f, verification %.2f, "
         "digest %.2f\n",
         validation->label, validation->iterations, costs->checkpoint, costs->recovery,
         costs->verification, costs->digest);
  for (int i = 0; i < validation->profile_count; i++) {
    const Profile *profile = &validation->profiles[i].profile;
    printf("  %-10s recall %.3f, latency up to %d; %.1f%% detected, %.1f%% masked; late cost %.3g, "
           "missed cost %.3g\n",
           validation->profiles[i].detector, profile->recall, profile->latency,
           100 * profile->detected_share, 100 * profile->masked_share, profile->late_cost,
           profile->missed_cost);
  }
  printf("%-10s %-12s %7s %4s %6s %10s %9s %6s %7s %7s\n", "series", "rate", "segment", "D",
         "seeds", "predicted", "measured", "+-", "off by", "wall");
  for (int i = 0; i < validation->point_count; i++) print_point(validation, &validation->points[i]);
  if (validation->left_out)
    printf("Left out for a predicted slowdown above %g: %d of the points\n", SLOWDOWN_MOST_TRIED,
           validation->left_out);
  printf("\n");
  (void)fflush(stdout);
}

static json_t *count_or_null(long count) {
  return count ? json_integer(count) : json_null();
}

static json_t *point_json(const Validation *validation, const ValidationPoint *point) {
  const Protection *protection = &point->protection;
  const Model *model = &protection->model;
  const Prediction *plan = &protection->plan;
  const Slowdown *slowdown = &point->slowdown;
  const double threshold = protection->detector.threshold;
  return json_pack(
      "{ss ss sf sf so so sI sf sf so sf sf so sf sf sf sI ss so sf so sf sf sf sf}", "series",
      point->series.name, "mode", simulator_mode_names[protection->mode], "error_rate",
      model->error_rate, "later_error_rate", protection->later_error_rate, "segment",
      count_or_null(plan->segment), "checkpoints", count_or_null(plan->checkpoints), "seeds",
      (json_int_t)slowdown->counted.count, "predicted", plan->slowdown, "measured",
      slowdown->counted.mean, "half_width",
      json_number_or_null(sample_mean_half_width(&slowdown->counted)), "per_kept_iteration",
      slowdown->per_kept.mean, "wall", slowdown->wall.mean, "best_fixed",
      json_number_or_null(best_fixed(validation, point)), "faults", slowdown->faults.mean,
      "rollbacks", slowdown->rollbacks.mean, "restarts", slowdown->restarts.mean, "not_converged",
      (json_int_t)slowdown->failures, "detector", protection->detector.name, "threshold",
      threshold > 0 ? json_real(threshold) : json_null(), "recall", model->profile.recall,
      "latency", count_or_null(plan->latency), "checkpoint_cost", model->costs.checkpoint,
      "recovery_cost", model->costs.recovery, "verification_cost", model->costs.verification,
      "step_cost", protection->step_cost);
}

json_t *validation_json(const Validation *validation) {
  json_t *profiles = json_object(), *points = json_array();
  for (int i = 0; i < validation->profile_count; i++)
    json_object_set_new(profiles, validation->profiles[i].detector,
                        model_options_profile_json(&validation->profiles[i].profile));
  for (int i = 0; i < validation->point_count; i++)
    json_array_append_new(points, point_json(validation, &validation->points[i]));
  return json_pack("{so sI so so so}", "matrix", json_text(validation->label), "iterations",
                   (json_int_t)validation->iterations, "costs",
                   model_options_costs_json(&validation->costs), "profiles", profiles, "points",
                   points);
}

int validation_write_csv(const char *path, const json_t *validations) {
  json_t *rows = json_array();
  for (size_t i = 0; i < json_array_size(validations); i++) {
    const json_t *validation = json_array_get(validations, i);
    const json_t *points = json_object_get(validation, "points");
    for (size_t j = 0; j < json_array_size(points); j++) {
      json_t *row = json_pack("{sO sO}", "matrix", json_object_get(validation, "matrix"),
                              "iterations", json_object_get(validation, "iterations"));
      json_object_update(row, json_array_get(points, j));
      json_array_append_new(rows, row);
    }
  }
  const int error = json_table_write(path, CSV_VERSION, rows);
  json_decref(rows);
  return error;
}
