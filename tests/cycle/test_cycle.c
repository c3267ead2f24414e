/* The packed multigrid cycle, against the PC that it was made from. */
#include "cycle/anisotropic.h"
#include "kernels/fenced.h"
#include "kernels/processor.h"
#include "model/random.h"
#include "operator/kinds.h"
#include "operator/pc_parts.h"
#include "problems/problem.h"

#include <petscdmda.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define CALL(call) assert_int_equal(call, 0)

/* With it, GAMG resolves the modes of regions with a high coefficient. */
#define THRESHOLD "-pc_gamg_threshold 0.05 "

typedef struct {
  Source source;
  Operator *cycle;
  const char *refusal;
  Vec b, x, y;
} Case;

static Mat load(const char *name) {
  Mat A = NULL;
  CALL(problem_load_matrix(PETSC_COMM_WORLD, name, &A));
  return A;
}

static void draw(Vec vector, uint64_t seed) {
  PetscInt first = 0, end = 0;
  double *values = NULL;
  CALL(VecGetOwnershipRange(vector, &first, &end));
  CALL(VecGetArrayWrite(vector, &values));
  for (PetscInt i = first; i < end; i++)
    values[i - first] = random_uniform(seed, 0, (uint64_t)i) - 0.5;
  CALL(VecRestoreArrayWrite(vector, &values));
}

/* Takes over A. The options stay set until the next case. */
static Case case_describe(Mat A, const char *options) {
  Case c = {.source = {.A = A, .insist = true}};
  CALL(PetscOptionsClear(NULL));
  CALL(PetscOptionsInsertString(NULL, options));
  CALL(MatCreateVecs(A, &c.b, &c.x));
  CALL(VecDuplicate(c.x, &c.y));
  c.source.model = c.b;
  draw(c.b, 1);
  CALL(PCCreate(PETSC_COMM_WORLD, &c.source.pc));
  CALL(PCSetType(c.source.pc, PCGAMG));
  CALL(PCSetOperators(c.source.pc, A, A));
  CALL(PCSetFromOptions(c.source.pc));
  return c;
}

static void case_build(Case *c) {
  CALL(PCSetUp(c->source.pc));
  static const Backend host = {.ops = &backend_host};
  c->source.backend = &host;
  CALL(cycle_create(&c->source, &c->cycle, &c->refusal));
}

static Case case_create(Mat A, const char *options) {
  Case c = case_describe(A, options);
  case_build(&c);
  return c;
}

static void case_free(Case *c) {
  CALL(operator_destroy(&c->cycle));
  CALL(PCDestroy(&c->source.pc));
  CALL(MatDestroy(&c->source.A));
  CALL(VecDestroy(&c->b));
  CALL(VecDestroy(&c->x));
  CALL(VecDestroy(&c->y));
}

static void apply(const Case *c, Vec in, Vec out) {
  if (!c->cycle) fail_msg("refused: %s", c->refusal);
  CALL(c->cycle->ops->apply(c->cycle, in, out));
}

static double norm(Vec vector) {
  double result = NAN;
  CALL(VecNorm(vector, NORM_2, &result));
  return result;
}

/* Of y from x, relatively. Overwrites y. */
static double distance(const Case *c) {
  CALL(VecAXPY(c->y, -1, c->x));
  return norm(c->y) / norm(c->x);
}

static bool stores_floats(const Case *c) {
  Regions regions = {0};
  CALL(c->cycle->ops->list_regions(c->cycle, &regions));
  const bool floats = regions.items[0].content == CONTENT_FLOATS;
  regions_clear(&regions);
  assert_non_null(strstr(c->cycle->name, floats ? "single" : "double"));
  return floats;
}

static void assert_is_petscs(const Case *c) {
  apply(c, c->b, c->y);
  CALL(PCApply(c->source.pc, c->b, c->x));
  const double found = distance(c);
  if (!(found <= (stores_floats(c) ? 1e-5 : 1e-9)))
    fail_msg("it differs from PETSc's by %g", found);
}

