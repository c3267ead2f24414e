/* What is read from the arrays of each sparse format, against PETSc's own product. */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "audit/matrix_change.h"
#include "operator/kinds.h"
#include "operator/matrix_arrays.h"
#include "operator/matrix_sizes.h"

#include <cmocka.h>

#define OK(call) assert_int_equal(call, 0)
#define TEST(name) static void name(PETSC_UNUSED void **state)

enum { TILES = 6, MOST_SIZE = 9, MOST_ROWS = TILES * MOST_SIZE };
static const MatType types[] = {MATAIJ, MATBAIJ, MATSBAIJ};

/* Tridiagonal in tiles, and with a full last row and column of them. No two pairs are alike. SBAIJ
   gets rubbish below the diagonal of its diagonal tiles. */
static Mat create(MatType type, PetscInt size) {
  const bool triangle = strcmp(type, MATSBAIJ) == 0;
  PetscInt first, end, counts[TILES];
  Mat A;
  OK(MatCreate(PETSC_COMM_WORLD, &A));
  OK(MatSetSizes(A, PETSC_DECIDE, PETSC_DECIDE, TILES * size, TILES * size));
  OK(MatSetBlockSize(A, size));
  OK(MatSetType(A, type));
  for (int i = 0; i < TILES; i++) counts[i] = 1;
  OK(MatXAIJSetPreallocation(A, size, counts, NULL, counts, NULL));
  OK(MatSetOption(A, MAT_NEW_NONZERO_ALLOCATION_ERR, PETSC_FALSE));
  OK(MatGetOwnershipRange(A, &first, &end));
  for (PetscInt down = first / size; down < end / size; down++) {
    for (PetscInt across = triangle ? down : 0; across < TILES; across++) {
      double tile[MOST_SIZE * MOST_SIZE];
      if (PetscAbsInt(down - across) > 1 && PetscMax(down, across) < TILES - 1) continue;
      for (PetscInt k = 0; k < size * size; k++) {
        const PetscInt i = down * size + k / size, j = across * size + k % size;
        tile[k] = triangle && i > j ? 7777 : -2.0 - (double)(PetscMax(i, j) * 64 + PetscMin(i, j));
      }
      OK(MatSetValuesBlocked(A, 1, &down, 1, &across, tile, INSERT_VALUES));
    }
  }
  OK(MatAssemblyBegin(A, MAT_FINAL_ASSEMBLY));
  OK(MatAssemblyEnd(A, MAT_FINAL_ASSEMBLY));
  return A;
}

/* Whole numbers, so that all sums are exact. */
static void compare_with_columns(Mat A) {
  double sums[MOST_ROWS], expected[MOST_ROWS] = {0}, unused;
  PetscInt n, local, longest;
  Vec unit, column, copied;
  Operator *packed;
  OK(MatGetSize(A, &n, NULL));
  OK(MatGetLocalSize(A, &local, NULL));
  OK(MatCreateVecs(A, &unit, &column));
  OK(VecDuplicate(column, &copied));
  OK(matrix_copy_create(&(Source){.A = A, .insist = true}, &packed, NULL));
  for (PetscInt j = 0; j < n; j++) {
    const double *values, *copies;
    OK(VecSet(unit, 0));
    OK(VecSetValue(unit, j, 1, INSERT_VALUES));
    OK(VecAssemblyBegin(unit));
    OK(VecAssemblyEnd(unit));
    OK(MatMult(A, unit, column));
    OK(operator_apply_and_dot(packed, unit, copied, &unused));
    OK(VecGetArrayRead(column, &values));
    OK(VecGetArrayRead(copied, &copies));
    for (PetscInt i = 0; i < local; i++) {
      expected[i] += fabs(values[i]);
      assert_true(copies[i] == values[i]);
    }
    OK(VecRestoreArrayRead(copied, &copies));
    OK(VecRestoreArrayRead(column, &values));
  }
  OK(matrix_row_sums(A, sums));
  for (PetscInt i = 0; i < local; i++) assert_true(sums[i] == expected[i]);

  /* Of the full last row, SBAIJ leaves each rank the terms in its own columns. */
  MatrixLayout layout;
  OK(matrix_layout(A, &layout));
  OK(matrix_longest_row(A, &longest));
  OK(MPI_Allreduce(MPI_IN_PLACE, &longest, 1, MPIU_INT, MPI_MAX, PETSC_COMM_WORLD));
  assert_true(longest >= (layout.whole ? n : local) && longest <= n);
  OK(operator_destroy(&packed));
  OK(VecDestroy(&unit));
  OK(VecDestroy(&column));
  OK(VecDestroy(&copied));
}

