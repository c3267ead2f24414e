#include "kernels/packed_block.h"

#include "kernels/memory.h"

#include <string.h>

enum {
  MIN_BAND_ROWS = 8, /* shorter runs are multiplied as fast in a slice */
  LENGTH_CLASSES = 256,
  SORT_KEYS = (MAX_HEIGHT + 1) * LENGTH_CLASSES
};

typedef struct {
  uint16_t row, key;
} Node;

static size_t row_length(const RowView *matrix, size_t row) {
  return (size_t)(matrix->start[row + 1] - matrix->start[row]);
}

static const PetscInt *row_columns(const RowView *matrix, size_t row) {
  return matrix->columns + matrix->start[row];
}

static const double *row_values(const RowView *matrix, size_t row) {
  return matrix->values + matrix->start[row];
}

static RowView window_rows(const RowView *matrix, size_t index) {
  const PetscInt first = (PetscInt)index * WINDOW_ROWS;
  return (RowView){PetscMin(matrix->rows - first, WINDOW_ROWS), matrix->start + first,
                   matrix->columns, matrix->values};
}

/* ---- Planning ---- */

/* How many rows from `row` on, up to `limit`, have the columns of the one before plus `shift`.
   The row is not empty. */
static size_t run_length(const RowView *matrix, size_t row, PetscInt shift, size_t limit) {
  const size_t width = row_length(matrix, row);
  const PetscInt *columns = row_columns(matrix, row);
  size_t rows = 1;
  limit = PetscMin(limit, (size_t)matrix->rows - row);
  for (; rows < limit && row_length(matrix, row + rows) == width; rows++, columns += width) {
    if (columns[width] - columns[0] != shift) break;
    PetscInt difference = 0;
    for (size_t k = 1; k < width; k++) difference |= columns[width + k] - columns[k] - shift;
    if (difference) break;
  }
  return rows;
}

static bool rows_have_equal_bits(const RowView *matrix, size_t row, size_t rows) {
  const void *first = row_values(matrix, row), *second = row_values(matrix, row + 1);
  return memcmp(first, second, (rows - 1) * row_length(matrix, row) * sizeof(double)) == 0;
}

/* Appends the band that starts at `row` and returns its rows, or 0 if there is none. */
static size_t plan_band(const RowView *matrix, size_t row, PackedBlock *block, Extent *size) {
  size_t rows = run_length(matrix, row, 1, WINDOW_ROWS);
  if (rows < MIN_BAND_ROWS) return 0;
  if (block->adds) rows -= rows % 4; /* overlapping groups would add twice */
  Band *band = &block->bands[size->bands++];
  *band = (Band){(uint32_t)row_length(matrix, row), (uint16_t)row, (uint16_t)rows,
                 rows_have_equal_bits(matrix, row, rows)};
  size->columns += band->width;
  size->values += band_values(band);
  return rows;
}

static size_t node_height(const RowView *matrix, size_t row) {
  const size_t rows = run_length(matrix, row, 0, MAX_HEIGHT + 2);
  /* Four equal rows make two pairs, which leaves no row alone. */
  return rows == MAX_HEIGHT + 1 ? 2 : PetscMin(rows, (size_t)MAX_HEIGHT);
}

/* Orders by height, then by length: exactly below 128, and in coarser steps above. Empty rows
   count as of height 0, so that they are never padded. */
static uint16_t sort_key(size_t height, size_t length) {
  enum { EXACT = LENGTH_CLASSES / 2, STEPS = 8 };
  size_t skipped = 0;
  for (; length >= EXACT + STEPS; skipped += STEPS) length = EXACT + (length - EXACT - STEPS) / 2;
  return (uint16_t)(height * LENGTH_CLASSES + PetscMin(length + skipped, LENGTH_CLASSES - 1U));
}