static void check(Mat A, const char *options) {
  Case c = case_create(A, options);
  assert_is_petscs(&c);
  assert_true(stores_floats(&c));
  CALL(operator_destroy(&c.cycle));
  c.source.keep_double = true;
  case_build(&c);
  assert_is_petscs(&c);
  assert_false(stores_floats(&c));
  case_free(&c);
}

static void it_is_petscs_default_cycle(void **unused) {
  (void)unused;
  check(load("diffusion2d:200"), ""); /* windows far from any halo; levels that one rank holds */
  check(load("poisson3d:12"), "");
  check(load("mesh3d:12"), "");
  check(load("elasticity3d:5"), "");
  avx2_is_hidden = true;
  check(load("diffusion2d:30"), "");
  check(load("elasticity3d:4"), "");
  avx2_is_hidden = false;
}

static void it_follows_petscs_options(void **unused) {
  const char *options[] = {"-mg_levels_ksp_max_it 1",
                           "-mg_levels_ksp_max_it 3",
                           "-mg_levels_ksp_max_it 4",
                           "-mg_levels_ksp_max_it 6",
                           "-mg_levels_ksp_type richardson -mg_levels_ksp_richardson_scale 0.6",
                           "-mg_levels_pc_type none",
                           "-mg_levels_pc_jacobi_type rowmax",
                           "-pc_gamg_agg_nsmooths 0",
                           "-pc_mg_cycle_type w -pc_gamg_coarse_eq_limit 10"};
  (void)unused;
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(options); i++)
    check(load("diffusion2d:30"), options[i]);
}

static void it_smooths_with_relaxations_and_factors(void **unused) {
  const char *options[] = {"-mg_levels_pc_type sor",
                           "-mg_levels_pc_type sor -mg_levels_ksp_max_it 1",
                           "-mg_levels_pc_type sor -mg_levels_ksp_max_it 3",
                           "-mg_levels_pc_type sor -mg_levels_ksp_type richardson",
                           "-mg_levels_pc_type pbjacobi",
                           "-mg_levels_pc_type bjacobi -mg_levels_sub_pc_type icc"};
  (void)unused;
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(options); i++) {
    check(load("diffusion2d:60"), options[i]);
    check(load("elasticity3d:5"), options[i]);
  }
}

static void it_differs_from_petscs_only_in_the_null_space(void **unused) {
  const char *options[] = {"", "-mg_levels_pc_type sor", "-mg_coarse_pc_type svd"};
  (void)unused;
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(options); i++) {
    Case c = case_describe(load("diffusion2d:60"), options[i]);
    MatNullSpace constants = NULL;
    CALL(VecSet(c.x, -1));
    CALL(MatMult(c.source.A, c.x, c.y));
    CALL(MatDiagonalSet(c.source.A, c.y, ADD_VALUES));
    CALL(MatNullSpaceCreate(PETSC_COMM_WORLD, PETSC_TRUE, 0, NULL, &constants));
    CALL(MatSetNullSpace(c.source.A, constants));
    CALL(MatNullSpaceRemove(constants, c.b));
    case_build(&c);
    apply(&c, c.b, c.y);
    CALL(PCApply(c.source.pc, c.b, c.x));
    CALL(MatNullSpaceRemove(constants, c.x));
    CALL(MatNullSpaceRemove(constants, c.y));
    assert_true(distance(&c) < 1e-9);
    CALL(MatNullSpaceDestroy(&constants));
    case_free(&c);
  }
}

