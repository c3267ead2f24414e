/* rpcg validate: the model's predictions beside real solves under injected faults. */

#include <unistd.h>

#include "cli/options.h"
#include "cli/output_folder.h"
#include "cli/report.h"
#include "cli/solver.h"
#include "cli/validate_output.h"
#include "problems/collective.h"
#include "problems/problem.h"
#include "problems/unwritten.h"

static const ValidationSettings DEFAULTS = {.rates = {1e-4, 1e-3, 5e-3, 2e-2},
                                            .rate_count = 4,
                                            .scales = {0.5, 1, 2},
                                            .scale_count = 3,
                                            .recall = 0.4,
                                            .latency = 70,
                                            .trials = 3000,
                                            .precision = 0.02,
                                            .budget = 2e5};

#define PARTIAL_TABLE "validation.partial.csv"
static const char *const FILES[] = {"validation.csv", PARTIAL_TABLE, "profile-*.json", NULL};

/* What the sweep sets for each solve. */
static const char *const SWEPT[] = {"-ksp_rpcg_mode",        "-ksp_rpcg_segment",
                                    "-ksp_rpcg_detector",    "-ksp_rpcg_profile",
                                    "-ksp_rpcg_recall",      "-ksp_rpcg_latency",
                                    "-ksp_rpcg_costs",       "-ksp_rpcg_max_checkpoints",
                                    "-ksp_rpcg_mtbf",        "-ksp_rpcg_inject_rate",
                                    "-ksp_rpcg_inject_seed", "-ksp_rpcg_inject_at",
                                    "-ksp_rpcg_error_rate",  "-ksp_type"};

typedef struct {
  MPI_Comm comm;
  ValidationSettings settings;
  PetscInt64 seed;
  OutputFolder folder;
  char so_far[PETSC_MAX_PATH_LEN]; /* where the table stands until it is complete */
  json_t *results;                 /* one for each matrix so far */
  long failures;
} Job;

