/* What every back end must do. Each test runs on each kind of vector, and takes its expected values
   from plain loops over the entries. The last of two ranks has no rows in one of the sizes. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "backend/choice.h"
#include "backend/fixed.h"
#include "backend/sealed.h"
#include "device/chosen.h"

#define OK(call) assert_int_equal((call), 0)
#define TEST(name) static void name(void **state)

typedef enum { PLAIN, NESTED, SEALED, ON_DEVICE, KINDS } Kind;
enum { X, B, R, P, Q, W, VECTORS, MOST_ROWS = 7 * PIECE + 5 };

typedef struct {
  Kind kind;
  size_t n;
  Backend backend;
  Vec v[VECTORS];
  double of[VECTORS][MOST_ROWS], u[MOST_ROWS];
  Magnitudes magnitudes;
  double largest_sum;
} Case;

static Vec create(Kind kind, size_t n) {
  const PetscInt first = kind == NESTED ? (PetscInt)n / 3 : (PetscInt)n;
  Vec parts[2], vector;
  OK(VecCreateMPI(PETSC_COMM_WORLD, first, PETSC_DETERMINE, &parts[0]));
  if (kind == ON_DEVICE) OK(VecSetType(parts[0], chosen_vector_type()));
  if (kind == PLAIN || kind == ON_DEVICE) return parts[0];
  if (kind == SEALED) {
    OK(sealed_create(parts[0], &vector));
    return vector;
  }
  OK(VecCreateMPI(PETSC_COMM_WORLD, (PetscInt)n - first, PETSC_DETERMINE, &parts[1]));
  OK(VecCreateNest(PETSC_COMM_WORLD, 2, NULL, parts, &vector));
  for (int i = 0; i < 2; i++) OK(VecDestroy(&parts[i]));
  return vector;
}

/* Through PETSc, and not through the back end. */
static void move(const Case *c, Vec vector, double *values, bool writing) {
  double *array;
  if (c->kind == SEALED) vector = sealed_inside(vector);
  OK(VecGetArray(vector, &array));
  OK(PetscArraycpy(writing ? array : values, writing ? values : array, c->n));
  OK(VecRestoreArray(vector, &array));
}

static int set_up(void **state) {
  Case *c = *state;
  for (int k = 0; k < VECTORS; k++) {
    c->v[k] = create(c->kind, c->n);
    for (size_t i = 0; i < c->n; i++) c->of[k][i] = sin((double)((k + 2) * (i + 1) + k));
    move(c, c->v[k], c->of[k], true);
  }
  OK(backend_choose(&c->backend, c->v[X], true));
  assert_ptr_equal(c->backend.ops, c->kind == PLAIN       ? &backend_host
                                   : c->kind == ON_DEVICE ? &backend_device
                                                          : &backend_any);
  for (size_t i = 0; i < c->n; i++) c->u[i] = (double)(1 + i % 5);
  move(c, c->v[W], c->u, true);
  OK(PASS(&c->backend, take_row_sums, c->v[W], &c->magnitudes, &c->largest_sum));
  move(c, c->v[W], c->of[W], true);
  fixed_fill(c->backend.rank, c->n, c->u);
  return 0;
}

static int tear_down(void **state) {
  Case *c = *state;
  for (int k = 0; k < VECTORS; k++) OK(VecDestroy(&c->v[k]));
  return backend_reset(&c->backend);
}

static double dot(const Case *c, const double *a, const double *b) {
  double sum = 0;
  for (size_t i = 0; i < c->n; i++) sum += a[i] * b[i];
  return sum;
}

#define DOT(a, b) dot(c, c->of[a], c->of[b])
#define assert_near(value, expected) assert_true(fabsl((long double)(value) - (expected)) < 1e-10)

static void assert_entries(Case *c, Vec vector, const double *expected) {
  double found[MOST_ROWS] = {0};
  move(c, vector, found, false);
  for (size_t i = 0; i < c->n; i++) assert_near(found[i], expected[i]);
}

