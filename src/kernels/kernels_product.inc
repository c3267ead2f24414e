/* The product with a block in the format of packed_block.h, over the including file's Quad.

   The INLINE functions are called with constant shapes, so that the compiler unrolls their short
   loops and keeps the sums in registers. */

#define UNROLLED _Pragma("GCC unroll 8")

/* 4·quads rows of a band, with p and q shifted to the first of them. */
INLINE void band_rows(int quads, bool uniform, bool adds, size_t width, const uint32_t *columns,
                      const double *values, const double *p, double *q) {
  Quad sum[BAND_GROUP / 4] = {0};
  UNROLLED for (int j = 0; j < quads; j++) sum[j] = adds ? quad_load(q + 4L * j) : quad_repeat(0);
  for (size_t k = 0; k < width; k++) {
    const double *from = p + columns[k];
    UNROLLED for (int j = 0; j < quads; j++) {
      const Quad value = uniform ? quad_repeat(values[k]) : quad_load(values + 4 * (k * quads + j));
      sum[j] = quad_multiply_add(value, quad_load(from + 4L * j), sum[j]);
    }
  }
  UNROLLED for (int j = 0; j < quads; j++) quad_store(q + 4L * j, sum[j]);
}

INLINE void band_product(bool uniform, bool adds, const Band *band, const uint32_t *columns,
                         const double *values, const double *p, double *q) {
  const size_t rows = band->rows, width = band->width, stride = uniform ? 0 : width;
  size_t i = 0;
  for (; i + BAND_GROUP <= rows; i += BAND_GROUP)
    band_rows(BAND_GROUP / 4, uniform, adds, width, columns, values + i * stride, p + i, q + i);
  for (; i < rows; i += 4) {
    const size_t first = band_tail_row(band, i);
    band_rows(1, uniform, adds, width, columns, values + i * stride, p + first, q + first);
  }
}

/* The entries of p at the four offsets from `at` on. */
INLINE Quad gather(bool wide, const void *offsets, size_t at, const double *p) {
  if (wide) {
    const uint32_t *offset = (const uint32_t *)offsets + at;
    return quad_gather(p, offset[0], offset[1], offset[2], offset[3]);
  }
  /* Loads are the bottleneck, so one fetches all four. */
  const uint64_t four = ((const uint64_t *)offsets)[at / 4];
  return quad_gather(p, (uint16_t)four, (uint32_t)four >> 16, (uint16_t)(four >> 32), four >> 48);
}

INLINE void slice_product(int height, bool wide, bool adds, const Slice *slice, const void *offsets,
                          const double *values, const double *p, double *q) {
  enum { QUADS = SLICE_LANES / 4 };
  Quad sum[MAX_HEIGHT][QUADS];
  UNROLLED for (int h = 0; h < height; h++) {
    UNROLLED for (int j = 0; j < QUADS; j++) sum[h][j] = quad_repeat(0);
  }
  for (size_t k = 0; k < (size_t)slice->width * SLICE_LANES; k += SLICE_LANES) {
    UNROLLED for (int j = 0; j < QUADS; j++) {
      const Quad entries = gather(wide, offsets, k + 4L * j, p);
      UNROLLED for (int h = 0; h < height; h++) {
        const Quad value = quad_load(values + k * height + (size_t)h * SLICE_LANES + 4L * j);
        sum[h][j] = quad_multiply_add(value, entries, sum[h][j]);
      }
    }
  }
  UNROLLED for (int h = 0; h < height; h++) {
    double result[SLICE_LANES];
    UNROLLED for (int j = 0; j < QUADS; j++) quad_store(result + 4L * j, sum[h][j]);
    if (adds) {
      for (int lane = 0; lane < slice->nodes; lane++) q[slice->row[lane] + h] += result[lane];
    } else {
      UNROLLED for (int lane = 0; lane < SLICE_LANES; lane++) q[slice->row[lane] + h] =
          result[lane];
    }
  }
}

INLINE void slice_of_any_height(bool wide, bool adds, const Slice *slice, const void *offsets,
                                const double *values, const double *p, double *q) {
  if (slice->height == 1)
    slice_product(1, wide, adds, slice, offsets, values, p, q);
  else if (slice->height == 2)
    slice_product(2, wide, adds, slice, offsets, values, p, q);
  else
    slice_product(MAX_HEIGHT, wide, adds, slice, offsets, values, p, q);
}

/* Inlined, it would add the window's base to every offset instead of once to p. */
KERNEL __attribute__((noinline)) void slices_product(const PackedBlock *block, const Window *window,
                                                     const double *values, const double *p,
                                                     double *q) {
  const char *offsets = block->offsets + window->start.offset_bytes;
  const Slice *end = block->slices + window[1].start.slices;
  for (const Slice *slice = block->slices + window->start.slices; slice < end; slice++) {
    if (window->wide)
      slice_of_any_height(true, block->adds, slice, offsets, values, p, q);
    else
      slice_of_any_height(false, block->adds, slice, offsets, values, p, q);
    offsets += slice_offset_bytes(slice, window->wide);
    values += slice_values(slice);
  }
}

KERNEL void product(const PackedBlock *block, size_t index, const double *p, double *q) {
  const Window *window = &block->windows[index];
  const double *values = block->values + window->start.values;
  const uint32_t *columns = block->columns + window->start.columns;
  q += index * WINDOW_ROWS;
  for (size_t b = window->start.bands; b < window[1].start.bands; b++) {
    const Band *band = &block->bands[b];
    if (band->uniform)
      band_product(true, block->adds, band, columns, values, p, q + band->row);
    else
      band_product(false, block->adds, band, columns, values, p, q + band->row);
    columns += band->width;
    values += band_values(band);
  }
  slices_product(block, window, values, p + window->base, q);
}
