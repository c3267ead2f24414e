/* Copies of compressed rows in the other layouts. A kernel that fills one gives the number of
   entries that it has placed, so the layout fits if that is all of them. */

/* The entries of a row that are yet to be read. */
typedef struct {
  uint32_t next, end;
} RowCursor;

INLINE RowCursor row_at(const DeviceBlock *rows, size_t row) {
  const uint32_t *starts = (const uint32_t *)rows->heads;
  RowCursor cursor = {0, 0};
  if (row >= rows->rows || !rows->count) return cursor;
  cursor.end = (uint32_t)at_most(starts[row + 1], rows->count);
  cursor.next = (uint32_t)at_most(starts[row], cursor.end);
  return cursor;
}

INLINE uint32_t column_at(const DeviceBlock *rows, uint32_t entry) {
  return ((const uint32_t *)rows->columns)[entry];
}

INLINE double value_at(bool single, const void *values, size_t at) {
  return single ? ((const float *)values)[at] : ((const double *)values)[at];
}

INLINE void put_value(const DeviceBlock *block, size_t at, double value) {
  if (block->single)
    ((float *)block->values)[at] = (float)value;
  else
    ((double *)block->values)[at] = value;
}

/* ---- Diagonals ---- */

INLINE ptrdiff_t distance_of(const DeviceBlock *block, size_t k) {
  return ((const int32_t *)block->heads)[k];
}

/* The entry in a column beyond the last one sought, or 0. Adds to `found` if there is one. */
INLINE double seek(const DeviceBlock *rows, RowCursor *row, size_t column, double *found) {
  if (column >= rows->width) return 0;
  while (row->next < row->end && column_at(rows, row->next) < column) row->next++;
  if (row->next == row->end || column_at(rows, row->next) != column) return 0;
  ++*found;
  return value_at(false, rows->values, row->next++);
}

FOR_EACH_PLACE(fill_diagonals, PackArguments, a.to.rows) {
  RowCursor row = row_at(&a->from, i);
  for (size_t k = 0; k < a->to.count; k++)
    put_value(&a->to, k * a->to.stride + i, seek(&a->from, &row, i + distance_of(&a->to, k), sum));
}

/* Counts the entries below the diagonal that a triangle stands for. As on the host, one may differ
   from its mirror image by their rounding, and by a little of the smaller diagonal entry. */
FOR_EACH_PLACE(match_mirror_images, PackArguments, a.to.rows) {
  const DeviceBlock *to = &a->to;
  const double unit = to->single ? 0x1p-23 : 0x1p-52, own = value_at(to->single, to->values, i);
  RowCursor row = row_at(&a->from, i);
  for (size_t k = to->count; k-- > 1;) {
    const size_t j = i - distance_of(to, k);
    if (j >= to->rows) continue;
    const double value = seek(&a->from, &row, j, sum);
    const double image = value_at(to->single, to->values, k * to->stride + j);
    const double diagonal = fmin(fabs(own), fabs(value_at(to->single, to->values, j)));
    if (!(fabs(value - image) <= unit * (2 * fabs(value) + diagonal / 4))) *sum = NAN;
  }
}

/* ---- Slices ---- */

INLINE size_t slice_count(const DeviceBlock *block) {
  return ((block->rows << block->shift) + WARP - 1) / WARP;
}

/* Beyond the last row if there is none. */
INLINE size_t row_in_place(const DeviceBlock *block, size_t place) {
  return block->order && place < block->rows ? place - place % SORTED_ROWS + block->order[place]
                                             : place;
}

/* Each row counts those that come before it. */
FOR_EACH_PLACE(sort_rows, PackArguments, a.to.rows) {
  const size_t first = i - i % SORTED_ROWS, end = at_most(first + SORTED_ROWS, a->to.rows);
  const RowCursor own = row_at(&a->from, i);
  size_t place = first;
  for (size_t row = first; row < end; row++) {
    const RowCursor other = row_at(&a->from, row);
    place += other.end - other.next + (row < i) > own.end - own.next;
  }
  a->to.order[place] = (uint8_t)(i - first);
}

/* A slice's head, with `step` as the number of its steps. */
FOR_EACH_PLACE(survey_slices, PackArguments, slice_count(&a.to)) {
  const size_t height = WARP >> a->to.shift, lanes = (size_t)1 << a->to.shift;
  size_t longest = 0, lowest = a->from.width, highest = 0;
  for (size_t place = i * height; place < (i + 1) * height; place++) {
    const RowCursor cursor = row_at(&a->from, row_in_place(&a->to, place));
    if (cursor.next == cursor.end) continue;
    const size_t length = cursor.end - cursor.next, last = column_at(&a->from, cursor.end - 1);
    longest = length > longest ? length : longest;
    highest = last > highest ? last : highest;
    lowest = at_most(column_at(&a->from, cursor.next), lowest);
  }
  const SliceHead head = {(uint32_t)((longest + lanes - 1) / lanes), 0, (uint32_t)lowest,
                          highest > lowest + UINT16_MAX};
  ((SliceHead *)a->to.heads)[i] = head;
}

/* One thread's share of a slice. Its k-th value and offset lie k·WARP places after its first. */
typedef struct {
  uint32_t steps, base;
  bool wide, sound;
  size_t value;
  uint16_t *offsets;
} SliceLane;

INLINE SliceLane lane_at(const DeviceBlock *block, size_t thread) {
  const SliceHead *heads = (const SliceHead *)block->heads + thread / WARP, head = heads[0];
  const size_t end = heads[1].step, steps = end - head.step, size = head.wide ? 2 : 1;
  const bool sound =
      head.step <= end && end <= block->count && head.offset_step + size * steps <= block->stride;
  const size_t offset = sound ? (size_t)head.offset_step * WARP + size * (thread % WARP) : 0;
  const SliceLane lane = {sound ? (uint32_t)steps : 0,
                          head.base,
                          head.wide != 0,
                          sound,
                          (size_t)head.step * WARP + thread % WARP,
                          (uint16_t *)block->columns + offset};
  return lane;
}

/* Padding is a zero in the slice's first column. */
FOR_EACH_PLACE(fill_slices, PackArguments, slice_count(&a.to) * WARP) {
  const uint32_t lanes = 1U << a->to.shift;
  const SliceLane lane = lane_at(&a->to, i);
  const RowCursor row = row_at(&a->from, row_in_place(&a->to, i >> a->to.shift));
  for (size_t k = 0; k < lane.steps; k++) {
    const size_t entry = row.next + k * lanes + i % lanes;
    const bool real = entry < row.end;
    const uint32_t offset = real ? column_at(&a->from, (uint32_t)entry) - lane.base : 0;
    put_value(&a->to, lane.value + k * WARP, real ? value_at(false, a->from.values, entry) : 0);
    if (lane.wide)
      ((uint32_t *)(void *)lane.offsets)[k * WARP] = offset;
    else
      lane.offsets[k * WARP] = (uint16_t)offset;
    *sum += real && (lane.wide || offset <= UINT16_MAX);
  }
}
