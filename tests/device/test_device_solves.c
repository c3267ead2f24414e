/* Solves on a device without faults: whatever works with KSPCG, and with how little traffic. */
#include <unistd.h>

#include "device/fixture.h"

enum { LARGE = 64 }; /* a side: so that GAMG has three levels, and halos are small */

static void assert_like_cg(Solved ours, Solved cg) {
  assert_true(cg.reason > 0);
  assert_right(ours);
  assert_between(ours.iterations, cg.iterations - 1, cg.iterations + 1);
  assert_int_equal(ours.alarms + ours.repairs + ours.restarts, 0);
}

/* First as it is, then with new values, and then from a guess. */
static void solve_three(const char *options, const char *said, Solved solved[3]) {
  Fixture f = device_fixture(40, options);
  solved[0] = solve(&f);
  if (said && !view_says(&f, said)) fail_msg("%s: no '%s'", options, said);
  OK(MatShift(f.A, 0.05));
  solved[1] = solve(&f);
  OK(VecScale(f.b, 1.01) || KSPSetInitialGuessNonzero(f.ksp, PETSC_TRUE));
  solved[2] = solve(&f);
  fixture_destroy(&f);
}

TEST(every_preconditioner_takes_the_iterations_of_cg) {
  static const char *const cases[][2] = {
      {"-pc_type jacobi", "(one triangle of diagonals, on the device), preconditioner fused in"},
      {"-pc_type none", "preconditioner fused in"},
      {"-pc_type jacobi -ksp_rpcg_path general", "back end: any PETSc vector"},
      {"-pc_type bjacobi", "PETSc's own"},
      {"-pc_type gamg -ksp_rpcg_path tuned", "cycle, stored in single precision"},
      {"-pc_type gamg -pc_mg_cycle_type w -pc_gamg_coarse_eq_limit 10", "a packed multigrid cycle"},
      {"-pc_type gamg -mg_levels_ksp_max_it 4", "a packed multigrid cycle"},
      {"-pc_type gamg -pc_gamg_coarse_eq_limit 1000", "a packed multigrid cycle"},
      {"-pc_type gamg -mg_levels_pc_type sor", "must be Jacobi"},
      {"-pc_type gamg -pc_mg_type additive", "not a V- or W-cycle"},
      {"-pc_type gamg -pc_mg_type additive -ksp_rpcg_mode replicate", "not a V- or W-cycle"}};
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(cases); i++) {
    Solved ours[3], cg[3];
    char options[256];
    snprintf(options, sizeof options, "%s -ksp_type cg", cases[i][0]);
    solve_three(cases[i][0], cases[i][1], ours);
    solve_three(options, NULL, cg);
    for (int k = 0; k < 3; k++) assert_like_cg(ours[k], cg[k]);
  }
}

TEST(a_singular_system_is_solved_with_its_null_space) {
  static const char *const preconditioners[] = {"-pc_type jacobi",
                                                "-pc_type gamg -mg_coarse_pc_type svd"};
  FOR_EACH(options, preconditioners) {
    Fixture f = device_fixture_on(diffusion(PETSC_COMM_WORLD, 30, 0), *options);
    MatNullSpace constants;
    OK(MatNullSpaceCreate(PETSC_COMM_WORLD, PETSC_TRUE, 0, NULL, &constants));
    OK(MatSetNullSpace(f.A, constants) || MatNullSpaceDestroy(&constants));
    const Solved ours = solve(&f);
    assert_true(view_says(&f, strstr(*options, "gamg") ? "which A needs" : "on the device"));
    OK(KSPSetType(f.ksp, KSPCG));
    assert_like_cg(ours, solve(&f));
    fixture_destroy(&f);
  }
}

/* A halo has a side's entries each way, and the coarser levels' add up to less than two more. */
TEST(a_later_solve_moves_only_halos_and_repeats_its_bits) {
  SKIP_ON_GPU();
  FOR_EACH(way, ways) {
    Fixture f = device_fixture(LARGE, *way);
    PetscBool same;
    Vec first;
    assert_right(solve(&f));
    OK(VecDuplicate(f.x, &first) || VecCopy(f.x, first));
    simulation.traffic = 0;
    OK(KSPSolve(f.ksp, f.b, f.x));
    const size_t traffic = simulation.traffic, products = strstr(*way, "gamg") ? 16 : 3;
    const Solved later = solve(&f);
    assert_true(traffic <=
                (world_size() - 1) * products * (later.iterations + 3) * sizeof(double[2 * LARGE]));
    OK(VecEqual(first, f.x, &same) || VecDestroy(&first));
    assert_true(same);
    fixture_destroy(&f);
  }
}

TEST(new_values_stay_on_the_device) {
  SKIP_ON_GPU();
  Fixture f = device_fixture(LARGE, "-ksp_max_it 20");
  (void)solve(&f);
  OK(MatScale(f.A, 3) || PCSetReusePreconditioner(f.pc, PETSC_TRUE));
  simulation.traffic = 0;
  OK(KSPSolve(f.ksp, f.b, f.x));
  /* The magnitudes of the row sums take 4 KiB. */
  assert_true(simulation.traffic <= 4096 + (world_size() - 1) * 30 * sizeof(double[2 * LARGE]));
  fixture_options(&f, "-ksp_max_it 1000");
  assert_right(solve(&f));
  fixture_destroy(&f);
}

