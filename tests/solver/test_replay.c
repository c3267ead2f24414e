/* Alarms and wrong claims that replay does not clear: each is forced, and must get its answer. */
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

RUN_TESTS(
    cmocka_unit_test(an_operator_whose_bits_never_repeat_is_solved_under_partial_detection),
    cmocka_unit_test(a_fault_older_than_every_checkpoint_is_cleared_by_a_restart),
    cmocka_unit_test(a_threshold_far_too_tight_is_relaxed_without_a_restart),
    cmocka_unit_test(a_threshold_far_too_loose_leaves_the_promise_to_the_final_check),
    cmocka_unit_test(a_nonsymmetric_preconditioner_costs_false_alarms_and_no_restart),
    cmocka_unit_test(so_does_a_variable_one),
    cmocka_unit_test(the_gap_test_stays_when_conjugacy_is_dropped),
    cmocka_unit_test(a_preconditioner_damaged_for_good_cannot_fake_its_norm),
    cmocka_unit_test(a_differenced_operator_converges_to_its_own_accuracy_and_says_when_it_cannot),
    cmocka_unit_test(a_schur_complement_with_a_rough_inner_solve_converges))
