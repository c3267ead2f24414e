#include "problems/triplets.h"

#include <stdlib.h>

#include "problems/collective.h"
#include "problems/complaint.h"

const char *triplets_reserve(Triplets *triplets, size_t more) {
  const size_t needed = triplets->count + more;
  if (triplets->items && needed <= triplets->capacity) return NULL;
  if (needed > PETSC_MAX_INT) return "the nonzeros are beyond the limit for one rank; use more";
  const size_t capacity = needed + needed / 2 + 1;
  Triplet *items = realloc(triplets->items, capacity * sizeof *items);
  if (!items) return "out of memory while reading";
  triplets->items = items;
  triplets->capacity = capacity;
  return NULL;
}

void triplets_free(Triplets *triplets) {
  free(triplets->items);
  *triplets = (Triplets){0};
}

typedef struct {
  PetscInt count, *starts, *columns;
  PetscScalar *values;
} Rows;

/* A counting sort, which keeps the file's order within each row. */
static PetscErrorCode group_by_row(const Triplets *triplets, PetscInt first, Rows *rows) {
  const Triplet *items = triplets->items;
  PetscFunctionBeginUser;
  PetscCall(PetscCalloc1(rows->count + 1, &rows->starts));
  PetscCall(PetscMalloc1(triplets->count + 1, &rows->columns));
  PetscCall(PetscMalloc1(triplets->count + 1, &rows->values));
  for (size_t i = 0; i < triplets->count; i++) rows->starts[items[i].row - first]++;
  for (PetscInt row = 0; row < rows->count; row++) rows->starts[row + 1] += rows->starts[row];
  for (size_t i = triplets->count; i-- > 0;) {
    const PetscInt place = --rows->starts[items[i].row - first];
    rows->columns[place] = items[i].column;
    rows->values[place] = items[i].value;
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

static int by_column_then_value(const void *left, const void *right) {
  const Triplet *a = left, *b = right;
  if (a->column != b->column) return a->column < b->column ? -1 : 1;
  return (a->value > b->value) - (a->value < b->value);
}

/* PETSc's own sort is quadratic on some orders. Most files need none. */
static void sort_row(PetscInt count, PetscInt columns[], PetscScalar values[], Triplet scratch[]) {
  PetscInt sorted = 1;
  while (sorted < count && columns[sorted - 1] < columns[sorted]) sorted++;
  if (sorted >= count) return;
  for (PetscInt i = 0; i < count; i++) scratch[i] = (Triplet){0, columns[i], values[i]};
  qsort(scratch, (size_t)count, sizeof *scratch, by_column_then_value);
  for (PetscInt i = 0; i < count; i++) {
    columns[i] = scratch[i].column;
    values[i] = scratch[i].value;
  }
}

static void complain_of_overflow(const char *path, PetscInt row, Complaint *complaint) {
  complaint_set(complaint, path, "duplicate entries in row %" PetscInt_FMT " add up to infinity",
                row + 1);
}

/* Returns a local row in which a sum overflowed, or −1. */
static PetscInt sum_duplicates(Rows *rows, Triplet scratch[]) {
  PetscInt kept = 0, overflowed = -1;
  for (PetscInt row = 0; row < rows->count; row++) {
    const PetscInt start = rows->starts[row], end = rows->starts[row + 1];
    sort_row(end - start, rows->columns + start, rows->values + start, scratch);
    rows->starts[row] = kept;
    for (PetscInt i = start; i < end; i++) {
      if (i > start && rows->columns[i] == rows->columns[kept - 1]) {
        rows->values[kept - 1] += rows->values[i];
        if (!isfinite(rows->values[kept - 1])) overflowed = row;
      } else {
        rows->columns[kept] = rows->columns[i];
        rows->values[kept++] = rows->values[i];
      }
    }
  }
  rows->starts[rows->count] = kept;
  return overflowed;
}

static PetscErrorCode create_matrix(MPI_Comm comm, const Rows *rows, Mat *matrix) {
  PetscFunctionBeginUser;
  PetscCall(MatCreate(comm, matrix));
  PetscCall(MatSetSizes(*matrix, rows->count, rows->count, PETSC_DETERMINE, PETSC_DETERMINE));
  PetscCall(MatSetType(*matrix, MATAIJ));
  PetscCall(MatSeqAIJSetPreallocationCSR(*matrix, rows->starts, rows->columns, rows->values));
  PetscCall(MatMPIAIJSetPreallocationCSR(*matrix, rows->starts, rows->columns, rows->values));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode triplets_to_matrix(Triplets *triplets, MPI_Comm comm, const char *path,
                                  PetscInt first_row, PetscInt local_rows, Mat *matrix) {
  Rows rows = {.count = local_rows};
  Complaint complaint = {""};
  PetscFunctionBeginUser;
  PetscCall(group_by_row(triplets, first_row, &rows));
  const PetscInt overflowed = sum_duplicates(&rows, triplets->items);
  triplets_free(triplets);
  if (overflowed >= 0) complain_of_overflow(path, first_row + overflowed, &complaint);
  PetscErrorCode code = collective_refuse(comm, complaint.text);
  if (!code) code = create_matrix(comm, &rows, matrix);
  PetscCall(PetscFree(rows.starts));
  PetscCall(PetscFree(rows.columns));
  PetscCall(PetscFree(rows.values));
  PetscFunctionReturn(code);
}

PetscErrorCode triplets_to_vector(Triplets *triplets, const char *path, Vec vector) {
  Complaint complaint = {""};
  PetscScalar *values;
  PetscInt first;
  PetscFunctionBeginUser;
  PetscCall(VecGetOwnershipRange(vector, &first, NULL));
  PetscCall(VecSet(vector, 0));
  PetscCall(VecGetArray(vector, &values));
  for (size_t i = 0; i < triplets->count; i++) {
    const Triplet *item = &triplets->items[i];
    values[item->row - first] += item->value;
    if (!isfinite(values[item->row - first])) complain_of_overflow(path, item->row, &complaint);
  }
  PetscCall(VecRestoreArray(vector, &values));
  triplets_free(triplets);
  PetscCall(collective_refuse(PetscObjectComm((PetscObject)vector), complaint.text));
  PetscFunctionReturn(PETSC_SUCCESS);
}
