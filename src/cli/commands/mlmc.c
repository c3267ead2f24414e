/* rpcg mlmc: fault-tolerant multi-level Monte Carlo for Darcy flow. */

#include <xxhash.h>

#include "cli/options/options.h"
#include "cli/options/output_folder.h"
#include "cli/options/resolved.h"
#include "cli/options/solver.h"
#include "cli/options/survival.h"
#include "cli/output/notes.h"
#include "cli/output/report.h"
#include "cli/record/record.h"
#include "liveness/launcher.h"
#include "problems/errors/unwritten.h"
#include "store/csv.h"
#include "study/darcy/darcy.h"
#include "study/mlmc/estimate.h"
#include "study/mlmc/mlmc.h"

enum { FIELD_KL, FIELD_CONSTANT };
static const char *const FIELDS[] = {"kl", "constant", NULL};
enum { SAVE_INTERMEDIATE, SAVE_LATE };
static const char *const SAVES[] = {"intermediate", "late", NULL};

static const FolderFile FILES[] = {
    {"mlmc_field.csv", USE_RESULT}, {"mlmc_field.unconverged.csv", USE_RESULT}, {0}};

/* As in the paper: the coarsest mesh, the sources of uncertainty, and the intermediate saves. */
enum { DEFAULT_CELLS = 16, DEFAULT_MODES = 8, INTERMEDIATE_SAVES = 4 };
/* Every rank holds a few whole fields, of 34 MB each at this size. */
enum { DEFAULT_LEVELS = 3, MAX_CELLS = 2048 };
/* PETSc advises about 10,000 unknowns a rank, below which communication takes over. */
enum { DEFAULT_SPLIT = 10000 };
/* About 1.5% of the answer, for the default field. */
static const double DEFAULT_TOLERANCE = 5e-4, DEFAULT_SIGMA = 0.5;
/* A lognormal's variance takes some exp(4σ²) samples to measure: at 3, more than can be had. */
static const double MAX_SIGMA = 3;

typedef struct {
  Darcy darcy;
  MlmcSampler sampler;
  MlmcSettings settings;
  const char *field_name, *save_name; /* the values of -field and -save */
  OutputFolder folder;
  long samples_begun; /* by this rank */
  bool printed;
} Job;

/* ---- Options ---- */

