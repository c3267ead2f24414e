/* The kernels, as nvcc compiles them. It must be given -fmad=false. */
#include <math.h>

#include "device/kernels.h"

#define KERNEL(name, Arguments)                                                                    \
  static __global__ void __launch_bounds__(THREADS, RESIDENT)                                      \
      name##_kernel(const Arguments a, double *parts)
#define INLINE static __forceinline__ __device__
#define SHARED __shared__
#define BLOCK blockIdx.x
#define BLOCKS gridDim.x
#define EACH_LANE(t) for (unsigned t = threadIdx.x, once = 1; once; once = 0, __syncwarp())
#define BARRIER() __syncthreads()
#define UNROLL _Pragma("unroll 4")
#define ROLLED _Pragma("unroll 1")

INLINE void atomic_xor(uint64_t *word, uint64_t bits) {
  atomicXor((unsigned long long *)word, (unsigned long long)bits);
}

INLINE double double_of(uint64_t bits) {
  return __longlong_as_double((long long)bits);
}

INLINE uint64_t bits_in(double value) {
  return (uint64_t)__double_as_longlong(value);
}

#include "device/kernels.inc"

#define ENTRY(name, Arguments, sums) (const void *)name##_kernel,
extern "C" const void *cuda_kernel(Kernel kernel) {
  static const void *const table[KERNELS] = {DEVICE_KERNELS(ENTRY)};
  return table[kernel];
}