/* Two grids of DMDA's, whose interpolation for two unknowns a point is a MAIJ matrix. */
static void it_runs_geometric_multigrid_on_blocks(void **unused) {
  const MatType types[] = {MATAIJ, MATBAIJ, MATSBAIJ};
  (void)unused;
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(types); i++) {
    DM grids[2];
    Mat P = NULL, A[2];
    CALL(DMDACreate1d(PETSC_COMM_WORLD, DM_BOUNDARY_NONE, 21, 2, 1, NULL, &grids[0]));
    CALL(DMSetUp(grids[0]));
    CALL(DMRefine(grids[0], PETSC_COMM_WORLD, &grids[1]));
    CALL(DMCreateInterpolation(grids[0], grids[1], &P, NULL));
    for (int l = 0; l < 2; l++) {
      PetscInt first = 0, end = 0;
      CALL(DMCreateMatrix(grids[l], &A[l]));
      CALL(MatGetOwnershipRange(A[l], &first, &end));
      for (PetscInt row = PetscMax(first - 2, 0); row < end - 2; row++) {
        CALL(MatSetValue(A[l], row, row + 2, -1, INSERT_VALUES));
        CALL(MatSetValue(A[l], row + 2, row, -1, INSERT_VALUES));
      }
      CALL(MatAssemblyBegin(A[l], MAT_FINAL_ASSEMBLY));
      CALL(MatAssemblyEnd(A[l], MAT_FINAL_ASSEMBLY));
      CALL(MatShift(A[l], 2.1));
    }
    CALL(MatSetOption(A[1], MAT_SYMMETRIC, PETSC_TRUE));
    CALL(MatConvert(A[1], types[i], MAT_INPLACE_MATRIX, &A[1]));
    Case c = case_describe(A[1], "-mg_levels_pc_type jacobi -pc_type mg -pc_mg_levels 2");
    KSP coarse = NULL;
    CALL(PCMGSetInterpolation(c.source.pc, 1, P));
    CALL(PCMGGetCoarseSolve(c.source.pc, &coarse));
    CALL(KSPSetOperators(coarse, A[0], A[0]));
    case_build(&c);
    assert_is_petscs(&c);
    case_free(&c);
    CALL(MatDestroy(&P));
    CALL(MatDestroy(&A[0]));
    for (int l = 0; l < 2; l++) CALL(DMDestroy(&grids[l]));
  }
}

static void it_says_what_it_cannot_run(void **unused) {
  const char *cases[][2] = {
      {"-mg_levels_pc_type asm", "not Jacobi"},
      {"-mg_levels_pc_type sor -mg_levels_pc_sor_its 2", "cannot be packed"},
      {"-mg_levels_ksp_type cg", "neither Chebyshev nor Richardson"},
      {"-mg_levels_ksp_max_it 9", "more than six steps"},
      {"-pc_mg_type additive", "not a V- or W-cycle"},
      {"-pc_mg_multiplicative_cycles 2", "several cycles"},
      {"-mg_coarse_ksp_type cg", "coarsest solver iterates"},
      {"-mg_coarse_sub_ksp_type cg", "coarsest solver iterates"},
      {"-mg_coarse_pc_type ksp", "unusual type"},
      {"-mg_levels_ksp_converged_reason", "monitored"},
      {"-mg_coarse_sub_ksp_monitor", "monitored"},
      {"-mg_levels_ksp_convergence_test default "
       "-mg_levels_ksp_norm_type preconditioned",
       "convergence test"},
      {"-mg_levels_ksp_type richardson -mg_levels_ksp_richardson_self_scale", "differs"},
      {"-pc_type mg -pc_mg_levels 1", "only one level"},
      {"-pc_type jacobi", NULL}};
  (void)unused;
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(cases); i++) {
    Case c = case_create(load("diffusion2d:20"), cases[i][0]);
    assert_null(c.cycle);
    if (cases[i][1] ? !c.refusal || !strstr(c.refusal, cases[i][1]) : c.refusal != NULL)
      fail_msg("%s: %s", cases[i][0], c.refusal ? c.refusal : "no reason");
    case_free(&c);
  }
}

static PetscErrorCode add_ones(KSP ksp, Vec b, Vec x, void *context) {
  (void)ksp, (void)b, (void)context;
  return VecShift(x, 1e-6);
}

static void a_smoother_with_a_hook_is_refused(void **unused) {
  Case c = case_describe(load("diffusion2d:20"), "");
  KSP smoother = NULL;
  (void)unused;
  CALL(PCSetUp(c.source.pc));
  CALL(PCMGGetSmoother(c.source.pc, 1, &smoother));
  CALL(KSPSetPostSolve(smoother, add_ones, NULL));
  case_build(&c);
  assert_null(c.cycle);
  assert_non_null(strstr(c.refusal, "monitored or customised"));
  case_free(&c);
}