static void assert_scale(const Case *c, long double scale) {
  double exact = 0;
  for (size_t i = 0; i < c->n; i++)
    exact += PetscSqr((double)(1 + i % 5) * fabs(c->of[X][i]) + fabs(c->of[B][i]));
  assert_true(scale >= exact * (1 - 1e-12) && scale <= 2 * exact);
}

TEST(entries_are_read_and_written_in_the_vectors_order) {
  Case *c = *state;
  Entries e = ENTRIES(c->backend.ops, "rwmr", c->v[X], c->v[B], c->v[R], NULL);
  OK(entries_open(&e));
  assert_null(e.of[3]);
  for (size_t i = 0; i < c->n; i++) {
    e.of[1][i] = e.of[0][i];
    e.of[2][i] += (double)i;
    c->of[R][i] += (double)i;
  }
  OK(entries_close(&e));
  assert_entries(c, c->v[B], c->of[X]);
  assert_entries(c, c->v[R], c->of[R]);
}

TEST(a_checkpoints_vector_takes_a_copy_and_gives_it_back) {
  Case *c = *state;
  Vec kept;
  OK(c->backend.ops->create(c->v[X], &kept));
  OK(VecCopy(c->v[X], kept) || VecCopy(kept, c->v[B]));
  assert_entries(c, c->v[B], c->of[X]);
  OK(c->backend.ops->destroy(&kept));
}

TEST(sums_are_this_ranks_parts) {
  Case *c = *state;
  double sum, sums[RESIDUAL_SUMS], more[STEP_SUMS], size = 0, most = 0;
  Checksum checksum;
  OK(PASS(&c->backend, dot, c->v[X], c->v[B], &sum));
  assert_near(sum, DOT(X, B));
  OK(PASS(&c->backend, sums, c->v[R], c->v[P], sums));
  assert_near(sums[SUM_RZ], DOT(R, P));
  assert_near(sums[SUM_RR], DOT(R, R));
  assert_near(sums[SUM_ZZ], DOT(P, P));
  OK(PASS(&c->backend, step_sums, c->v[R], c->v[P], c->v[Q], more));
  assert_memory_equal(more, sums, sizeof sums);
  assert_near(more[SUM_ZQ], DOT(P, Q));
  for (size_t i = 0; i < c->n; i++) {
    size += fabs(c->of[W][i] * c->of[P][i]);
    most = fmax(most, fabs(c->of[Q][i]));
  }
  OK(PASS(&c->backend, checksum, c->v[W], c->v[P], &checksum));
  assert_near(checksum.sum, DOT(W, P));
  assert_near(checksum.size, size);
  OK(PASS(&c->backend, largest, c->v[Q], &sum));
  assert_true(sum == most);
  OK(PASS(&c->backend, scale, c->v[X], c->v[B], &sum));
  assert_scale(c, sum);
}

TEST(updates_are_those_of_an_iteration) {
  Case *c = *state;
  OK(PASS(&c->backend, update_residual, 0.3, c->v[Q], c->v[R]));
  OK(PASS(&c->backend, update_direction, 0.3, 0.7, c->v[R], c->v[X], c->v[P]));
  OK(PASS(&c->backend, combine, -2, c->v[X], c->v[B], c->v[W]));
  for (size_t i = 0; i < c->n; i++) {
    c->of[R][i] -= 0.3 * c->of[Q][i];
    c->of[X][i] += 0.3 * c->of[P][i];
    c->of[P][i] = c->of[R][i] + 0.7 * c->of[P][i];
    c->of[W][i] = c->of[B][i] - 2 * c->of[X][i];
  }
  for (int k = 0; k < VECTORS; k++) assert_entries(c, c->v[k], c->of[k]);
}

