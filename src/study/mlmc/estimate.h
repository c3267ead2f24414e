/* What the surviving samples say, and how many more a tolerance needs. Nothing is collective. */
#ifndef RPCG_STUDY_MLMC_ESTIMATE_H
#define RPCG_STUDY_MLMC_ESTIMATE_H

#include "study/mlmc/tally.h"

/* NaN stands for what the samples cannot tell. */
typedef struct {
  double value; /* the sum of the levels' means; NaN without level 0, or after a failed solve */
  /* Of the value as an estimate of the finest mesh's mean. A level of fewer than two samples is
     judged by its nearest neighbour, and a lost one adds its likely size. NaN if level 0 has fewer
     than two. */
  double standard_error;
  double half_width; /* of the 95% interval */
  double mesh_bias;  /* the exact mean less the finest mesh's, by Richardson's extrapolation */
} MlmcEstimate;

MlmcEstimate mlmc_estimate(const MlmcSampler *sampler, const MlmcScalars *scalars);
/* The mean field on the finest mesh, which the caller frees with PetscFree(). */
PetscErrorCode mlmc_estimate_field(const MlmcSampler *sampler, const MlmcTally *tally,
                                   double **field);
/* The samples of each level that bring the standard error to `tolerance` with the least work.
   Every level needs two samples already. */
void mlmc_estimate_samples(const MlmcSampler *sampler, const MlmcScalars *scalars, double tolerance,
                           double samples[]);

#endif
