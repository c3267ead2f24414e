#include "packed/packed.h"

#include "kernels/memory.h"
#include "operator/row_parts.h"

/* Stored values for each nonzero. Beyond this, padding costs more than vectorising gains. */
static const double MAX_FILL = 2;

static Digest digest_pattern(const RowParts *rows) {
  Digest digest = {0};
  for (int b = 0; b < rows->count; b++) {
    const RowPart *part = &rows->parts[b];
    const Rows *tiles = &part->tiles;
    const size_t shape[] = {(size_t)part->tile, tiles->width, part->mirror_start != NULL};
    digest_add(&digest, shape, sizeof shape);
    digest_add(&digest, tiles->starts, (tiles->rows + 1) * sizeof(PetscInt));
    digest_add(&digest, tiles->columns, (size_t)tiles->starts[tiles->rows] * sizeof(PetscInt));
    if (b == BLOCK_OUTER)
      digest_add(&digest, part->outer_columns, tiles->width / shape[0] * sizeof(PetscInt));
  }
  return digest;
}

static bool is_halved(const Packed *packed, int block) {
  return block == BLOCK_OWN && packed->half.rows;
}

static PetscErrorCode plan(const RowParts *rows, Packing packing, Packed *packed) {
  PetscFunctionBegin;
  packed->rows = rows->parts[BLOCK_OWN].source.rows;
  for (int b = 0; b < rows->count; b++) {
    const RowPart *part = &rows->parts[b];
    const bool outer = b == BLOCK_OUTER;
    const size_t readable = part->tiles.width + (outer ? PACKED_SLACK : packing.slack);
    packed->nonzeros += part->nonzeros;
    if (packing.halved && !outer)
      PetscCall(half_create(&part->source, (size_t)part->nonzeros, &packed->half));
    if (is_halved(packed, b)) continue;
    PetscCall(block_plan(&part->source, (BlockForm){outer, packing.single, readable},
                         &packed->blocks[b]));
    packed->value_count += packed->blocks[b].size.values;
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The rank with the most work sets the pace, so the largest counts decide. Collective. */
static PetscErrorCode copy_pays(const Packed *packed, bool *pays) {
  double most[] = {(double)packed->value_count, (double)packed->nonzeros};
  PetscFunctionBegin;
  PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, most, 2, MPI_DOUBLE, MPI_MAX, packed->comm));
  /* A window's worth of padding takes less time than a call to PETSc. */
  *pays = most[0] <= MAX_FILL * most[1] + WINDOW_ROWS;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode fill(Mat A, const RowParts *rows, Packed *packed) {
  const size_t value_bytes = block_value_bytes(&packed->blocks[BLOCK_OWN]);
  const RowPart *outer = &rows->parts[BLOCK_OUTER];
  PetscFunctionBegin;
  PetscCall(memory_allocate(packed->value_count * value_bytes, &packed->values));
  packed->pattern = digest_pattern(rows);
  char *values = packed->values;
  for (int b = 0; b < rows->count; b++) {
    if (is_halved(packed, b)) continue;
    PetscCall(block_fill(&rows->parts[b].source, values, &packed->blocks[b]));
    values += packed->blocks[b].size.values * value_bytes;
  }
  if (rows->count == MATRIX_BLOCKS)
    PetscCall(halo_create(A, outer->tiles.width, outer->tile, outer->outer_columns, PACKED_SLACK,
                          &packed->halo));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode create_on_device(Mat A, Packing packing, Packed **packed) {
  DeviceMatrix *matrix = NULL;
  PetscFunctionBegin;
  *packed = NULL;
  PetscCall(device_matrix_create(A, packing.single ? OFFLOAD_COPY_IN_SINGLE : OFFLOAD_COPY,
                                 packing.insist, &matrix));
  if (!matrix) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(PetscNew(packed));
  **packed = (Packed){.comm = MPI_COMM_NULL, .rows = matrix->rows, .on_device = matrix};
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode packed_create(Mat A, Packing packing, Packed **packed) {
  RowParts rows;
  bool pays = true;
  PetscFunctionBegin;
  if (packing.on_device) PetscFunctionReturn(create_on_device(A, packing, packed));
  PetscCall(row_parts_get(A, &rows));
  PetscCall(PetscNew(packed));
  PetscCall(PetscCommDuplicate(comm_of(A), &(*packed)->comm, NULL));
  PetscCall(plan(&rows, packing, *packed));
  if (!packing.insist) PetscCall(copy_pays(*packed, &pays));
  PetscCall(pays ? fill(A, &rows, *packed) : packed_destroy(packed));
  PetscCall(row_parts_release(&rows));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode packed_refill(Packed *packed, Mat A, bool *done) {
  RowParts rows;
  PetscFunctionBegin;
  if (packed->on_device) PetscFunctionReturn(device_matrix_refill(packed->on_device, A, done));
  PetscCall(row_parts_get(A, &rows));
  *done = digest_equal(digest_pattern(&rows), packed->pattern);
  for (int b = 0; b < rows.count && *done; b++)
    *done = is_halved(packed, b) ? half_refill(&rows.parts[b].source, &packed->half)
                                 : block_refill(&rows.parts[b].source, &packed->blocks[b]);
  PetscCall(row_parts_release(&rows));
  PetscCall(ranks_agree(packed->comm, done));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode packed_destroy(Packed **packed) {
  PetscFunctionBegin;
  if (!*packed) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(device_matrix_destroy(&(*packed)->on_device));
  PetscCall(halo_destroy(&(*packed)->halo));
  for (int b = 0; b < MATRIX_BLOCKS; b++) block_free(&(*packed)->blocks[b]);
  memory_free((*packed)->values);
  half_free(&(*packed)->half);
  PetscCall(PetscCommDestroy(&(*packed)->comm));
  PetscCall(PetscFree(*packed));
  PetscFunctionReturn(PETSC_SUCCESS);
}

void packed_list_regions(const Packed *packed, const char *values_name, const char *indices_name,
                         Regions *regions) {
  const PackedBlock *own = &packed->blocks[BLOCK_OWN];
  const Half *half = &packed->half;
  if (packed->on_device) { /* a copy asks PETSc for nothing, and so cannot fail */
    (void)device_matrix_list_regions(packed->on_device, values_name, indices_name, regions);
    return;
  }
  regions_add(regions, values_name, CONTENT_DOUBLES, half->values,
              half->value_count * sizeof(double));
  regions_add(regions, values_name, own->form.single ? CONTENT_FLOATS : CONTENT_DOUBLES,
              packed->values, packed->value_count * block_value_bytes(own));
  regions_add(regions, indices_name, CONTENT_INDICES, half->indices,
              half->index_count * sizeof(uint32_t));
  if (!half->rows) block_list_indices(own, indices_name, regions);
  if (packed->halo.exchange)
    block_list_indices(&packed->blocks[BLOCK_OUTER], indices_name, regions);
}
