/* rpcg campaign: coverage, latency and false alarms of every detector. */
#include "study/campaign/campaign.h"

#include "cli/options/options.h"
#include "cli/options/output_folder.h"
#include "cli/options/solver.h"
#include "cli/output/report.h"
#include "cli/record/record.h"
#include "study/measure/watch.h"

/* Of any count: fits a 32-bit integer. */
static const long MOST = 1000000000;

/* ---- Options ---- */

/* The user's rate is for trials alone. The user's rank counts within each team, whose ranks are
   consecutive. */
static PetscErrorCode create_solver(Mat matrix, KSP *ksp) {
  const MPI_Comm team = comm_of(matrix);
  const int first_of_team = rank_in(PETSC_COMM_WORLD) - rank_in(team);
  long struck = -1;

  PetscFunctionBeginUser;
  PetscCall(option_integer("-ksp_rpcg_inject_rank", -1, ranks_in(team) - 1, &struck));
  PetscCall(solver_create_for(matrix, ksp));
  PetscCall(options_check_all_used_by(*ksp));
  PetscCall(KSPRpcgSetInjectRate(*ksp, 0));
  if (struck >= 0) PetscCall(KSPRpcgSetInjectRank(*ksp, first_of_team + (PetscInt)struck));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode refuse_own_choices(void) {
  static const char *const options[][2] = {
      {"-ksp_type", "the detectors belong to rpcg"},
      {"-ksp_initial_guess_nonzero", "every trial starts from 0"},
      {"-ksp_rpcg_mode", "every trial is unprotected"},
      {"-ksp_rpcg_segment", "use -segment"},
      {"-ksp_rpcg_inject_replay", "replay a trace with rpcg solve"},
      {"-ksp_rpcg_inject_at", "replay a single flip with rpcg solve"},
      {"-ksp_rpcg_inject_seed", "use -seed"}};
  char objection[128];

  PetscFunctionBeginUser;
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(options); i++) {
    (void)snprintf(objection, sizeof objection, "is not for a campaign: %s", options[i][1]);
    PetscCall(option_refuse(options[i][0], objection));
  }
  PetscCall(solver_refuse_files());
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The options that nothing has read yet are the solver's. PETSc keeps them in an order that depends
   on its version, so they are sorted. */
static PetscErrorCode collect_solver_options(json_t *words) {
  char **names, **values;
  PetscInt count, *order;

  PetscFunctionBeginUser;
  PetscCall(PetscOptionsLeftGet(NULL, &count, &names, &values));
  PetscCall(PetscMalloc1(count, &order));
  for (PetscInt i = 0; i < count; i++) order[i] = i;
  PetscCall(PetscSortStrWithPermutation(count, (const char **)names, order));
  for (PetscInt i = 0; i < count; i++) {
    const char *value = values[order[i]];
    char option[256];
    (void)snprintf(option, sizeof option, "-%s", names[order[i]]);
    json_array_append_new(words, json_text(option));
    if (value && value[0]) json_array_append_new(words, json_text(value));
  }
  PetscCall(PetscFree(order));
  PetscCall(PetscOptionsLeftRestore(NULL, &count, &names, &values));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* In the registry's order, so that a folder does not depend on the list's. */
static PetscErrorCode read_detectors(json_t **names) {
  bool chosen[RPCG_MAX_DETECTORS] = {false};
  const char *list = NULL;

  PetscFunctionBeginUser;
  PetscCall(option_text("-detectors", &list));
  if (!list) PetscFunctionReturn(PETSC_SUCCESS);
  for (char name[OPTION_WORD_SIZE]; option_next_word(&list, name);) {
    const RpcgDetector *detector;
    PetscCall(RpcgDetectorFind(name, &detector));
    REFUSE_UNLESS(detectors_test_count(detector) > 0, "-detectors: %s has no test to measure",
                  name);
    for (int i = 0; i < detectors_count(); i++) chosen[i] |= detectors_get(i) == detector;
  }
  *names = json_array();
  for (int i = 0; i < detectors_count(); i++)
    if (chosen[i]) json_array_append_new(*names, json_string(detectors_get(i)->name));
  REFUSE_UNLESS(json_array_size(*names) > 0, "-detectors needs at least one name");
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode read_trial_ranks(long *trial_ranks) {
  const int ranks = ranks_in(PETSC_COMM_WORLD);

  PetscFunctionBeginUser;
  PetscCall(option_integer("-trial_ranks", 1, MOST, trial_ranks));
  REFUSE_UNLESS(ranks % *trial_ranks == 0,
                "-trial_ranks %d needs a multiple of that many ranks from mpirun, and there are %d",
                (int)*trial_ranks, ranks);
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode read_campaign(Campaign *campaign, OutputFolder *folder) {
  static const FolderFile files[] = {{CAMPAIGN_TABLE, USE_RESULT},
                                     {CAMPAIGN_RECORD, USE_RESULT},
                                     {"*.profile.json", USE_RESULT},
                                     {"summary.json", USE_REPORT},
                                     {"*_b.mtx", USE_INPUT},
                                     {CAMPAIGN_SWEEP, USE_RESULT},
                                     {0}};
  PetscFunctionBeginUser;
  *campaign = (Campaign){.detector = "scaled",
                         .trial_ranks = 1,
                         .seed = 1,
                         .trials = 100,
                         .fault_free = 2,
                         .segment = TRIAL_SEGMENT,
                         .follow = TRIAL_FOLLOW,
                         .create_solver = create_solver,
                         .record = record_write};
  PetscCall(refuse_own_choices());
  PetscCall(option_require("-out"));
  PetscCall(output_folder_read(files, folder));
  campaign->folder = folder->path;
  PetscCall(option_text("-rhs", &campaign->rhs));
  PetscCall(option_integer("-trials", 0, MOST, &campaign->trials));
  PetscCall(option_integer("-seed", 0, INT64_MAX, &campaign->seed));
  PetscCall(option_integer("-segment", 1, MOST, &campaign->segment));
  PetscCall(option_integer("-follow", 1, MOST, &campaign->follow));
  PetscCall(option_integer("-fault_free", 1, MOST, &campaign->fault_free));
  PetscCall(read_detectors(&campaign->detectors));
  PetscCall(read_trial_ranks(&campaign->trial_ranks));
  campaign->options = json_array();
  PetscCall(collect_solver_options(campaign->options));
  PetscCall(option_real("-ksp_rpcg_inject_rate", 0, 1, &campaign->rate));
  if (campaign->rate == 0)
    PetscCall(option_refuse("-ksp_rpcg_inject_weibull",
                            "needs -ksp_rpcg_inject_rate, for the faults after a trial's first"));
  PetscCall(option_text("-ksp_rpcg_detector", &campaign->detector));
  PetscCall(option_real("-ksp_rpcg_threshold", 0, PETSC_MAX_REAL, &campaign->threshold));
  /* These have been read already, and a replay needs what they register. */
  static const char *const loaders[] = {"-dll_append", "-detector_file"};
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(loaders); i++) {
    const char *paths = NULL;
    PetscCall(option_text(loaders[i], &paths));
    if (!paths) continue;
    json_array_append_new(campaign->options, json_string(loaders[i]));
    json_array_append_new(campaign->options, json_text(paths));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* ---- Output ---- */

static void print_coverage(const json_t *detector, const char *kind) {
  const json_t *coverage = json_object_get(json_object_get(detector, "recall"), kind);
  char text[64] = "-";
  if (json_is_object(coverage))
    (void)snprintf(text, sizeof text, "%.2f (%.1f-%.1f)", 100 * json_number_at(coverage, "share"),
                   100 * json_number_at(coverage, "low"), 100 * json_number_at(coverage, "high"));
  printf("  %-19s", text);
}

static void print_detector(const char *name, const json_t *detector) {
  const json_t *profile = json_object_get(detector, "profile");
  printf("%-12s", name);
  print_coverage(detector, "all");
  print_coverage(detector, "harmful");
  print_coverage(detector, "wrong");
  printf("  %6lld  %5.2f", json_integer_at(detector, "false_alarms"),
         json_number_at(detector, "verification_cost"));
  if (profile)
    printf("  %6.3f  %7lld", json_number_at(profile, "recall"),
           json_integer_at(profile, "latency"));
  printf("\n");
}

static long long misses_in(const json_t *group, const char *name) {
  const json_t *detector = json_object_get(json_object_get(group, "detectors"), name);
  return json_integer_at(detector, "harmful") - json_integer_at(detector, "harmful_detected");
}

/* A pooled coverage hides whether the misses are spread or all in one matrix. */
static void print_misses(const json_t *summary, const char *name) {
  const char *key, *worst = NULL;
  long long most = 0;
  json_t *matrix;
  json_object_foreach(json_object_get(summary, "matrices"), key, matrix) {
    if (misses_in(matrix, name) <= most) continue;
    most = misses_in(matrix, name);
    worst = key;
  }
  if (worst)
    printf("%-12s  harmful flips missed: %lld, of which %lld in %s\n", name,
           misses_in(summary, name), most, worst);
}

/* A pooled figure also hides the targets that a detector cannot see. */
static void print_targets(const json_t *summary) {
  json_t *detectors = json_object_get(summary, "detectors"), *target, *item;
  const char *key, *name;

  printf("%-12s  %21s  %s\n", "", "", "missed: harmful flips (wrong ones)");
  printf("%-12s  %6s %7s %6s", "target", "flips", "harmful", "wrong");
  json_object_foreach(detectors, name, item) printf("  %12s", name);
  json_object_foreach(json_object_get(summary, "targets"), key, target) {
    json_t *own = json_object_get(target, "detectors");
    const json_t *first = json_object_iter_value(json_object_iter(own));
    printf("\n%-12s  %6lld %7lld %6lld", key, json_integer_at(first, "trials"),
           json_integer_at(first, "harmful"), json_integer_at(first, "wrong"));
    json_object_foreach(own, name, item) {
      char text[64];
      (void)snprintf(text, sizeof text, "%lld (%lld)", misses_in(target, name),
                     json_integer_at(item, "wrong") - json_integer_at(item, "wrong_detected"));
      printf("  %*s", (int)fmax(12, (double)strlen(name)), text);
    }
  }
  printf("\n\n");
}

static void print_summary(const json_t *summary) {
  json_t *detectors = json_object_get(summary, "detectors"), *item;
  json_t *matrices = json_object_get(summary, "matrices");
  const json_t *first = json_object_iter_value(json_object_iter(detectors));
  const char *name;

  json_object_foreach(matrices, name, item) {
    const char *cause = json_string_value(json_object_get(item, "skipped"));
    if (cause) printf("%s is left out: %s\n", name, cause);
  }
  printf("matrices %zu, flips %lld (harmful %lld, wrong %lld, masked %lld), fault-free "
         "verifications %lld\n\n",
         json_object_size(matrices), json_integer_at(first, "trials"),
         json_integer_at(first, "harmful"), json_integer_at(first, "wrong"),
         json_integer_at(first, "masked"), json_integer_at(first, "verifications"));
  printf("%-12s  %-61s  %6s\n", "", "coverage in %, with its 95% interval", "false");
  printf("%-12s  %-19s  %-19s  %-19s  %6s  %5s  %6s  %7s\n", "detector", "all flips", "harmful",
         "wrong", "alarms", "cost", "prompt", "longest");
  json_object_foreach(detectors, name, item) print_detector(name, item);
  printf("\n");
  if (json_integer_at(first, "trials")) print_targets(summary);
  json_object_foreach(detectors, name, item) print_misses(summary, name);
}

/* ---- The command ---- */

static PetscErrorCode run(Invocation *invocation) {
  const MPI_Comm comm = invocation->comm;
  OutputFolder folder;
  Campaign campaign;
  MatrixName *matrices;
  json_t *summary;
  int count;

  PetscFunctionBeginUser;
  PetscCall(read_campaign(&campaign, &folder));
  PetscCall(output_folder_list_matrices(invocation, &count, &matrices));
  PetscCall(campaign_run(comm, &campaign, count, matrices, &summary));
  if (summary) print_summary(summary);
  PetscCall(PetscPrintf(
      comm, "\nThe trials, the summary and the profiles are in %s, which rpcg-plot draws.\n",
      campaign.folder));
  PetscCall(report_write(comm, "campaign", folder.report, summary ? summary : json_object()));
  json_decref(campaign.options);
  json_decref(campaign.detectors);
  PetscCall(PetscFree(matrices));
  PetscFunctionReturn(PETSC_SUCCESS);
}

const Command campaign_command = {
    .name = "campaign",
    .summary = "Measure coverage, latency and false alarms of every detector",
    .operand = "MATRIX",
    .many_operands = PETSC_TRUE,
    .records = PETSC_TRUE,
    .run = run,
    .help =
        "usage: rpcg campaign MATRIX... -out DIR [-trials N] [-seed N] [-report FILE]\n"
        "\n"
        "Flips one bit in each of many unprotected solves, with every detector watching. A\n"
        "MATRIX may be a folder of them. Ranks share the trials, which come out the same.\n"
        "\n"
        "  -out DIR        gets trials.csv, summary.json and DETECTOR.profile.json; a campaign\n"
        "                  that is there is continued, with more trials or more matrices\n"
        "  -trials N       for each matrix [100]\n"
        "  -seed N         names the right-hand sides and the flips [1]\n"
        "  -detectors LIST those that watch [the folder's; in a new one, all but meurant, "
        "new_sum]\n"
        "  -trial_ranks N  ranks that share each solve [1]\n"
        "  -rhs FILE       b [A times a random x]\n"
        "  -segment M      iterations between verifications [20]\n"
        "  -follow N       latencies up to N are resolved to one iteration [8]\n"
        "  -fault_free N   solves of each matrix, each with its own b, for false alarms [2]\n"
        "  -report FILE    a copy of the summary\n"
        "\n"
        "The options of rpcg solve work, among them:\n"
        "  -pc_type jacobi|icc|bjacobi|gamg|none [jacobi]   -ksp_rtol R [1e-8]\n"
        "  -ksp_rpcg_inject_targets LIST [x,r,p,z,spmv_out]\n"
        "  -ksp_rpcg_inject_bits LO-HI [0-63]   -ksp_rpcg_inject_width N [1]\n"
        "  -ksp_rpcg_inject_damage, _block, _trigger, _stuck, _burst, _effect   other faults\n"
        "  -ksp_rpcg_inject_rate F   further faults follow a trial's first at this rate\n"
        "  -ksp_rpcg_detector NAME -ksp_rpcg_threshold E   fixes that detector's threshold\n"
        "  -detector_file FILE.py  -dll_append LIBRARY     add the detectors that they register\n"};