static void it_is_fixed_linear_and_symmetric(void **unused) {
  Case c = case_create(load("mesh3d:12"), "");
  Vec other = NULL;
  double one_way = 0, other_way = 0;
  (void)unused;
  CALL(VecDuplicate(c.b, &other));
  draw(other, 2);
  apply(&c, c.b, c.x);
  apply(&c, other, c.y);
  CALL(VecDot(other, c.x, &one_way));
  CALL(VecDot(c.b, c.y, &other_way));
  assert_true(fabs(one_way - other_way) < 1e-14 * norm(other) * norm(c.x));
  CALL(VecAXPY(c.x, 3, c.y));
  CALL(VecAXPY(c.b, 3, other));
  apply(&c, c.b, c.y);
  assert_true(distance(&c) < 1e-14);
  apply(&c, c.b, c.x);
  CALL(VecSet(other, NAN));
  apply(&c, other, c.y); /* must leave no trace */
  apply(&c, c.b, c.y);
  assert_true(distance(&c) == 0);
  CALL(VecDestroy(&other));
  case_free(&c);
}

static PetscErrorCode apply_in_shell(PC shell, Vec in, Vec out) {
  Operator *cycle = NULL;
  PetscCall(PCShellGetContext(shell, &cycle));
  return cycle->ops->apply(cycle, in, out);
}

static PetscInt iterations(const Case *c, PC pc) {
  KSP ksp = NULL;
  PetscInt count = 0;
  CALL(KSPCreate(PETSC_COMM_WORLD, &ksp));
  CALL(KSPSetType(ksp, KSPCG));
  CALL(KSPSetPC(ksp, pc));
  CALL(KSPSetOperators(ksp, c->source.A, c->source.A));
  CALL(KSPSetNormType(ksp, KSP_NORM_UNPRECONDITIONED));
  CALL(KSPSetTolerances(ksp, 1e-8, 0, 1e300, 100));
  CALL(KSPSetErrorIfNotConverged(ksp, PETSC_TRUE));
  CALL(KSPSolve(ksp, c->b, c->x));
  CALL(KSPGetIterationNumber(ksp, &count));
  CALL(KSPDestroy(&ksp));
  return count;
}

static void check_iterations(Mat A, const char *options, bool floats) {
  Case c = case_create(A, options);
  PC shell = NULL;
  assert_true(stores_floats(&c) == floats);
  CALL(PCCreate(PETSC_COMM_WORLD, &shell));
  CALL(PCSetType(shell, PCSHELL));
  CALL(PCShellSetContext(shell, c.cycle));
  CALL(PCShellSetApply(shell, apply_in_shell));
  assert_true(PetscAbsInt(iterations(&c, shell) - iterations(&c, c.source.pc)) <= 1);
  CALL(PCDestroy(&shell));
  case_free(&c);
}

static void it_stores_doubles_where_floats_would_cost_iterations(void **unused) {
  (void)unused;
  check_iterations(load("diffusion2d:48:1e3"), THRESHOLD, true);
  check_iterations(load("diffusion2d:48:1e10"), THRESHOLD, false);
  check_iterations(load("diffusion2d:48:1e6"), THRESHOLD "-pc_mg_cycle_type w", false);
}

static void it_stores_doubles_for_strong_anisotropy(void **unused) {
  (void)unused;
  for (int strong = 0; strong < 2; strong++) {
    Case c = case_create(anisotropic(56, strong ? 1e6 : 1e2), "");
    assert_true(stores_floats(&c) == !strong);
    case_free(&c);
  }
}

static void it_stores_doubles_beyond_the_range_of_floats(void **unused) {
  const double scales[] = {1e-42, 1e42};
  (void)unused;
  for (int i = 0; i < 2; i++) {
    Case c = case_describe(load("diffusion2d:20"), "-mg_coarse_sub_pc_factor_zeropivot 0");
    CALL(MatScale(c.source.A, scales[i]));
    case_build(&c);
    assert_is_petscs(&c);
    assert_false(stores_floats(&c));
    case_free(&c);
  }
}