TEST(copies_row_sums_and_lengths_are_those_of_the_product) {
  for (size_t t = 0; t < PETSC_STATIC_ARRAY_LENGTH(types); t++) {
    for (PetscInt size = 1; size <= MOST_SIZE; size++) {
      Mat A = create(types[t], size), duplicate;
      OK(MatDuplicate(A, MAT_COPY_VALUES, &duplicate));
      compare_with_columns(duplicate);
      compare_with_columns(A);
      OK(MatDestroy(&duplicate));
      OK(MatDestroy(&A));
    }
  }
}

TEST(a_refill_notices_indices_that_were_rewritten_in_place) {
  for (size_t t = 0; t < PETSC_STATIC_ARRAY_LENGTH(types); t++) {
    Mat A = create(types[t], 1);
    MatrixLayout layout;
    PetscInt first;
    Operator *packed;
    Rows rows;
    bool done;
    OK(matrix_copy_create(&(Source){.A = A, .insist = true}, &packed, NULL));
    OK(packed->ops->refill(packed, &(Source){.A = A}, &done));
    assert_true(done);
    OK(matrix_layout(A, &layout));
    OK(matrix_read_rows(&layout, BLOCK_OWN, &rows));
    OK(MatGetOwnershipRange(A, &first, NULL));
    if (first == 0) ((PetscInt *)rows.columns)[1] = 2; /* a₀₁ becomes a₀₂ */
    OK(packed->ops->refill(packed, &(Source){.A = A}, &done));
    assert_false(done);
    OK(operator_destroy(&packed));
    OK(MatDestroy(&A));
  }
}

/* ---- Changes behind PETSc's back ---- */

typedef struct {
  Mat A;
  Guard guard;
} Guarded;

static void record(Guarded *g) {
  Regions regions = {0};
  OK(matrix_list_regions(g->A, "values", "indices", &regions));
  assert_true(guard_take(&g->guard, &regions, NULL, false));
}

static Guarded guarded(MatType type, PetscInt size) {
  Guarded g = {.A = create(type, size)};
  record(&g);
  return g;
}

static void release(Guarded *g) {
  guard_clear(&g->guard);
  OK(MatDestroy(&g->A));
}

static MatrixChange classify(Guarded *g) {
  MatrixChange change;
  Operator *of_A;
  OK(petsc_matrix_create(&(Source){.A = g->A}, &of_A, NULL));
  OK(matrix_classify_change(g->A, of_A, &g->guard, &change));
  OK(operator_destroy(&of_A));
  return change;
}

/* Gives aᵢⱼ a new value in place, and returns the old. */
static double set(const Guarded *g, PetscInt i, PetscInt j, double value) {
  PetscInt first, end;
  double old = 0;
  OK(MatGetOwnershipRange(g->A, &first, &end));
  if (i >= first && i < end) {
    OK(MatGetValues(g->A, 1, &i, 1, &j, &old));
    OK(MatSetValues(g->A, 1, &i, 1, &j, &value, INSERT_VALUES));
  }
  OK(MatAssemblyBegin(g->A, MAT_FINAL_ASSEMBLY));
  OK(MatAssemblyEnd(g->A, MAT_FINAL_ASSEMBLY));
  OK(MPI_Allreduce(MPI_IN_PLACE, &old, 1, MPI_DOUBLE, MPI_SUM, PETSC_COMM_WORLD));
  return old;
}

static double flipped(double value, uint64_t mask) {
  uint64_t word;
  memcpy(&word, &value, sizeof word);
  word ^= mask;
  memcpy(&value, &word, sizeof word);
  return value;
}

