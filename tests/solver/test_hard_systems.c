/* Where the model's assumptions fail: each case is forced, and must end rightly or with its reason.
 */
#include <rpcg_detector.h>
#include <string.h>

#include "fixture.h"

static const char *const modes[] = {"-ksp_rpcg_mode partial", "-ksp_rpcg_mode replicate"};

/* Quiet until iteration 30, far past the latency that it declares. */
static PetscErrorCode verify_late(const RpcgState *state, PETSC_UNUSED void *memory,
                                  PETSC_UNUSED PetscReal threshold, PetscReal values[],
                                  PetscReal thresholds[]) {
  values[0] = state->iteration < 30 ? 0 : state->gap_norm / state->b_norm;
  thresholds[0] = 1e-12;
  return PETSC_SUCCESS;
}

TEST(a_fault_older_than_every_checkpoint_is_cleared_by_a_restart) {
  const RpcgDetector late = {.name = "late",
                             .tests = {{"gap", 1e-11}},
                             .verify = verify_late,
                             .recall = 0.99,
                             .latency = 2};
  OK(RpcgDetectorRegister(&late));
  const Solved solved =
      solve_with("-ksp_rpcg_detector late -ksp_rpcg_segment 5 -ksp_rpcg_inject_at 3:x:20:50");
  assert_right(solved);
  assert_int_equal(solved.alarms, 1);
  assert_int_equal(solved.restarts, 1);
  assert_int_equal(solved.false_alarms, 0);
}

TEST(a_threshold_far_too_tight_is_relaxed_without_a_restart) {
  const Solved clean = solve_with("-ksp_rpcg_mode none");
  const char *const detectors[] = {"scaled", "chen", "gap_alpha"};
  for (int i = 0; i < 3; i++) {
    const Solved solved = solve_with("-ksp_rpcg_mode partial -ksp_rpcg_threshold 1e-40 "
                                     "-ksp_rpcg_segment 5 -ksp_rpcg_detector %s",
                                     detectors[i]);
    assert_right(solved);
    assert_between(solved.false_alarms, 1, 4);
    assert_int_equal(solved.restarts, 0);
    assert_int_equal(solved.iterations, clean.iterations);
  }
}

TEST(a_threshold_far_too_loose_leaves_the_promise_to_the_final_check) {
  for (int seed = 1; seed <= 8; seed++) {
    const Solved solved =
        solve_with("-ksp_rpcg_mode partial -ksp_rpcg_detector chen -ksp_rpcg_threshold 1e3 "
                   "-ksp_rpcg_inject_rate 0.1 -ksp_rpcg_inject_targets x -ksp_rpcg_inject_bits "
                   "20-40 -ksp_rpcg_inject_seed %d",
                   seed);
    assert_right(solved);
    assert_int_equal(solved.alarms, 0);
  }
}

static void assert_like_cg_without_restart(const char *options) {
  const Solved ours = solve_with("%s -ksp_rpcg_segment 3", options),
               cg = solve_with("%s -ksp_type cg", options);
  assert_right(ours);
  assert_true(ours.false_alarms >= 1);
  assert_int_equal(ours.restarts, 0);
  assert_between(ours.iterations, cg.iterations - 2, cg.iterations + 2);
}

TEST(a_nonsymmetric_preconditioner_costs_false_alarms_and_no_restart) {
  assert_like_cg_without_restart("-pc_type sor -pc_sor_local_forward -pc_sor_omega 0.05");
}

TEST(so_does_a_variable_one) {
  assert_like_cg_without_restart(
      "-pc_type ksp -ksp_ksp_type gmres -ksp_ksp_max_it 3 -ksp_pc_type jacobi");
}

TEST(the_gap_test_stays_when_conjugacy_is_dropped) {
  const Solved solved =
      solve_with("-pc_type ksp -ksp_ksp_type gmres -ksp_ksp_max_it 3 -ksp_pc_type jacobi "
                 "-ksp_rpcg_segment 3 -ksp_rpcg_inject_at 11:x:5:45");
  assert_right(solved);
  assert_int_equal(solved.alarms, solved.false_alarms + 1);
  assert_int_equal(solved.restarts, 0);
}

typedef struct {
  Mat A;
  int calls;
} Counted;