static PetscErrorCode read_series(bool series[SERIES_COUNT]) {
  const char *list = NULL;
  PetscFunctionBeginUser;
  PetscCall(option_text("-series", &list));
  for (int i = 0; i < SERIES_COUNT; i++) series[i] = !list;
  for (const char *name = list; name && *name; name += strspn(name, ", ")) {
    const size_t length = strcspn(name, ", ");
    int i = 0;
    while (i < SERIES_COUNT && (strlen(validation_series_names[i]) != length ||
                                strncmp(name, validation_series_names[i], length) != 0))
      i++;
    REFUSE_UNLESS(i < SERIES_COUNT,
                  "-series %s: expected some of scaled, held_back, chen, replicate, auto, jump",
                  list);
    series[i] = true;
    name += length;
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode read_settings(ValidationSettings *settings) {
  PetscInt64 latency = DEFAULTS.latency, trials = DEFAULTS.trials, seeds = 0;
  double costs[3] = {-1}, digest = MODEL_TYPICAL_COSTS.digest;
  PetscFunctionBeginUser;
  *settings = DEFAULTS;
  PetscCall(read_series(settings->series));
  PetscCall(option_reals("-rates", 1e-9, 0.5, VALIDATION_MAX_VALUES, settings->rates,
                         &settings->rate_count));
  PetscCall(option_reals("-scales", 0.01, 100, VALIDATION_MAX_VALUES, settings->scales,
                         &settings->scale_count));
  PetscCall(option_real("-recall", 1e-6, 1, &settings->recall));
  PetscCall(option_integer("-latency", 1, MODEL_MAX_LATENCY, &latency));
  PetscCall(option_integer("-trials", 10, 1000000, &trials));
  PetscCall(option_integer("-seeds", 2, 1000000, &seeds));
  if (!seeds) PetscCall(option_real("-precision", 1e-4, 1, &settings->precision));
  if (!seeds) PetscCall(option_real("-budget", 1, 1e10, &settings->budget));
  PetscCall(option_reals("-costs", 0, 1000, 3, costs, NULL));
  settings->costs_given = costs[0] >= 0;
  if (settings->costs_given) PetscCall(option_real("-digest_cost", 0, 1000, &digest));
  settings->costs = (Costs){costs[0], costs[1], costs[2], digest};
  settings->latency = (int)latency;
  settings->trials = (long)trials;
  settings->seeds = (long)seeds;
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(SWEPT); i++)
    PetscCall(option_refuse(SWEPT[i], "is set by the sweep; see rpcg validate --help"));
  PetscCall(solver_refuse_files());
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode check_solver_options(Mat matrix) {
  KSP ksp;
  PetscFunctionBeginUser;
  PetscCall(solver_create_for(matrix, &ksp));
  PetscCall(options_check_all_used_by(ksp));
  PetscCall(KSPDestroy(&ksp));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The table is written anew after each matrix, so that an interruption keeps those before. */
static void record(Job *job, const Validation *validation) {
  json_array_append_new(job->results, validation_json(validation));
  for (int i = 0; i < validation->point_count; i++) job->failures += validation->points[i].failures;
  if (!collective_is_root(job->comm)) return;
  validation_print(validation);
  (void)validation_write_csv(job->so_far, job->results); /* only the last write counts */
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
  const int error = validation_write_csv(table, job->results);
  unwritten_note(table, error);
  if (error) return;
  if (strcmp(job->so_far, table) != 0) (void)remove(job->so_far);
  printf("Wrote %s; rpcg-plot %s draws it.\n", table, job->folder.path);
}

static PetscErrorCode validate_matrix(Job *job, const MatrixName *name) {
  ValidationSystem system = {.create_solver = solver_create_for, .seed = job->seed};
  Validation validation;
  char prefix[PETSC_MAX_PATH_LEN];
  PetscFunctionBeginUser;
  PetscCall(problem_load_matrix(job->comm, name->name, &system.matrix));
  if (!json_array_size(job->results)) PetscCall(check_solver_options(system.matrix));
  PetscCall(MatCreateVecs(system.matrix, &system.solution, &system.rhs));
  PetscCall(problem_default_rhs(system.matrix, system.rhs));
  PetscCall(PetscSNPrintf(prefix, sizeof prefix, "%s/profile-%s-", job->folder.path, name->label));
  PetscCall(validation_run(&job->settings, &system, name->label, prefix, &validation));
  record(job, &validation);
  PetscCall(validation_destroy(&validation));
  PetscCall(VecDestroy(&system.solution));
  PetscCall(VecDestroy(&system.rhs));
  PetscCall(MatDestroy(&system.matrix));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode run(Invocation *invocation) {
  Job job = {.comm = invocation->comm, .seed = 1};
  MatrixName *names;
  int count;
  PetscFunctionBeginUser;
  PetscCall(read_settings(&job.settings));
  PetscCall(option_integer("-seed", 0, INT32_MAX, &job.seed));
  PetscCall(option_require("-out"));
  PetscCall(output_folder_read(FILES, &job.folder));
  PetscCall(output_folder_list_matrices(&job.folder, invocation, &count, &names));
  choose_place(&job);
  job.results = json_array();
  for (int i = 0; i < count; i++) PetscCall(validate_matrix(&job, &names[i]));
  PetscCall(PetscFree(names));

  if (collective_is_root(job.comm)) complete_table(&job);
  if (job.failures) invocation->status = STATUS_NOT_CONVERGED;
  PetscCall(
      report_write(job.comm, "validate", job.folder.report,
                   json_pack("{sI so}", "seed", (json_int_t)job.seed, "matrices", job.results)));
  PetscFunctionReturn(PETSC_SUCCESS);
}

const Command validate_command = {
    .name = "validate",
    .summary = "Compare the model's predictions with real solves under faults",
    .help = "usage: rpcg validate MATRIX... -out DIR [OPTION...]\n\n"
            "Measures each system's costs and detector profiles, then solves it (b = A*1) under\n"
            "injected faults over a sweep of rates and segments. Writes DIR/validation.csv, which\n"
            "rpcg-plot DIR draws. Defaults are in brackets.\n\n"
            "  -series LIST     scaled, held_back, chen: partial detection; replicate; auto: the\n"
            "                   scheduler; jump: a rate that changes a hundredfold midway (all)\n"
            "  -rates F,...     faults per iteration (1e-4,1e-3,5e-3,2e-2)\n"
            "  -scales S,...    segments, as multiples of the model's best (0.5,1,2)\n"
            "  -recall THETA  -latency D    by which held_back delays scaled's alarms (0.4, 70)\n"
            "  -precision P     wanted half width of a point's 95% interval, relative (0.02)\n"
            "  -budget N        iterations to spend on a point at most, beyond 3 solves (2e5)\n"
            "  -seeds N         solves for each point, in place of the two above\n"
            "  -seed N          the first seed (1)\n"
            "  -trials N        faults behind the profile of scaled (3000)\n"
            "  -costs C,R,V [-digest_cost H]   count these (H: 0.5), not timed ones: runs repeat\n"
            "  -report FILE     write the results as JSON\n\n"
            "-pc_type, -ksp_rtol, -ksp_rpcg_inject_targets and the like work as for rpcg solve.\n",
    .operand = "MATRIX",
    .many_operands = PETSC_TRUE,
    .run = run};
