/* Products on a device in every layout, against those of a plain AIJ matrix on the host. */
#include "backend/choice.h"
#include "device/chosen.h"
#include "model/random.h"
#include "offload/matrix.h"
#include "solver/fixture.h"

typedef enum { STENCIL, LOPSIDED, BLOCKS, SCATTERED, FAR, UNEVEN, TALL, WIDE, SHAPES } Shape;

static const struct {
  PetscInt rows, columns;
  DeviceLayout layout; /* of the first rank's copy in double precision */
} shapes[SHAPES] = {
    [STENCIL] = {2501, 2501, LAYOUT_TRIANGLE}, [LOPSIDED] = {2501, 2501, LAYOUT_DIAGONALS},
    [BLOCKS] = {600, 600, LAYOUT_TRIANGLE},    [SCATTERED] = {1999, 1999, LAYOUT_SLICES},
    [FAR] = {900, 300000, LAYOUT_SLICES},      [UNEVEN] = {3000, 3000, LAYOUT_ROWS},
    [TALL] = {3000, 2, LAYOUT_SLICES},         [WIDE] = {40, 3000, LAYOUT_SLICES}};

/* The k-th column of a row, or any negative number. */
static PetscInt column_of(Shape shape, PetscInt row, PetscInt k) {
  static const PetscInt stencil[] = {-50, -1, 0, 1, 50};
  const PetscInt any = (PetscInt)(random_bits(shape, row, k) % shapes[shape].columns);
  switch (shape) {
  case STENCIL:
  case LOPSIDED:
    return k < 5 ? row + stencil[k] : -1;
  case BLOCKS:
    return k < 27 ? (row / 3 + k / 9 * 10 - 11) * 3 + k % 9 : -1;
  case UNEVEN:
    return k < (row % 200 ? 2 : 60) ? any : -1;
  case TALL:
    return k < 1 && row % 17 ? row / 1500 : -1;
  case WIDE:
    return k < 64 ? k * 45 + row : -1;
  default:
    return k < 8 ? (shape == FAR && row % 200 > 64 ? row : (row + any % 150) % 1999) + k : -1;
  }
}

static void fill(Mat A, Shape shape, double phase) {
  PetscInt first, end;
  OK(MatGetOwnershipRange(A, &first, &end));
  for (PetscInt row = first; row < end; row++)
    for (PetscInt k = 0; k < 64; k++) {
      PetscInt column = column_of(shape, row, k);
      if (shape == FAR && k == 7 && row % 200 < 40) column += 70000;
      const double value = 2 + sin(phase + (double)(row + column) + (shape == LOPSIDED) * k);
      if (column < shapes[shape].columns) OK(MatSetValue(A, row, column, value, INSERT_VALUES));
    }
  OK(MatAssemblyBegin(A, MAT_FINAL_ASSEMBLY) || MatAssemblyEnd(A, MAT_FINAL_ASSEMBLY));
}

enum { DIAGONAL, B, U, X, OUT, VECTORS };

typedef struct {
  Mat A[2]; /* on the host and on the device, as are the vectors */
  Vec in[2], v[2][VECTORS];
  DeviceMatrix *matrix;
} Case;

static void draw(Vec vector, uint64_t stream) {
  PetscInt first, end;
  OK(VecGetOwnershipRange(vector, &first, &end));
  for (PetscInt i = first; i < end; i++)
    OK(VecSetValue(vector, i, random_noise(stream << 32 | (uint64_t)i), INSERT_VALUES));
  OK(VecAssemblyBegin(vector) || VecAssemblyEnd(vector));
}

static Case create(Shape shape, Offloading how) {
  Backend backend = {0};
  Case c;
  for (int side = 0; side < 2; side++) {
    Mat *A = &c.A[side];
    OK(MatCreate(PETSC_COMM_WORLD, A));
    OK(MatSetSizes(*A, PETSC_DECIDE, PETSC_DECIDE, shapes[shape].rows, shapes[shape].columns));
    OK(MatSetType(*A, side ? chosen_matrix_type() : MATAIJ));
    OK(MatSeqAIJSetPreallocation(*A, 64, NULL) ||
       MatMPIAIJSetPreallocation(*A, 64, NULL, 64, NULL));
    fill(*A, shape, 0);
    OK(MatCreateVecs(*A, &c.in[side], NULL));
    draw(c.in[side], VECTORS);
    for (int k = 0; k < VECTORS; k++) {
      OK(MatCreateVecs(*A, NULL, &c.v[side][k]));
      draw(c.v[side][k], k);
    }
  }
  OK(backend_choose(&backend, c.in[1], true) || backend_reset(&backend));
  OK(device_matrix_create(c.A[1], how, true, &c.matrix));
  assert_non_null(c.matrix);
  return c;
}