/* From its twentieth call on, it all but loses every row, so any residual looks small. */
static PetscErrorCode fading(PC pc, Vec r, Vec z) {
  Counted *counted;
  PetscCall(PCShellGetContext(pc, &counted));
  PetscCall(VecCopy(r, z));
  return VecScale(z, ++counted->calls < 20 ? 1 : 1e-12);
}

TEST(a_preconditioner_damaged_for_good_cannot_fake_its_norm) {
  const char *const options[] = {"-ksp_type cg", modes[0], modes[1],
                                 "-ksp_rpcg_mode partial -ksp_norm_type unpreconditioned"};
  Solved solved[4];
  for (int i = 0; i < 4; i++) {
    Counted counted = {0};
    Fixture f = fixture("-ksp_norm_type preconditioned");
    fixture_options(&f, options[i]);
    if (i < 3) OK(KSPSetNormType(f.ksp, KSP_NORM_PRECONDITIONED));
    use_shell_pc(&f, fading, &counted);
    solved[i] = solve(&f);
    if (i == 1 || i == 2) assert_non_null(strstr(solved[i].cause, "preconditioner changed"));
    fixture_destroy(&f);
  }
  assert_true(solved[0].reason > 0 && solved[0].residual > 1e-4); /* KSPCG is fooled */
  assert_int_equal(solved[1].reason, KSP_DIVERGED_BREAKDOWN);
  assert_int_equal(solved[2].reason, KSP_DIVERGED_BREAKDOWN);
  assert_right(solved[3]);
}

static PetscErrorCode cubic(void *A, Vec u, Vec value) {
  Vec cube;
  PetscCall(VecDuplicate(u, &cube));
  PetscCall(VecPointwiseMult(cube, u, u));
  PetscCall(VecPointwiseMult(cube, cube, u));
  PetscCall(MatMultAdd(A, u, cube, value));
  return VecDestroy(&cube);
}

TEST(a_differenced_operator_converges_to_its_own_accuracy_and_says_when_it_cannot) {
  Mat A = diffusion(PETSC_COMM_WORLD, SIDE, 1), jacobian;
  PetscInt n;
  Vec base;
  OK(MatGetLocalSize(A, &n, NULL));
  OK(MatCreateVecs(A, &base, NULL));
  OK(VecSet(base, 0.1));
  OK(MatCreateMFFD(PETSC_COMM_WORLD, n, n, ROWS, ROWS, &jacobian));
  OK(MatMFFDSetFunction(jacobian, cubic, A));
  OK(MatMFFDSetBase(jacobian, base, NULL));
  OK(MatAssemblyBegin(jacobian, MAT_FINAL_ASSEMBLY));
  OK(MatAssemblyEnd(jacobian, MAT_FINAL_ASSEMBLY));

  Fixture f = fixture_on(jacobian, "-pc_type none -ksp_rtol 1e-5 -ksp_rpcg_segment 5");
  const Solved loose = solve(&f);
  assert_true(loose.reason > 0 && loose.residual <= 1e-5);
  assert_int_equal(loose.restarts, 0);

  fixture_options(&f, "-ksp_rtol 1e-13 -ksp_rpcg_accept_rounding_floor");
  const Solved tight = solve(&f);
  assert_int_equal(tight.reason, KSP_DIVERGED_ITS);
  assert_non_null(strstr(tight.cause, "inexact operator"));
  assert_true(tight.residual < 1e-6);
  fixture_destroy(&f);
  OK(MatDestroy(&A));
  OK(VecDestroy(&base));
}

