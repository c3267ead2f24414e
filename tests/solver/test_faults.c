/* Each place where a fault can strike, hit on purpose. */
#include <string.h>

#include "fixture.h"

static const char *const paths[] = {"general", "tuned"}, *const modes[] = {"partial", "replicate"};

#define FOR_EACH(item, list)                                                                       \
  for (const char *const *(item) = (list); (item) < (list) + PETSC_STATIC_ARRAY_LENGTH(list);      \
       (item)++)

static bool same_solution(const char *one, const char *other) {
  Fixture first = fixture(one), second = fixture(other);
  PetscBool same;
  solve(&first);
  solve(&second);
  OK(VecEqual(first.x, second.x, &same));
  fixture_destroy(&first);
  fixture_destroy(&second);
  return same;
}

TEST(a_flip_in_any_vector_or_product_is_rolled_back) {
  static const char *const targets[] = {"x", "r", "p", "z", "spmv_out", "spmv_in"};
  const Solved clean = solve_with("-ksp_rpcg_mode none");
  FOR_EACH(target, targets) FOR_EACH(path, paths) FOR_EACH(mode, modes) {
    const Solved hit = solve_with("-ksp_rpcg_mode %s -ksp_rpcg_path %s -ksp_rpcg_segment 8 "
                                  "-ksp_rpcg_inject_at 12:%s:100:51",
                                  *mode, *path, *target);
    assert_right(hit);
    assert_int_equal(hit.faults, 1);
    assert_int_equal(hit.alarms, 1);
    assert_int_equal(hit.rollbacks, 1);
    assert_int_equal(hit.restarts, 0);
    assert_int_equal(hit.iterations, clean.iterations);
  }
}

TEST(without_protection_the_same_flip_gives_a_wrong_answer_called_converged) {
  const Solved hit = solve_with("-ksp_rpcg_mode none -ksp_rpcg_inject_at 12:x:100:51");
  assert_true(hit.reason > 0);
  assert_true(hit.residual > 1e-3);
}

TEST(every_detector_catches_a_large_flip) {
  static const char *const detectors[] = {"scaled", "chen", "gap_alpha"};
  FOR_EACH(detector, detectors) {
    assert_int_equal(solve_with("-ksp_rpcg_detector %s", *detector).alarms, 0);
    const Solved hit = solve_with(
        "-ksp_rpcg_mode partial -ksp_rpcg_detector %s -ksp_rpcg_inject_at 12:r:7:54", *detector);
    assert_right(hit);
    assert_int_equal(hit.alarms, 1);
  }
}

/* Flipping one bit twice makes the iteration run unfused and changes nothing. */
TEST(an_iteration_split_for_the_injector_has_the_bits_of_a_fused_one) {
  static const char *const settings[] = {
      "-ksp_rpcg_path general", "-ksp_rpcg_path tuned", "-ksp_rpcg_path tuned -pc_type none",
      "-ksp_rpcg_path tuned -pc_type sor", "-ksp_norm_type preconditioned"};
  FOR_EACH(setting, settings) {
    char plain[128], split[256];
    snprintf(plain, sizeof plain, "-ksp_rpcg_mode none %s", *setting);
    snprintf(split, sizeof split, "%s -ksp_rpcg_inject_at 3:z:5:60,3:z:5:60,9:x:1:3,9:x:1:3",
             plain);
    assert_true(same_solution(plain, split));
  }
}

TEST(replication_returns_the_bits_of_the_fault_free_solve) {
  for (int seed = 1; seed <= 6; seed++) {
    char options[128];
    snprintf(options, sizeof options,
             "-ksp_rpcg_mode replicate -ksp_rpcg_inject_rate 0.1 -ksp_rpcg_inject_seed %d", seed);
    assert_true(same_solution("-ksp_rpcg_mode none", options));
  }
  assert_false(
      same_solution("-ksp_rpcg_mode none", "-ksp_rpcg_mode none -ksp_rpcg_inject_rate 0.2"));
}