static void destroy(Case *c) {
  OK(device_matrix_destroy(&c->matrix));
  for (int side = 0; side < 2; side++) {
    OK(MatDestroy(&c->A[side]) || VecDestroy(&c->in[side]));
    for (int k = 0; k < VECTORS; k++) OK(VecDestroy(&c->v[side][k]));
  }
}

static void run(const Case *c, ProductTask task, bool combines, double *dot) {
  const Vec *v = c->v[1];
  Entries e = ARRAYS(&backend_device, "rrrrmr", v[DIAGONAL], v[B], v[U], v[X], v[OUT], c->in[1]);
  OK(entries_open(&e));
  const Combination combination = {
      combines ? -0.7 : 0, 0.3, e.of[DIAGONAL], e.of[B], e.of[U], e.of[X]};
  OK(device_matrix_run(c->matrix, task, combination, e.of[VECTORS], e.of[OUT], dot));
  OK(entries_close(&e));
}

static void assert_outputs_agree(const Case *c, double tolerance) {
  Entries e = ENTRIES(&backend_host, "rr", c->v[0][OUT], c->v[1][OUT]);
  OK(entries_open(&e));
  for (size_t i = 0; i < c->matrix->rows; i++)
    assert_true(fabs(e.of[0][i] - e.of[1][i]) <= tolerance);
  OK(entries_close(&e));
}

static void assert_products_agree(const Case *c, Offloading how) {
  const double tolerance = how == OFFLOAD_COPY_IN_SINGLE ? 1e-5 : 1e-13;
  const Vec *v = c->v[0];
  OK(MatMult(c->A[0], c->in[0], v[OUT]));
  run(c, PRODUCT_WHOLE, false, NULL);
  assert_outputs_agree(c, tolerance);
  OK(VecAXPY(v[OUT], -1, v[B]) || VecPointwiseMult(v[OUT], v[OUT], v[DIAGONAL]));
  OK(VecAXPBYPCZ(v[OUT], 0.3, 1, -0.7, v[U], v[X]));
  run(c, PRODUCT_WHOLE, true, NULL);
  assert_outputs_agree(c, tolerance);
}

#define FOR_EACH_CASE(shape, how)                                                                  \
  for (Shape shape = 0; (shape) < SHAPES; (shape)++)                                               \
    for (Offloading how = OFFLOAD_IN_PLACE; (how) <= OFFLOAD_COPY_IN_SINGLE; (how)++)

TEST(products_and_combinations_are_the_hosts_also_for_new_values) {
  FOR_EACH_CASE(shape, how) {
    Case c = create(shape, how);
    bool done;
    if (how == OFFLOAD_COPY && ranks_in(PETSC_COMM_WORLD) == 1)
      assert_int_equal(c.matrix->copies[BLOCK_OWN].layout, shapes[shape].layout);
    assert_products_agree(&c, how);
    for (int side = 0; side < 2; side++) fill(c.A[side], shape, 1);
    simulation.traffic = 0;
    OK(device_matrix_refill(c.matrix, c.A[1], &done));
    assert_true(done);
    assert_int_equal(simulation.traffic, 0);
    assert_products_agree(&c, how);
    destroy(&c);
  }
}

TEST(the_sum_has_the_same_bits_with_the_product_and_after_it) {
  FOR_EACH_CASE(shape, how) {
    if (shapes[shape].rows != shapes[shape].columns) continue;
    Case c = create(shape, how);
    double with, after, expected;
    run(&c, PRODUCT_WHOLE, false, &with);
    run(&c, PRODUCT_DOT, false, &after);
    assert_true(bits_of(with) == bits_of(after));
    OK(VecDot(c.in[1], c.v[1][OUT], &expected));
    OK(MPI_Allreduce(MPI_IN_PLACE, &with, 1, MPI_DOUBLE, MPI_SUM, PETSC_COMM_WORLD));
    assert_true(fabs(with - expected) < 1e-10);
    destroy(&c);
  }
}

/* All entries are positive. */
TEST(row_sums_take_in_both_blocks) {
  for (Shape shape = 0; shape < SHAPES; shape++) {
    Case c = create(shape, OFFLOAD_IN_PLACE);
    OK(MatGetRowSum(c.A[0], c.v[0][OUT]) || MatScale(c.A[1], -1));
    run(&c, PRODUCT_SIZES, false, NULL);
    assert_outputs_agree(&c, 1e-12);
    destroy(&c);
  }
}