TEST(a_diagonal_is_fused_into_them_without_a_change_of_bits) {
  Case *c = *state;
  const Backend *on = &c->backend;
  double fused[STEP_SUMS], apart[STEP_SUMS], square;
  Digest digests[2] = {{0}};
  if (!on->ops->scaled_residual) return;
  for (int fuses = 0; fuses < 2; fuses++) {
    for (int k = 0; k < VECTORS; k++) move(c, c->v[k], c->of[k], true);
    if (fuses) {
      OK(PASS(on, scaled_residual, 0.3, c->v[Q], c->v[W], c->v[R], fused));
      OK(PASS(on, scaled_direction, 0.3, 0.7, c->v[W], c->v[R], c->v[X], c->v[P]));
    } else {
      OK(PASS(on, update_residual, 0.3, c->v[Q], c->v[R]) ||
         VecPointwiseMult(c->v[B], c->v[W], c->v[R]));
      OK(PASS(on, step_sums, c->v[R], c->v[B], c->v[Q], apart));
      OK(PASS(on, update_direction, 0.3, 0.7, c->v[B], c->v[X], c->v[P]));
    }
    for (int k = 0; k < VECTORS; k++)
      if (k != B) OK(PASS(on, digest, c->v[k], &digests[fuses]));
  }
  assert_memory_equal(fused, apart, sizeof fused);
  assert_true(digest_equal(digests[0], digests[1]));
  OK(PASS(on, scaled_square, c->v[W], c->v[R], &square));
  assert_near(square, apart[SUM_ZZ]);
}

TEST(rows_are_weighed_and_compared_by_their_sums) {
  Case *c = *state;
  double found[WEIGHED_SUMS], expected[WEIGHED_SUMS] = {0}, count, differences = 0;
  assert_true(c->largest_sum == (c->n ? 5 : 0));
  for (int binade = 0; binade < BINADES; binade++)
    assert_int_equal(c->magnitudes.seen[binade], c->n && binade >= 1023 && binade <= 1025);
  for (size_t i = 0; i < c->n; i++) {
    const double s = (double)(1 + i % 5), b = c->of[B][i], q = c->of[Q][i];
    const double terms[] = {q, q - c->of[R][i], b, s * fabs(c->of[X][i]) + fabs(b)};
    for (int k = 0; k < WEIGHED_SUMS; k++)
      expected[k] += PetscSqr(terms[k % WEIGHED] / (k < WEIGHED ? 1 : s));
    differences += fabs(q - b) > 0.2 * (s + fabs(b));
  }
  OK(PASS(&c->backend, weigh, c->v[Q], c->v[R], c->v[B], c->v[X], found));
  for (int k = 0; k < WEIGHED_SUMS; k++) assert_near(found[k], expected[k]);
  OK(PASS(&c->backend, count_differences, c->v[B], c->v[Q], 0.2, &count));
  assert_true(count == differences);
}

TEST(balances_use_the_fixed_vector) {
  Case *c = *state;
  double balance;
  TwinSums twins;
  OK(PASS(&c->backend, fill_fixed, c->v[B]));
  assert_entries(c, c->v[B], c->u);
  OK(PASS(&c->backend, balance, c->v[W], c->v[P], c->v[Q], &balance));
  assert_near(balance, dot(c, c->u, c->of[Q]) - DOT(W, P));
  OK(PASS(&c->backend, twin_sums, c->v[P], c->v[Q], c->v[W], -0.3, &twins));
  assert_near(twins.balance, balance);
  const double sums[] = {[SUM_RZ] = DOT(P, Q), [SUM_RR] = DOT(P, P), [SUM_ZZ] = DOT(Q, Q)};
  for (int i = 0; i < RESIDUAL_SUMS; i++) {
    assert_near(twins.sums[i], sums[i]);
    assert_near(twins.twins[i], -0.3 * sums[i]);
  }
}

TEST(the_gap_comes_with_the_detectors_sums) {
  Case *c = *state;
  for (int stepped = 0; stepped < 2; stepped++) {
    const GapPass pass = {
        c->v[X], c->v[B], c->v[R], stepped ? c->v[P] : NULL, stepped ? c->v[Q] : NULL, c->v[W]};
    double sums[GAP_SUMS] = {0};
    OK(PASS(&c->backend, gap, &pass, sums));
    for (size_t i = 0; i < c->n; i++) c->of[W][i] = c->of[B][i] - c->of[W][i] - c->of[R][i];
    assert_entries(c, c->v[W], c->of[W]);
    assert_scale(c, sums[GAP_SCALE]);
    assert_near(sums[GAP_SQUARE], DOT(W, W));
    assert_near(sums[GAP_BB], DOT(B, B));
    assert_near(sums[GAP_PQ], stepped * DOT(P, Q));
    assert_near(sums[GAP_RP], stepped * DOT(R, P));
    assert_near(sums[GAP_PP], stepped * DOT(P, P));
    assert_near(sums[GAP_QQ], stepped * DOT(Q, Q));
    assert_near(sums[GAP_RR], stepped * DOT(R, R));
  }
}