/* Entries differ from their mirror images by less than 1e-15, but across the midpoint of two
   floats. */
static void it_stores_doubles_where_floats_would_not_be_symmetric(void **unused) {
  (void)unused;
  for (int across = 0; across < 2; across++) {
    Case c = case_describe(load("poisson2d:20"), "");
    const double midpoint = -1 + 0x1p-25;
    const double above = midpoint + 0x1p-52, below = midpoint + (across ? -0x1p-52 : 0x1p-51);
    for (PetscInt i = 10; i < 400; i += 20) {
      CALL(MatSetValue(c.source.A, i, i + 1, above, INSERT_VALUES));
      CALL(MatSetValue(c.source.A, i + 1, i, below, INSERT_VALUES));
    }
    CALL(MatAssemblyBegin(c.source.A, MAT_FINAL_ASSEMBLY));
    CALL(MatAssemblyEnd(c.source.A, MAT_FINAL_ASSEMBLY));
    case_build(&c);
    assert_true(stores_floats(&c) == !across);
    case_free(&c);
  }
}

static void a_refill_follows_new_values(void **unused) {
  const char *options[] = {"-pc_gamg_reuse_interpolation 1", "-pc_gamg_reuse_interpolation 0"};
  (void)unused;
  for (int i = 0; i < 2; i++) {
    Case c = case_create(load("poisson2d:40"), options[i]);
    for (uint64_t step = 0; step < 3; step++) {
      bool done = false;
      draw(c.x, step);
      CALL(VecAbs(c.x));
      CALL(MatDiagonalSet(c.source.A, c.x, ADD_VALUES));
      CALL(PCSetUp(c.source.pc));
      CALL(c.cycle->ops->refill(c.cycle, &c.source, &done));
      assert_true(done);
      assert_is_petscs(&c);
    }
    case_free(&c);
  }
}

static void no_damage_makes_it_leave_its_vectors(void **unused) {
  enum { TRIALS = 400 };
  Case c = case_create(load("diffusion2d:50"), "");
  Regions regions = {0};
  PetscInt rows = 0, n = 0;
  int changed = 0;
  (void)unused;
  CALL(VecGetLocalSize(c.b, &rows));
  CALL(VecGetSize(c.b, &n));
  Fenced in = fenced_create(rows, n, true), out = fenced_create(rows, n, true);
  CALL(VecCopy(c.b, in.vector));
  apply(&c, c.b, c.x);
  CALL(c.cycle->ops->list_regions(c.cycle, &regions));
  for (size_t trial = 0; trial < TRIALS; trial++) {
    const Region *region = &regions.items[trial % regions.count];
    const size_t bit = random_bits(9, 0, trial) % (8 * region->bytes);
    unsigned char *byte = (unsigned char *)region->address + bit / 8;
    *byte ^= (unsigned char)(1U << bit % 8);
    apply(&c, in.vector, out.vector);
    *byte ^= (unsigned char)(1U << bit % 8);
    CALL(VecCopy(out.vector, c.y));
    changed += distance(&c) != 0;
  }
  assert_true(changed > TRIALS / 2);
  apply(&c, c.b, c.y);
  assert_true(distance(&c) == 0);
  regions_clear(&regions);
  fenced_free(&in);
  fenced_free(&out);
  case_free(&c);
}

static double *coarse_factor(const Case *c, size_t *count) {
  Regions regions = {0};
  KSP coarse = NULL;
  PC pc = NULL;
  CALL(PCMGGetCoarseSolve(c->source.pc, &coarse));
  CALL(KSPGetPC(coarse, &pc));
  CALL(pc_list_regions(pc, &regions, &(Digest){0}));
  double *values = regions.count ? regions.items[0].address : NULL;
  *count = regions.count ? regions.items[0].bytes / sizeof *values : 0;
  regions_clear(&regions);
  return values;
}