/* Bit 62 makes a small scalar huge, bit 61 makes it tiny, and bit 63 turns its sign. */
TEST(a_scalar_flipped_on_one_rank_splits_no_ranks) {
  FOR_EACH(mode, modes)
  for (int scalar = 0; scalar < 5; scalar++)
    for (int bit = 61; bit < 64; bit++) {
      const int index = 5 * (world_size() - 1) + scalar, iteration = 15 + bit % 2;
      const Solved hit =
          solve_with("-ksp_rpcg_mode %s -ksp_rpcg_segment 8 -ksp_rpcg_inject_at %d:scalar:%d:%d",
                     *mode, iteration, index, bit);
      assert_right(hit);
      assert_int_equal(hit.faults, 1);
      assert_int_equal(hit.restarts, 0);
    }
}

static Solved solve_and_compare_data(const char *options) {
  Fixture f = fixture(options), sound = fixture("");
  PetscBool same_A, same_b;
  fixture_options(&f, options);
  const Solved solved = solve(&f);
  OK(MatEqual(f.A, sound.A, &same_A));
  OK(VecEqual(f.b, sound.b, &same_b));
  assert_true(same_A && same_b);
  fixture_destroy(&f);
  fixture_destroy(&sound);
  return solved;
}

static const char *const lasting[] = {"0:matrix:300:51", "9:matrix:300:51", "9:matrix:300:62",
                                      "9:matrix:300:0",  "0:rhs:100:60",    "9:rhs:100:40"};

TEST(damage_to_A_or_b_is_repaired_from_the_spare_copy) {
  FOR_EACH(fault, lasting) FOR_EACH(path, paths) FOR_EACH(mode, modes) {
    char options[256];
    snprintf(options, sizeof options,
             "-ksp_rpcg_spare_copy -ksp_rpcg_mode %s -ksp_rpcg_path %s -ksp_rpcg_inject_at %s",
             *mode, *path, *fault);
    const Solved hit = solve_and_compare_data(options);
    assert_right(hit);
    assert_int_equal(hit.repairs, 1);
    assert_int_equal(hit.false_alarms, 0);
  }
}

TEST(without_a_spare_copy_such_damage_ends_the_solve_with_its_cause) {
  FOR_EACH(fault, lasting) FOR_EACH(mode, modes) {
    char options[256];
    snprintf(options, sizeof options, "-ksp_rpcg_mode %s -ksp_rpcg_inject_at %s", *mode, *fault);
    const Solved hit = solve_and_compare_data(options);
    assert_int_equal(hit.reason, KSP_DIVERGED_BREAKDOWN);
    assert_non_null(strstr(hit.cause, strstr(*fault, "rhs") ? "b was damaged" : "A were damaged"));
  }
}

TEST(a_damaged_packed_copy_is_made_again) {
  const int nonzeros = 5 * ROWS - 4 * SIDE;
  FOR_EACH(mode, modes) {
    char faults[256] = "";
    for (int i = 0; i < 4; i++) /* several, since one may land in padding that meets a zero */
      snprintf(faults + strlen(faults), 64, "9:matrix:%d:54,", nonzeros + 30 + 7 * i);
    const Solved hit =
        solve_with("-ksp_rpcg_mode %s -ksp_rpcg_path tuned -ksp_rpcg_inject_at %s", *mode, faults);
    assert_right(hit);
    assert_int_equal(hit.repairs, 1);
  }
}

TEST(a_damaged_preconditioner_is_rebuilt) {
  static const char *const settings[] = {"-pc_type jacobi", "-pc_type bjacobi -sub_pc_type icc",
                                         "-pc_type bjacobi -sub_pc_type ilu",
                                         "-pc_type gamg -pc_gamg_coarse_eq_limit 8"};
  static const char *const norms[] = {"unpreconditioned", "preconditioned"};
  FOR_EACH(setting, settings) FOR_EACH(norm, norms) FOR_EACH(mode, modes) {
    const Solved hit = solve_with("%s -ksp_norm_type %s -ksp_rtol 1e-10 -ksp_rpcg_mode %s "
                                  "-ksp_rpcg_inject_at 3:pc:0:61",
                                  *setting, *norm, *mode);
    assert_right(hit);
    assert_int_equal(hit.repairs, 1);
  }
}