TEST(a_triangle_is_not_refilled_once_a_single_entry_is_unsymmetric) {
  Case c = create(STENCIL, OFFLOAD_COPY);
  bool done;
  if (first_rank_is_here(PETSC_COMM_WORLD)) OK(MatSetValue(c.A[1], 300, 250, 1e-13, ADD_VALUES));
  OK(MatAssemblyBegin(c.A[1], MAT_FINAL_ASSEMBLY) || MatAssemblyEnd(c.A[1], MAT_FINAL_ASSEMBLY));
  OK(device_matrix_refill(c.matrix, c.A[1], &done));
  assert_false(done);
  destroy(&c);
}

/* No sample of rows is likely to meet it. */
TEST(one_entry_off_the_diagonals_is_not_lost) {
  for (PetscInt row = 400; row < 410; row++) {
    Case c = create(STENCIL, OFFLOAD_COPY);
    bool done;
    for (int side = 0; side < 2; side++) {
      OK(MatSetOption(c.A[side], MAT_NEW_NONZERO_ALLOCATION_ERR, PETSC_FALSE));
      if (first_rank_is_here(PETSC_COMM_WORLD))
        OK(MatSetValue(c.A[side], row, row % 2 ? 7 : 700, 1, INSERT_VALUES));
      fill(c.A[side], STENCIL, 0);
    }
    OK(device_matrix_refill(c.matrix, c.A[1], &done) || device_matrix_destroy(&c.matrix));
    assert_false(done);
    OK(device_matrix_create(c.A[1], OFFLOAD_COPY, true, &c.matrix));
    assert_products_agree(&c, OFFLOAD_COPY);
    destroy(&c);
  }
}

TEST(a_copy_that_finds_no_room_on_one_rank_is_left_out_on_all) {
  SKIP_ON_GPU();
  Case c = create(STENCIL, OFFLOAD_IN_PLACE);
  DeviceMatrix *copy;
  run(&c, PRODUCT_WHOLE, false, NULL);
  const size_t before = simulation.bytes;
  if (first_rank_is_here(PETSC_COMM_WORLD)) simulation.most_bytes = before + 4000;
  OK(device_matrix_create(c.A[1], OFFLOAD_COPY, false, &copy));
  simulation.most_bytes = 0;
  assert_null(copy);
  assert_int_equal(simulation.bytes, before);
  destroy(&c);
}

static void flip_bit(const Region *region, size_t bit) {
  unsigned char byte, *address = (unsigned char *)region->address + bit / 8;
  OK(device_memory.copy(&byte, address, 1));
  byte ^= 1U << bit % 8;
  OK(device_memory.copy(address, &byte, 1));
}

/* A stray read fails under a sanitizer, and a stray write spoils the last products too. */
TEST(no_damage_to_indices_leads_a_kernel_out_of_its_arrays) {
  FOR_EACH_CASE(shape, how) {
    Case c = create(shape, how);
    Regions regions = {0};
    double dot;
    bool done;
    OK(device_matrix_list_regions(c.matrix, "values", "indices", &regions));
    for (uint64_t round = 0; round < 24; round++) {
      for (int undo = 0; undo < 2; undo++) {
        for (size_t i = 0; i < regions.count; i++)
          if (regions.items[i].content == CONTENT_INDICES && random_bits(round, i, 0) % 2)
            flip_bit(&regions.items[i], random_bits(round, i, 1) % (8 * regions.items[i].bytes));
        if (undo) continue;
        run(&c, PRODUCT_WHOLE, true, shapes[shape].rows == shapes[shape].columns ? &dot : NULL);
        if (round % 4 == 0) OK(device_matrix_refill(c.matrix, c.A[1], &done));
      }
    }
    regions_clear(&regions);
    OK(device_matrix_refill(c.matrix, c.A[1], &done));
    assert_true(done);
    assert_products_agree(&c, how);
    destroy(&c);
  }
}

RUN_DEVICE_TESTS(cmocka_unit_test(products_and_combinations_are_the_hosts_also_for_new_values),
                 cmocka_unit_test(the_sum_has_the_same_bits_with_the_product_and_after_it),
                 cmocka_unit_test(row_sums_take_in_both_blocks),
                 cmocka_unit_test(a_triangle_is_not_refilled_once_a_single_entry_is_unsymmetric),
                 cmocka_unit_test(one_entry_off_the_diagonals_is_not_lost),
                 cmocka_unit_test(a_copy_that_finds_no_room_on_one_rank_is_left_out_on_all),
                 cmocka_unit_test(no_damage_to_indices_leads_a_kernel_out_of_its_arrays))
