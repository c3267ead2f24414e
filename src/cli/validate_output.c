#include "cli/validate_output.h"

#include <string.h>

#include "cli/model_options.h"
#include "study/simulator.h"

enum { CSV_VERSION = 1 };

/* The least slowdown measured for any fixed plan at this point's rates; NaN if there was none.
   The other detectors are no plans that the scheduler could have chosen. */
static double best_fixed(const Validation *validation, const ValidationPoint *point) {
  double best = NAN;
  for (int i = 0; point->mode == MODE_AUTO && i < validation->point_count; i++) {
    const ValidationPoint *other = &validation->points[i];
    if (other->mode != MODE_AUTO && other->series != SERIES_HELD_BACK &&
        other->series != SERIES_CHEN && other->error_rate == point->error_rate &&
        other->later_error_rate == point->later_error_rate)
      best = fmin(best, other->counted.mean);
  }
  return best;
}

static void print_point(const Validation *validation, const ValidationPoint *point) {
  char rates[32], segment[24] = "auto";
  (void)snprintf(rates, sizeof rates, point->series == SERIES_JUMP ? "%.3g>%.3g" : "%.3g",
                 point->error_rate, point->later_error_rate);
  if (point->mode != MODE_AUTO)
    (void)snprintf(segment, sizeof segment, "%ld", point->prediction.segment);
  printf("%-10s %-12s %7s %6ld %10.3f %9.3f %6.3f %+6.1f%% %7.2f",
         validation_series_names[point->series], rates, segment, point->counted.count,
         point->prediction.slowdown, point->counted.mean, sample_mean_half_width(&point->counted),
         100 * (point->counted.mean / point->prediction.slowdown - 1), point->wall.mean);
  const double best = best_fixed(validation, point);
  if (!isnan(best)) printf("  %+.1f%% on the best fixed", 100 * (point->counted.mean / best - 1));
  if (point->failures) printf("  %ld not converged", point->failures);
  printf("\n");
}

void validation_print(const Validation *validation) {
  const Costs *costs = &validation->costs;
  printf("%s: %" PetscInt_FMT " iterations; checkpoint %.2f, recovery %.2f, verification %.2f, "
         "digest %.2f\n",
         validation->label, validation->iterations, costs->checkpoint, costs->recovery,
         costs->verification, costs->digest);
  for (Series detector = SERIES_SCALED; detector <= SERIES_CHEN; detector++) {
    const Profile *profile = &validation->profiles[detector];
    if (profile->latency)
      printf("  %-10s recall %.3f, latency %d; of all faults %.1f%% detected, %.1f%% masked\n",
             validation_series_names[detector], profile->recall, profile->latency,
             100 * profile->detected_share, 100 * profile->masked_share);
  }
  printf("%-10s %-12s %7s %6s %10s %9s %6s %7s %7s\n", "series", "rate", "segment", "seeds",
         "predicted", "measured", "+-", "off by", "wall");
  for (int i = 0; i < validation->point_count; i++) print_point(validation, &validation->points[i]);
  printf("\n");
  (void)fflush(stdout);
}

static json_t *point_json(const Validation *validation, const ValidationPoint *point) {
  const Prediction *prediction = &point->prediction;
  const bool fixed = point->mode != MODE_AUTO;
  return json_pack("{ss ss sf sf so so sI sf sf so sf sf so sf sf sf sI}", "series",
                   validation_series_names[point->series], "mode",
                   simulator_mode_names[point->mode], "error_rate", point->error_rate,
                   "later_error_rate", point->later_error_rate, "segment",
                   fixed ? json_integer(prediction->segment) : json_null(), "checkpoints",
                   fixed ? json_integer(prediction->checkpoints) : json_null(), "seeds",
                   (json_int_t)point->counted.count, "predicted", prediction->slowdown, "measured",
                   point->counted.mean, "half_width",
                   json_number_or_null(sample_mean_half_width(&point->counted)),
                   "per_kept_iteration", point->per_kept.mean, "wall", point->wall.mean,
                   "best_fixed", json_number_or_null(best_fixed(validation, point)), "faults",
                   point->faults.mean, "rollbacks", point->rollbacks.mean, "restarts",
                   point->restarts.mean, "not_converged", (json_int_t)point->failures);
}

json_t *validation_json(const Validation *validation) {
  json_t *profiles = json_object(), *points = json_array();
  for (Series detector = SERIES_SCALED; detector <= SERIES_CHEN; detector++) {
    const Profile *profile = &validation->profiles[detector];
    if (profile->latency)
      json_object_set_new(profiles, validation_series_names[detector],
                          model_options_profile_json(profile));
  }
  for (int i = 0; i < validation->point_count; i++)
    json_array_append_new(points, point_json(validation, &validation->points[i]));
  return json_pack("{so sI so so so}", "matrix", json_text(validation->label), "iterations",
                   (json_int_t)validation->iterations, "costs",
                   model_options_costs_json(&validation->costs), "profiles", profiles, "points",
                   points);
}

/* An apostrophe keeps a spreadsheet from taking a name for a formula. */
static void write_text(FILE *stream, const char *text) {
  (void)fputs(text[0] && strchr("=+-@\t\r", text[0]) ? "\"'" : "\"", stream);
  for (; *text; text++) {
    if (*text == '"') (void)fputc('"', stream);
    (void)fputc(*text, stream);
  }
  (void)fputc('"', stream);
}

/* The columns are a point's keys, so that the CSV and the report cannot drift apart. */
static void write_row(FILE *stream, const json_t *validation, json_t *point, bool header) {
  const char *key;
  json_t *value;
  if (header) {
    (void)fputs("version,matrix,iterations", stream);
    json_object_foreach(point, key, value) {
      (void)fprintf(stream, ",%s", key);
    }
    (void)fputc('\n', stream);
  }
  (void)fprintf(stream, "%d,", CSV_VERSION);
  write_text(stream, json_string_value(json_object_get(validation, "matrix")));
  (void)fprintf(stream, ",%.0f", json_number_value(json_object_get(validation, "iterations")));
  json_object_foreach(point, key, value) {
    (void)fputc(',', stream);
    if (json_is_string(value)) (void)fputs(json_string_value(value), stream);
    if (json_is_number(value)) (void)fprintf(stream, "%.9g", json_number_value(value));
  }
  (void)fputc('\n', stream);
}

int validation_write_csv(const char *path, const json_t *validations) {
  OutputFile file;
  long rows = 0;
  const int error = output_open(&file, path);
  if (error) return error;
  for (size_t i = 0; i < json_array_size(validations); i++) {
    const json_t *validation = json_array_get(validations, i);
    const json_t *points = json_object_get(validation, "points");
    for (size_t j = 0; j < json_array_size(points); j++)
      write_row(file.stream, validation, json_array_get(points, j), rows++ == 0);
  }
  return output_commit(&file);
}