static const char preconditioned_icc[] =
    "-pc_type bjacobi -sub_pc_type icc -ksp_norm_type preconditioned -ksp_rtol 1e-10";

static void damage_factor(PC pc) {
  double *values;
  KSP *blocks;
  Mat factor;
  OK(PCBJacobiGetSubKSP(pc, NULL, NULL, &blocks));
  OK(KSPGetPC(blocks[0], &pc));
  OK(PCFactorGetMatrix(pc, &factor));
  OK(MatSeqSBAIJGetArray(factor, &values));
  values[50] *= 0x1p64;
  OK(MatSeqSBAIJRestoreArray(factor, &values));
}

TEST(a_preconditioner_damaged_between_two_solves_is_rebuilt) {
  Fixture f = fixture(preconditioned_icc);
  const Solved first = solve(&f);
  damage_factor(f.pc);
  const Solved second = solve(&f);
  assert_right(second);
  assert_int_equal(second.iterations, first.iterations);
  fixture_destroy(&f);
}

TEST(rebuilding_a_lagging_preconditioner_does_not_loosen_the_tolerance) {
  for (int guess = 0; guess < 2; guess++) {
    Fixture f = fixture(preconditioned_icc);
    solve(&f);
    OK(KSPSetReusePreconditioner(f.ksp, PETSC_TRUE));
    OK(KSPSetInitialGuessNonzero(f.ksp, (PetscBool)guess));
    OK(VecScale(f.x, 1e-7));
    OK(MatScale(f.A, 1e6));
    OK(KSPRpcgSetInjectAt(f.ksp, "5:pc:50:55"));
    const Solved hit = solve(&f);
    assert_right(hit);
    assert_int_equal(hit.repairs, 1);
    fixture_destroy(&f);
  }
}

static PetscErrorCode damage_own_matrix(KSP ksp, PetscInt iteration, PETSC_UNUSED PetscReal norm,
                                        PETSC_UNUSED void *context) {
  const double *values;
  Mat matrix;
  PetscCall(KSPGetOperators(ksp, NULL, &matrix));
  PetscCall(MatGetDiagonalBlock(matrix, &matrix));
  PetscCall(MatSeqAIJGetArrayRead(matrix, &values));
  if (iteration == 2) ((double *)values)[0] = 1e-30;
  return MatSeqAIJRestoreArrayRead(matrix, &values);
}

TEST(a_preconditioner_rebuilt_from_a_damaged_matrix_of_its_own_is_not_trusted) {
  Fixture f = fixture(preconditioned_icc);
  Mat own;
  OK(MatDuplicate(f.A, MAT_COPY_VALUES, &own));
  OK(KSPSetOperators(f.ksp, f.A, own));
  OK(KSPMonitorSet(f.ksp, damage_own_matrix, NULL, NULL));
  OK(KSPRpcgSetInjectAt(f.ksp, "5:pc:50:55"));
  const Solved hit = solve(&f);
  assert_int_equal(hit.reason, KSP_DIVERGED_BREAKDOWN);
  assert_non_null(strstr(hit.cause, "preconditioner changed"));
  OK(MatDestroy(&own));
  fixture_destroy(&f);
}

TEST(a_long_fixed_count_is_audited_too) {
  const Solved hit = solve_with("-ksp_norm_type none -ksp_convergence_test skip -ksp_max_it 40 "
                                "-ksp_rpcg_inject_at 5:matrix:0:55");
  assert_int_equal(hit.reason, KSP_DIVERGED_BREAKDOWN);
}

