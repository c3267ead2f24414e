/* The caller's SEQAIJ or MPIAIJ matrix, multiplied from its own arrays by a loop that has bounds.
 */
#include "operator/halo.h"
#include "operator/kinds.h"
#include "operator/matrix_arrays.h"
#include "operator/matrix_sizes.h"

typedef struct {
  Operator base;
  Mat A; /* borrowed */
  PetscInt first_row;
  Rows blocks[MATRIX_BLOCKS];
  const PetscInt *outer_columns;
  Halo halo;
} Aij;

static PetscErrorCode apply(Operator *self, Vec in, Vec out) {
  const Aij *aij = (Aij *)self;
  const Rows *own = &aij->blocks[BLOCK_OWN], *outer = &aij->blocks[BLOCK_OUTER];
  Entries e = ENTRIES(&backend_host, "rw", in, out);

  PetscFunctionBegin;
  PetscCall(entries_open(&e));
  PetscCall(halo_begin(&aij->halo, e.of[0]));
  rows_multiply(own, e.of[0], e.of[1]);
  PetscCall(halo_end(&aij->halo, e.of[0]));
  if (outer->count) rows_multiply_add(outer, aij->halo.values, e.of[1]);
  PetscCall(PetscLogFlops(2.0 * (double)(own->count + outer->count)));
  PetscFunctionReturn(entries_close(&e));
}

static PetscErrorCode list_regions(const Operator *self, Regions *regions) {
  return matrix_list_regions(((const Aij *)self)->A, "the values of A", "the indices of A",
                             regions);
}

static PetscErrorCode row_sums(const Operator *self, Vec sums, PetscInt *longest) {
  return matrix_row_sizes(((const Aij *)self)->A, sums, longest);
}

/* A row holds the outer block's entries left of the rank's columns, its own, and then the rest. */
static PetscErrorCode place_of_entry(const Operator *self, size_t entry, size_t *place) {
  const Aij *aij = (const Aij *)self;
  const Rows *own = &aij->blocks[BLOCK_OWN], *outer = &aij->blocks[BLOCK_OUTER];
  size_t row = 0;

  *place = entry;
  if (outer->count == 0) return PETSC_SUCCESS;
  while (row + 1 < own->rows && (size_t)own->starts[row + 1] + outer->starts[row + 1] <= entry)
    row++;
  const size_t first = (size_t)own->starts[row], end = (size_t)own->starts[row + 1];
  size_t right = (size_t)outer->starts[row];
  while (right < PetscMin((size_t)outer->starts[row + 1], outer->count) &&
         (size_t)outer->columns[right] < outer->width &&
         aij->outer_columns[outer->columns[right]] < aij->first_row)
    right++;
  *place = entry < first + right ? own->count + entry - first
           : entry < end + right ? entry - right
                                 : own->count + entry - end;
  return PETSC_SUCCESS;
}

static PetscErrorCode release(Operator *self) {
  return halo_destroy(self->halo);
}

PetscErrorCode aij_create(const Source *source, Operator **result,
                          PETSC_UNUSED const char **refusal) {
  static const OperatorOps ops = {.apply = apply,
                                  .list_regions = list_regions,
                                  .release = release,
                                  .row_sums = row_sums,
                                  .place_of_entry = place_of_entry};
  MatrixLayout layout;
  Aij *aij;

  PetscFunctionBegin;
  *result = NULL;
  PetscCall(matrix_layout(source->A, &layout));
  if (layout.storage != STORAGE_AIJ || source->transposed) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(PetscNew(&aij));
  *aij = (Aij){.base = {.ops = &ops, .name = "the caller's arrays", .halo = &aij->halo},
               .A = source->A,
               .outer_columns = layout.outer_columns};
  *result = &aij->base;
  PetscCall(MatGetOwnershipRange(source->A, &aij->first_row, NULL));
  for (int i = 0; i < MATRIX_BLOCKS && layout.blocks[i]; i++)
    PetscCall(matrix_read_rows(&layout, i, &aij->blocks[i]));
  if (layout.blocks[BLOCK_OUTER])
    PetscCall(halo_create(source->A, aij->blocks[BLOCK_OUTER].width, 1, layout.outer_columns, 0,
                          &aij->halo));
  PetscFunctionReturn(PETSC_SUCCESS);
}