/* A counting sort. It is stable, so neighbours stay together and share cache lines of p. */
static void sort_nodes(size_t count, const Node *nodes, Node *sorted) {
  uint16_t next[SORT_KEYS + 1] = {0};
  for (size_t i = 0; i < count; i++) next[nodes[i].key + 1]++;
  for (size_t key = 1; key < SORT_KEYS; key++) next[key] += next[key - 1];
  for (size_t i = 0; i < count; i++) sorted[next[nodes[i].key]++] = nodes[i];
}

/* Cuts from the longest node down, so that the slice with spare lanes is a narrow one. */
static void plan_slices(const RowView *matrix, size_t count, const Node *sorted, bool wide,
                        PackedBlock *block, Extent *size) {
  while (count) {
    const int height = sorted[count - 1].key / LENGTH_CLASSES;
    Slice *slice = &block->slices[size->slices++];
    *slice = (Slice){.height = (uint16_t)PetscMax(height, 1)};
    uint16_t row = 0;
    for (int lane = 0; lane < SLICE_LANES; lane++) {
      if (count && sorted[count - 1].key / LENGTH_CLASSES == height) {
        row = sorted[--count].row;
        slice->nodes++;
        slice->width = PetscMax(slice->width, (uint32_t)row_length(matrix, row));
      }
      slice->row[lane] = row;
    }
    size->offset_bytes += slice_offset_bytes(slice, wide);
    size->values += slice_values(slice);
  }
}

static void plan_window(const RowView *matrix, PackedBlock *block, Window *window) {
  Node nodes[WINDOW_ROWS], sorted[WINDOW_ROWS];
  size_t count = 0;
  PetscInt lowest = PETSC_MAX_INT, highest = 0;
  Extent size = window->start;
  for (size_t row = 0, rows = 0; row < (size_t)matrix->rows; row += rows) {
    const size_t length = row_length(matrix, row);
    if (!length) {
      rows = 1;
      if (!block->adds) nodes[count++] = (Node){(uint16_t)row, sort_key(0, 0)};
      continue;
    }
    rows = plan_band(matrix, row, block, &size);
    if (rows) continue;
    rows = node_height(matrix, row);
    nodes[count++] = (Node){(uint16_t)row, sort_key(rows, length)};
    lowest = PetscMin(lowest, row_columns(matrix, row)[0]);
    highest = PetscMax(highest, row_columns(matrix, row)[length - 1]);
  }
  window->base = (uint32_t)PetscMin(lowest, highest);
  window->wide = highest - (PetscInt)window->base > UINT16_MAX;
  sort_nodes(count, nodes, sorted);
  plan_slices(matrix, count, sorted, window->wide, block, &size);
  window[1] = (Window){.start = size};
}