/* With so few different faults, two attempts now and then suffer the same one. */
TEST(one_fault_in_both_attempts_is_not_taken_for_a_real_breakdown) {
  for (int seed = 1; seed <= 20; seed++) {
    const Solved hit = solve_with(
        "-ksp_rpcg_mode replicate -ksp_rpcg_inject_targets scalar -ksp_rpcg_inject_bits 63 "
        "-ksp_rpcg_inject_rate 0.3 -pc_type bjacobi -sub_pc_type icc -ksp_rtol 1e-3 "
        "-ksp_rpcg_inject_seed %d",
        seed);
    assert_true(hit.reason > 0 && hit.residual <= 1e-3);
  }
}

TEST(replication_shortens_its_segments_when_checkpoints_rot) {
  int same = 0;
  for (int seed = 1; seed <= 10; seed++) {
    char options[160];
    snprintf(options, sizeof options,
             "-ksp_rpcg_mode replicate -ksp_rpcg_inject_targets checkpoint "
             "-ksp_rpcg_inject_rate 0.03 -ksp_rpcg_inject_seed %d",
             seed);
    same += same_solution("-ksp_rpcg_mode none", options);
  }
  assert_true(same >= 7);
}

TEST(a_damaged_checkpoint_is_never_restored) {
  FOR_EACH(mode, modes) for (int slots = 1; slots < 4; slots++) {
    char faults[128] = "20:r:5:53";
    for (int slot = 0; slot < 2; slot++)
      if (slots >> slot & 1)
        snprintf(faults + strlen(faults), 32, ",20:checkpoint:%d:52", 3 * ROWS * slot + 50);
    const Solved hit =
        solve_with("-ksp_rpcg_mode %s -ksp_rpcg_segment 8 -ksp_rpcg_inject_at %s", *mode, faults);
    assert_right(hit);
    assert_int_equal(hit.restarts, slots == 3); /* one sound checkpoint spares the restart */
    assert_true(hit.alarms <= 1);
  }
}

TEST(two_flips_in_verifications_of_one_state_are_no_returning_alarm) {
  const Solved hit =
      solve_with("-ksp_rpcg_segment 8 -ksp_rpcg_inject_at 12:verify:3:55,12:verify:3:54");
  assert_right(hit);
  assert_int_equal(hit.faults, 2);
  assert_true(hit.alarms >= 1);
  assert_int_equal(hit.restarts + hit.false_alarms, 0);
}

/* The second sum of a verification is the square of the rounding scale. */
TEST(a_flip_in_the_rounding_scale_does_not_blind_the_gap_test) {
  const Solved hit =
      solve_with("-ksp_rpcg_segment 8 -ksp_rpcg_inject_at 8:verify:%d:61,20:x:9:40", ROWS + 1);
  assert_right(hit);
  assert_int_equal(hit.alarms, 1);
  assert_int_equal(hit.restarts, 0);
}

/* The second sum of a residual is the square of its norm, which sets the tolerance. */
TEST(a_flip_in_the_starting_norm_does_not_loosen_the_tolerance) {
  assert_true(
      solve_with("-ksp_rpcg_mode none -ksp_rpcg_inject_at 0:verify:%d:57", ROWS + 1).residual >
      100 * TOLERANCE);
  assert_right(solve_with("-ksp_rpcg_inject_at 0:verify:%d:57", ROWS + 1));
}

/* With a threshold that passes everything, only the final check stands between the flip in x and a
   wrong answer; the last fault makes the norm of that check tiny. */
TEST(a_flip_in_the_final_check_does_not_pass_a_wrong_answer) {
  const int last = (int)solve_with("-ksp_rpcg_mode none").iterations;
  const Solved hit = solve_with(
      "-ksp_rpcg_detector chen -ksp_rpcg_threshold 1e300 -ksp_rpcg_mode partial "
      "-ksp_rpcg_segment 1000 -ksp_rpcg_inject_at 5:x:2:40,%d:verify:0:0,%d:verify:%d:61",
      last, last, ROWS + 1);
  assert_right(hit);
  assert_int_equal(hit.faults, 3);
  assert_int_equal(hit.restarts, 1);
}

static PetscErrorCode record_faults(PETSC_UNUSED KSP ksp, const RpcgEvent *event, void *text) {
  if (event->kind != RPCG_EVENT_FAULT) return PETSC_SUCCESS;
  return PetscStrlcat(text, event->detail, 2048);
}

