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

/* Stays within bounds whatever the indices hold. */
static void count_tiles(const Rows *tiles, size_t stored, bool mirrored, size_t *counts) {
  for (size_t row = 0, k = 0; row < tiles->rows; row++) {
    const size_t end = PetscMax(k, PetscMin((size_t)tiles->starts[row + 1], stored));
    counts[row] += end - k;
    for (; mirrored && k < end; k++) {
      const size_t column = (size_t)tiles->columns[k];
      if (column > row && column < tiles->rows) counts[column]++;
    }
    k = end;
  }
}

PetscErrorCode matrix_longest_row(Mat matrix, PetscInt *length) {
  PetscInt rows;
  size_t *counts, most = 0;
  MatrixLayout layout;

  PetscFunctionBegin;
  *length = 0;
  PetscCall(matrix_layout(matrix, &layout));
  if (layout.storage == STORAGE_OTHER) PetscFunctionReturn(PETSC_SUCCESS);
  const PetscInt size = layout.tile;
  PetscCall(MatGetLocalSize(matrix, &rows, NULL));
  PetscCall(PetscCalloc1(rows / size, &counts));
  for (int i = 0; i < MATRIX_BLOCKS && layout.blocks[i]; i++) {
    Rows tiles;
    PetscCall(matrix_read_rows(&layout, i, &tiles));
    count_tiles(&tiles, tiles.count / (size_t)(size * size), layout.storage == STORAGE_SBAIJ,
                counts);
  }
  for (PetscInt row = 0; row < rows / size; row++) most = PetscMax(most, counts[row]);
  PetscCall(PetscFree(counts));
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
