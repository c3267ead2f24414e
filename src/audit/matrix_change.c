#include "audit/matrix_change.h"

#include <string.h>

#include "audit/audit.h"
#include "backend/vote.h"
#include "device/device.h"
#include "operator/matrix_arrays.h"

/* An assembly may sum an entry and its mirror image in different orders. */
#define SYMMETRY_TOLERANCE 1e-12

/* What each rank adds to the sum. All but the first mean something only if that is 1. */
enum { RANKS, IN_INDICES, IN_ENTRY, ROW, COLUMN, BEFORE, NOW, FINDINGS };

static PetscErrorCode add_up(Mat A, double *values, int count) {
  const MPI_Comm comm = comm_of(A);

  PetscFunctionBegin;
  if (ranks_in(comm) > 1)
    PetscCall(reduce_by_vote((Reduction){0}, comm, MPI_SUM, values, count, NULL));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A's blocks on this rank. */
typedef struct {
  Mat A;
  MatrixLayout layout;
  Rows blocks[MATRIX_BLOCKS];
  PetscInt first_row, end_row, first_column;
} Blocks;

static PetscErrorCode read_blocks(Mat A, const Operator *of_A, Blocks *blocks) {
  MatrixLayout *layout = &blocks->layout;

  PetscFunctionBegin;
  *blocks = (Blocks){.A = A};
  PetscCall(of_A->ops->reads_device ? matrix_device_layout(A, layout) : matrix_layout(A, layout));
  for (int i = 0; i < MATRIX_BLOCKS && layout->blocks[i]; i++)
    PetscCall(matrix_read_rows(layout, i, &blocks->blocks[i]));
  PetscCall(MatGetOwnershipRange(A, &blocks->first_row, &blocks->end_row));
  PetscCall(MatGetOwnershipRangeColumn(A, &blocks->first_column, NULL));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscInt first_column_of(const Blocks *blocks, int block, ptrdiff_t tile) {
  const PetscInt local = blocks->blocks[block].columns[tile], size = blocks->layout.tile;
  return block == BLOCK_OWN ? blocks->first_column + local * size
                            : blocks->layout.outer_columns[local] * size;
}

/* An entry of this rank's rows, or 0. MatGetValues() could bring a device's damage to the host. */
static PetscErrorCode read_entry(const Blocks *blocks, PetscInt row, PetscInt column,
                                 double *value) {
  const Remote *remote = blocks->layout.on_device ? &device_memory : NULL;
  const PetscInt size = blocks->layout.tile, i = row - blocks->first_row;

  *value = 0;
  if (row < blocks->first_row || row >= blocks->end_row) return PETSC_SUCCESS;
  for (int b = 0; b < MATRIX_BLOCKS && blocks->layout.blocks[b]; b++) {
    const Rows *tiles = &blocks->blocks[b];
    for (ptrdiff_t tile = tiles->starts[i / size]; tile < tiles->starts[i / size + 1]; tile++) {
      const PetscInt j = column - first_column_of(blocks, b, tile);
      if (j >= 0 && j < size)
        return remote_copy(remote, value, tiles->values + (tile * size + j) * size + i % size,
                           sizeof *value);
    }
  }
  return PETSC_SUCCESS;
}

/* Tells of a flipped value, unless the format has no mirror images. The indices are intact. */
static PetscErrorCode locate_entry(const Blocks *blocks, Flip flip, double found[FINDINGS]) {
  const PetscInt size = blocks->layout.tile;
  uint64_t word;

  PetscFunctionBegin;
  if (blocks->layout.storage == STORAGE_SBAIJ) PetscFunctionReturn(PETSC_SUCCESS);
  for (int b = 0; b < MATRIX_BLOCKS; b++) {
    const Rows *tiles = &blocks->blocks[b];
    if (!tiles->count || tiles->values != flip.region->address) continue;
    const ptrdiff_t place = (const double *)flip.address - tiles->values;
    const ptrdiff_t tile = place / size / size;
    PetscInt row = 0;
    while (tiles->starts[row + 1] <= tile) row++;
    found[IN_ENTRY] = 1;
    found[ROW] = (double)(blocks->first_row + row * size + (PetscInt)(place % size));
    found[COLUMN] = (double)(first_column_of(blocks, b, tile) + (PetscInt)(place / size % size));
  }
  PetscCall(remote_copy(flip.region->remote, &word, flip.address, sizeof word));
  memcpy(&found[NOW], &word, sizeof word);
  word ^= flip.mask;
  memcpy(&found[BEFORE], &word, sizeof word);
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A zero is the caller's: a boundary condition may clear a row's one coupling, and −2 → 0 is two
   bits. */
static PetscErrorCode breaks_symmetry(const Blocks *blocks, const double found[FINDINGS],
                                      bool *breaks) {
  const PetscInt row = (PetscInt)found[ROW], column = (PetscInt)found[COLUMN];
  double mirror = 0;

  PetscFunctionBegin;
  *breaks = false;
  if (row == column || found[NOW] == 0) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(read_entry(blocks, column, row, &mirror));
  PetscCall(add_up(blocks->A, &mirror, 1));
  const double distance = fabs(found[BEFORE] - mirror);
  *breaks = distance <= SYMMETRY_TOLERANCE * fabs(mirror) &&
            !islessequal(fabs(found[NOW] - mirror), distance);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode matrix_classify_change(Mat A, const Operator *of_A, Guard *guard,
                                      MatrixChange *change) {
  double found[FINDINGS] = {0};
  Regions regions = {0};
  Blocks blocks = {0};

  PetscFunctionBegin;
  PetscCall(operator_list_regions(of_A, &regions));
  const Flip flip =
      guard_covers(guard, &regions) ? guard_find_flip(guard) : (Flip){.bits = MANY_BITS};
  regions_clear(&regions);
  found[RANKS] = flip.bits > 0;
  if (flip.region && flip.bits <= FEW_BITS) {
    found[IN_INDICES] = flip.region->content == CONTENT_INDICES;
    if (found[IN_INDICES] == 0) PetscCall(read_blocks(A, of_A, &blocks));
    if (found[IN_INDICES] == 0) PetscCall(locate_entry(&blocks, flip, found));
  }
  PetscCall(add_up(A, found, FINDINGS));

  bool fault = found[RANKS] == 1 && found[IN_INDICES] == 1;
  if (found[RANKS] == 1 && found[IN_ENTRY] == 1) {
    PetscCall(read_blocks(A, of_A, &blocks));
    PetscCall(breaks_symmetry(&blocks, found, &fault));
  }
  *change = found[RANKS] == 0 ? CHANGE_NONE : fault ? CHANGE_FAULT : CHANGE_CALLERS;
  PetscFunctionReturn(PETSC_SUCCESS);
}