static void the_coarse_factor_is_mended_but_follows_petscs_own_changes(void **unused) {
  Case c = case_create(load("poisson2d:20"), "");
  KSP coarse = NULL;
  Mat A = NULL;
  size_t count = 0;
  (void)unused;
  for (int round = 0; round < 2; round++) {
    apply(&c, c.b, c.x);
    double *values = coarse_factor(&c, &count);
    int held = count > 0;
    CALL(MPI_Allreduce(MPI_IN_PLACE, &held, 1, MPI_INT, MPI_LOR, PETSC_COMM_WORLD));
    assert_true(held);
    for (size_t k = 0; k < count; k += count / 3) values[k] = -3 * values[k] + 1;
    apply(&c, c.b, c.y);
    assert_true(distance(&c) == 0);
    CALL(PCMGGetCoarseSolve(c.source.pc, &coarse));
    CALL(KSPGetOperators(coarse, &A, NULL));
    CALL(MatScale(A, 2));
    CALL(PCApply(c.source.pc, c.b, c.x));
    assert_is_petscs(&c);
  }
  case_free(&c);
}

static PetscErrorCode require_finite(KSP ksp, Vec b, Vec x, void *calls) {
  (void)ksp, (void)x;
  ++*(int *)calls;
  assert_true(isfinite(norm(b)));
  return PETSC_SUCCESS;
}

static void the_coarse_solver_gets_no_nan_and_no_overflow(void **unused) {
  const double entries[] = {NAN, INFINITY, 1e300};
  Case c = case_create(load("poisson2d:20"), "");
  KSP coarse = NULL;
  int calls = 0;
  (void)unused;
  CALL(PCMGGetCoarseSolve(c.source.pc, &coarse));
  CALL(KSPSetPreSolve(coarse, require_finite, &calls));
  for (int i = 0; i < 3; i++) {
    PetscInt rows = 0;
    double *values = NULL;
    CALL(VecGetLocalSize(c.x, &rows));
    CALL(VecGetArrayWrite(c.x, &values));
    for (PetscInt k = 0; k < rows; k++) values[k] = entries[i];
    CALL(VecRestoreArrayWrite(c.x, &values));
    apply(&c, c.x, c.y);
    assert_true(isnan(norm(c.y)));
  }
  CALL(VecScale(c.b, 1e145));
  apply(&c, c.b, c.y);
  assert_true(isfinite(norm(c.y)));
  assert_int_equal(calls, 4);
  case_free(&c);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(it_is_petscs_default_cycle),
      cmocka_unit_test(it_follows_petscs_options),
      cmocka_unit_test(it_smooths_with_relaxations_and_factors),
      cmocka_unit_test(it_differs_from_petscs_only_in_the_null_space),
      cmocka_unit_test(it_runs_geometric_multigrid_on_blocks),
      cmocka_unit_test(it_says_what_it_cannot_run),
      cmocka_unit_test(a_smoother_with_a_hook_is_refused),
      cmocka_unit_test(it_is_fixed_linear_and_symmetric),
      cmocka_unit_test(it_stores_doubles_where_floats_would_cost_iterations),
      cmocka_unit_test(it_stores_doubles_for_strong_anisotropy),
      cmocka_unit_test(it_stores_doubles_beyond_the_range_of_floats),
      cmocka_unit_test(it_stores_doubles_where_floats_would_not_be_symmetric),
      cmocka_unit_test(the_coarse_factor_is_mended_but_follows_petscs_own_changes),
      cmocka_unit_test(the_coarse_solver_gets_no_nan_and_no_overflow),
      cmocka_unit_test(a_refill_follows_new_values),
      cmocka_unit_test(no_damage_makes_it_leave_its_vectors)};
  setenv("CMOCKA_TEST_ABORT", "1", 1); /* or the other ranks would wait for the one that failed */
  PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
  const int failures = cmocka_run_group_tests(tests, NULL, NULL);
  PetscCall(PetscFinalize());
  return failures;
}
