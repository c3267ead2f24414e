#include "operator/matrix_sizes.h"

#include "backend/backend.h"
#include "operator/row_parts.h"

PetscErrorCode matrix_row_sums(Mat matrix, double *sums) {
  RowParts rows;

  PetscFunctionBegin;
  PetscCall(row_parts_get(matrix, &rows));
  PetscCall(PetscArrayzero(sums, rows.parts[BLOCK_OWN].source.rows));
  for (int b = 0; b < rows.count; b++) {
    const RowSource *source = &rows.parts[b].source;
    for (size_t w = 0; w < window_count(source->rows); w++) {
      const Rows view = source->view(source, w);
      rows_add_sums(&view, sums + w * WINDOW_ROWS);
    }
  }
  PetscCall(row_parts_release(&rows));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Of MPISBAIJ's outer block and its transpose, whose sums this rank makes for others. */
static PetscErrorCode longest_outer_row(Mat matrix, PetscInt *length) {
  OuterEntries entries;

  PetscFunctionBegin;
  PetscCall(outer_entries_get(matrix, &entries));
  PetscCall(PetscSortInt((PetscInt)entries.count, entries.rows));
  for (PetscCount k = 0, first = 0; k < entries.count; k++) {
    if (entries.rows[k] != entries.rows[first]) first = k;
    *length = PetscMax(*length, (PetscInt)(k - first + 1));
  }
  PetscCall(outer_entries_release(&entries));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* These stay within bounds whatever the indices hold. */
static size_t stored_tiles(const Rows *tiles, size_t row, size_t all) {
  const size_t end = tiles->starts ? PetscMin((size_t)tiles->starts[row + 1], all) : 0;
  return end ? end - PetscMin((size_t)tiles->starts[row], end) : 0;
}

static void count_mirror_images(const Rows *tiles, size_t all, size_t *counts) {
  for (size_t row = 0, k = 0; row < tiles->rows; row++)
    for (const size_t end = PetscMin((size_t)tiles->starts[row + 1], all); k < end; k++) {
      const size_t column = (size_t)tiles->columns[k];
      if (column > row && column < tiles->rows) counts[column]++;
    }
}

PetscErrorCode matrix_longest_row(Mat matrix, PetscInt *length) {
  Rows blocks[MATRIX_BLOCKS] = {{0}};
  size_t *images = NULL, most = 0;
  MatrixLayout layout;

  PetscFunctionBegin;
  *length = 0;
  PetscCall(matrix_layout(matrix, &layout));
  if (layout.storage == STORAGE_OTHER) PetscFunctionReturn(PETSC_SUCCESS);
  const PetscInt size = layout.tile;
  for (int i = 0; i < MATRIX_BLOCKS && layout.blocks[i]; i++)
    PetscCall(matrix_read_rows(&layout, i, &blocks[i]));
  const Rows *own = &blocks[BLOCK_OWN], *outer = &blocks[BLOCK_OUTER];
  const size_t area = (size_t)size * (size_t)size, of_own = own->count / area,
               of_outer = outer->count / area;
  if (layout.storage == STORAGE_SBAIJ) PetscCall(PetscCalloc1(own->rows, &images));
  if (images) count_mirror_images(own, of_own, images);
  for (size_t row = 0; row < own->rows; row++) {
    const size_t stored = stored_tiles(own, row, of_own) + stored_tiles(outer, row, of_outer);
    most = PetscMax(most, stored + (images ? images[row] : 0));
  }
  PetscCall(PetscFree(images));
  if (!layout.whole) PetscCall(longest_outer_row(matrix, length));
  *length += (PetscInt)most * size;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode matrix_row_sizes(Mat matrix, Vec sums, PetscInt *longest) {
  Entries e = ENTRIES(backend_ops_for(sums), "w", sums);

  PetscFunctionBegin;
  PetscCall(entries_open(&e));
  PetscCall(matrix_row_sums(matrix, e.of[0]));
  PetscCall(entries_close(&e));
  PetscFunctionReturn(matrix_longest_row(matrix, longest));
}
