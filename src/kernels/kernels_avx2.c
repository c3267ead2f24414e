/* The kernels in AVX2 with FMA. */
#include "kernels/kernels_table.h"

#ifdef __x86_64__
#include <immintrin.h>

#define KERNEL static __attribute__((target("avx2,fma")))
#define INLINE KERNEL inline __attribute__((always_inline))

typedef __m256d Quad;

INLINE Quad quad_load(const double *from) {
  return _mm256_loadu_pd(from);
}

INLINE Quad quad_load_single(const float *from) {
  return _mm256_cvtps_pd(_mm_loadu_ps(from));
}

INLINE void quad_store(double *to, Quad a) {
  _mm256_storeu_pd(to, a);
}

INLINE Quad quad_repeat(double a) {
  return _mm256_set1_pd(a);
}

/* Loads and blends, because the gather instruction is slower on Zen and on patched Intel cores. */
INLINE Quad quad_gather(const double *from, size_t a, size_t b, size_t c, size_t d) {
  const Quad low = _mm256_blend_pd(quad_repeat(from[a]), quad_repeat(from[b]), 0x2);
  const Quad high = _mm256_blend_pd(quad_repeat(from[c]), quad_repeat(from[d]), 0x8);
  return _mm256_blend_pd(low, high, 0xc);
}

INLINE Quad quad_add(Quad a, Quad b) {
  return _mm256_add_pd(a, b);
}

INLINE Quad quad_subtract(Quad a, Quad b) {
  return _mm256_sub_pd(a, b);
}

INLINE Quad quad_multiply(Quad a, Quad b) {
  return _mm256_mul_pd(a, b);
}

INLINE Quad quad_multiply_add(Quad a, Quad b, Quad c) {
  return _mm256_fmadd_pd(a, b, c);
}

INLINE double multiply_add(double a, double b, double c) {
  return __builtin_fma(a, b, c);
}

#include "kernels/kernels_product.inc"
#include "kernels/kernels_vector.inc"

const KernelTable *kernel_table_avx2(void) {
  static const KernelTable table = {
      "bands and slices, AVX2", dot, residual, sums, residual_sums, direction, combine, product};
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? &table : NULL;
}

#else

const KernelTable *kernel_table_avx2(void) {
  return NULL;
}

#endif
