/* rpcg validate: the model's predictions beside real solves under injected faults. */

#include <unistd.h>

#include "cli/options/model.h"
#include "cli/options/options.h"
#include "cli/options/output_folder.h"
#include "cli/options/resolved.h"
#include "cli/options/study.h"
#include "cli/output/report.h"
#include "cli/record/record.h"
#include "problems/errors/unwritten.h"
#include "store/csv.h"
#include "store/profile.h"
#include "study/simulation/simulator.h"
#include "study/validation/held_back.h"
#include "study/validation/validation.h"

static const ValidationSettings DEFAULTS = {.rates = {1e-4, 1e-3, 5e-3, 2e-2},
                                            .rate_count = 4,
                                            .scales = {0.5, 1, 2},
                                            .scale_count = 3,
                                            .latency_count = 1,
                                            .false_alarm_count = 1,
                                            .recalls = {0.4},
                                            .recall_count = 1};
enum { PAPERS_LATENCY = 70 };
/* The series that are not named after a registered detector. */
static const Series OTHER_SERIES[] = {
    {HELD_BACK, SERIES_PARTIAL}, {"replicate", SERIES_REPLICATE}, {"immediate", SERIES_IMMEDIATE},
    {"auto", SERIES_AUTO},       {"profiled", SERIES_PROFILED},   {"jump", SERIES_JUMP}};

#define PARTIAL_TABLE "validation.partial.csv"
static const FolderFile FILES[] = {{"validation.csv", USE_RESULT},
                                   {PARTIAL_TABLE, USE_RESULT},
                                   {"profile-*.json", USE_RESULT},
                                   {0}};

typedef struct {
  MPI_Comm comm;
  ValidationSettings settings;
  Profile profile; /* if one is given */
  long seed;
  OutputFolder folder;
  char so_far[PETSC_MAX_PATH_LEN]; /* where the table stands until it is complete */
  json_t *results;                 /* one for each matrix so far */
  json_t *left_out;
  long failures;
} Job;

/* ---- Options ---- */

static PetscErrorCode add_series(ValidationSettings *settings, const char *name) {
  Series series = {.kind = SERIES_PARTIAL};
  PetscFunctionBeginUser;
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(OTHER_SERIES); i++)
    if (strcmp(name, OTHER_SERIES[i].name) == 0) series = OTHER_SERIES[i];
  if (!series.name) PetscCall(study_find_detector(name, &series.name));
  REFUSE_UNLESS(settings->series_count < VALIDATION_MAX_VALUES, "-series: at most %d are possible",
                VALIDATION_MAX_VALUES);
  settings->series[settings->series_count++] = series;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* `chosen` says that the user has named the detector. */
