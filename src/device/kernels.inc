/* All kernels of kernels.h. They are plain CUDA C over these macros, which the including file
   defines, so that a simulation can run a block's threads in loops:

   KERNEL(name, Arguments)  begins one, which has `a`, and `parts` for its blocks' sums
   INLINE, SHARED           qualify a function, and an array that a block's threads share
   BLOCK, BLOCKS            this block's number, and how many there are
   EACH_LANE(t)             runs a statement in each thread, and then waits for the warp
   BARRIER()                waits for the whole block
   UNROLL, ROLLED           precede a loop whose loads should overlap, or that is to spare registers
   atomic_xor(), double_of(), bits_in()

   Code outside EACH_LANE is the same in all threads, and no variable of one thread outlasts it.
   A product is fused into a sum only by fma(). */

/* The first place of a thread, and the stride to its next. */
#define FIRST(t) ((size_t)BLOCK * THREADS + (t))
#define STRIDE ((size_t)BLOCKS * THREADS)

INLINE size_t at_most(size_t value, size_t limit) {
  return value < limit ? value : limit;
}

INLINE uint32_t min32(uint32_t value, uint32_t limit) {
  return value < limit ? value : limit;
}

/* Joins each of the threads' `count` sums in a tree, or −count maxima. */
INLINE void reduce(double shared[][THREADS], int count, double *parts) {
  const unsigned all = count < 0 ? -count : count;
  BARRIER();
  for (unsigned half = THREADS / 2; half > 0; half /= 2) {
    EACH_LANE(t) {
      for (unsigned k = 0; k < all && t < half; k++) {
        const double own = shared[k][t], other = shared[k][t + half];
        shared[k][t] = count < 0 ? fmax(own, other) : own + other;
      }
    }
    if (half > WARP) BARRIER();
  }
  EACH_LANE(t) {
    if (t < all) parts[BLOCK * all + t] = shared[t][0];
  }
}

#define KERNEL_SUMS(name, Arguments, sums)                                                         \
  SUMS_##name = (sums), ROOM_##name = (sums) > 0 ? (sums) : 1,
enum { DEVICE_KERNELS(KERNEL_SUMS) };
#undef KERNEL_SUMS

/* Begins the body of a kernel whose threads do not cooperate. It is run for each i below `end`, and
   adds to `sum`. */
#define FOR_EACH_PLACE(name, Arguments, end)                                                       \
  INLINE void name##_at(const Arguments *a, size_t i, double *sum);                                \
  KERNEL(name, Arguments) {                                                                        \
    SHARED double shared[ROOM_##name][THREADS];                                                    \
    EACH_LANE(t) {                                                                                 \
      double sum[ROOM_##name] = {0};                                                               \
      for (size_t i = FIRST(t); i < (end); i += STRIDE) name##_at(&a, i, sum);                     \
      for (int k = 0; k < ROOM_##name; k++) shared[k][t] = sum[k];                                 \
    }                                                                                              \
    if (SUMS_##name != 0) reduce(shared, SUMS_##name, parts);                                      \
  }                                                                                                \
  INLINE void name##_at(const Arguments *a, size_t i, __attribute__((unused)) double *sum)

#include "device/kernels_vector.inc"

#include "device/kernels_guard.inc"
#include "device/kernels_packing.inc"
#include "device/kernels_product.inc"
