/* The product with a block in the format of packed_block.h, over the including file's Quad.

   The INLINE functions are called with constant shapes, so that the compiler unrolls their short
   loops and keeps the sums in registers. Any index may be damaged. So each descriptor is copied and
   checked against what is left of its window before it is used, and columns are clamped. */

#include <string.h>

#define UNROLLED _Pragma("GCC unroll 8")

/* Where the product of a window stands. */
typedef struct {
  Extent at, end;
  size_t rows; /* of the window */
} Cursor;

INLINE const void *values_from(bool single, const void *values, size_t at) {
  return (const char *)values + at * (single ? sizeof(float) : sizeof(double));
}

INLINE double value_at(bool single, const void *values, size_t at) {
  return single ? ((const float *)values)[at] : ((const double *)values)[at];
}

INLINE Quad quad_at(bool single, const void *values, size_t at) {
  return single ? quad_load_single((const float *)values + at)
                : quad_load((const double *)values + at);
}

/* ---- Bands ---- */

/* 4·quads rows of a band, with p and q shifted to the first of them. */
INLINE void band_rows(bool single, int quads, bool uniform, bool adds, size_t width,
                      const uint32_t *columns, size_t last_column, const void *values,
                      const double *p, double *q) {
  Quad sum[BAND_GROUP / 4] = {0};
  UNROLLED for (int j = 0; j < quads; j++) sum[j] = adds ? quad_load(q + 4L * j) : quad_repeat(0);
  for (size_t k = 0; k < width; k++) {
    const double *from = p + PetscMin(columns[k], last_column);
    UNROLLED for (int j = 0; j < quads; j++) {
      const Quad value = uniform ? quad_repeat(value_at(single, values, k))
                                 : quad_at(single, values, 4 * (k * quads + j));
      sum[j] = quad_multiply_add(value, quad_load(from + 4L * j), sum[j]);
    }
  }
  UNROLLED for (int j = 0; j < quads; j++) quad_store(q + 4L * j, sum[j]);
}

INLINE void band_product(bool single, bool uniform, const BlockForm *form, const Band *band,
                         const uint32_t *columns, const void *values, const double *p, double *q) {
  const size_t rows = band->rows, width = band->width, stride = uniform ? 0 : width;
  const size_t last_column = form->readable - rows;
  size_t i = 0;
  for (; i + BAND_GROUP <= rows; i += BAND_GROUP)
    band_rows(single, BAND_GROUP / 4, uniform, form->adds, width, columns, last_column,
              values_from(single, values, i * stride), p + i, q + i);
  for (; i < rows; i += 4) {
    const size_t first = band_tail_row(band, i);
    band_rows(single, 1, uniform, form->adds, width, columns, last_column,
              values_from(single, values, i * stride), p + first, q + first);
  }
}

INLINE bool bands_product(bool single, const PackedBlock *block, Cursor *cursor, const double *p,
                          double *q) {
  const BlockForm form = block->form;
  for (Extent *at = &cursor->at; at->bands < cursor->end.bands; at->bands++) {
    const Band band = block->bands[at->bands];
    const uint32_t *columns = block->columns + at->columns;
    const void *values = values_from(single, block->values, at->values);
    at->columns += band.width;
    at->values += band_values(&band);
    if (band.rows < 4 || band.rows > form.readable || (size_t)band.row + band.rows > cursor->rows ||
        at->columns > cursor->end.columns || at->values > cursor->end.values)
      return false;
    if (band.uniform)
      band_product(single, true, &form, &band, columns, values, p, q + band.row);
    else
      band_product(single, false, &form, &band, columns, values, p, q + band.row);
  }
  return true;
}

/* ---- Slices ---- */

/* The entries of p at the four offsets from `at` on. Wide ones are clamped to `last`. */
INLINE Quad gather(bool wide, const uint16_t *offsets, size_t at, size_t last, const double *p) {
  if (wide) {
    uint32_t offset[4];
    memcpy(offset, offsets + 2 * at, sizeof offset);
    return quad_gather(p, PetscMin(offset[0], last), PetscMin(offset[1], last),
                       PetscMin(offset[2], last), PetscMin(offset[3], last));
  }
  /* Loads are the bottleneck, so one fetches all four. */
  uint64_t four = 0;
  memcpy(&four, offsets + at, sizeof four);
  const size_t a = (uint16_t)four, b = (uint32_t)four >> 16;
  const size_t c = (uint16_t)(four >> 32), d = four >> 48;
  return __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? quad_gather(p, a, b, c, d)
                                                   : quad_gather(p, d, c, b, a);
}