TEST(the_residual_comes_with_its_balance) {
  Case *c = *state;
  for (int variant = 0; variant < 3; variant++) {
    const bool has_x = variant > 0, has_w = variant > 1;
    const int base = has_w ? Q : B;
    const ResidualPass pass = {has_x ? c->v[X] : NULL, c->v[B], c->v[base],
                               has_w ? c->v[W] : NULL, c->v[R], has_w ? 1 : -1};
    ResidualSums sums;
    OK(PASS(&c->backend, residual, &pass, &sums));
    for (size_t i = 0; i < c->n; i++) c->of[R][i] = c->of[base][i] + pass.sign * c->of[R][i];
    assert_entries(c, c->v[R], c->of[R]);
    const double balance = dot(c, c->u, c->of[B]) - dot(c, c->u, c->of[R]) - has_w * DOT(W, X);
    assert_near(sums.balance, has_x == has_w ? balance : 0);
    assert_near(sums.b_square, has_x * DOT(B, B));
    assert_near(sums.x_square, has_x * DOT(X, X));
    assert_near(sums.objective, has_x * -(DOT(X, B) + DOT(X, R)) / 2);
    if (has_x) assert_scale(c, sums.scale);
  }
}

TEST(a_digest_repeats_and_shows_a_change) {
  Case *c = *state;
  Digest first = {0}, copy = {0}, changed = {0};
  OK(VecCopy(c->v[X], c->v[B]));
  OK(PASS(&c->backend, digest, c->v[X], &first) || PASS(&c->backend, digest, c->v[B], &copy));
  assert_true(digest_equal(first, copy));
  c->of[X][c->n / 2] *= 1 + 1e-10;
  move(c, c->v[X], c->of[X], true);
  OK(PASS(&c->backend, digest, c->v[X], &changed));
  assert_int_equal(digest_equal(first, changed), c->n == 0);
}

int main(int argc, char **argv) {
  static Case c;
#define ON_CASE(test) cmocka_unit_test_prestate_setup_teardown(test, set_up, tear_down, &c)
  const struct CMUnitTest tests[] = {
      ON_CASE(entries_are_read_and_written_in_the_vectors_order),
      ON_CASE(a_checkpoints_vector_takes_a_copy_and_gives_it_back),
      ON_CASE(sums_are_this_ranks_parts),
      ON_CASE(updates_are_those_of_an_iteration),
      ON_CASE(a_diagonal_is_fused_into_them_without_a_change_of_bits),
      ON_CASE(rows_are_weighed_and_compared_by_their_sums),
      ON_CASE(balances_use_the_fixed_vector),
      ON_CASE(the_gap_comes_with_the_detectors_sums),
      ON_CASE(the_residual_comes_with_its_balance),
      ON_CASE(a_digest_repeats_and_shows_a_change)};
  int rank, failed = 0;
  setenv("CMOCKA_TEST_ABORT", "1", 1); /* or the other ranks would wait for a failed one */
  PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
  PetscCall(simulated_register());
  PetscCallMPI(MPI_Comm_rank(PETSC_COMM_WORLD, &rank));
  for (Kind kind = 0; kind < KINDS; kind++) {
    for (int large = 0; large < 2; large++) {
      c = (Case){.kind = kind, .n = large ? MOST_ROWS - (size_t)rank : rank ? 0 : 7};
      failed += cmocka_run_group_tests(tests, NULL, NULL);
    }
  }
  PetscCall(PetscFinalize());
  return failed;
}
