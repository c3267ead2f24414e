/* The caller's SEQAIJ or MPIAIJ matrix, whose arrays are within reach. */
#include "linear/formats.h"

/* A rank's rows are stored in two blocks: its own columns, and the others. */
enum { OWN, OUTER, BLOCKS };

/* Read pointers, because write access would make the preconditioner set itself up again. */
typedef struct {
  const PetscInt *starts, *columns; /* NULL if there is no such block */
  const double *values;
  size_t count;
} Block;

typedef struct {
  Operator base;
  Mat A; /* borrowed */
  bool transposed;
  PetscInt rows, first_row;
  Block blocks[BLOCKS];
  const PetscInt *outer_columns; /* global numbers of the second block's columns */
} Aij;

static PetscErrorCode read_block(Mat matrix, Block *block) {
  const PetscInt *starts, *columns;
  const double *values;
  PetscInt rows;
  PetscBool done;

  PetscFunctionBegin;
  PetscCall(MatSeqAIJGetArrayRead(matrix, &values));
  PetscCall(MatGetRowIJ(matrix, 0, PETSC_FALSE, PETSC_FALSE, &rows, &starts, &columns, &done));
  *block = (Block){starts, columns, values, (size_t)starts[rows]};
  PetscCall(MatRestoreRowIJ(matrix, 0, PETSC_FALSE, PETSC_FALSE, &rows, &starts, &columns, &done));
  PetscCall(MatSeqAIJRestoreArrayRead(matrix, &values));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode apply(Operator *self, Vec in, Vec out) {
  const Aij *aij = (Aij *)self;
  return aij->transposed ? MatMultTranspose(aij->A, in, out) : MatMult(aij->A, in, out);
}

static PetscErrorCode list_regions(const Operator *self, Regions *regions) {
  const Block *blocks = ((const Aij *)self)->blocks;
  for (int i = 0; i < BLOCKS; i++)
    regions_add(regions, "the values of A", CONTENT_DOUBLES, blocks[i].values,
                blocks[i].count * sizeof(double));
  return PETSC_SUCCESS;
}

static PetscErrorCode row_sums(const Operator *self, double *sums) {
  const Aij *aij = (const Aij *)self;
  for (PetscInt row = 0; row < aij->rows; row++) {
    sums[row] = 0;
    for (const Block *block = aij->blocks; block < aij->blocks + BLOCKS && block->starts; block++) {
      double sum = 0;
      for (PetscInt k = block->starts[row]; k < block->starts[row + 1]; k++)
        sum += fabs(block->values[k]);
      sums[row] += sum;
    }
  }
  return PETSC_SUCCESS;
}

/* A row holds the outer block's entries left of the rank's columns, its own, and then the rest. */
static PetscErrorCode place_of_entry(const Operator *self, size_t entry, size_t *place) {
  const Aij *aij = (const Aij *)self;
  const PetscInt *own = aij->blocks[OWN].starts, *outer = aij->blocks[OUTER].starts;
  const PetscInt k = (PetscInt)entry, own_count = (PetscInt)aij->blocks[OWN].count;
  PetscInt row = 0;

  *place = entry;
  if (aij->blocks[OUTER].count == 0) return PETSC_SUCCESS;
  while (own[row + 1] + outer[row + 1] <= k) row++;
  PetscInt right = outer[row];
  while (right < outer[row + 1] &&
         aij->outer_columns[aij->blocks[OUTER].columns[right]] < aij->first_row)
    right++;
  *place = (size_t)(k < own[row] + right       ? own_count + k - own[row]
                    : k < own[row + 1] + right ? k - right
                                               : own_count + k - own[row + 1]);
  return PETSC_SUCCESS;
}

static PetscErrorCode destroy(Operator *self) {
  return PetscFree(self);
}

PetscErrorCode aij_create(const Source *source, Operator **result,
                          PETSC_UNUSED const char **refusal) {
  static const OperatorOps ops = {.apply = apply,
                                  .list_regions = list_regions,
                                  .destroy = destroy,
                                  .row_sums = row_sums,
                                  .place_of_entry = place_of_entry};
  Mat parts[BLOCKS] = {source->A, NULL};
  PetscBool serial, parallel;
  Aij *aij;

  PetscFunctionBegin;
  *result = NULL;
  PetscCall(PetscObjectTypeCompare((PetscObject)source->A, MATSEQAIJ, &serial));
  PetscCall(PetscObjectTypeCompare((PetscObject)source->A, MATMPIAIJ, &parallel));
  if (!serial && !parallel) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(PetscNew(&aij));
  *aij =
      (Aij){.base = {&ops, "PETSc's product", 0}, .A = source->A, .transposed = source->transposed};
  PetscCall(MatGetLocalSize(source->A, &aij->rows, NULL));
  PetscCall(MatGetOwnershipRange(source->A, &aij->first_row, NULL));
  if (parallel)
    PetscCall(MatMPIAIJGetSeqAIJ(source->A, &parts[OWN], &parts[OUTER], &aij->outer_columns));
  for (int i = 0; i < BLOCKS && parts[i]; i++) PetscCall(read_block(parts[i], &aij->blocks[i]));
  *result = &aij->base;
  PetscFunctionReturn(PETSC_SUCCESS);
}
