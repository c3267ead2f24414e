#include "study/mlmc/estimate.h"

/* The nearest correction whose variance is known, or else level 0, which overstates them all. */
static int nearest_measured(const MlmcSampler *sampler, const MlmcScalars *scalars, int level) {
  int nearest = 0;
  for (int other = 1; other < sampler->levels; other++)
    if (scalars->levels[other].correction.count >= 2 &&
        (!nearest || abs(other - level) < abs(nearest - level)))
      nearest = other;
  return nearest;
}

/* The squared error of a correction with one sample, or with none: then its whole mean is missing,
   and the second moment bounds the square of that. */
static double borrowed_square(const MlmcSampler *sampler, const MlmcScalars *scalars, int level) {
  const int other = nearest_measured(sampler, scalars, level);
  const SampleMean *known = &scalars->levels[other].correction;
  const double missing = scalars->levels[level].correction.count ? 0 : known->mean;
  return (sample_mean_variance(known) + missing * missing) *
         pow(sampler->decay, 2 * (other - level));
}

/* The corrections past the finest level L sum to Y_L (1/d + 1/d² + ...), for a decay d. */
static double mesh_bias(const MlmcSampler *sampler, const MlmcScalars *scalars) {
  const int finest = sampler->levels - 1;
  for (int level = finest; level > 0; level--) {
    const SampleMean *correction = &scalars->levels[level].correction;
    if (correction->count)
      return correction->mean * pow(sampler->decay, level - finest) / (sampler->decay - 1);
  }
  return NAN;
}

/* The levels are independent, so their squared errors add. So do their squared half widths, which
   keeps Student's allowance for a level of few samples. */
MlmcEstimate mlmc_estimate(const MlmcSampler *sampler, const MlmcScalars *scalars) {
  double value = 0, squared_error = 0, squared_width = 0;
  if (!scalars->levels[0].correction.count || scalars->failure[0])
    return (MlmcEstimate){NAN, NAN, NAN, NAN};
  for (int level = 0; level < sampler->levels; level++) {
    const SampleMean *correction = &scalars->levels[level].correction;
    value += correction->mean;
    if (correction->count >= 2 || level == 0) {
      squared_error += sample_mean_variance(correction) / (double)correction->count;
      squared_width += pow(sample_mean_half_width(correction), 2);
    } else {
      const double square = borrowed_square(sampler, scalars, level);
      squared_error += square;
      squared_width += NORMAL_QUANTILE * NORMAL_QUANTILE * square;
    }
  }
  return (MlmcEstimate){value, sqrt(squared_error), sqrt(squared_width),
                        mesh_bias(sampler, scalars)};
}

PetscErrorCode mlmc_estimate_field(const MlmcSampler *sampler, const MlmcTally *tally,
                                   double **field) {
  PetscFunctionBeginUser;
  *field = NULL;
  for (int level = 0; level < sampler->levels; level++) {
    const long count = tally->scalars.levels[level].correction.count;
    double *coarser = *field;
    PetscCall(PetscMalloc1(sampler->meshes[level].field_size, field));
    for (int i = 0; i < sampler->meshes[level].field_size; i++)
      (*field)[i] = count ? tally->fields[level][i] / (double)count : 0;
    if (level > 0) sampler->add_refined(sampler->problem, level, 1, coarser, *field);
    PetscCall(PetscFree(coarser));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Giles's allocation: N_ℓ = √(V_ℓ / C_ℓ) Σ √(V_k C_k) / ε². The costs are rounded to powers of two,
   which wastes 3% of the work at worst, so that the few iterations by which ranks and faults
   change a solve do not change the samples. */
void mlmc_estimate_samples(const MlmcSampler *sampler, const MlmcScalars *scalars, double tolerance,
                           double samples[]) {
  double sum = 0;
  for (int level = 0; level < sampler->levels; level++) {
    const MlmcSums *sums = &scalars->levels[level];
    const double variance = sample_mean_variance(&sums->correction);
    const double cost = exp2(round(log2(sums->work / (double)sums->correction.count)));
    samples[level] = sqrt(variance / cost);
    sum += sqrt(variance * cost);
  }
  for (int level = 0; level < sampler->levels; level++)
    samples[level] = ceil(samples[level] * sum / (tolerance * tolerance));
}