PetscErrorCode block_plan(const RowView *matrix, bool adds, PackedBlock *block) {
  PetscFunctionBegin;
  const size_t rows = (size_t)matrix->rows, windows = (rows + WINDOW_ROWS - 1) / WINDOW_ROWS;
  const size_t most_slices = rows / SLICE_LANES + windows * (MAX_HEIGHT + 1);
  *block = (PackedBlock){.adds = adds, .window_count = windows};
  PetscCall(memory_allocate((windows + 1) * sizeof(Window), &block->windows));
  PetscCall(memory_allocate(rows / MIN_BAND_ROWS * sizeof(Band), &block->bands));
  PetscCall(memory_allocate(most_slices * sizeof(Slice), &block->slices));
  block->windows[0] = (Window){0};
  for (size_t index = 0; index < windows; index++) {
    const RowView part = window_rows(matrix, index);
    plan_window(&part, block, &block->windows[index]);
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* ---- Copying ---- */

static void transpose(size_t rows, size_t width, const double *from, double *to) {
  for (size_t k = 0; k < width; k++)
    for (size_t i = 0; i < rows; i++) to[k * rows + i] = from[i * width + k];
}

static void fill_band(const RowView *matrix, const Band *band, uint32_t *columns, double *values) {
  const size_t width = band->width;
  const double *from = row_values(matrix, band->row);
  for (size_t k = 0; k < width; k++) columns[k] = (uint32_t)row_columns(matrix, band->row)[k];
  if (band->uniform) {
    for (size_t k = 0; k < band_values(band); k++) values[k] = k < width ? from[k] : 0;
    return;
  }
  size_t i = 0;
  for (; i + BAND_GROUP <= band->rows; i += BAND_GROUP)
    transpose(BAND_GROUP, width, from + i * width, values + i * width);
  for (; i < band->rows; i += 4)
    transpose(4, width, from + band_tail_row(band, i) * width, values + i * width);
}

static void fill_offsets(const RowView *matrix, const Window *window, const Slice *slice,
                         void *offsets) {
  if (!slice->width) return;
  const PetscInt *columns[SLICE_LANES];
  size_t last[SLICE_LANES];
  for (int lane = 0; lane < SLICE_LANES; lane++) {
    columns[lane] = row_columns(matrix, slice->row[lane]);
    last[lane] = row_length(matrix, slice->row[lane]) - 1;
  }
  uint32_t *wide = offsets;
  uint64_t *narrow = offsets; /* four to a word, the first in the lowest bits */
  for (size_t k = 0; k < slice->width; k++) {
    for (int first = 0; first < SLICE_LANES; first += 4) {
      uint64_t four = 0;
      for (int j = 0; j < 4; j++) {
        const uint32_t offset =
            (uint32_t)columns[first + j][PetscMin(k, last[first + j])] - window->base;
        if (window->wide) *wide++ = offset;
        four |= (uint64_t)offset << 16 * j;
      }
      if (!window->wide) *narrow++ = four;
    }
  }
}

static void fill_values(const RowView *matrix, const Slice *slice, double *values) {
  const size_t stride = (size_t)slice->height * SLICE_LANES;
  for (size_t h = 0; h < slice->height; h++) {
    for (size_t lane = 0; lane < SLICE_LANES; lane++) {
      const size_t row = slice->row[lane] + h, length = row_length(matrix, row);
      const size_t first = (size_t)matrix->start[row], at = h * SLICE_LANES + lane;
      for (size_t k = 0; k < length; k++) values[at + k * stride] = matrix->values[first + k];
      for (size_t k = length; k < slice->width; k++) values[at + k * stride] = 0;
    }
  }
}

static void fill_window(const RowView *matrix, const PackedBlock *block, const Window *window) {
  Extent at = window->start;
  for (; at.bands < window[1].start.bands; at.bands++) {
    const Band *band = &block->bands[at.bands];
    fill_band(matrix, band, block->columns + at.columns, block->values + at.values);
    at.columns += band->width;
    at.values += band_values(band);
  }
  for (; at.slices < window[1].start.slices; at.slices++) {
    const Slice *slice = &block->slices[at.slices];
    fill_offsets(matrix, window, slice, block->offsets + at.offset_bytes);
    fill_values(matrix, slice, block->values + at.values);
    at.offset_bytes += slice_offset_bytes(slice, window->wide);
    at.values += slice_values(slice);
  }
}

PetscErrorCode block_fill(const RowView *matrix, double *values, PackedBlock *block) {
  PetscFunctionBegin;
  block->values = values;
  PetscCall(memory_allocate(block_size(block).columns * sizeof(uint32_t), &block->columns));
  PetscCall(memory_allocate(block_size(block).offset_bytes, &block->offsets));
  for (size_t index = 0; index < block->window_count; index++) {
    const RowView part = window_rows(matrix, index);
    fill_window(&part, block, &block->windows[index]);
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

size_t block_bytes(const PackedBlock *block) {
  const Extent size = block_size(block);
  return block->window_count * sizeof(Window) + size.bands * sizeof(Band) +
         size.slices * sizeof(Slice) + size.columns * sizeof(uint32_t) + size.offset_bytes +
         size.values * sizeof(double);
}

void block_free(PackedBlock *block) {
  memory_free(block->windows);
  memory_free(block->bands);
  memory_free(block->slices);
  memory_free(block->columns);
  memory_free(block->offsets);
  *block = (PackedBlock){0};
}
