#include "kernels/patterns.h"

#include "model/random.h"

static PetscInt draw(PetscInt i, PetscInt j, PetscInt below) {
  return (PetscInt)(random_bits(7, (uint64_t)i, (uint64_t)j) % (uint64_t)below);
}

/* The value depends on `key` and the entry's place in its row. */
static void put(PetscInt n, PetscInt column, PetscInt key, Row *row) {
  if (column < 0 || column >= n) return;
  row->columns[row->count] = column;
  row->values[row->count] = (double)(draw(key, row->count, 19) - 9);
  row->count++;
}

/* Five points on lines of 1, 2, 3, ... rows, so that bands of every length up to 90 occur. */
static void stencil(PetscInt n, PetscInt i, PetscInt key, Row *row) {
  const PetscInt line = (PetscInt)sqrt(2.0 * (double)i);
  const PetscInt columns[] = {i - line - 2, i - 1, i, i + 1, i + line + 3};
  for (int k = 0; k < 5; k++) put(n, columns[k], key, row);
}

static void constant_row(PetscInt n, PetscInt i, Row *row) {
  stencil(n, i, 0, row);
}

static void varying_row(PetscInt n, PetscInt i, Row *row) {
  stencil(n, i, i, row);
}

static void nearly_constant_row(PetscInt n, PetscInt i, Row *row) {
  stencil(n, i, 0, row);
  if (i % 37 == 0) row->values[row->count - 1] += 1;
}

/* Runs of 1 to 7 rows with the same columns, some of them empty. */
static void node_row(PetscInt n, PetscInt i, Row *row) {
  const PetscInt node = i - i % (1 + i / 420 % 7), length = draw(node, -1, 30);
  for (PetscInt k = 0; k < length; k++) put(n, (node + 97 * k + draw(node, k, 97)) % n, i, row);
}

/* Neighbours that look like a band or a node until their last column. */
static void deceptive_row(PetscInt n, PetscInt i, Row *row) {
  const PetscInt first = i < n / 2 ? i : 0;
  for (PetscInt k = 0; k < 4; k++) put(n, first + k, i, row);
  put(n, first + 5 + (draw(i, -1, 6) == 0), i, row);
}

static void long_row(PetscInt n, PetscInt i, Row *row) {
  const PetscInt length = i % 50 ? 1 : i;
  for (PetscInt k = 0; k < length; k++) put(n, (i + k) % n, i, row);
}

static void arrow_row(PetscInt n, PetscInt i, Row *row) {
  for (PetscInt j = i; j < (i ? i + 1 : n); j++) put(n, j, i, row);
}

/* In the first rows, columns further apart than 16 bits can say, even within one of three ranks. */
static void far_row(PetscInt n, PetscInt i, Row *row) {
  if (i > 300) return;
  const PetscInt node = i - i % (1 + i / 60 % 3);
  put(n, node, i, row);
  put(n, n / 3 - 1 - node, i, row);
  put(n, n - 1 - node, i, row);
}

/* Columns 0 and 65,535 in the first window, the most that 16 bits hold; one more in a later one. */
static void limit_row(PetscInt n, PetscInt i, Row *row) {
  if (i != 0 && i != 10000) return;
  put(n, 0, 1, row);
  put(n, i ? 65536 : 65535, 1, row);
}

static void dense_row(PetscInt n, PetscInt i, Row *row) {
  for (PetscInt j = 0; j < n; j++) put(n, j, i, row);
}

static void empty_row(PetscInt n, PetscInt i, Row *row) {
  (void)n, (void)i, (void)row;
}

const Pattern constant_stencil = {"constant stencil", 4099, constant_row};
const Pattern varying_stencil = {"varying stencil", 4099, varying_row};
const Pattern arrow = {"arrow", 5000, arrow_row};
const Pattern *const patterns[] = {&constant_stencil,
                                   &varying_stencil,
                                   &arrow,
                                   &(Pattern){"nearly constant", 2048, nearly_constant_row},
                                   &(Pattern){"nodes", 3001, node_row},
                                   &(Pattern){"deceptive", 501, deceptive_row},
                                   &(Pattern){"long rows", 1203, long_row},
                                   &(Pattern){"far columns", 200003, far_row},
                                   &(Pattern){"limit of 16 bits", 65537, limit_row},
                                   &(Pattern){"dense", 13, dense_row},
                                   &(Pattern){"one row", 1, dense_row},
                                   &(Pattern){"no entries", 20, empty_row},
                                   &(Pattern){"no rows", 0, empty_row},
                                   NULL};

static PetscErrorCode set_rows(const Pattern *pattern, Mat A) {
  Row row = {0};
  PetscInt first = 0, end = 0;
  PetscFunctionBegin;
  PetscCall(PetscMalloc2(pattern->n, &row.columns, pattern->n, &row.values));
  PetscCall(MatGetOwnershipRange(A, &first, &end));
  for (PetscInt i = first; i < end; i++) {
    row.count = 0;
    pattern->append(pattern->n, i, &row);
    PetscCall(MatSetValues(A, 1, &i, row.count, row.columns, row.values, INSERT_VALUES));
  }
  PetscCall(PetscFree2(row.columns, row.values));
  PetscCall(MatAssemblyBegin(A, MAT_FINAL_ASSEMBLY));
  PetscCall(MatAssemblyEnd(A, MAT_FINAL_ASSEMBLY));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode preallocate(const Pattern *pattern, PetscInt first, PetscInt rows, Mat *A) {
  const PetscInt n = pattern->n;
  Row row = {0};
  PetscInt *own = NULL, *other = NULL;
  PetscFunctionBegin;
  PetscCall(PetscMalloc2(n, &row.columns, n, &row.values));
  PetscCall(PetscCalloc2(rows, &own, rows, &other));
  for (PetscInt i = 0; i < rows; i++) {
    row.count = 0;
    pattern->append(n, first + i, &row);
    for (PetscInt k = 0; k < row.count; k++)
      own[i] += row.columns[k] >= first && row.columns[k] < first + rows;
    other[i] = row.count - own[i];
  }
  PetscCall(MatCreateAIJ(PETSC_COMM_WORLD, rows, rows, n, n, 0, own, 0, other, A));
  PetscCall(PetscFree2(own, other));
  PetscCall(PetscFree2(row.columns, row.values));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode pattern_assemble(const Pattern *pattern, PetscBool empty_rank, Mat *A) {
  int rank = 0, size = 0;
  PetscFunctionBegin;
  PetscCallMPI(MPI_Comm_rank(PETSC_COMM_WORLD, &rank));
  PetscCallMPI(MPI_Comm_size(PETSC_COMM_WORLD, &size));
  const PetscInt n = pattern->n, skipped = empty_rank && size > 1, ranks = size - skipped;
  const PetscInt place = rank - skipped, first = n * PetscMax(place, 0) / ranks;
  PetscCall(preallocate(pattern, first, n * (place + 1) / ranks - first, A));
  PetscCall(set_rows(pattern, *A));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode pattern_multiply(const Pattern *pattern, PetscInt first, PetscInt end,
                                const double *p, double *q) {
  Row row = {0};
  PetscFunctionBegin;
  PetscCall(PetscMalloc2(pattern->n, &row.columns, pattern->n, &row.values));
  for (PetscInt i = first; i < end; i++) {
    row.count = 0;
    pattern->append(pattern->n, i, &row);
    q[i - first] = 0;
    for (PetscInt k = 0; k < row.count; k++) q[i - first] += row.values[k] * p[row.columns[k]];
  }
  PetscCall(PetscFree2(row.columns, row.values));
  PetscFunctionReturn(PETSC_SUCCESS);
}
