/* The driver on a sampler whose field marks the sample's number, so that the result shows how often
   each sample was counted. It prints those counts as JSON, a list for each level. Ranks die of
   SIGKILL: within a solve (-die_in_solve RANK,SOLVES_DONE), as the first writers (-die_writing N),
   or at a given moment (-die_after RANK,MICROSECONDS). Without ULFM it exits with 77. */
#include <rpcg_survive.h>
#include <signal.h>
#include <sys/time.h>

#include "model/random.h"
#include "store/file.h"
#include "study/mlmc/mlmc.h"

enum { LEVELS = 2, SAMPLES = 16, SEED = 5, SKIPPED = 77 };

static int world_rank;
static PetscInt die_in_solve[2] = {-1}, die_after[2] = {-1}, die_writing;

static PetscErrorCode open_solver(PETSC_UNUSED const void *problem, MPI_Comm comm,
                                  PETSC_UNUSED int level, void **solver) {
  return VecCreateMPI(comm, 1, PETSC_DECIDE, (Vec *)solver);
}

static PetscErrorCode close_solver(void *solver) {
  return VecDestroy((Vec *)&solver);
}

static PetscErrorCode solve(void *solver, uint64_t seed, MlmcSolution *solution) {
  static int done;
  PetscFunctionBeginUser;
  if (world_rank == die_in_solve[0] && done++ == die_in_solve[1]) raise(SIGKILL);
  PetscCall(VecSum(solver, &solution->value));
  for (uint64_t number = 0; number < SAMPLES; number++)
    solution->field[number] =
        seed == random_bits(SEED, 0, number) || seed == random_bits(SEED, 1, number);
  PetscFunctionReturn(PETSC_SUCCESS);
}

static void add_nothing(PETSC_UNUSED const void *problem, PETSC_UNUSED int level,
                        PETSC_UNUSED double factor, PETSC_UNUSED const double coarse[],
                        PETSC_UNUSED double fine[]) {
}

static PetscErrorCode print_counts(const MlmcResult *result, PETSC_UNUSED void *context) {
  if (world_rank < die_writing) raise(SIGKILL);
  json_t *counts = json_array(), *survived = json_array();
  for (int level = 0; level < LEVELS; level++) {
    json_t *row = json_array();
    for (int number = 0; number < SAMPLES; number++)
      json_array_append_new(row, json_real(result->tally.fields[level][number]));
    json_array_append_new(counts, row);
    json_array_append_new(survived,
                          json_integer(result->tally.scalars.levels[level].correction.count));
  }
  json_t *line = json_pack("{so so si si}", "counts", counts, "survived", survived, "survivors",
                           result->survivors, "writer", world_rank);
  json_dumpf(line, stdout, 0);
  json_decref(line);
  printf("\n");
  fflush(stdout);
  return PETSC_SUCCESS;
}

static void die(PETSC_UNUSED int number) {
  raise(SIGKILL);
}

/* From the first sample on, when the communicators stand: Open MPI may not survive their making. */
static void start_timer(PETSC_UNUSED void *context) {
  if (world_rank != die_after[0]) return;
  die_after[0] = -1;
  signal(SIGALRM, die);
  setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = die_after[1]}, NULL);
}

/* On 6 ranks: level 0 on ranks 0 and 1, and level 1 on the groups {2, 3} and {4, 5}. */
static PetscErrorCode run(void) {
  const MlmcSampler sampler = {
      .levels = LEVELS,
      .meshes = {{SAMPLES, .width = 1, .work = 1}, {SAMPLES, .width = 2, .work = 0.5}},
      .open = open_solver,
      .solve = solve,
      .close = close_solver,
      .add_refined = add_nothing};
  MlmcSettings settings = {.seed = SEED,
                           .samples = {SAMPLES, SAMPLES},
                           .write = print_counts,
                           .before_sample = start_timer};
  MlmcResult result;
  PetscInt saves = 4;
  PetscFunctionBeginUser;
  PetscCallMPI(MPI_Comm_rank(MPI_COMM_WORLD, &world_rank));
  PetscCall(
      PetscOptionsGetIntArray(NULL, NULL, "-die_in_solve", die_in_solve, &(PetscInt){2}, NULL));
  PetscCall(PetscOptionsGetIntArray(NULL, NULL, "-die_after", die_after, &(PetscInt){2}, NULL));
  PetscCall(PetscOptionsGetInt(NULL, NULL, "-die_writing", &die_writing, NULL));
  PetscCall(PetscOptionsGetInt(NULL, NULL, "-saves", &saves, NULL));
  settings.saves = (int)saves;
  PetscCall(mlmc_run(MPI_COMM_WORLD, &sampler, &settings, &result));
  PetscCall(mlmc_tally_destroy(&result.tally));
  PetscFunctionReturn(PETSC_SUCCESS);
}

int main(int count, char *words[]) {
  if (RpcgSurviveInitialize(&count, &words)) return 1;
  const bool missing = RpcgSurviveMissing();
  if (!missing) {
    PetscCall(PetscInitialize(&count, &words, NULL, NULL));
    PetscCall(run());
    PetscCall(PetscFinalize());
  }
  MPI_Finalize();
  return missing ? SKIPPED : 0;
}