static size_t bytes_after_solves(const char *options, const char *said) {
  Fixture f = device_fixture(LARGE, options);
  Mat block;
  OK(MatGetDiagonalBlock(f.A, &block) || simulated_driver.arrays(block, &(Rows){0}));
  for (int i = 0; i < 2; i++) OK(KSPSolve(f.ksp, f.b, f.x));
  const size_t bytes = simulation.bytes;
  assert_true(view_says(&f, said));
  fixture_destroy(&f);
  return bytes;
}

/* The stencil's triangle has three diagonals. Guards take two blocks for each array at least. */
TEST(a_solve_adds_twelve_vectors_and_a_copy) {
  SKIP_ON_GPU();
  if (world_size() > 1) skip();
  const size_t vector = sizeof(double[LARGE * LARGE]), guards = 14 * sizeof(char[2 * BLOCK_BYTES]);
  const size_t ours = bytes_after_solves("", "one triangle");
  assert_true(ours <= bytes_after_solves("-ksp_type cg", "type: cg") + (12 + 3) * vector + guards);
}

/* A program may make some of its vectors without a type, and other ones for the next solve. */
TEST(vectors_on_the_host_may_be_mixed_in) {
  SKIP_ON_GPU(); /* where PETSc's own product refuses them */
  Fixture f = device_fixture(SIDE, "-ksp_initial_guess_nonzero -ksp_rpcg_inject_at 5:p:3:60");
  const Vec of_device[] = {f.b, f.x};
  Vec of_host[2];
  for (int i = 0; i < 2; i++) {
    OK(VecCreateMPI(PETSC_COMM_WORLD, PETSC_DECIDE, ROWS, &of_host[i]));
    OK(VecCopy(of_device[i], of_host[i]));
  }
  for (int mix = 0; mix < 6; mix++) {
    f.b = (mix & 1 ? of_host : of_device)[0];
    f.x = (mix & 2 ? of_host : of_device)[1];
    OK(VecSet(f.x, 0.5));
    assert_right(solve(&f));
  }
  f.b = of_device[0];
  f.x = of_device[1];
  OK(VecDestroy(&of_host[0]) || VecDestroy(&of_host[1]));
  fixture_destroy(&f);
}

/* PETSc can bind a vector to the CPU on some ranks alone. */
TEST(the_ranks_agree_where_only_some_have_b_on_the_device) {
  SKIP_ON_GPU();
  Fixture f = device_fixture(SIDE, "");
  if (first_rank_is_here(PETSC_COMM_WORLD))
    OK(PetscObjectComposeFunction((PetscObject)f.b, DRIVER_KEY, NULL));
  assert_right(solve(&f));
  assert_true(view_says(&f, "back end: any PETSc vector"));
  fixture_destroy(&f);
}

static PetscErrorCode multiply(Mat shell, Vec x, Vec y) {
  Mat A;
  OK(MatShellGetContext(shell, &A));
  return MatMult(A, x, y);
}

TEST(a_shell_matrix_and_a_transposed_solve_stay_with_petsc) {
  Fixture f = device_fixture(SIDE, "-pc_type none");
  const Mat A = f.A;
  KSPConvergedReason reason = KSP_CONVERGED_ITERATING;
  OK(KSPSolveTranspose(f.ksp, f.b, f.x) || KSPGetConvergedReason(f.ksp, &reason));
  assert_true(reason > 0 && view_says(&f, "PETSc's product"));
  f.A = shell_like(A, multiply, A);
  OK(MatShellSetVecType(f.A, chosen_vector_type()) || KSPSetOperators(f.ksp, f.A, f.A));
  assert_right(solve(&f));
  assert_true(view_says(&f, "kernels on a device") && view_says(&f, "PETSc's product"));
  OK(MatDestroy(&f.A));
  f.A = A;
  fixture_destroy(&f);
}

TEST(a_rank_may_have_no_rows) {
  Mat A;
  const PetscInt rows = first_rank_is_here(PETSC_COMM_WORLD) ? 50 : 0;
  OK(MatCreateAIJ(PETSC_COMM_WORLD, rows, rows, 50, 50, 1, NULL, 0, NULL, &A));
  for (PetscInt i = 0; i < rows; i++) OK(MatSetValue(A, i, i, 1.0 + i, INSERT_VALUES));
  OK(MatAssemblyBegin(A, MAT_FINAL_ASSEMBLY) || MatAssemblyEnd(A, MAT_FINAL_ASSEMBLY));
  Fixture f = device_fixture_on(A, "-pc_type none -ksp_rpcg_inject_at 5:r:3:60");
  assert_right(solve(&f));
  assert_true(view_says(&f, "on the device"));
  fixture_destroy(&f);
}

