/* Finds and mends damage to a list of regions. They are cut into blocks, each with a digest, and
   the XOR of each group of blocks is kept. A digest finds a damaged block and the XOR restores it,
   for 0.6% more memory. That mends any damage to 4 KiB in a row, and scattered flips besides. */
#ifndef RPCG_GUARD_GUARD_H
#define RPCG_GUARD_GUARD_H

#include <stdint.h>

#include "guard/region.h"

/* Starts as {0}. */
typedef struct {
  Regions regions;
  size_t blocks; /* of the regions on the host, as are the next three */
  uint64_t *digests, *parity;
  char *spare;          /* a copy of every block, or NULL */
  Region mended;        /* the first block that the latest guard_mend() restored, or empty */
  const Remote *remote; /* of the other regions, or NULL */
  void *remote_memory;  /* that holds their guards */
  size_t remote_bytes;
  bool is_mirror; /* of such a guard, and so has a device's digests */
} Guard;

/* Ordered by gravity. */
typedef enum { DAMAGE_NONE, DAMAGE_MENDED, DAMAGE_LASTING } Damage;

/* Takes over the list, leaving it empty, and records the regions as they are. With `sources`, one
   for each region and in the same memory, it first copies those that are not NULL into them. A
   `spare` copy mends damage of any extent. False if memory is short. */
bool guard_take(Guard *guard, Regions *regions, const void *const *sources, bool spare);
void guard_clear(Guard *guard);
/* Whether it guards just these addresses. */
bool guard_covers(const Guard *guard, const Regions *regions);

/* Mends what it can. If there was damage, `*name` is that of a region with the gravest. */
Damage guard_mend(Guard *guard, const char **name);

enum { MANY_BITS = 1000 };

/* How the regions differ from their record. */
typedef struct {
  int bits; /* that differ, if all lie in one word of eight bytes; else MANY_BITS */
  /* Of that word, or else zero. Its XOR with the mask is what it was. */
  const Region *region;
  const void *address;
  uint64_t mask;
} Flip;

/* Changes no region. */
Flip guard_find_flip(Guard *guard);

static inline int guard_flipped_bits(Guard *guard) {
  return guard_find_flip(guard).bits;
}

#endif