TEST(a_schur_complement_with_a_rough_inner_solve_converges) {
  Mat A = diffusion(PETSC_COMM_WORLD, SIDE, 1), schur;
  IS first, second;
  PetscInt begin, end;
  KSP inner;
  OK(MatGetOwnershipRange(A, &begin, &end));
  OK(ISCreateStride(PETSC_COMM_WORLD, (end - begin) / 2, begin, 1, &first));
  OK(ISComplement(first, begin, end, &second));
  OK(MatGetSchurComplement(A, first, first, second, second, MAT_INITIAL_MATRIX, &schur,
                           MAT_SCHUR_COMPLEMENT_AINV_DIAG, MAT_IGNORE_MATRIX, NULL));
  OK(MatSchurComplementGetKSP(schur, &inner));
  OK(KSPSetType(inner, KSPCG));
  OK(KSPSetTolerances(inner, 1e-7, PETSC_DEFAULT, PETSC_DEFAULT, PETSC_DEFAULT));

  Fixture f = fixture_on(schur, "-pc_type none -ksp_rtol 1e-5 -ksp_rpcg_segment 5");
  const Solved solved = solve(&f);
  assert_true(solved.reason > 0 && solved.residual <= 1e-5);
  assert_between(solved.false_alarms, 1, 4);
  assert_int_equal(solved.restarts, 0);
  fixture_destroy(&f);
  OK(MatDestroy(&A));
  OK(ISDestroy(&first));
  OK(ISDestroy(&second));
}

static void assert_same_end_as_cg(Fixture *f, KSPConvergedReason reason) {
  Solved ours[2];
  for (int i = 0; i < 2; i++) {
    fixture_options(f, modes[i]);
    OK(KSPRpcgSetSegment(f->ksp, 2));
    ours[i] = solve(f);
  }
  fixture_options(f, "-ksp_type cg");
  const Solved cg = solve(f);
  assert_int_equal(cg.reason, reason);
  for (int i = 0; i < 2; i++) {
    assert_int_equal(ours[i].reason, reason);
    assert_true(labs((long)(ours[i].iterations - cg.iterations)) <= 1);
    assert_true(ours[i].executed <= 5 * ours[i].iterations + 5);
  }
  fixture_destroy(f);
}

TEST(an_indefinite_matrix_gets_the_reason_of_cg) {
  Fixture f = fixture("");
  OK(MatShift(f.A, -0.4));
  assert_same_end_as_cg(&f, KSP_DIVERGED_INDEFINITE_MAT);
}

static PetscErrorCode negating_a_few_rows(PETSC_UNUSED PC pc, Vec r, Vec z) {
  PetscInt first, end;
  double *values;
  PetscCall(VecCopy(r, z));
  PetscCall(VecGetOwnershipRange(z, &first, &end));
  PetscCall(VecGetArray(z, &values));
  for (PetscInt i = first; i < end; i++) values[i - first] *= i % 10 == 3 ? -1 : 1;
  return VecRestoreArray(z, &values);
}

TEST(so_does_an_indefinite_preconditioner) {
  Fixture f = fixture("");
  use_shell_pc(&f, negating_a_few_rows, NULL);
  assert_same_end_as_cg(&f, KSP_DIVERGED_INDEFINITE_PC);
}

TEST(so_does_a_nan_in_b) {
  Fixture f = fixture("");
  OK(VecSetValue(f.b, 3, NAN, INSERT_VALUES));
  OK(VecAssemblyBegin(f.b));
  OK(VecAssemblyEnd(f.b));
  assert_same_end_as_cg(&f, KSP_DIVERGED_NANORINF);
}

TEST(a_negative_definite_system_is_solved) {
  const char *const options[] = {"-pc_type jacobi", "-pc_type none",
                                 "-pc_type none -ksp_rpcg_detector gap_alpha"};
  for (int i = 0; i < 3; i++) {
    Fixture f = fixture(options[i]);
    OK(MatScale(f.A, -1));
    const Solved solved = solve(&f);
    assert_right(solved);
    assert_int_equal(solved.alarms, 0);
    fixture_destroy(&f);
  }
}

TEST(a_consistent_singular_system_is_solved_with_or_without_its_null_space) {
  for (int attach = 0; attach < 2; attach++) {
    Fixture f = fixture_on(diffusion(PETSC_COMM_WORLD, SIDE, 0), "-ksp_rpcg_inject_rate 0.05");
    MatNullSpace constants;
    double sum;
    OK(MatNullSpaceCreate(PETSC_COMM_WORLD, PETSC_TRUE, 0, NULL, &constants));
    if (attach) OK(MatSetNullSpace(f.A, constants));
    assert_right(solve(&f));
    OK(VecSum(f.x, &sum));
    assert_true(attach ? fabs(sum) < 1e-6 : fabs(sum) > 1e-3);
    OK(MatNullSpaceDestroy(&constants));
    fixture_destroy(&f);
  }
}

