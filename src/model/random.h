/* Counter-based random numbers: a hash of a seed, a stream and a counter, so that any draw can be
   made on any rank in any order. */
#ifndef RPCG_MODEL_RANDOM_H
#define RPCG_MODEL_RANDOM_H

#include <stdint.h>
#include <xxhash.h>

static inline uint64_t random_bits(uint64_t seed, uint64_t stream, uint64_t counter) {
  const uint64_t words[] = {seed, stream, counter};
  return XXH3_64bits(words, sizeof words);
}

/* Uniform on [0, 1). */
static inline double random_uniform(uint64_t seed, uint64_t stream, uint64_t counter) {
  return (double)(random_bits(seed, stream, counter) >> 11) * 0x1p-53;
}

#endif