TEST(a_flip_is_a_fault_only_where_it_parts_an_entry_from_its_mirror_image) {
  for (size_t t = 0; t < PETSC_STATIC_ARRAY_LENGTH(types); t++) {
    const PetscInt size = 2, last = TILES * size - 1;
    const bool triangle = strcmp(types[t], MATSBAIJ) == 0;
    Guarded g = guarded(types[t], size);
    for (PetscInt k = 0; k <= 2 * last; k++) {
      const PetscInt i = PetscMin(k, last), j = PetscMin(2 * last - k, last);
      if (triangle && (i > j || i < last - size)) continue; /* its outer block has no guard */
      const double old = set(&g, i, j, 0), wrong = flipped(old, UINT64_C(1) << (3 * k % 64));
      set(&g, i, j, old); /* which SBAIJ writes on both sides of a diagonal tile */
      record(&g);
      set(&g, i, j, wrong);
      assert_int_equal(classify(&g), i == j || triangle ? CHANGE_CALLERS : CHANGE_FAULT);
      if (!triangle) set(&g, j, i, wrong);
      assert_int_equal(classify(&g), CHANGE_CALLERS);
      if (!triangle) set(&g, j, i, old);
      set(&g, i, j, flipped(old, 0x1f));
      assert_int_equal(classify(&g), CHANGE_CALLERS);
      set(&g, i, j, old);
      assert_int_equal(classify(&g), CHANGE_NONE);
    }
    release(&g);
  }
}

TEST(the_mirror_image_must_have_been_equal_to_rounding_and_a_zero_is_the_callers) {
  static const struct {
    double mirror, before, now;
    MatrixChange change;
  } cases[] = {{-2, -2, -3, CHANGE_FAULT},
               {-2, -2, 0, CHANGE_CALLERS},
               {0, -2, -3, CHANGE_CALLERS},
               {0, 0, 2, CHANGE_FAULT},
               {1, 1, 0x1p-512, CHANGE_FAULT},
               {2 + 0x1p-51, 2, 3, CHANGE_FAULT},
               {2 + 0x1p-51, 2, 2 + 0x1p-51, CHANGE_CALLERS}};
  Guarded g = guarded(MATAIJ, 1);
  for (size_t c = 0; c < PETSC_STATIC_ARRAY_LENGTH(cases); c++) {
    set(&g, TILES - 1, 0, cases[c].mirror);
    set(&g, 0, TILES - 1, cases[c].before);
    record(&g);
    set(&g, 0, TILES - 1, cases[c].now);
    assert_int_equal(classify(&g), cases[c].change);
  }
  release(&g);
}

TEST(a_flipped_index_is_a_fault_unless_more_has_changed) {
  int rank, ranks;
  OK(MPI_Comm_rank(PETSC_COMM_WORLD, &rank));
  OK(MPI_Comm_size(PETSC_COMM_WORLD, &ranks));
  for (size_t t = 0; t < PETSC_STATIC_ARRAY_LENGTH(types); t++) {
    Guarded g = guarded(types[t], 2), other = guarded(types[t], 2);
    const Region *regions = g.guard.regions.items;
    const bool here = rank == ranks - 1;
    for (int r = 1; r <= 2; r++) {
      PetscInt *indices = regions[r].address;
      double *values = regions[0].address;
      indices[1] ^= here << 20;
      assert_int_equal(classify(&g), CHANGE_FAULT);
      if (rank == 0) values[2] *= 2;
      assert_int_equal(classify(&g), CHANGE_CALLERS);
      if (rank == 0) values[2] /= 2;
      indices[1] ^= here << 20;
    }
    Guarded moved = {other.A, g.guard};
    assert_int_equal(classify(&moved), CHANGE_CALLERS);
    release(&other);
    release(&g);
  }
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(copies_row_sums_and_lengths_are_those_of_the_product),
      cmocka_unit_test(a_refill_notices_indices_that_were_rewritten_in_place),
      cmocka_unit_test(a_flip_is_a_fault_only_where_it_parts_an_entry_from_its_mirror_image),
      cmocka_unit_test(the_mirror_image_must_have_been_equal_to_rounding_and_a_zero_is_the_callers),
      cmocka_unit_test(a_flipped_index_is_a_fault_unless_more_has_changed)};
  PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
  const int failed = cmocka_run_group_tests(tests, NULL, NULL);
  PetscCall(PetscFinalize());
  return failed != 0;
}
