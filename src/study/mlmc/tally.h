/* The sums over a set of samples, level by level. A sample of level ℓ is a correction: its solution
   on mesh ℓ less that on mesh ℓ − 1, or on level 0 the solution itself. Only
   mlmc_tally_merge() is collective. */
#ifndef RPCG_STUDY_MLMC_TALLY_H
#define RPCG_STUDY_MLMC_TALLY_H

#include "study/mlmc/sampler.h"
#include "study/sample_mean.h"

typedef struct {
  SampleMean correction;
  double work;
  double seconds; /* summed over the ranks that shared a solve */
  PetscInt64 faults, rollbacks;
} MlmcSums;

typedef struct {
  MlmcSums levels[MLMC_MAX_LEVELS];
  char failure[2 * MLMC_FAILURE_LENGTH]; /* about a sample that had no answer, or "" */
} MlmcScalars;

typedef struct {
  MlmcScalars scalars;
  int first_level, end_level;
  double *fields[MLMC_MAX_LEVELS]; /* sums of corrections, within `values`; NULL if not held */
  double *values;
  int value_count;
} MlmcTally;

/* An empty tally that holds the levels from `first_level` to before `end_level`. */
PetscErrorCode mlmc_tally_create(const MlmcSampler *sampler, int first_level, int end_level,
                                 MlmcTally *tally);
PetscErrorCode mlmc_tally_destroy(MlmcTally *tally);
void mlmc_tally_clear(MlmcTally *tally);
/* `coarse` is all zeros on level 0. */
void mlmc_tally_add_sample(MlmcTally *tally, const MlmcSampler *sampler, int level,
                           const MlmcSolution *fine, const MlmcSolution *coarse, double seconds);
/* `tally` holds every level that `part` does. */
void mlmc_tally_add(MlmcTally *tally, const MlmcSampler *sampler, const MlmcTally *part);
/* Collective. Ranks that name the same `owner` hold copies of one `part`; the
   lowest of them speaks for it. Overwrites `sum` with the sum of the parts, each counted once.
   `part` is left as it was, so that the call can be repeated after a death. */
PetscErrorCode mlmc_tally_merge(MPI_Comm comm, const MlmcSampler *sampler, int owner,
                                const MlmcTally *part, MlmcTally *sum);

#endif
