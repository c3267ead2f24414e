/* The product with a block in any layout. The functions for a lane give one thread's part of a row.
   They are called with constant flags, so that no loop tests those, and they clamp a column rather
   than branch on it, so that all loads of a few steps are under way together. */

INLINE double lane_of_rows(const DeviceBlock *block, bool sizes, size_t thread, const double *x) {
  const uint32_t lanes = 1U << block->shift, last = (uint32_t)block->width - 1;
  const RowCursor row = row_at(block, thread >> block->shift);
  double sum = 0;
  UNROLL for (uint32_t e = row.next + (uint32_t)thread % lanes; e < row.end; e += lanes) {
    const double value = value_at(false, block->values, e);
    sum = sizes ? sum + fabs(value) : fma(value, x[min32(column_at(block, e), last)], sum);
  }
  return sum;
}

/* An entry that lies outside the matrix is stored as 0. Threads further on read a triangle's
   values again at about the same time, and so find them in cache. */
INLINE double lane_of_diagonals(const DeviceBlock *block, bool single, bool triangle, size_t thread,
                                const double *x) {
  const uint32_t lanes = 1U << block->shift, last = (uint32_t)block->width - 1;
  const uint32_t i = (uint32_t)(thread >> block->shift);
  double sum = 0;
  UNROLL for (uint32_t k = (uint32_t)thread % lanes; k < block->count; k += lanes) {
    const uint32_t distance = (uint32_t)distance_of(block, k), j = min32(i - distance, last);
    const size_t start = k * block->stride;
    sum = fma(value_at(single, block->values, start + i), x[min32(i + distance, last)], sum);
    if (!triangle) continue;
    const double image = value_at(single, block->values, start + j);
    sum = fma(k > 0 && distance <= i ? image : 0, x[j], sum);
  }
  return sum;
}

INLINE double lane_of_slice(const DeviceBlock *block, bool single, bool wide, SliceLane lane,
                            const double *x) {
  const uint32_t last = (uint32_t)block->width - 1;
  double sum = lane.sound ? 0 : NAN;
  UNROLL for (uint32_t k = 0; k < lane.steps; k++) {
    const size_t at = (size_t)k * WARP;
    const uint32_t offset = wide ? ((const uint32_t *)(void *)lane.offsets)[at] : lane.offsets[at];
    sum = fma(value_at(single, block->values, lane.value + at), x[min32(lane.base + offset, last)],
              sum);
  }
  return sum;
}

INLINE double lane_of_copy(const DeviceBlock *block, bool single, size_t thread, const double *x) {
  if (block->layout == LAYOUT_TRIANGLE) return lane_of_diagonals(block, single, true, thread, x);
  if (block->layout == LAYOUT_DIAGONALS) return lane_of_diagonals(block, single, false, thread, x);
  const SliceLane lane = lane_at(block, thread);
  return lane.wide ? lane_of_slice(block, single, true, lane, x)
                   : lane_of_slice(block, single, false, lane, x);
}

INLINE double lane_of(const ProductArguments *a, size_t thread) {
  const DeviceBlock *block = &a->block;
  if (thread >> block->shift >= block->rows || a->task == PRODUCT_DOT) return 0;
  if (a->task == PRODUCT_SIZES) return lane_of_rows(block, true, thread, NULL);
  if (block->layout == LAYOUT_ROWS) return lane_of_rows(block, false, thread, a->read);
  return block->single ? lane_of_copy(block, true, thread, a->read)
                       : lane_of_copy(block, false, thread, a->read);
}

/* Takes t as the product's row. A combination is linear in t, so the outer block can add to it. */
INLINE void finish_row(const ProductArguments *a, size_t place, double t, double *dot) {
  const Combination *c = &a->combination;
  const size_t i = a->list ? (uint32_t)a->list[place] : row_in_place(&a->block, place);
  if (i >= a->n) return;
  const bool dots = a->dots && !(a->boundary && a->boundary[i / 32] >> i % 32 & 1);
  const double in = dots ? a->in[i] : 0;
  if (a->task == PRODUCT_DOT)
    t = a->out[i];
  else if (a->list)
    t = a->out[i] + (c->alpha != 0 ? c->alpha * (entry_or(c->diagonal, i, 1) * t) : t);
  else if (c->alpha != 0)
    t = combined(c, i, t);
  if (a->task != PRODUCT_DOT) a->out[i] = t;
  if (dots) add_product(dot, in, t);
}

KERNEL(product, ProductArguments) {
  SHARED double of_lane[THREADS], dots[1][THREADS];
  const unsigned lanes = 1U << a.block.shift;
  EACH_LANE(t) dots[0][t] = 0;
  for (size_t start = FIRST(0); start < a.block.rows << a.block.shift; start += STRIDE) {
    EACH_LANE(t) of_lane[t] = lane_of(&a, start + t);
    for (unsigned half = lanes / 2; half > 0; half /= 2) {
      EACH_LANE(t) {
        if (t % lanes < half) of_lane[t] += of_lane[t + half];
      }
    }
    EACH_LANE(t) {
      const size_t place = (start + t) >> a.block.shift;
      if (t % lanes == 0 && place < a.block.rows) finish_row(&a, place, of_lane[t], &dots[0][t]);
    }
  }
  if (a.dots) reduce(dots, SUMS_product, parts);
}

FOR_EACH_PLACE(gather, GatherArguments, a.count) {
  a->out[i] = a->in[at_most((uint32_t)a->list[i], a->n - 1)];
}