static PetscErrorCode read_samples(MlmcSettings *settings, int *levels) {
  double samples[MLMC_MAX_LEVELS];
  long given_levels = 0;
  int count = 0;
  PetscFunctionBeginUser;
  PetscCall(option_integer("-levels", 1, MLMC_MAX_LEVELS, &given_levels));
  PetscCall(option_reals("-samples", 1, MLMC_MAX_SAMPLES, MLMC_MAX_LEVELS, samples, &count));
  PetscCall(option_real("-tolerance", 1e-15, 1e15, &settings->tolerance));
  REFUSE_UNLESS(!count || settings->tolerance == 0, "give -samples or -tolerance, not both");
  REFUSE_UNLESS(!count || !given_levels || count == given_levels,
                "-levels %d needs as many numbers in -samples, which has %d", (int)given_levels,
                count);
  for (int level = 0; level < count; level++) {
    REFUSE_UNLESS(samples[level] == floor(samples[level]), "-samples: expected whole numbers");
    settings->samples[level] = (long)samples[level];
  }
  if (!count && settings->tolerance == 0) settings->tolerance = DEFAULT_TOLERANCE;
  *levels = count ? count : given_levels ? (int)given_levels : DEFAULT_LEVELS;
  resolved_note("-levels", json_integer(*levels));
  resolved_note("-tolerance", json_number_if(!count, settings->tolerance));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode read_problem(Job *job, int levels) {
  Darcy *darcy = &job->darcy;
  long cells = DEFAULT_CELLS, modes = DEFAULT_MODES;
  int field = FIELD_KL;
  PetscFunctionBeginUser;
  *darcy = (Darcy){.sigma = DEFAULT_SIGMA,
                   .split = DEFAULT_SPLIT,
                   .fault_seed = 1,
                   .create_solver = solver_create_for};
  PetscCall(option_choice("-field", FIELDS, &field));
  PetscCall(option_real("-sigma", 0, MAX_SIGMA, &darcy->sigma));
  PetscCall(option_integer("-cells", 4, MAX_CELLS, &cells));
  PetscCall(option_integer("-split", 8, INT32_MAX, &darcy->split));
  PetscCall(option_seed("-ksp_rpcg_inject_seed", &darcy->fault_seed));
  REFUSE_UNLESS(cells << (levels - 1) <= MAX_CELLS,
                "the finest mesh would have %d cells a side, and the limit is %d: lower -levels or "
                "-cells",
                (int)cells << (levels - 1), MAX_CELLS);
  if (field == FIELD_KL) {
    PetscCall(option_integer("-modes", 1, DARCY_MAX_MODES, &modes));
    PetscCall(darcy_modes_compute((int)modes, &darcy->modes));
  }
  darcy->cells = (int)cells;
  job->field_name = FIELDS[field];
  job->sampler = darcy_sampler(darcy, levels);
  PetscFunctionReturn(PETSC_SUCCESS);
}

static volatile sig_atomic_t terminated;

static void note_termination(PETSC_UNUSED int signal) {
  terminated = 1;
}

/* After the problem and the seed. */
static PetscErrorCode read_restart(Job *job) {
  MlmcSettings *settings = &job->settings;
  const Darcy *darcy = &job->darcy;
  const double problem[] = {darcy->cells, darcy->sigma, darcy->modes.count, job->sampler.levels};
  PetscBool resume = PETSC_FALSE;
  PetscFunctionBeginUser;
  PetscCall(option_text("-restart_file", &settings->restart_path));
  const char *path = settings->restart_path;
  if (!path) {
    PetscCall(option_refuse("-restart_seconds", "needs -restart_file"));
    PetscCall(option_refuse("-resume", "needs -restart_file"));
    PetscFunctionReturn(PETSC_SUCCESS);
  }
  settings->restart_seconds = DEFAULT_RESTART_SECONDS;
  PetscCall(option_real("-restart_seconds", 0, 1e12, &settings->restart_seconds));
  PetscCall(PetscOptionsGetBool(NULL, NULL, "-resume", &resume, NULL));
  settings->resume = resume || launcher_resumes(path);
  settings->interrupt = &terminated;
  sigaction(SIGTERM, &(struct sigaction){.sa_handler = note_termination, .sa_flags = SA_RESTART},
            NULL);
  settings->problem_digest = XXH3_64bits_withSeed(problem, sizeof problem, settings->seed);
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Sets up a solver of the coarsest mesh, so that a mistake shows before any sample is taken. */
static PetscErrorCode check_solver_options(const Darcy *darcy) {
  KSP ksp;
  PetscFunctionBeginUser;
  PetscCall(solver_refuse_files());
  PetscCall(darcy_create_example(darcy, &ksp));
  PetscCall(options_check_all_used_by(ksp));
  PetscCall(KSPDestroy(&ksp));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* ---- Output ---- */

enum { FIELD_FILE_VERSION = 1 };

static const MlmcTeam *team_of(const MlmcResult *result, int level) {
  const MlmcTeam *team = result->layout.teams;
  while (team->end_level <= level) team++;
  return team;
}

static int deaths(const MlmcResult *result) {
  return result->earlier_deaths + result->ranks - result->survivors;
}

static bool misses_tolerance(const Job *job, MlmcEstimate estimate) {
  return job->settings.tolerance > 0 && !(estimate.standard_error <= job->settings.tolerance);
}

static ExitStatus status_of(const Job *job, const MlmcResult *result) {
  const MlmcEstimate estimate = mlmc_estimate(&job->sampler, &result->tally.scalars);
  bool complete =
      !result->interrupted && !isnan(estimate.value) && !misses_tolerance(job, estimate);
  for (int level = 0; level < job->sampler.levels; level++)
    complete = complete && result->tally.scalars.levels[level].correction.count > 0;
  return complete ? STATUS_DONE : STATUS_NOT_CONVERGED;
}

/* Sentences on all that makes the result worse than it was planned, or than it looks. */
static json_t *list_warnings(const Job *job, const MlmcResult *result, MlmcEstimate estimate) {
  const MlmcScalars *scalars = &result->tally.scalars;
  if (scalars->failure[0])
    return json_pack("[o]", json_sprintf("there is no estimate: %s", scalars->failure));
  if (result->interrupted)
    return json_pack(
        "[s]", "interrupted before all samples were taken; -resume goes on from the restart file");
  if (isnan(estimate.value))
    return json_pack("[s]", "there is no estimate: level 0, the coarsest, was lost whole");

  json_t *warnings = json_array();
  long planned = 0, survived = 0;
  for (int level = 0; level < job->sampler.levels; level++) {
    planned += result->planned[level];
    survived += scalars->levels[level].correction.count;
  }
  if (survived < planned)
    notes_add(warnings, "%ld of %ld samples were lost, with %d of %d processes", planned - survived,
              planned, deaths(result), deaths(result) + result->survivors);
  for (int level = 0; level < job->sampler.levels; level++) {
    const long count = scalars->levels[level].correction.count;
    const char *what = !count  ? "was lost whole: the estimate lacks its correction, whose likely "
                                 "size is in the standard error"
                       : level ? "has one sample: its variance is inferred from another level's"
                               : "has one sample: the standard error is unknown";
    if (count < 2) notes_add(warnings, "level %d %s", level, what);
  }
  if (misses_tolerance(job, estimate))
    notes_add(warnings, "the standard error did not reach -tolerance");
  if (job->settings.tolerance > 0 && fabs(estimate.mesh_bias) > job->settings.tolerance)
    notes_add(warnings, "the finest mesh's bias exceeds -tolerance: raise -levels");
  return warnings;
}

static double per_sample(const MlmcSums *sums, double total) {
  return sums->correction.count ? total / (double)sums->correction.count : NAN;
}

static double mean_of(const MlmcSums *sums) {
  return sums->correction.count ? sums->correction.mean : NAN;
}

static MlmcSums fault_totals(const Job *job, const MlmcResult *result) {
  MlmcSums totals = {0};
  for (int level = 0; level < job->sampler.levels; level++) {
    totals.faults += result->tally.scalars.levels[level].faults;
    totals.rollbacks += result->tally.scalars.levels[level].rollbacks;
  }
  return totals;
}

static void print_cell(double value) {
  if (isnan(value))
    printf(" %11s", "-");
  else
    printf(" %11.3e", value);
}

static void print_summary(const Job *job, const MlmcResult *result, MlmcEstimate estimate) {
  const MlmcSums totals = fault_totals(job, result);
  printf("level  cells  ranks  groups    planned   survived        mean    variance  s a sample\n");
  for (int level = 0; level < job->sampler.levels; level++) {
    const MlmcSums *sums = &result->tally.scalars.levels[level];
    const MlmcTeam *team = team_of(result, level);
    printf("%5d %6d %6d %7d %10ld %10ld", level, job->darcy.cells << level, team->ranks,
           team->groups, result->planned[level], sums->correction.count);
    print_cell(mean_of(sums));
    print_cell(sample_mean_variance(&sums->correction));
    print_cell(per_sample(sums, sums->seconds));
    printf("\n");
  }
  printf("\n");
  if (!isnan(estimate.value))
    printf("estimate        %.8g, the mean of the integral of u\n", estimate.value);
  if (!isnan(estimate.standard_error))
    printf("standard error  %.3g (95%%: +- %.3g)\n", estimate.standard_error, estimate.half_width);
  if (!isnan(estimate.mesh_bias))
    printf("mesh bias       the exact mean is about %+.2g from the finest mesh's\n",
           estimate.mesh_bias);
  printf("processes       %d, of which %d died\n", deaths(result) + result->survivors,
         deaths(result));
  if (totals.faults || totals.rollbacks)
    printf("faults          %lld injected, %lld rollbacks\n", (long long)totals.faults,
           (long long)totals.rollbacks);
  printf("time            %.3g s\n", result->seconds);
  fflush(stdout);
}

static json_t *level_json(const Job *job, const MlmcResult *result, int level) {
  const MlmcSums *sums = &result->tally.scalars.levels[level];
  const MlmcTeam *team = team_of(result, level);
  return json_pack("{si sI sI so so so so si si si}", "cells", job->darcy.cells << level, "planned",
                   (json_int_t)result->planned[level], "survived",
                   (json_int_t)sums->correction.count, "mean", json_number_or_null(mean_of(sums)),
                   "variance", json_number_or_null(sample_mean_variance(&sums->correction)),
                   "sample_work", json_number_or_null(per_sample(sums, sums->work)),
                   "sample_seconds", json_number_or_null(per_sample(sums, sums->seconds)),
                   "first_rank", team->first_rank, "ranks", team->ranks, "groups", team->groups);
}

static json_t *report_json(const Job *job, const MlmcResult *result, MlmcEstimate estimate,
                           json_t *warnings) {
  const MlmcSums totals = fault_totals(job, result);
  const DarcyModes *modes = &job->darcy.modes;
  json_t *levels = json_array();
  for (int level = 0; level < job->sampler.levels; level++)
    json_array_append_new(levels, level_json(job, result, level));
  return json_pack("{si ss sf si so sI so ss so so so so sO si sI sI sf sI so}", "ranks",
                   result->ranks, "field", job->field_name, "sigma", job->darcy.sigma, "modes",
                   modes->count, "modes_variance_share",
                   json_number_if(modes->count, darcy_modes_share(modes)), "seed",
                   (json_int_t)job->settings.seed, "tolerance",
                   json_number_if(job->settings.tolerance > 0, job->settings.tolerance), "save",
                   job->save_name, "estimate", json_number_or_null(estimate.value),
                   "standard_error", json_number_or_null(estimate.standard_error), "half_width",
                   json_number_or_null(estimate.half_width), "mesh_bias",
                   json_number_or_null(estimate.mesh_bias), "warnings", warnings,
                   "process_failures", deaths(result), "faults_injected", (json_int_t)totals.faults,
                   "rollbacks", (json_int_t)totals.rollbacks, "seconds", result->seconds,
                   "resumed_samples", (json_int_t)result->resumed_samples, "levels", levels);
}

/* Returns 0 or an errno value. */
static int write_field(const Job *job, const double field[], const char *path) {
  const int cells = job->darcy.cells << (job->sampler.levels - 1);
  OutputFile file;
  const int error = output_open_like(&file, path, job->folder.table);
  if (error) return error;
  Csv csv = {file.stream, .naming = true};
  for (int j = 0; j <= cells; j++)
    for (int i = 0; i <= cells; i++) {
      do {
        csv_cell(&csv, "version", "%d", FIELD_FILE_VERSION);
        csv_cell(&csv, "x", "%.12g", (double)i / cells);
        csv_cell(&csv, "y", "%.12g", (double)j / cells);
        csv_cell(&csv, "u", "%.12g", field[j * (cells + 1) + i]);
        csv_cell(&csv, "sigma", "%.12g", job->darcy.sigma);
        csv_cell(&csv, "field", "%s", job->field_name);
        csv_cell(&csv, "levels", "%d", job->sampler.levels);
        csv_cell(&csv, "seed", "%llu", (unsigned long long)job->settings.seed);
      } while (csv_end_row(&csv));
    }
  return output_commit(&file);
}

/* Called again if the rank that writes has died meanwhile. */
static PetscErrorCode write_results(const MlmcResult *result, void *context) {
  Job *job = context;
  const MlmcEstimate estimate = mlmc_estimate(&job->sampler, &result->tally.scalars);
  json_t *warnings = list_warnings(job, result, estimate);
  const char *path = job->folder.path && !isnan(estimate.value) ? job->folder.table : NULL;
  char aside[PATH_MAX];
  double *field;
  PetscFunctionBeginUser;
  if (path && status_of(job, result) != STATUS_DONE && output_sets_aside(path, aside)) {
    notes_add(warnings, "%s keeps its earlier result, and this field goes to %s", path, aside);
    path = aside;
  }
  if (!job->printed) {
    print_summary(job, result, estimate);
    for (size_t i = 0; i < json_array_size(warnings); i++)
      fprintf(stderr, "rpcg: %s\n", json_string_value(json_array_get(warnings, i)));
    job->printed = true;
  }
  json_t *report = report_json(job, result, estimate, warnings);
  json_decref(warnings);
  PetscCall(report_write(PETSC_COMM_SELF, "mlmc", job->folder.report, report));
  if (!path) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(mlmc_estimate_field(&job->sampler, &result->tally, &field));
  const int error = write_field(job, field, path);
  unwritten_note(path, error);
  if (!error && path == job->folder.table) record_write(job->folder.path, false);
  PetscCall(PetscFree(field));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* ---- The command ---- */

/* Here -kill_at counts a rank's samples. */
static void count_sample(void *context) {
  survival_reach(((Job *)context)->samples_begun++);
}

static PetscErrorCode run(Invocation *invocation) {
  Job job = {
      .settings = {
          .seed = 1, .write = write_results, .before_sample = count_sample, .context = &job}};
  MlmcResult result;
  int levels = 0, save = SAVE_INTERMEDIATE;
  PetscFunctionBeginUser;
  PetscCall(read_samples(&job.settings, &levels));
  PetscCall(read_problem(&job, levels));
  PetscCall(option_seed("-seed", &job.settings.seed));
  PetscCall(option_choice("-save", SAVES, &save));
  PetscCall(output_folder_read(FILES, &job.folder));
  job.settings.result_paths[0] = job.folder.report;
  job.settings.result_paths[1] = job.folder.path ? job.folder.table : NULL;
  PetscCall(read_restart(&job));
  PetscCall(survival_begin(job.settings.restart_path ? PETSC_TRUE : PETSC_FALSE));
  PetscCall(check_solver_options(&job.darcy));
  job.settings.saves = save == SAVE_LATE ? 1 : INTERMEDIATE_SAVES;
  job.save_name = SAVES[save];

  PetscCall(mlmc_run(invocation->comm, &job.sampler, &job.settings, &result));
  invocation->status = status_of(&job, &result);
  PetscCall(mlmc_tally_destroy(&result.tally));
  PetscFunctionReturn(PETSC_SUCCESS);
}

const Command mlmc_command = {
    .name = "mlmc",
    .summary = "Run multi-level Monte Carlo for Darcy flow, on the samples that survive",
    .help = "usage: rpcg mlmc [-levels L] [-samples N0,N1,... | -tolerance E] [-OPTION...]\n\n"
            "Estimates the mean of u, and of its integral, where -div(k grad u) = 1 on the unit\n"
            "square, u = 0 on its boundary, and k is lognormal. Every sample is a protected\n"
            "solve, and takes the -ksp_ and -pc_ options. Defaults are in brackets.\n\n"
            "  -sigma S                the standard deviation of log k [0.5]\n"
            "  -field kl|constant      log k from Karhunen-Loeve modes, or one number [kl]\n"
            "  -modes N                how many such modes [8]\n"
            "  -levels L               meshes, each twice as fine as the last [3]\n"
            "  -cells N                cells along a side of the coarsest [16]\n"
            "  -samples N0,N1,...      samples of each level, the coarsest first; or\n"
            "  -tolerance E            the standard error to reach [5e-4]\n"
            "  -seed N                 of the samples [1]\n"
            "  -split N                split a solve above N unknowns a rank [10000]\n"
            "  -out DIR                write the mean field there, for rpcg-plot\n"
            "  -report FILE            write the results as JSON\n"
            "  -restart_file FILE      save the samples there, every -restart_seconds S [600]\n"
            "  -resume                 go on from that file, if there is one\n\n"
            "Under rpcg-run --with-ft ulfm, it goes on with the samples that survive a death.\n"
            "  -save intermediate|late share samples four times, or at the end [intermediate]\n"
            "  -kill_at RANK:N,...     kill a rank when it has finished N samples\n"
            "  -kill_mtbf SECONDS      kill each rank at a random time, with -kill_seed N\n",
    .records = PETSC_TRUE,
    .survives = PETSC_TRUE,
    .run = run};
