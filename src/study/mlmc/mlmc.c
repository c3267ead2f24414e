#include "study/mlmc/mlmc.h"

#include "study/mlmc/estimate.h"
#include "study/mlmc/pass.h"

/* For a tolerance: the first pass gives level ℓ 64 / 2^ℓ samples, and at least 8, to measure it by.
   Each later pass measures better, and two or three are usual. */
enum { PILOT_SAMPLES = 64, LEAST_PILOT_SAMPLES = 8, MOST_PASSES = 12 };

/* The further samples of each level that the tolerance asks for, if `any`. */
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

static PetscErrorCode run_passes(MPI_Comm *comm, const MlmcSampler *sampler,
                                 const MlmcSettings *settings, MlmcResult *result) {
  PetscFunctionBeginUser;
  if (settings->tolerance == 0) {
    PetscCall(mlmc_pass_run(comm, sampler, settings, settings->samples, result));
    PetscFunctionReturn(PETSC_SUCCESS);
  }
  for (int pass = 0; pass < MOST_PASSES; pass++) {
    long samples[MLMC_MAX_LEVELS];
    bool any;
    PetscCall(
        plan_for_tolerance(sampler, settings->tolerance, &result->tally.scalars, samples, &any));
    if (!any) break;
    PetscCall(mlmc_pass_run(comm, sampler, settings, samples, result));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

typedef struct {
  const MlmcSettings *settings;
  MlmcResult *result;
} Publication;

/* The barrier is how the others learn that the writer has lived to the end. */
static PetscErrorCode publish(MPI_Comm comm, void *context) {
  const Publication *publication = context;
  const MlmcSettings *settings = publication->settings;
  int rank;
  PetscFunctionBeginUser;
  PetscCallMPI(MPI_Comm_rank(comm, &rank));
  PetscCallMPI(MPI_Comm_size(comm, &publication->result->survivors));
  if (rank == 0) PetscCall(settings->write(publication->result, settings->context));
  PetscCallMPI(MPI_Barrier(comm));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode mlmc_run(MPI_Comm comm, const MlmcSampler *sampler, const MlmcSettings *settings,
                        MlmcResult *result) {
  MPI_Comm survivors;
  PetscFunctionBeginUser;
  *result = (MlmcResult){0};
  PetscCallMPI(MPI_Comm_size(comm, &result->ranks));
  PetscCall(RpcgSurviveShrink(comm, &survivors));
  const double begun = MPI_Wtime();
  PetscCall(mlmc_tally_create(sampler, 0, sampler->levels, &result->tally));
  PetscCall(run_passes(&survivors, sampler, settings, result));
  result->seconds = MPI_Wtime() - begun;
  PetscCall(mlmc_complete(&survivors, publish, &(Publication){settings, result}));
  PetscCallMPI(MPI_Comm_free(&survivors));
  PetscFunctionReturn(PETSC_SUCCESS);
}
