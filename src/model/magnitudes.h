/* Whether numbers fall into groups of very different size, as the diagonal entries of a matrix do
   when boundary values are imposed by a penalty. Plain C. */
#ifndef RPCG_MODEL_MAGNITUDES_H
#define RPCG_MODEL_MAGNITUDES_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
  BINADES = 2048, /* the values of a double's exponent field */
  /* A factor of about 1e4. Meshes and mixed units spread a diagonal widely, but without such gaps.
   */
  GAP_BINADES = 13
};

/* Ranks combine theirs by a bitwise or. */
typedef struct {
  unsigned char seen[BINADES];
} Magnitudes;

static inline void magnitudes_add(Magnitudes *magnitudes, double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  magnitudes->seen[(bits >> 52) % BINADES] = 1;
}

/* Zeros, and numbers that are not normal, do not count. */
static inline bool magnitudes_have_gap(const Magnitudes *magnitudes) {
  const unsigned char *end = magnitudes->seen + BINADES - 1, *last = NULL;
  for (const unsigned char *next = magnitudes->seen + 1;
       (next = memchr(next, 1, (size_t)(end - next))); last = next++)
    if (last && next - last > GAP_BINADES) return true;
  return false;
}

#endif
