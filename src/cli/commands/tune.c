/* rpcg tune: from a detector and a fault rate to the options that make the best use of it. */
#include <float.h>

#include "cli/options/model.h"
#include "cli/options/options.h"
#include "cli/options/output_folder.h"
#include "cli/options/study.h"
#include "cli/output/report.h"
#include "cli/record/record.h"
#include "problems/errors/unwritten.h"
#include "store/csv.h"
#include "store/file.h"
#include "store/profile.h"
#include "study/simulation/simulator.h"
#include "study/tuning/tuning.h"

/* Not NAME.profile.json, which a campaign in the same folder would have. */
#define PROFILE "tune-profile.json"
static const FolderFile FILES[] = {{"tune.csv", USE_RESULT}, {PROFILE, USE_RESULT}, {0}};

/* ---- Options ---- */

static PetscErrorCode read_settings(TuningSettings *settings, long *seed) {
  Thresholds *thresholds = &settings->thresholds;
  const char *name = "scaled";

  PetscFunctionBeginUser;
  *settings = (TuningSettings){0};
  PetscCall(study_option_text("-detector", &name));
  PetscCall(study_find_detector(name, &settings->detector));
  PetscCall(study_options_read("tune", &settings->effort, seed));
  PetscCall(option_require("-error_rate"));
  PetscCall(option_real("-error_rate", 1e-9, 0.5, &settings->error_rate));
  PetscCall(option_reals("-thresholds", 0, PETSC_MAX_REAL, MAX_THRESHOLDS, thresholds->values,
                         &thresholds->count));
  PetscInt distinct = thresholds->count;
  PetscCall(PetscSortRemoveDupsReal(&distinct, thresholds->values));
  thresholds->count = (int)distinct;
  PetscCall(option_refuse("-ksp_rpcg_threshold", "is set by the sweep; give -thresholds"));
  PetscCall(option_refuse("-ksp_rpcg_profile", "is what tune measures; rpcg validate tests one"));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* ---- Output ---- */

enum { CSV_VERSION = 1 };

/* E[X] = Σ_{d≥0} G(d) */
static double mean_latency(const Profile *profile) {
  double sum = 0;
  for (int d = 0; d < profile->latency; d++) sum += model_survival(profile, d);
  return sum;
}

/* E[X²] = Σ_{d≥0} (2d + 1) G(d) */
static double mean_latency_half_width(const Profile *profile, long trials) {
  const double detections = round(profile->detected_share * (double)trials);
  const double mean = mean_latency(profile);
  double square = 0;
  for (int d = 0; d < profile->latency; d++) square += (2 * d + 1) * model_survival(profile, d);
  return sample_mean_half_width(
      &(SampleMean){.count = (long)detections,
                    .mean = mean,
                    .squares = detections * fmax(square - mean * mean, 0)});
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
  if (protection->mode != MODE_PARTIAL)
    return json_sprintf("-ksp_rpcg_mode %s -ksp_rpcg_segment %ld",
                        simulator_mode_names[protection->mode], plan->segment);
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
  if (protection->mode != MODE_PARTIAL)
    printf("%-63s %6ld %5s",
           protection->mode == MODE_REPLICATE ? "replication" : "immediate detection",
           plan->segment, "");
  else if (profile->detected_share == 0)
    printf("%-10s %7.1f%% %7s %7s %8s %10.2g %6.1f%% %6ld %5d", threshold, 0.0, "-", "-", "-",
           profile->false_alarm_rate, 100 * profile->false_alarm, plan->segment, plan->latency);
  else
    printf("%-10s %7.1f%% %6.1f%% %7.2f %8d %10.2g %6.1f%% %6ld %5d", threshold,
           100 * profile->detected_share, 100 * profile->recall, mean_latency(profile),
           profile->latency, profile->false_alarm_rate, 100 * profile->false_alarm, plan->segment,
           plan->latency);
  printf(" %10.3f", plan->slowdown);
  if (point->solves) printf(" %9.3f %6.3f", point->measured, point->half_width);
  if (point->failures) printf("  %ld not converged", point->failures);
  printf("%s\n", best ? "  best" : point->tied ? "  tied" : "");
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

/* `profile` is where the best row's profile was written. */
static void tuning_print(const Tuning *tuning, const char *profile) {
  const Protection *best = &tuning->best->protection;
  const Costs *costs = &tuning->costs;

  printf("%s at %g faults an iteration; checkpoint %.2f, recovery %.2f, verification %.2f, "
         "digest %.2f\n\n",
         best->detector.name, best->model.error_rate, costs->checkpoint, costs->recovery,
         costs->verification, costs->digest);
  printf("%-27s %16s %18s %12s %27s\n", "", "latency    ", "false alarms ", "",
         "slowdown, in counted costs");
  printf("%-10s %8s %7s %7s %8s %10s %7s %6s %5s %10s %9s %6s\n", "threshold", "detected", "prompt",
         "mean", "longest", "lasting", "chance", "M", "D", "predicted", "measured", "+-");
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

static json_t *point_json(const TuningPoint *point, bool best) {
  const Protection *protection = &point->protection;
  const Profile *profile = &protection->model.profile;
  const Prediction *plan = &protection->plan;
  const bool partial = protection->mode == MODE_PARTIAL;
  const bool detects = partial && profile->detected_share > 0;
  return json_pack(
      "{ss so so so so so so so so sI so si so so so so so sI sI so sb so sb so so so}", //
      "mode", simulator_mode_names[protection->mode],                                    //
      "threshold", json_number_if(partial, protection->detector.threshold),              //
      "detected_share", json_number_if(partial, profile->detected_share),                //
      "prompt_share", json_number_if(detects, profile->recall),                          //
      "mean_latency", json_number_if(detects, mean_latency(profile)),                    //
      "longest_latency", json_integer_if(detects, profile->latency),                     //
      "false_alarm_rate", json_number_if(partial, profile->false_alarm_rate),            //
      "late_cost", json_number_if(partial, profile->late_cost),                          //
      "missed_cost", json_number_if(partial, profile->missed_cost),                      //
      "segment", (json_int_t)plan->segment,                                              //
      "latency", json_integer_if(partial, plan->latency),                                //
      "checkpoints", plan->checkpoints,                                                  //
      "late_share", json_number_if(partial, plan->late_share),                           //
      "predicted", json_number_or_null(plan->slowdown),                                  //
      "measured", json_number_or_null(point->measured),                                  //
      "half_width", json_number_or_null(point->half_width),                              //
      "wall", json_number_or_null(point->wall),                                          //
      "solves", (json_int_t)point->solves,                                               //
      "not_converged", (json_int_t)point->failures,                                      //
      "trials", json_integer_if(partial, point->cases.trials),                           //
      "best", best,                                                                      //
      "options", plan_options(protection),                                               //
      "tied", point->tied,                                                               //
      "mean_latency_half_width",
      json_number_or_null(detects ? mean_latency_half_width(profile, point->cases.trials) : NAN), //
      "false_alarm", json_number_if(partial, profile->false_alarm),                               //
      "verifications", json_integer_if(partial, point->cases.verifications));
}

static json_t *tuning_json(const Tuning *tuning) {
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

/* A new string: the labels, separated by spaces. */
static json_t *join(const json_t *labels) {
  json_t *joined = json_copy(json_array_get(labels, 0));
  for (size_t i = 1; i < json_array_size(labels); i++) {
    json_t *shorter = joined;
    joined = json_sprintf("%s %s", json_string_value(shorter),
                          json_string_value(json_array_get(labels, i)));
    json_decref(shorter);
  }
  return joined;
}

/* A row for each point of the report. Returns 0 or an errno value. */
static int write_table(const char *path, const json_t *report) {
  static const char *const shared[] = {"detector", "error_rate", "step_cost", "seed"};
  const json_t *points = json_object_get(report, "points"),
               *costs = json_object_get(report, "costs");
  OutputFile file;
  const int error = output_open(&file, path);
  if (error) return error;
  Csv csv = {file.stream, .naming = true};
  json_t *matrices = join(json_object_get(report, "matrices")), *value;
  for (size_t i = 0; i < json_array_size(points); i++) {
    const char *key;
    do {
      csv_cell(&csv, "version", "%d", CSV_VERSION);
      csv_json(&csv, "matrices", matrices);
      for (size_t k = 0; k < PETSC_STATIC_ARRAY_LENGTH(shared); k++)
        csv_json(&csv, shared[k], json_object_get(report, shared[k]));
      csv_json(&csv, "checkpoint_cost", json_object_get(costs, "checkpoint"));
      csv_json(&csv, "recovery_cost", json_object_get(costs, "recovery"));
      csv_json(&csv, "verification_cost", json_object_get(costs, "verification"));
      json_object_foreach(json_array_get(points, i), key, value) {
        /* A spreadsheet would take the options for a formula. */
        if (strcmp(key, "options") != 0) csv_json(&csv, key, value);
      }
    } while (csv_end_row(&csv));
  }
  json_decref(matrices);
  return output_commit(&file);
}

/* ---- The command ---- */

static void write_results(const OutputFolder *folder, const Tuning *tuning, json_t *report) {
  const Protection *best = &tuning->best->protection;
  char profile[PETSC_MAX_PATH_LEN + sizeof PROFILE];

  (void)snprintf(profile, sizeof profile, "%s/" PROFILE, folder->path);
  unwritten_note(profile, profile_write(profile, best->detector.name, &best->model.profile));
  const int error = write_table(folder->table, report);
  unwritten_note(folder->table, error);
  if (!error) record_write(folder->path, false);
  tuning_print(tuning, profile);
  if (!error) printf("Wrote %s; rpcg-plot %s draws it.\n", folder->table, folder->path);
}

static PetscErrorCode run(Invocation *invocation) {
  TuningSettings settings;
  OutputFolder folder;
  Tuning tuning;
  MatrixName *names;
  StudySystem *systems;
  long seed;
  int named, count = 0;

  PetscFunctionBeginUser;
  PetscCall(read_settings(&settings, &seed));
  PetscCall(option_require("-out"));
  PetscCall(output_folder_read(FILES, &folder));
  PetscCall(output_folder_list_matrices(invocation, &named, &names));
  PetscCall(PetscMalloc1(named, &systems));
  json_t *labels = json_array(), *left_out = json_array();
  for (int i = 0; i < named; i++) {
    PetscCall(study_load_system(&names[i], seed, i == 0, &systems[count], left_out));
    if (!systems[count].matrix) continue;
    json_array_append_new(labels, json_text(names[i].label));
    count++;
  }
  PetscCall(study_check_any_left(named, left_out));
  PetscCall(tuning_run(&settings, count, systems, &tuning));

  json_t *report = tuning_json(&tuning);
  json_object_update_new(report, json_pack("{sI so so}", "seed", (json_int_t)seed, "matrices",
                                           labels, "left_out", left_out));
  if (first_rank_is_here(invocation->comm)) write_results(&folder, &tuning, report);
  if (!tuning_is_confirmed(tuning.best)) invocation->status = STATUS_NOT_CONVERGED;
  PetscCall(report_write(invocation->comm, "tune", folder.report, report));
  tuning_free(&tuning);
  for (int i = 0; i < count; i++) PetscCall(study_destroy_system(&systems[i]));
  PetscCall(PetscFree(systems));
  PetscCall(PetscFree(names));
  PetscFunctionReturn(PETSC_SUCCESS);
}

const Command tune_command = {
    .name = "tune",
    .summary = "Find a detector's best threshold and plan, and confirm them on real solves",
    .help =
        "usage: rpcg tune MATRIX... -error_rate F -out DIR [OPTION...]\n\n"
        "Measures a detector at several thresholds, asks the model for the best mode, M and D at\n"
        "each, tries those on real solves (b = A*1), and prints the options to use. Writes\n"
        "DIR/tune.csv, which rpcg-plot DIR draws, and DIR/" PROFILE ".\n"
        "Defaults are in parentheses.\n\n"
        "  -error_rate F    faults per iteration to tune for\n"
        "  -detector NAME   any registered one (scaled)\n"
        "  -thresholds T,...   those to try, where 0 is the detector's own\n"
        "                   (from 1e-6 to 1e8 times its own, in steps of 100)\n" STUDY_OPTIONS_HELP,
    .operand = "MATRIX",
    .many_operands = PETSC_TRUE,
    .records = PETSC_TRUE,
    .run = run};
