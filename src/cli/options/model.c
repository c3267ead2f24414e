#include "cli/options/model.h"

#include "cli/options/options.h"
#include "cli/output/report.h"
#include "store/profile.h"

/* The θ and D of `scaled`. As numbers they describe the paper's detector, which sees every fault.
 */
static const Profile DEFAULT_PROFILE = {.recall = 0.99, .latency = 2, .detected_share = 1};

/* A number above 0 and below `limit`, or else NaN if the option is absent. */
static PetscErrorCode read_between(const char *name, double limit, double *value) {
  PetscFunctionBeginUser;
  *value = NAN;
  PetscCall(option_real(name, -INFINITY, INFINITY, value));
  if (isnan(*value)) PetscFunctionReturn(PETSC_SUCCESS);
  REFUSE_UNLESS(*value > 0 && isfinite(*value), "%s %.6g: must be above 0 and finite", name,
                *value);
  REFUSE_UNLESS(*value < limit, "%s %.6g: must be below %.6g", name, *value, limit);
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode read_error_rate(double *rate) {
  double mtbf, seconds;
  PetscFunctionBeginUser;
  PetscCall(read_between("-error_rate", 1, rate));
  PetscCall(read_between("-mtbf", INFINITY, &mtbf));
  PetscCall(read_between("-iteration_seconds", INFINITY, &seconds));
  REFUSE_UNLESS(!isnan(*rate) || !isnan(mtbf), "-error_rate or -mtbf is required; see --help");
  REFUSE_UNLESS(isnan(*rate) || isnan(mtbf), "give -error_rate or -mtbf, not both");
  REFUSE_UNLESS(!isnan(mtbf) == !isnan(seconds),
                "-mtbf and -iteration_seconds go together, since the model counts in iterations");
  if (isnan(mtbf)) PetscFunctionReturn(PETSC_SUCCESS);
  *rate = -expm1(-seconds / mtbf);
  REFUSE_UNLESS(*rate < 1, "-mtbf %.6g: every iteration of %.6g seconds would be struck", mtbf,
                seconds);
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* With a late cost, -latency is the D of the plan. Without one it is also the detector's bound. */
static PetscErrorCode read_detector(Model *model) {
  Profile *profile = &model->profile;
  const char *path = NULL;
  double recall = NAN, risk, late_cost;
  long latency = 0;
  PetscFunctionBeginUser;
  PetscCall(option_text("-profile", &path));
  PetscCall(option_real("-recall", 0, 1, &recall));
  PetscCall(option_integer("-latency", 1, MODEL_MAX_LATENCY, &latency));
  PetscCall(read_between("-risk", 1, &risk));
  PetscCall(read_between("-late_cost", MODEL_MAX_COST, &late_cost));
  REFUSE_UNLESS(recall != 0, "-recall 0: must be above 0");
  REFUSE_UNLESS(!path || isnan(recall), "give -profile or -recall, not both");

  *profile = DEFAULT_PROFILE;
  if (path) {
    char cause[256];
    REFUSE_UNLESS(!profile_read(path, profile, cause, sizeof cause), "%s: %s", path, cause);
  }
  if (!isnan(late_cost)) {
    profile->late_cost = late_cost;
    profile->late_cost_assumed = false;
  }
  const bool bounds = latency && profile->late_cost == 0;
  REFUSE_UNLESS(!path || !bounds,
                "%s has no cost of late faults: give -late_cost with -latency, or leave that out",
                path);
  REFUSE_UNLESS(isnan(risk) || (!isnan(recall) && !bounds),
                "-risk chooses the latency, so it needs -recall without -latency");
  if (!isnan(recall)) {
    profile->recall = recall;
    profile->latency = model_latency_at_risk(recall, isnan(risk) ? MODEL_DEFAULT_RISK : risk);
  }
  if (bounds) profile->latency = (int)latency;
  model->may_be_immediate =
      isnan(recall) && !latency && (!path || strcmp(profile->detector, "scaled") == 0);
  model->latencies = (LatencyRange){(int)latency, (int)latency};
  REFUSE_UNLESS(profile->latency <= MODEL_MAX_LATENCY,
                "-recall %.6g: the latency would pass %d; give -latency or a higher -risk", recall,
                MODEL_MAX_LATENCY);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode model_options_read(ModelOptions *options) {
  Costs *costs = &options->model.costs;
  double false_alarm = NAN;
  long cap = 0;
  PetscFunctionBeginUser;
  *options = (ModelOptions){.model.costs = MODEL_TYPICAL_COSTS};
  costs->digest = MODEL_STORED_ATTEMPTS;
  PetscCall(read_error_rate(&options->model.error_rate));
  PetscCall(option_costs("-costs", MODEL_MAX_COST, costs));
  PetscCall(option_real("-digest_cost", 0, MODEL_MAX_COST, &costs->digest));
  PetscCall(option_integer("-segment", 1, MODEL_MAX_SEGMENT, &options->segment));
  PetscCall(option_integer("-max_checkpoints", 1, INT_MAX, &cap));
  PetscCall(option_real("-false_alarm", 0, 1, &false_alarm));
  REFUSE_UNLESS(false_alarm != 1, "-false_alarm 1: must be below 1");
  PetscCall(option_output_path("-report", &options->report));
  PetscCall(read_detector(&options->model));
  if (!isnan(false_alarm)) options->model.profile.false_alarm = false_alarm;
  if (false_alarm > 0) options->model.may_be_immediate = false;
  options->max_checkpoints = (int)cap;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode model_options_compare(const ModelOptions *options, Comparison *comparison) {
  const Model *model = &options->model;
  Prediction *of = comparison->of;
  PetscFunctionBeginUser;
  PetscCheck(model_partial(model, options->segment, options->max_checkpoints, &of[MODE_PARTIAL]),
             PETSC_COMM_SELF, PETSC_ERR_MEM, "no room for the model's table of latencies");
  of[MODE_REPLICATE] = model_replicate(model, options->segment);
  of[MODE_IMMEDIATE] = model->may_be_immediate
                           ? model_immediate(model, options->segment, options->max_checkpoints)
                           : (Prediction){.slowdown = INFINITY};
  comparison->choice = MODE_REPLICATE;
  for (Mode mode = MODE_PARTIAL; mode <= MODE_IMMEDIATE; mode++)
    if (of[mode].slowdown < of[comparison->choice].slowdown) comparison->choice = mode;
  PetscFunctionReturn(PETSC_SUCCESS);
}

void model_options_print(const ModelOptions *options) {
  const Profile *profile = &options->model.profile;
  const Costs *costs = &options->model.costs;
  printf("error rate %g an iteration; checkpoint %g, recovery %g, verification %g",
         options->model.error_rate, costs->checkpoint, costs->recovery, costs->verification);
  if (costs->digest >= 0) printf(", digest %g", costs->digest);
  printf(" iterations\ndetector: recall %g, latency up to %d%s, false alarms %g", profile->recall,
         profile->latency, profile->survival ? " (measured)" : "", profile->false_alarm);
  printf("; of all faults %.3g%% detected, %.3g%% masked\n", 100 * profile->detected_share,
         100 * profile->masked_share);
  if (profile->late_cost > 0)
    printf("a late fault delays convergence by %.3g iterations, and a missed one by %.3g\n",
           profile->late_cost, profile->missed_cost);
  printf("\n");
}

json_t *model_options_costs_json(const Costs *costs) {
  return json_pack("{sf sf sf so}", "checkpoint", costs->checkpoint, "recovery", costs->recovery,
                   "verification", costs->verification, "digest",
                   json_number_if(costs->digest >= 0, costs->digest));
}

PetscErrorCode model_options_finish(ModelOptions *options, const char *command, json_t *results) {
  const int cap = options->max_checkpoints;
  json_t *report = json_pack("{sf so so}", "error_rate", options->model.error_rate, "costs",
                             model_options_costs_json(&options->model.costs), "max_checkpoints",
                             json_integer_if(cap, cap));
  json_object_update_new(report, profile_describe(&options->model.profile));
  json_object_update_new(report, results);
  profile_free(&options->model.profile);
  return report_write(PETSC_COMM_WORLD, command, options->report, report);
}