TEST(a_seed_names_the_same_faults_on_any_number_of_ranks) {
  const MPI_Comm comms[] = {PETSC_COMM_SELF, PETSC_COMM_WORLD};
  char faults[2][2048] = {"", ""};
  double sizes[2];
  for (int i = 0; i < 2; i++) {
    Fixture f = fixture_on(diffusion(comms[i], SIDE, 1),
                           "-ksp_rpcg_mode none -ksp_rpcg_path general -ksp_max_it 15 "
                           "-ksp_rpcg_inject_rate 0.9 -ksp_rpcg_inject_bits 45-50 "
                           "-ksp_rpcg_inject_targets x,r,p,z,spmv_in,spmv_out,matrix,rhs");
    OK(KSPRpcgAddObserver(f.ksp, record_faults, faults[i]));
    solve(&f);
    OK(VecNorm(f.x, NORM_1, &sizes[i]));
    fixture_destroy(&f);
  }
  assert_non_null(strstr(faults[0], "matrix"));
  assert_string_equal(faults[0], faults[1]);
  assert_true(fabs(sizes[0] / sizes[1] - 1) < 1e-9);
}

TEST(a_wide_fault_flips_neighbouring_bits) {
  const char *const single = "-ksp_rpcg_mode none -ksp_rpcg_inject_at 4:p:9:40,4:p:9:41,4:p:9:42";
  assert_true(same_solution(
      single, "-ksp_rpcg_mode none -ksp_rpcg_inject_at 4:p:9:40 -ksp_rpcg_inject_width 3"));
  assert_false(same_solution(single, "-ksp_rpcg_mode none -ksp_rpcg_inject_at 4:p:9:40"));
}

RUN_TESTS(
    cmocka_unit_test(a_flip_in_any_vector_or_product_is_rolled_back),
    cmocka_unit_test(without_protection_the_same_flip_gives_a_wrong_answer_called_converged),
    cmocka_unit_test(every_detector_catches_a_large_flip),
    cmocka_unit_test(an_iteration_split_for_the_injector_has_the_bits_of_a_fused_one),
    cmocka_unit_test(replication_returns_the_bits_of_the_fault_free_solve),
    cmocka_unit_test(a_scalar_flipped_on_one_rank_splits_no_ranks),
    cmocka_unit_test(damage_to_A_or_b_is_repaired_from_the_spare_copy),
    cmocka_unit_test(without_a_spare_copy_such_damage_ends_the_solve_with_its_cause),
    cmocka_unit_test(a_damaged_packed_copy_is_made_again),
    cmocka_unit_test(a_damaged_preconditioner_is_rebuilt),
    cmocka_unit_test(a_preconditioner_damaged_between_two_solves_is_rebuilt),
    cmocka_unit_test(rebuilding_a_lagging_preconditioner_does_not_loosen_the_tolerance),
    cmocka_unit_test(a_preconditioner_rebuilt_from_a_damaged_matrix_of_its_own_is_not_trusted),
    cmocka_unit_test(a_long_fixed_count_is_audited_too),
    cmocka_unit_test(one_fault_in_both_attempts_is_not_taken_for_a_real_breakdown),
    cmocka_unit_test(replication_shortens_its_segments_when_checkpoints_rot),
    cmocka_unit_test(a_damaged_checkpoint_is_never_restored),
    cmocka_unit_test(two_flips_in_verifications_of_one_state_are_no_returning_alarm),
    cmocka_unit_test(a_flip_in_the_rounding_scale_does_not_blind_the_gap_test),
    cmocka_unit_test(a_flip_in_the_starting_norm_does_not_loosen_the_tolerance),
    cmocka_unit_test(a_flip_in_the_final_check_does_not_pass_a_wrong_answer),
    cmocka_unit_test(a_seed_names_the_same_faults_on_any_number_of_ranks),
    cmocka_unit_test(a_wide_fault_flips_neighbouring_bits))