TEST(an_inconsistent_one_is_not_called_converged) {
  for (int i = 0; i < 2; i++) {
    Fixture f = fixture_on(diffusion(PETSC_COMM_WORLD, SIDE, 0), modes[i]);
    OK(VecShift(f.b, 1e-3));
    const Solved solved = solve(&f);
    assert_true(solved.reason < 0);
    assert_true(solved.executed < 2000);
    fixture_destroy(&f);
  }
}

TEST(a_zero_rhs_gives_zero_at_once) {
  for (int i = 0; i < 2; i++) {
    Fixture f = fixture(modes[i]);
    OK(VecSet(f.b, 0));
    const Solved solved = solve(&f);
    assert_true(solved.reason > 0 && solved.residual == 0);
    assert_int_equal(solved.executed + solved.alarms, 0);
    fixture_destroy(&f);
  }
}

TEST(convergence_in_one_step_raises_no_alarm) {
  Fixture f = fixture("");
  OK(MatZeroEntries(f.A));
  OK(MatShift(f.A, 4));
  const Solved solved = solve(&f);
  assert_true(solved.reason > 0 && solved.residual == 0);
  assert_int_equal(solved.iterations, 1);
  assert_int_equal(solved.alarms, 0);
  fixture_destroy(&f);
}

TEST(an_unattainable_tolerance_ends_with_the_best_x_and_says_so) {
  assert_true(solve_with("-ksp_type cg -ksp_rtol 1e-19").reason > 0); /* KSPCG claims it */
  for (int i = 0; i < 2; i++) {
    const Solved refused = solve_with("-ksp_rtol 1e-19 %s", modes[i]);
    assert_int_equal(refused.reason, KSP_DIVERGED_ITS);
    assert_non_null(strstr(refused.cause, "below what rounding allows"));
    assert_true(refused.residual < 2e-15 && refused.iterations < 400);

    const Solved accepted =
        solve_with("-ksp_rtol 1e-19 -ksp_rpcg_accept_rounding_floor %s", modes[i]);
    assert_true(accepted.reason > 0 && accepted.residual < 2e-15);
  }
}

TEST(so_it_does_on_a_singular_system_where_restarts_break_down) {
  Fixture f = fixture_on(diffusion(PETSC_COMM_WORLD, SIDE, 0), "-ksp_rtol 3e-16");
  const Solved solved = solve(&f);
  assert_true(solved.reason > 0 || solved.reason == KSP_DIVERGED_ITS);
  assert_true(solved.residual < 1e-14);
  fixture_destroy(&f);
}

TEST(no_tolerance_at_all_ends_too) {
  const Solved solved = solve_with("-ksp_rtol 0 -ksp_atol 0 -ksp_max_it 3000");
  assert_true(solved.reason < 0);
  assert_true(solved.residual < 1e-14);
}

static PetscErrorCode jittering(Mat shell, Vec x, Vec y) {
  Counted *counted;
  PetscCall(MatShellGetContext(shell, &counted));
  PetscCall(MatMult(counted->A, x, y));
  return VecScale(y, 1 + 1e-12 * sin((double)++counted->calls));
}

TEST(an_operator_whose_bits_never_repeat_is_solved_under_partial_detection) {
  for (int i = 0; i < 2; i++) {
    Counted counted = {.A = diffusion(PETSC_COMM_WORLD, SIDE, 1)};
    Fixture f = fixture_on(shell_like(counted.A, jittering, &counted), "-pc_type none");
    fixture_options(&f, modes[i]);
    const Solved solved = solve(&f);
    assert_right(solved);
    assert_true(solved.partial > 0);
    assert_int_equal(solved.replicated, 0);
    fixture_destroy(&f);
    OK(MatDestroy(&counted.A));
  }
}

TEST(a_fault_in_every_iteration_ends_rightly_or_with_its_cause) {
  for (int i = 0; i < 2; i++) {
    const Solved any_bit = solve_with("-ksp_rpcg_inject_rate 1 %s", modes[i]);
    if (any_bit.reason > 0)
      assert_right(any_bit);
    else
      assert_non_null(strstr(any_bit.cause, "too frequent"));

    const Solved hopeless = solve_with(
        "-ksp_rpcg_inject_rate 1 -ksp_rpcg_inject_bits 52-62 -ksp_max_it 60 %s", modes[i]);
    assert_true(hopeless.reason < 0);
    assert_true(hopeless.executed <= 100 * 60 + 1100);
  }
}

