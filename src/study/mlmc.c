#include "study/mlmc.h"

#include "study/mlmc_estimate.h"
#include "study/mlmc_group.h"

/* For a tolerance: the first pass gives level ℓ 64 / 2^ℓ samples, and at least 8, to measure it by.
   Each later pass measures better, and two or three are usual. */
enum { PILOT_SAMPLES = 64, LEAST_PILOT_SAMPLES = 8, MOST_PASSES = 12 };

/* This rank's part in one pass over the levels. */
typedef struct {
  const MlmcSampler *sampler;
  const MlmcSettings *settings;
  const long *first, *samples; /* of each level: the first number, and how many */
  const MlmcTeam *team;
  int team_index, group_index;
  MPI_Comm team_comm;
  MlmcGroup group;
  MlmcTally unsaved; /* which only the group has */
  MlmcTally saved;   /* which the whole team has */
} Pass;

/* A level's samples are dealt to the groups in turn, and the turns are spread over the saves. */
static PetscErrorCode compute_until_save(Pass *pass, int save) {
  const MlmcTeam *team = pass->team;
  const long saves = pass->settings->saves;
  PetscFunctionBeginUser;
  for (int level = team->first_level; level < team->end_level; level++) {
    const long turns = (pass->samples[level] + team->groups - 1) / team->groups;
    const long begin = (turns * save + saves - 1) / saves * team->groups;
    const long end = (turns * (save + 1) + saves - 1) / saves * team->groups;
    for (long i = begin + pass->group_index; i < PetscMin(end, pass->samples[level]);
         i += team->groups) {
      if (pass->unsaved.scalars.failure[0] || pass->saved.scalars.failure[0]) break;
      PetscCall(mlmc_group_sample(&pass->group, level, pass->first[level] + i, &pass->unsaved));
    }
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Moves the parts that the ranks of `comm` hold into each rank's `total`. */
static PetscErrorCode share(MPI_Comm comm, const MlmcSampler *sampler, int owner, MlmcTally *part,
                            MlmcTally *total) {
  MlmcTally sum;
  PetscFunctionBeginUser;
  PetscCall(mlmc_tally_create(sampler, total->first_level, total->end_level, &sum));
  PetscCall(mlmc_tally_merge(comm, sampler, owner, part, &sum));
  mlmc_tally_add(total, sampler, &sum);
  mlmc_tally_clear(part);
  PetscCall(mlmc_tally_destroy(&sum));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode run_pass(MPI_Comm comm, const MlmcSampler *sampler,
                               const MlmcSettings *settings, const long samples[],
                               MlmcResult *result) {
  Pass pass = {.sampler = sampler,
               .settings = settings,
               .first = result->planned,
               .samples = samples,
               .group = {.sampler = sampler, .seed = settings->seed}};
  int rank, ranks;
  PetscFunctionBeginUser;
  PetscCallMPI(MPI_Comm_rank(comm, &rank));
  PetscCallMPI(MPI_Comm_size(comm, &ranks));
  result->layout = mlmc_layout_choose(sampler, samples, ranks);
  pass.team_index = mlmc_layout_team(&result->layout, rank);
  pass.team = &result->layout.teams[pass.team_index];
  pass.group_index = mlmc_layout_group(pass.team, rank);
  PetscCallMPI(MPI_Comm_split(comm, pass.team_index, rank, &pass.team_comm));
  PetscCallMPI(MPI_Comm_split(pass.team_comm, pass.group_index, rank, &pass.group.comm));
  PetscCall(mlmc_tally_create(sampler, pass.team->first_level, pass.team->end_level, &pass.saved));
  PetscCall(
      mlmc_tally_create(sampler, pass.team->first_level, pass.team->end_level, &pass.unsaved));

  for (int save = 0; save < settings->saves; save++) {
    PetscCall(compute_until_save(&pass, save));
    PetscCall(share(pass.team_comm, sampler, pass.group_index, &pass.unsaved, &pass.saved));
  }
  PetscCall(share(comm, sampler, pass.team_index, &pass.saved, &result->tally));
  for (int level = 0; level < sampler->levels; level++) result->planned[level] += samples[level];

  PetscCall(mlmc_tally_destroy(&pass.unsaved));
  PetscCall(mlmc_tally_destroy(&pass.saved));
  PetscCall(mlmc_group_close(&pass.group));
  PetscCallMPI(MPI_Comm_free(&pass.group.comm));
  PetscCallMPI(MPI_Comm_free(&pass.team_comm));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The further samples of each level that the tolerance asks for; *any is false if there are none.
 */
static PetscErrorCode plan_for_tolerance(const MlmcSampler *sampler, double tolerance,
                                         const MlmcScalars *scalars, long samples[], bool *any) {
  double wanted[MLMC_MAX_LEVELS];
  PetscFunctionBeginUser;
  *any = false;
  if (scalars->failure[0]) PetscFunctionReturn(PETSC_SUCCESS);
  for (int level = 0; level < sampler->levels; level++) {
    const long pilot = PetscMax(PILOT_SAMPLES >> level, LEAST_PILOT_SAMPLES);
    samples[level] = PetscMax(pilot - scalars->levels[level].correction.count, 0);
    *any = *any || samples[level];
  }
  if (*any || mlmc_estimate(sampler, scalars).standard_error <= tolerance)
    PetscFunctionReturn(PETSC_SUCCESS);

  mlmc_estimate_samples(sampler, scalars, tolerance, wanted);
  for (int level = 0; level < sampler->levels; level++) {
    PetscCheck(wanted[level] <= MLMC_MAX_SAMPLES, PETSC_COMM_SELF, PETSC_ERR_USER_INPUT,
               "a tolerance of %.3g would take %.2g samples of level %d, and the limit is %.0e",
               tolerance, wanted[level], level, (double)MLMC_MAX_SAMPLES);
    samples[level] = PetscMax((long)wanted[level] - scalars->levels[level].correction.count, 0);
    *any = *any || samples[level];
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode run_passes(MPI_Comm comm, const MlmcSampler *sampler,
                                 const MlmcSettings *settings, MlmcResult *result) {
  PetscFunctionBeginUser;
  if (settings->tolerance == 0) {
    PetscCall(run_pass(comm, sampler, settings, settings->samples, result));
    PetscFunctionReturn(PETSC_SUCCESS);
  }
  for (int pass = 0; pass < MOST_PASSES; pass++) {
    long samples[MLMC_MAX_LEVELS];
    bool any;
    PetscCall(
        plan_for_tolerance(sampler, settings->tolerance, &result->tally.scalars, samples, &any));
    if (!any) break;
    PetscCall(run_pass(comm, sampler, settings, samples, result));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode mlmc_run(MPI_Comm comm, const MlmcSampler *sampler, const MlmcSettings *settings,
                        MlmcResult *result) {
  const double begun = MPI_Wtime();
  int rank;
  PetscFunctionBeginUser;
  *result = (MlmcResult){0};
  PetscCallMPI(MPI_Comm_size(comm, &result->ranks));
  PetscCall(mlmc_tally_create(sampler, 0, sampler->levels, &result->tally));
  PetscCall(run_passes(comm, sampler, settings, result));
  result->seconds = MPI_Wtime() - begun;
  PetscCallMPI(MPI_Comm_rank(comm, &rank));
  PetscCallMPI(MPI_Comm_size(comm, &result->survivors));
  if (rank == 0) PetscCall(settings->write(result, settings->context));
  PetscFunctionReturn(PETSC_SUCCESS);
}
