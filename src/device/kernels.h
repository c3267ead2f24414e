/* The kernels of a device, and their arguments. The files kernels_*.inc hold their one source,
   which nvcc compiles for a GPU and the tests compile for a simulated device.

   A kernel runs as a grid of blocks of threads, which stride over its work. It may give sums. Each
   block writes its part of them, and the host adds those in order, so bits repeat. All that a
   kernel reads may be damaged, and it stays within its arrays whatever they hold. */
#ifndef RPCG_DEVICE_KERNELS_H
#define RPCG_DEVICE_KERNELS_H

#include "guard/blocks.h"
#include "kernels/passes.h"

enum {
  WARP = 32,
  THREADS = 256, /* of a block */
  RESIDENT = 6,  /* blocks on a multiprocessor, which leaves 40 registers for a thread */
  MOST_SUMS = 8
};

/* ---- Vectors ---- */

enum { FIXED_PIECE = 256, FIXED_TABLE = 4 * FIXED_PIECE, PASS_VECTORS = 6 };

/* Each kernel says which vector is which. */
typedef struct {
  size_t n;
  double alpha, beta;
  double *of[PASS_VECTORS];
  const double *fixed_table;    /* the fixed vector's pieces lie in this, */
  const uint16_t *fixed_places; /* from these places on */
  uint16_t *row_sums;           /* their leading bits; or NULL */
  unsigned char *binades;       /* for each exponent, whether a row sum has it */
} PassArguments;

enum { RESIDUAL_BALANCE, RESIDUAL_SCALE, RESIDUAL_BB, RESIDUAL_XX, RESIDUAL_XBR, RESIDUAL_PARTS };
enum { TWIN_BALANCE = RESIDUAL_SUMS, TWIN_PARTS };

/* ---- Guards ---- */

enum { RUN_BLOCKS = 4 }; /* of one group, which a warp takes together */

typedef struct {
  RemoteGuard guard;
  const char *source; /* the data, or what is to be copied there */
  size_t first;       /* block to look at */
} GuardArguments;

ANYWHERE size_t guard_threads(size_t bytes) {
  return (blocks_for(bytes) + 2 * RUN_BLOCKS - 1) / (2 * RUN_BLOCKS) * 2 * WARP;
}

/* ---- Matrices ---- */

typedef enum {
  LAYOUT_ROWS,      /* compressed rows, as PETSc has them */
  LAYOUT_DIAGONALS, /* of a stencil, padded with zeros. Diagonal k has row i at k·stride + i. */
  LAYOUT_TRIANGLE,  /* those on and above the main one, which are read again for those below */
  LAYOUT_SLICES     /* the rows of one warp, padded alike, in steps of one entry for each thread */
} DeviceLayout;

typedef struct {
  uint32_t step,
      offset_step; /* its first among the values and the offsets; the next slice ends it */
  uint32_t base;   /* the column from which its offsets count */
  uint32_t wide;   /* if not 0, they have 32 bits, and each step of them takes two */
} SliceHead;

enum { SORTED_ROWS = 256 }; /* in a window */

/* One rank's block of a matrix. */
typedef struct {
  size_t layout;
  size_t single; /* if not 0, the values are floats; arithmetic is in double all the same */
  size_t shift;  /* a row has 2^shift threads, its lanes, which lie in one warp */
  size_t rows, width;
  size_t count;  /* of entries, diagonals or steps */
  size_t stride; /* of diagonals; or the steps of all offsets */
  void *heads;   /* the rows' starts or the ascending distances, as int32_t; or SliceHeads */
  void *columns; /* as int32_t, or the offsets */
  void *values;
  /* Slices take the rows of a window by length, which spares padding. For each place, this gives
     the row within its window. Other layouts have NULL. */
  uint8_t *order;
} DeviceBlock;

typedef enum {
  PRODUCT_WHOLE, /* out ← combination(block·in), and the sum inᵀout if `dots` */
  PRODUCT_DOT,   /* that sum alone, with the same bits */
  PRODUCT_SIZES  /* out ← |block|·1 */
} ProductTask;

/* The outer block lists the rows that it has entries in, and adds to them. The own block leaves
   these out of its sum, and knows them by their bits in `boundary`. */
typedef struct {
  DeviceBlock block;
  size_t task, dots;
  size_t n;            /* of `out` */
  const int32_t *list; /* NULL for the own block */
  const uint32_t *boundary;
  Combination combination; /* if its α is 0, none */
  const double *read;      /* `in`, or its halo */
  const double *in;
  double *out;
} ProductArguments;

typedef struct {
  DeviceBlock from, to; /* the first has LAYOUT_ROWS */
} PackArguments;

typedef struct {
  size_t count, n;
  const int32_t *list;
  const double *in;
  double *out;
} GatherArguments;

/* X(name, arguments, sums). The last number is negative if they are maxima. */
#define DEVICE_KERNELS(X)                                                                          \
  X(dot, PassArguments, 1)                                                                         \
  X(step_sums, PassArguments, STEP_SUMS)                                                           \
  X(update_residual, PassArguments, 0)                                                             \
  X(residual_sums, PassArguments, STEP_SUMS)                                                       \
  X(update_direction, PassArguments, 0)                                                            \
  X(scaled_square, PassArguments, 1)                                                               \
  X(combine, PassArguments, 0)                                                                     \
  X(fill_fixed, PassArguments, 0)                                                                  \
  X(scale, PassArguments, 1)                                                                       \
  X(gap, PassArguments, GAP_SUMS)                                                                  \
  X(residual, PassArguments, RESIDUAL_PARTS)                                                       \
  X(twins, PassArguments, TWIN_PARTS)                                                              \
  X(checksum, PassArguments, 2)                                                                    \
  X(largest, PassArguments, -1)                                                                    \
  X(digest, PassArguments, 2)                                                                      \
  X(take_row_sums, PassArguments, -1)                                                              \
  X(weigh, PassArguments, WEIGHED_SUMS)                                                            \
  X(count_differences, PassArguments, 1)                                                           \
  X(record, GuardArguments, 0)                                                                     \
  X(find_damage, GuardArguments, -1)                                                               \
  X(product, ProductArguments, 1)                                                                  \
  X(gather, GatherArguments, 0)                                                                    \
  X(sort_rows, PackArguments, 0)                                                                   \
  X(survey_slices, PackArguments, 0)                                                               \
  X(fill_slices, PackArguments, 1)                                                                 \
  X(fill_diagonals, PackArguments, 1)                                                              \
  X(match_mirror_images, PackArguments, 1)

#define KERNEL_NUMBER(name, Arguments, sums) KERNEL_##name,
typedef enum { DEVICE_KERNELS(KERNEL_NUMBER) KERNELS } Kernel;
#undef KERNEL_NUMBER

#endif