INLINE void slice_product(bool single, int height, bool wide, bool adds, const Slice *slice,
                          const uint16_t *offsets, size_t last, const void *values, const double *p,
                          double *q) {
  enum { QUADS = SLICE_LANES / 4 };
  Quad sum[MAX_HEIGHT][QUADS];
  UNROLLED for (int h = 0; h < height; h++) {
    UNROLLED for (int j = 0; j < QUADS; j++) sum[h][j] = quad_repeat(0);
  }
  for (size_t k = 0; k < (size_t)slice->width * SLICE_LANES; k += SLICE_LANES) {
    UNROLLED for (int j = 0; j < QUADS; j++) {
      const Quad entries = gather(wide, offsets, k + 4L * j, last, p);
      UNROLLED for (int h = 0; h < height; h++) {
        const Quad value = quad_at(single, values, k * height + (size_t)h * SLICE_LANES + 4L * j);
        sum[h][j] = quad_multiply_add(value, entries, sum[h][j]);
      }
    }
  }
  UNROLLED for (int h = 0; h < height; h++) {
    double result[SLICE_LANES];
    UNROLLED for (int j = 0; j < QUADS; j++) quad_store(result + 4L * j, sum[h][j]);
    if (adds) {
      for (int lane = 0; lane < PetscMin(slice->nodes, SLICE_LANES); lane++)
        q[slice->row[lane] + h] += result[lane];
    } else {
      UNROLLED for (int lane = 0; lane < SLICE_LANES; lane++) q[slice->row[lane] + h] =
          result[lane];
    }
  }
}

/* Whether every node ends within `rows`. It takes four lanes to a word: adding `bias` to a lane
   sets its top bit if the lane is too large, unless that bit was set before. */
INLINE bool nodes_fit(const Slice *slice, size_t rows) {
  const uint64_t ones = 0x0001000100010001, bias = (INT16_MAX - rows + slice->height) * ones;
  uint64_t words[SLICE_LANES / 4], seen = 0;
  memcpy(words, slice->row, sizeof words);
  UNROLLED for (int j = 0; j < SLICE_LANES / 4; j++) seen |= words[j] | (words[j] + bias);
  return (seen & ones << 15) == 0;
}

/* `p` starts at the window's base, and its entry `last` is the last that may be read. */
INLINE bool slices_product(bool single, bool wide, const PackedBlock *block, const Cursor *cursor,
                           size_t last, const double *p, double *q) {
  const bool adds = block->form.adds;
  const size_t rows = cursor->rows;
  const uint16_t *offsets = block->offsets + cursor->at.offsets;
  const void *values = values_from(single, block->values, cursor->at.values);
  size_t offsets_left = cursor->end.offsets - cursor->at.offsets;
  size_t values_left = cursor->end.values - cursor->at.values;
  const Slice *end = block->slices + cursor->end.slices;
  for (const Slice *slice = block->slices + cursor->at.slices; slice < end; slice++) {
    const size_t offset_count = slice_offsets(slice, wide), value_count = slice_values(slice);
    if (offset_count > offsets_left || value_count > values_left || !nodes_fit(slice, rows))
      return false;
    if (slice->height == 1)
      slice_product(single, 1, wide, adds, slice, offsets, last, values, p, q);
    else if (slice->height == 2)
      slice_product(single, 2, wide, adds, slice, offsets, last, values, p, q);
    else if (slice->height == MAX_HEIGHT)
      slice_product(single, MAX_HEIGHT, wide, adds, slice, offsets, last, values, p, q);
    else
      return false;
    offsets += offset_count;
    offsets_left -= offset_count;
    values = values_from(single, values, value_count);
    values_left -= value_count;
  }
  return true;
}

/* One pass over all of a window's 16-bit offsets costs less than clamping each. */
INLINE size_t largest_offset(const PackedBlock *block, const Cursor *cursor) {
  uint16_t largest = 0;
  for (size_t i = cursor->at.offsets; i < cursor->end.offsets; i++)
    largest = PetscMax(largest, block->offsets[i]);
  return largest;
}

/* Inlined, it would add the window's base to every offset instead of once to p. */
KERNEL __attribute__((noinline)) bool any_slices_product(const PackedBlock *block,
                                                         const Cursor *cursor, bool wide,
                                                         size_t last, const double *p, double *q) {
  if (wide)
    return block->form.single ? slices_product(true, true, block, cursor, last, p, q)
                              : slices_product(false, true, block, cursor, last, p, q);
  if (last < UINT16_MAX && largest_offset(block, cursor) > last) return false;
  return block->form.single ? slices_product(true, false, block, cursor, last, p, q)
                            : slices_product(false, false, block, cursor, last, p, q);
}

/* ---- Windows ---- */

INLINE bool precedes(const Extent *a, const Extent *b) {
  return a->bands <= b->bands && a->slices <= b->slices && a->columns <= b->columns &&
         a->offsets <= b->offsets && a->values <= b->values;
}

/* Returns false if it meets damage. */
INLINE bool window_product(const PackedBlock *block, size_t index, const double *p, double *q) {
  const Window window = block->windows[index];
  const size_t readable = block->form.readable;
  Cursor cursor = {window.start, block->windows[index + 1].start, block_window_rows(block, index)};
  if (!precedes(&cursor.at, &cursor.end) || !precedes(&cursor.end, &block->size)) return false;
  if (!(block->form.single ? bands_product(true, block, &cursor, p, q)
                           : bands_product(false, block, &cursor, p, q)))
    return false;
  if (window.base < readable)
    return any_slices_product(block, &cursor, window.wide, readable - 1 - window.base,
                              p + window.base, q);
  /* A block without columns has only empty rows. */
  if (readable == 0 && !block->form.adds) memset(q, 0, cursor.rows * sizeof *q);
  return readable == 0;
}

KERNEL void product(const PackedBlock *block, size_t index, const double *p, double *q) {
  if (window_product(block, index, p, q)) return;
  for (size_t i = 0; i < block_window_rows(block, index); i++) q[i] = NAN;
}
