/* The sweeps in plain C, and the choice of an instruction set. */
#include "kernels/sweep.h"

#include "kernels/kernels_table.h"

#define KERNEL static
#define INLINE static inline __attribute__((always_inline))

typedef struct {
  double a, b, c, d;
} Quad;

INLINE Quad quad_load(const double *from) {
  return (Quad){from[0], from[1], from[2], from[3]};
}

INLINE Quad quad_load_single(const float *from) {
  return (Quad){from[0], from[1], from[2], from[3]};
}

INLINE void quad_store(double *to, Quad x) {
  to[0] = x.a;
  to[1] = x.b;
  to[2] = x.c;
  to[3] = x.d;
}

INLINE Quad quad_repeat(double x) {
  return (Quad){x, x, x, x};
}

INLINE double quad_lane(Quad x, size_t lane) {
  return lane == 0 ? x.a : lane == 1 ? x.b : lane == 2 ? x.c : x.d;
}

INLINE Quad quad_gather(const double *from, size_t a, size_t b, size_t c, size_t d) {
  return (Quad){from[a], from[b], from[c], from[d]};
}

INLINE Quad quad_add(Quad x, Quad y) {
  return (Quad){x.a + y.a, x.b + y.b, x.c + y.c, x.d + y.d};
}

INLINE Quad quad_multiply(Quad x, Quad y) {
  return (Quad){x.a * y.a, x.b * y.b, x.c * y.c, x.d * y.d};
}

INLINE Quad quad_multiply_add(Quad x, Quad y, Quad z) {
  return quad_add(quad_multiply(x, y), z);
}

INLINE double multiply_add(double x, double y, double z) {
  return x * y + z;
}

/* xₖ = sumₖ + linkₖ·xₖ₋₁ */
INLINE Quad quad_chain(bool backward, Quad sum, Quad link, Quad *previous) {
  double x[SWEEP_LANES], last = previous->a;
#pragma GCC unroll 4
  for (size_t k = 0; k < SWEEP_LANES; k++) {
    const size_t lane = backward ? SWEEP_LANES - 1 - k : k;
    x[lane] = last = multiply_add(quad_lane(link, lane), last, quad_lane(sum, lane));
  }
  *previous = quad_repeat(last);
  return quad_load(x);
}

#include "kernels/sweep.inc"

void sweep_run(const Sweep *sweep, const SweepData *data) {
#ifdef __x86_64__
  if (kernel_table() != kernel_table_portable()) {
    sweep_run_avx2(sweep, data);
    return;
  }
#endif
  substitute(sweep, data);
}
