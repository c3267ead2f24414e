#include "study/sample_mean.h"

#include <math.h>

/* Welford's update, which does not lose a small spread to cancellation. */
void sample_mean_add(SampleMean *samples, double value) {
  const double deviation = value - samples->mean;
  samples->mean += deviation / (double)++samples->count;
  samples->squares += deviation * (value - samples->mean);
}

/* Chan, Golub and LeVeque's form of the same update. */
void sample_mean_merge(SampleMean *samples, const SampleMean *more) {
  if (!more->count) return;
  const double deviation = more->mean - samples->mean;
  const double share = (double)more->count / (double)(samples->count + more->count);
  samples->squares += more->squares + deviation * deviation * share * (double)samples->count;
  samples->mean += deviation * share;
  samples->count += more->count;
}

double sample_mean_variance(const SampleMean *samples) {
  return samples->count < 2 ? NAN : samples->squares / (double)(samples->count - 1);
}

/* The 97.5% quantile of Student's t. Past the table, its expansion about the normal quantile z is
   good to 0.1%. */
static double student_quantile(long freedom) {
  static const double table[] = {12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262};
  if (freedom <= (long)(sizeof table / sizeof *table)) return table[freedom - 1];
  const double z = NORMAL_QUANTILE, n = (double)freedom;
  return z + (pow(z, 3) + z) / (4 * n) + (5 * pow(z, 5) + 16 * pow(z, 3) + 3 * z) / (96 * n * n);
}

double sample_mean_half_width(const SampleMean *samples) {
  if (samples->count < 2) return NAN;
  const double count = (double)samples->count;
  return student_quantile(samples->count - 1) * sqrt(samples->squares / (count - 1) / count);
}
