/* The mean of independent samples, and its confidence interval. Start from {0}. */
#ifndef RPCG_STUDY_SAMPLE_MEAN_H
#define RPCG_STUDY_SAMPLE_MEAN_H

/* The normal law's 97.5% point: a 95% interval reaches this many standard errors each way. */
#define NORMAL_QUANTILE 1.959963984540054

typedef struct {
  long count;
  double mean;
  double squares; /* of the deviations from the mean, summed */
} SampleMean;

void sample_mean_add(SampleMean *samples, double value);
/* Adds all the samples of `more`. */
void sample_mean_merge(SampleMean *samples, const SampleMean *more);
/* Of one sample, without bias; NaN for fewer than two. */
double sample_mean_variance(const SampleMean *samples);
/* Of Student's 95% interval; NaN for fewer than two samples. */
double sample_mean_half_width(const SampleMean *samples);

#endif