TEST(a_given_segment_that_hardly_ever_comes_through_is_halved) {
  for (int i = 0; i < 2; i++) {
    const Solved solved = solve_with(
        "-ksp_rpcg_inject_rate 0.25 -ksp_rpcg_inject_bits 45-52 -ksp_rpcg_segment 139 %s",
        modes[i]);
    assert_right(solved);
    assert_true(solved.partial + solved.replicated > 3);
  }
}

TEST(so_is_a_latency_that_hardly_ever_passes_without_an_alarm) {
  Fixture f = fixture_on(diffusion(PETSC_COMM_SELF, 40, 1),
                         "-ksp_rpcg_mode partial -ksp_rpcg_latency 100 -ksp_rpcg_inject_rate 0.12 "
                         "-ksp_rpcg_inject_bits 45-52");
  assert_right(solve(&f));
  fixture_destroy(&f);
}

TEST(ranks_may_have_no_rows) {
  const char *const options[] = {"-ksp_rpcg_path tuned", "-ksp_rpcg_detector gap_alpha",
                                 "-ksp_rpcg_mode replicate", "-pc_type bjacobi"};
  for (int i = 0; i < 4; i++) {
    Fixture f = fixture_on(diffusion(PETSC_COMM_WORLD, 1, 1), options[i]);
    fixture_options(&f,
                    "-ksp_rpcg_inject_rate 0.3 -ksp_rpcg_inject_targets all -ksp_rpcg_spare_copy");
    for (int seed = 1; seed <= 10; seed++) {
      OK(KSPRpcgSetInjectSeed(f.ksp, seed));
      assert_right(solve(&f));
    }
    fixture_destroy(&f);
  }
}

RUN_TESTS(
    cmocka_unit_test(a_fault_older_than_every_checkpoint_is_cleared_by_a_restart),
    cmocka_unit_test(a_threshold_far_too_tight_is_relaxed_without_a_restart),
    cmocka_unit_test(a_threshold_far_too_loose_leaves_the_promise_to_the_final_check),
    cmocka_unit_test(a_nonsymmetric_preconditioner_costs_false_alarms_and_no_restart),
    cmocka_unit_test(so_does_a_variable_one),
    cmocka_unit_test(the_gap_test_stays_when_conjugacy_is_dropped),
    cmocka_unit_test(a_preconditioner_damaged_for_good_cannot_fake_its_norm),
    cmocka_unit_test(a_differenced_operator_converges_to_its_own_accuracy_and_says_when_it_cannot),
    cmocka_unit_test(a_schur_complement_with_a_rough_inner_solve_converges),
    cmocka_unit_test(an_indefinite_matrix_gets_the_reason_of_cg),
    cmocka_unit_test(so_does_an_indefinite_preconditioner), cmocka_unit_test(so_does_a_nan_in_b),
    cmocka_unit_test(a_negative_definite_system_is_solved),
    cmocka_unit_test(a_consistent_singular_system_is_solved_with_or_without_its_null_space),
    cmocka_unit_test(an_inconsistent_one_is_not_called_converged),
    cmocka_unit_test(a_zero_rhs_gives_zero_at_once),
    cmocka_unit_test(convergence_in_one_step_raises_no_alarm),
    cmocka_unit_test(an_unattainable_tolerance_ends_with_the_best_x_and_says_so),
    cmocka_unit_test(so_it_does_on_a_singular_system_where_restarts_break_down),
    cmocka_unit_test(no_tolerance_at_all_ends_too),
    cmocka_unit_test(an_operator_whose_bits_never_repeat_is_solved_under_partial_detection),
    cmocka_unit_test(a_fault_in_every_iteration_ends_rightly_or_with_its_cause),
    cmocka_unit_test(a_given_segment_that_hardly_ever_comes_through_is_halved),
    cmocka_unit_test(so_is_a_latency_that_hardly_ever_passes_without_an_alarm),
    cmocka_unit_test(ranks_may_have_no_rows))
