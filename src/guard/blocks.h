/* How a guard cuts regions up, for the host and for a device's kernels. */
#ifndef RPCG_GUARD_BLOCKS_H
#define RPCG_GUARD_BLOCKS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __CUDACC__
#define ANYWHERE static __forceinline__ __host__ __device__
#else
#define ANYWHERE static inline
#endif

enum {
  BLOCK_WORDS = 512,
  BLOCK_BYTES = BLOCK_WORDS * sizeof(uint64_t),
  /* Two groups share a stretch of blocks in turns, so that neighbours are in different groups. */
  GROUP_BLOCKS = 256,
  STRETCH = 2 * GROUP_BLOCKS
};

ANYWHERE size_t blocks_for(size_t bytes) {
  return (bytes + BLOCK_BYTES - 1) / BLOCK_BYTES;
}

ANYWHERE size_t group_of(size_t block) {
  return block / STRETCH * 2 + block % 2;
}

ANYWHERE size_t groups_for(size_t blocks) {
  return blocks < 2 ? blocks : (blocks + STRETCH - 1) / STRETCH * 2;
}

/* On a device a digest is the sum of these, which threads can add up in any order. It is
   SplitMix64's bijection, so no change to one word goes unseen. */
ANYWHERE uint64_t word_digest(uint64_t word, uint64_t place) {
  uint64_t z = word + (place + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return z ^ z >> 31;
}

/* The guard of one region, in the same device's memory. */
typedef struct {
  char *data;   /* aligned for a word */
  size_t bytes; /* a multiple of 4 */
  uint64_t *digests, *parity;
  char *spare; /* or NULL */
} RemoteGuard;

#endif
