/* Substitution with a unit triangular matrix: xᵢ ← bᵢ + Σ vᵢⱼxⱼ, from the first row to the last or
   from the last to the first. Nothing here is collective.

   Consecutive rows are taken in groups of up to SWEEP_LANES, one to a vector lane. A group first
   sums its terms, which hold its entries in the columns of earlier groups, padded with zeros. It
   then resolves the entries that couple its own rows.

     The terms of   have                           and fetch x by      as suits
     a band         one diagonal each              a vector load       stencils
     a node         one column each                a broadcast         several unknowns a mesh point
     a slice        a column for each lane         a gather            all else

     The rows of a   are coupled by
     chain           the subdiagonal alone, whose first entry reaches the group before
     triangle        any entries within the group */
#ifndef RPCG_KERNELS_SWEEP_H
#define RPCG_KERNELS_SWEEP_H

#include "compat/petsc.h"

#include <stdbool.h>
#include <stdint.h>

enum {
  SWEEP_LANES = 4,
  SWEEP_REACH = 1 << 16,                   /* of a 16-bit offset */
  SWEEP_WINDOW = SWEEP_REACH + SWEEP_LANES /* the entries of x that such offsets can address */
};

typedef enum {
  GROUP_BAND_CHAIN,
  GROUP_SLICE_CHAIN,
  GROUP_SLICE_TRIANGLE,
  GROUP_NODE_1, /* a triangle, like the next three; the number is its rows */
  GROUP_NODE_2,
  GROUP_NODE_3,
  GROUP_NODE_4
} GroupKind;

/* Its values lie as [term][row], and then the chain's by row or the triangle's in the order of use.
   Its offsets lie as [term], or as [term][row] in a slice. */
typedef struct {
  uint32_t kind : 3, terms : 29;
} Group;

typedef struct {
  bool backward;
  bool wide; /* offsets are 32-bit columns, not 16-bit distances from sweep_base() */
  size_t rows, group_count, offset_count, value_count;
  Group *groups;
  void *offsets;
  double cycles; /* an estimate of one run's */
} Sweep;

/* The pattern of a strictly lower triangle, in compressed rows whose columns ascend. For a backward
   sweep, rows and columns count from the last. */
typedef struct {
  uint32_t *start, *columns;
} Triangle;

/* Lays out a sweep of which `backward`, `wide` and `rows` are set, and replaces each of the
   triangle's columns by the place of that entry's value. Place 0 is never used. The places are
   valid if `value_count` is below 2³². */
PetscErrorCode sweep_plan(Triangle *triangle, Sweep *sweep);
/* Takes a zeroed sweep too. */
void sweep_free(Sweep *sweep);

typedef struct {
  const void *values; /* `value_count` of them, zero where the plan placed no entry */
  bool single;        /* they are floats, not doubles */
  const double *b;    /* going forward, the right-hand side; going backward, that is b∘x */
  double *x;          /* has room for `rows` entries, and for SWEEP_WINDOW at least */
} SweepData;

/* Stays within the arrays, whatever the groups and offsets hold. */
void sweep_run(const Sweep *sweep, const SweepData *data);
/* sweep_run() for a processor with AVX2 and FMA. */
void sweep_run_avx2(const Sweep *sweep, const SweepData *data);

static inline size_t sweep_offset_size(const Sweep *sweep) {
  return sweep->wide ? sizeof(uint32_t) : sizeof(uint16_t);
}

/* Whether 16-bit offsets serve, if no entry is further than this from the diagonal. */
static inline bool sweep_reaches(size_t distance) {
  return distance <= SWEEP_REACH - 2 * SWEEP_LANES;
}

/* The column from which 16-bit offsets count, in the group whose lowest row is `row`. No offset
   takes a load from there beyond x, be it a band's vector or one entry. */
static inline size_t sweep_base(bool backward, bool band, size_t rows, size_t row) {
  const size_t span = SWEEP_REACH + (band ? SWEEP_LANES - 1 : 0);
  if (backward) return PetscMin(row, PetscMax(rows, SWEEP_WINDOW) - span);
  return PetscMax(row, SWEEP_REACH) - SWEEP_REACH;
}

#endif