static PetscErrorCode read_series(ValidationSettings *settings, bool chosen) {
  const char *list = NULL;
  PetscFunctionBeginUser;
  PetscCall(option_text("-series", &list));
  if (!list) {
    PetscCall(add_series(settings, settings->detector.name));
    list =
        chosen ? "replicate,auto,profiled,jump" : HELD_BACK ",chen,replicate,immediate,auto,jump";
  }
  for (char name[OPTION_WORD_SIZE]; option_next_word(&list, name);)
    PetscCall(add_series(settings, name));
  REFUSE_UNLESS(settings->series_count > 0, "-series needs a value");
  json_t *names = json_array();
  for (int i = 0; i < settings->series_count; i++)
    json_array_append_new(names, json_text(settings->series[i].name));
  resolved_note("-series", names);
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A profile stands for the detector that it names, unless another is given. */
static PetscErrorCode read_detector(Job *job, bool *chosen) {
  ValidationSettings *settings = &job->settings;
  const char *name = NULL, *path = NULL, *measured = job->profile.detector;
  char cause[256];

  PetscFunctionBeginUser;
  PetscCall(study_option_text("-detector", &name));
  PetscCall(study_option_text("-profile", &path));
  REFUSE_UNLESS(!path || !profile_read(path, &job->profile, cause, sizeof cause), "%s: %s", path,
                cause);
  if (path) model_assume_late_cost(&job->profile); /* as a solve would */
  settings->profile = path ? &job->profile : NULL;
  if (!name && measured[0]) name = measured;
  *chosen = name != NULL;
  PetscCall(study_find_detector(name ? name : "scaled", &settings->detector.name));
  if (measured[0] && strncmp(measured, settings->detector.name, PROFILE_NAME_SIZE - 1) != 0)
    PetscCall(PetscFPrintf(job->comm, stderr,
                           "rpcg: warning: %s is a profile of the detector %s, not of %s\n", path,
                           measured, name));
  PetscCall(option_real("-ksp_rpcg_threshold", 0, PETSC_MAX_REAL, &settings->detector.threshold));
  resolved_note("-detector", json_text(settings->detector.name));
  resolved_omit("-ksp_rpcg_threshold");
  PetscCall(option_real("-threshold", 0, PETSC_MAX_REAL, &settings->detector.threshold));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode read_held_back(ValidationSettings *settings) {
  long latency = 0;
  double risk = 0;

  PetscFunctionBeginUser;
  PetscCall(option_reals("-recall", 1e-6, 1, VALIDATION_MAX_VALUES, settings->recalls,
                         &settings->recall_count));
  PetscCall(option_integer("-latency", 1, MODEL_MAX_LATENCY, &latency));
  PetscCall(option_real("-risk", 1e-300, 0.5, &risk));
  REFUSE_UNLESS(!latency || risk == 0, "give -latency or -risk, not both");
  for (int i = 0; i < settings->recall_count; i++) {
    settings->longest[i] = risk > 0  ? model_latency_at_risk(settings->recalls[i], risk)
                           : latency ? (int)latency
                                     : PAPERS_LATENCY;
    REFUSE_UNLESS(settings->longest[i] <= MODEL_MAX_LATENCY,
                  "-recall %.6g: the latency would pass %d; give -latency or a higher -risk",
                  settings->recalls[i], MODEL_MAX_LATENCY);
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode read_settings(Job *job) {
  ValidationSettings *settings = &job->settings;
  bool chosen = false;

  PetscFunctionBeginUser;
  *settings = DEFAULTS;
  PetscCall(read_detector(job, &chosen));
  PetscCall(read_series(settings, chosen));
  PetscCall(option_reals("-rates", 1e-9, 0.5, VALIDATION_MAX_VALUES, settings->rates,
                         &settings->rate_count));
  PetscCall(option_reals("-scales", 0.01, 100, VALIDATION_MAX_VALUES, settings->scales,
                         &settings->scale_count));
  PetscCall(option_reals("-latencies", 0, MODEL_MAX_LATENCY, VALIDATION_MAX_VALUES,
                         settings->latencies, &settings->latency_count));
  for (int i = 0; i < settings->latency_count; i++)
    REFUSE_UNLESS(settings->latencies[i] == floor(settings->latencies[i]),
                  "-latencies: expected whole numbers, not %g", settings->latencies[i]);
  PetscCall(option_reals("-false_alarm", 0, 0.99, VALIDATION_MAX_VALUES, settings->false_alarms,
                         &settings->false_alarm_count));
  PetscCall(
      option_refuse("-ksp_rpcg_inject_false_alarms", "is set by the sweep; give -false_alarm"));
  PetscCall(read_held_back(settings));
  PetscCall(study_options_read("validate", &settings->effort, &job->seed));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* ---- Output ---- */

enum { CSV_VERSION = 2 }; /* 1 ends with the column not_converged */

/* The least slowdown measured for any fixed plan at this point's rates; NaN if there was none.
   Other detectors are no plans that the scheduler could have chosen. */
static double best_fixed(const Validation *validation, const ValidationPoint *point) {
  const Protection *own = &point->protection;
  double best = NAN;
  for (int i = 0; own->mode == MODE_AUTO && i < validation->point_count; i++) {
    const Protection *other = &validation->points[i].protection;
    if (other->mode != MODE_AUTO && strcmp(other->detector.name, own->detector.name) == 0 &&
        (other->false_alarm == own->false_alarm || other->mode == MODE_REPLICATE) &&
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
  printf("%-10s %-12s %6.3g %6.3g %7s %4s %6ld %10.3f %9.3f %6.3f %+6.1f%% %7.2f",
         point->series.name, rates, protection->model.profile.recall, protection->false_alarm,
         segment, latency, counted->count, plan->slowdown, counted->mean,
         sample_mean_half_width(counted), 100 * (counted->mean / plan->slowdown - 1),
         point->slowdown.wall.mean);
  const double best = best_fixed(validation, point);
  if (!isnan(best)) printf("  %+.1f%% on the best fixed", 100 * (counted->mean / best - 1));
  if (point->slowdown.failures) printf("  %ld not converged", point->slowdown.failures);
  printf("\n");
}

static void validation_print(const Validation *validation) {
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
  printf("%-10s %-12s %6s %6s %7s %4s %6s %10s %9s %6s %7s %7s\n", "series", "rate", "recall", "P",
         "segment", "D", "seeds", "predicted", "measured", "+-", "off by", "wall");
  for (int i = 0; i < validation->point_count; i++) print_point(validation, &validation->points[i]);
  if (validation->left_out)
    printf("Left out for a predicted slowdown above %g: %d of the points\n", SLOWDOWN_MOST_TRIED,
           validation->left_out);
  printf("\n");
  (void)fflush(stdout);
}

static json_t *point_json(const Validation *validation, const ValidationPoint *point) {
  const Protection *protection = &point->protection;
  const Model *model = &protection->model;
  const Prediction *plan = &protection->plan;
  const Slowdown *slowdown = &point->slowdown;
  const double threshold = protection->detector.threshold;
  const bool fixed_partial = protection->mode == MODE_PARTIAL;
  return json_pack(
      "{ss ss sf sf so so sI sf sf so sf sf so sf sf sf sI ss so sf so sf sf sf sf sf sf sf so}",
      "series", point->series.name, "mode", simulator_mode_names[protection->mode], "error_rate",
      model->error_rate, "later_error_rate", protection->later_error_rate, "segment",
      json_integer_if(plan->segment, plan->segment), "checkpoints",
      json_integer_if(plan->checkpoints, plan->checkpoints), "seeds",
      (json_int_t)slowdown->counted.count, "predicted", plan->slowdown, "measured",
      slowdown->counted.mean, "half_width",
      json_number_or_null(sample_mean_half_width(&slowdown->counted)), "per_kept_iteration",
      slowdown->per_kept.mean, "wall", slowdown->wall.mean, "best_fixed",
      json_number_or_null(best_fixed(validation, point)), "faults", slowdown->faults.mean,
      "rollbacks", slowdown->rollbacks.mean, "restarts", slowdown->restarts.mean, "not_converged",
      (json_int_t)slowdown->failures, "detector", protection->detector.name, "threshold",
      json_number_if(threshold > 0, threshold), "recall", model->profile.recall, "latency",
      json_integer_if(plan->latency, plan->latency), "checkpoint_cost", model->costs.checkpoint,
      "recovery_cost", model->costs.recovery, "verification_cost", model->costs.verification,
      "step_cost", protection->step_cost, "false_alarm", protection->false_alarm, "alarms",
      slowdown->alarms.mean, "false_alarms", slowdown->false_alarms.mean, "predicted_precision",
      json_number_or_null(fixed_partial ? slowdown_precision(protection) : NAN));
}

static json_t *validation_json(const Validation *validation) {
  json_t *profiles = json_object(), *points = json_array();
  for (int i = 0; i < validation->profile_count; i++)
    json_object_set_new(profiles, validation->profiles[i].detector,
                        profile_describe(&validation->profiles[i].profile));
  for (int i = 0; i < validation->point_count; i++)
    json_array_append_new(points, point_json(validation, &validation->points[i]));
  return json_pack("{so sI so so so}", "matrix", json_text(validation->label), "iterations",
                   (json_int_t)validation->iterations, "costs",
                   model_options_costs_json(&validation->costs), "profiles", profiles, "points",
                   points);
}

/* A row for each point of each matrix's object. Returns 0 or an errno value. */
static int write_table(const char *path, const json_t *validations) {
  OutputFile file;
  const int error = output_open(&file, path);
  if (error) return error;
  Csv csv = {file.stream, .naming = true};
  for (size_t i = 0; i < json_array_size(validations); i++) {
    const json_t *validation = json_array_get(validations, i);
    const json_t *points = json_object_get(validation, "points");
    for (size_t j = 0; j < json_array_size(points); j++) {
      const char *key;
      json_t *value;
      do {
        csv_cell(&csv, "version", "%d", CSV_VERSION);
        csv_json(&csv, "matrix", json_object_get(validation, "matrix"));
        csv_json(&csv, "iterations", json_object_get(validation, "iterations"));
        json_object_foreach(json_array_get(points, j), key, value) csv_json(&csv, key, value);
      } while (csv_end_row(&csv));
    }
  }
  return output_commit(&file);
}

/* ---- The command ---- */

/* The table is written anew after each matrix, so that an interruption keeps those before. */
static void record(Job *job, const Validation *validation) {
  json_array_append_new(job->results, validation_json(validation));
  for (int i = 0; i < validation->point_count; i++)
    job->failures += validation->points[i].slowdown.failures;
  if (!first_rank_is_here(job->comm)) return;
  validation_print(validation);
  const int error = write_table(job->so_far, job->results); /* only the last write counts */
  if (!error && strcmp(job->so_far, job->folder.table) == 0) record_write(job->folder.path, false);
}

/* An earlier run's table stays until this run's is complete. */
static void choose_place(Job *job) {
  if (access(job->folder.table, F_OK) == 0)
    snprintf(job->so_far, sizeof job->so_far, "%s/" PARTIAL_TABLE, job->folder.path);
  else
    snprintf(job->so_far, sizeof job->so_far, "%s", job->folder.table);
}

static void complete_table(const Job *job) {
  const char *table = job->folder.table;
  const int error = write_table(table, job->results);
  unwritten_note(table, error);
  if (error) return;
  record_write(job->folder.path, false);
  if (strcmp(job->so_far, table) != 0) (void)remove(job->so_far);
  printf("Wrote %s; rpcg-plot %s draws it.\n", table, job->folder.path);
}

static PetscErrorCode validate_matrix(Job *job, const MatrixName *name, bool first) {
  StudySystem system;
  Validation validation;
  char prefix[PETSC_MAX_PATH_LEN];
  PetscFunctionBeginUser;
  PetscCall(study_load_system(name, job->seed, first, &system, job->left_out));
  if (!system.matrix) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(PetscSNPrintf(prefix, sizeof prefix, "%s/profile-%s-", job->folder.path, name->label));
  PetscCall(validation_run(&job->settings, &system, name->label, prefix, &validation));
  record(job, &validation);
  PetscCall(validation_destroy(&validation));
  PetscCall(study_destroy_system(&system));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode run(Invocation *invocation) {
  Job job = {.comm = invocation->comm};
  MatrixName *names;
  int count;
  PetscFunctionBeginUser;
  PetscCall(read_settings(&job));
  PetscCall(option_require("-out"));
  PetscCall(output_folder_read(FILES, &job.folder));
  PetscCall(output_folder_list_matrices(invocation, &count, &names));
  choose_place(&job);
  job.results = json_array();
  job.left_out = json_array();
  for (int i = 0; i < count; i++) PetscCall(validate_matrix(&job, &names[i], i == 0));
  PetscCall(study_check_any_left(count, job.left_out));
  PetscCall(PetscFree(names));
  profile_free(&job.profile);

  if (first_rank_is_here(job.comm)) complete_table(&job);
  if (job.failures) invocation->status = STATUS_NOT_CONVERGED;
  PetscCall(report_write(job.comm, "validate", job.folder.report,
                         json_pack("{sI so so}", "seed", (json_int_t)job.seed, "matrices",
                                   job.results, "left_out", job.left_out)));
  PetscFunctionReturn(PETSC_SUCCESS);
}

const Command validate_command = {
    .name = "validate",
    .summary = "Compare the model's predictions with real solves under faults",
    .help =
        "usage: rpcg validate MATRIX... -out DIR [OPTION...]\n\n"
        "Measures each system's costs and detector profiles, then solves it (b = A*1) under\n"
        "injected faults over a sweep of rates and segments. Writes DIR/validation.csv, which\n"
        "rpcg-plot DIR draws. Defaults are in parentheses.\n\n"
        "  -detector NAME   any registered one (scaled), with -threshold T and -profile FILE\n"
        "  -series LIST     detectors' names and held_back: partial detection; replicate;\n"
        "                   immediate; auto: the scheduler; profiled: the same, given the "
        "measured\n"
        "                   profile; jump: a rate that changes a hundredfold midway\n"
        "  -rates F,...     faults per iteration (1e-4,1e-3,5e-3,2e-2)\n"
        "  -scales S,...    segments, as multiples of the model's best (0.5,1,2)\n"
        "  -latencies D,... values of D, where 0 is the model's choice (0)\n"
        "  -false_alarm P,...   chances that a verification raises an alarm without cause (0)\n"
        "  -recall THETA,...  -latency D   by which held_back delays scaled's alarms (0.4, 70)\n"
        "  -risk R          instead of -latency: the least D that all but this share keep "
        "within\n" STUDY_OPTIONS_HELP,
    .operand = "MATRIX",
    .many_operands = PETSC_TRUE,
    .records = PETSC_TRUE,
    .run = run};