TEST(a_dense_row_is_left_to_petscs_product) {
  Mat A = diffusion(PETSC_COMM_WORLD, 40, 1);
  OK(MatSetOption(A, MAT_NEW_NONZERO_ALLOCATION_ERR, PETSC_FALSE));
  for (PetscInt i = 1; i < 1600 && first_rank_is_here(PETSC_COMM_WORLD); i++)
    OK(MatSetValues(A, 2, (PetscInt[]){0, i}, 2, (PetscInt[]){0, i},
                    (double[]){1e-3, -1e-3, -1e-3, 1e-3}, ADD_VALUES));
  OK(MatAssemblyBegin(A, MAT_FINAL_ASSEMBLY) || MatAssemblyEnd(A, MAT_FINAL_ASSEMBLY));
  Fixture f = device_fixture_on(A, "");
  const Solved ours = solve(&f);
  assert_true(view_says(&f, "PETSc's product"));
  OK(KSPSetType(f.ksp, KSPCG));
  assert_like_cg(ours, solve(&f));
  fixture_destroy(&f);
}

TEST(a_restart_file_goes_from_the_host_to_the_device_and_back) {
  char path[] = "/tmp/rpcg-device-XXXXXX", options[256];
  if (first_rank_is_here(PETSC_COMM_WORLD)) OK(close(mkstemp(path)));
  OK(MPI_Bcast(path, sizeof path, MPI_CHAR, 0, PETSC_COMM_WORLD));
  const Solved whole = solve_with("-ksp_rpcg_mode none");
  (void)solve_with("-ksp_rpcg_restart_file %s -ksp_max_it 10", path);
  snprintf(options, sizeof options, "-ksp_rpcg_restart_file %s -ksp_rpcg_resume -ksp_max_it 20",
           path);
  assert_int_equal(solve_on_device(SIDE, options).reason, KSP_DIVERGED_ITS);
  const Solved rest =
      solve_with("-ksp_rpcg_restart_file %s -ksp_rpcg_resume -ksp_rpcg_inject_at 15:x:0:60", path);
  assert_right(rest);
  assert_int_equal(rest.faults, 0); /* since it began after that iteration */
  assert_int_equal(rest.iterations, whole.iterations);
  if (first_rank_is_here(PETSC_COMM_WORLD)) OK(unlink(path));
}

static PetscErrorCode fail_at_30(PETSC_UNUSED KSP ksp, PetscInt iteration,
                                 PETSC_UNUSED PetscReal norm, PETSC_UNUSED void *context) {
  return iteration == 30 ? PETSC_ERR_USER : PETSC_SUCCESS;
}

/* Kernels write checkpoints, of which PETSc may have kept an earlier copy on the host. */
TEST(each_saved_state_is_that_of_its_own_iteration) {
  char path[] = "/tmp/rpcg-device-XXXXXX", options[256];
  if (first_rank_is_here(PETSC_COMM_WORLD)) OK(close(mkstemp(path)));
  OK(MPI_Bcast(path, sizeof path, MPI_CHAR, 0, PETSC_COMM_WORLD));
  snprintf(options, sizeof options,
           "-ksp_rpcg_restart_file %s -ksp_rpcg_restart_seconds 0 -ksp_rpcg_mode partial "
           "-ksp_rpcg_segment 1",
           path);
  Fixture f = device_fixture(SIDE, options);
  OK(KSPMonitorSet(f.ksp, fail_at_30, NULL, NULL) ||
     PetscPushErrorHandler(PetscReturnErrorHandler, NULL));
  assert_int_equal(KSPSolve(f.ksp, f.b, f.x), PETSC_ERR_USER);
  OK(PetscPopErrorHandler());
  fixture_destroy(&f);
  const Solved rest =
      solve_with("-ksp_rpcg_restart_file %s -ksp_rpcg_resume -ksp_rpcg_inject_at 15:x:0:60", path);
  assert_right(rest);
  assert_int_equal(rest.alarms + rest.restarts, 0);
  assert_int_equal(rest.iterations, solve_with("-ksp_rpcg_mode none").iterations);
  assert_int_equal(rest.faults, 0); /* since it began after that iteration */
  if (first_rank_is_here(PETSC_COMM_WORLD)) OK(unlink(path));
}

RUN_DEVICE_TESTS(cmocka_unit_test(each_saved_state_is_that_of_its_own_iteration),
                 cmocka_unit_test(every_preconditioner_takes_the_iterations_of_cg),
                 cmocka_unit_test(a_singular_system_is_solved_with_its_null_space),
                 cmocka_unit_test(a_later_solve_moves_only_halos_and_repeats_its_bits),
                 cmocka_unit_test(new_values_stay_on_the_device),
                 cmocka_unit_test(a_solve_adds_twelve_vectors_and_a_copy),
                 cmocka_unit_test(vectors_on_the_host_may_be_mixed_in),
                 cmocka_unit_test(the_ranks_agree_where_only_some_have_b_on_the_device),
                 cmocka_unit_test(a_shell_matrix_and_a_transposed_solve_stay_with_petsc),
                 cmocka_unit_test(a_rank_may_have_no_rows),
                 cmocka_unit_test(a_dense_row_is_left_to_petscs_product),
                 cmocka_unit_test(a_restart_file_goes_from_the_host_to_the_device_and_back))
