/* The sweeps in AVX2 with FMA. */
#include "kernels/sweep.h"

#ifdef __x86_64__
#include "kernels/quad_avx2.inc"

INLINE Quad quad_gather(const double *from, size_t a, size_t b, size_t c, size_t d) {
  const __m128d low = _mm_loadh_pd(_mm_load_sd(from + a), from + b);
  const __m128d high = _mm_loadh_pd(_mm_load_sd(from + c), from + d);
  return _mm256_insertf128_pd(_mm256_castpd128_pd256(low), high, 1);
}

/* In the lanes that come second in their pair, the first's entry; `other` in the rest. */
INLINE Quad from_first_of_pair(bool backward, Quad a, Quad other) {
  return backward ? _mm256_unpackhi_pd(a, other) : _mm256_unpacklo_pd(other, a);
}

/* In the pair that comes second, the last entry of the first; `other` in the rest. */
INLINE Quad from_first_pair(bool backward, Quad a, Quad other) {
  return backward ? _mm256_blend_pd(other, _mm256_permute4x64_pd(a, 0xaa), 0x3)
                  : _mm256_blend_pd(other, _mm256_permute4x64_pd(a, 0x55), 0xc);
}

/* xₖ = sumₖ + linkₖ·xₖ₋₁ by recursive doubling, so that only the last step waits for `previous`. */
INLINE Quad quad_chain(bool backward, Quad sum, Quad link, Quad *previous) {
  const Quad zero = quad_repeat(0), one = quad_repeat(1);
  sum = quad_multiply_add(link, from_first_of_pair(backward, sum, zero), sum);
  link = quad_multiply(link, from_first_of_pair(backward, link, one));
  sum = quad_multiply_add(link, from_first_pair(backward, sum, zero), sum);
  link = quad_multiply(link, from_first_pair(backward, link, one));
  const Quad x = quad_multiply_add(link, *previous, sum);
  *previous = backward ? _mm256_permute4x64_pd(x, 0) : _mm256_permute4x64_pd(x, 0xff);
  return x;
}

#include "kernels/sweep.inc"

void sweep_run_avx2(const Sweep *sweep, const SweepData *data) {
  substitute(sweep, data);
}

#endif
