/* Solves on a device under faults: the injector's, and flips that nothing in rpcg knows of. */
#include <jansson.h>

#include "device/fixture.h"
#include "model/random.h"

enum { MEDIUM = 24 }; /* a side */

TEST(faults_of_every_kind_are_undone) {
  FOR_EACH(way, ways) {
    PetscInt64 faults = 0, rollbacks = 0, repairs = 0;
    for (int seed = 1; seed <= 20; seed++) {
      char options[256];
      snprintf(options, sizeof options,
               "%s -ksp_rpcg_inject_rate %g -ksp_rpcg_inject_targets all -ksp_rpcg_inject_seed %d",
               *way, strstr(*way, "gamg") ? 0.3 : 0.05, seed);
      const Solved solved = solve_on_device(SIDE, options);
      assert_right(solved);
      faults += solved.faults;
      rollbacks += solved.rollbacks;
      repairs += solved.repairs;
    }
    assert_true(faults > 20 && rollbacks > 2 && repairs > 2);
  }
}

/* Replication compares the fused step with the one that the injector splits up. */
TEST(replication_returns_the_bits_of_a_solve_without_faults) {
  Fixture f = device_fixture(MEDIUM, "-ksp_rpcg_mode replicate");
  PetscBool same;
  Vec clean;
  assert_right(solve(&f));
  OK(VecDuplicate(f.x, &clean) || VecCopy(f.x, clean));
  fixture_options(&f, "-ksp_rpcg_inject_rate 0.1 -ksp_rpcg_inject_bits 0-63");
  assert_true(solve(&f).faults > 5);
  OK(VecEqual(clean, f.x, &same) || VecDestroy(&clean));
  assert_true(same);
  fixture_destroy(&f);
}

TEST(every_detector_is_silent_without_a_fault_and_a_flip_is_undone) {
  static const char *const detectors[] = {"scaled",   "chen",    "gap_alpha",
                                          "checksum", "meurant", "new_sum"};
  FOR_EACH(detector, detectors) for (int struck = 0; struck < 2; struck++) {
    char options[256];
    snprintf(options, sizeof options, "-ksp_rpcg_mode partial -ksp_rpcg_detector %s %s", *detector,
             struck ? "-ksp_rpcg_inject_at 5:spmv_out:7:55" : "");
    const Solved solved = solve_on_device(SIDE, options);
    assert_right(solved);
    assert_int_equal(solved.alarms > 0, struck);
  }
}

TEST(each_kind_of_stored_data_is_struck_and_repaired) {
  static const char *const faults[] = {"5:matrix:40:58",
                                       "5:matrix:3000:58",
                                       "5:rhs:7:56",
                                       "5:pc:9:62",
                                       "5:index:11:33",
                                       "5:checkpoint:3:60,6:r:3:60",
                                       "2:pc:100:62 -pc_type gamg"};
  FOR_EACH(fault, faults) {
    char options[256];
    snprintf(options, sizeof options, "-ksp_rpcg_inject_at %s", *fault);
    const Solved solved = solve_on_device(MEDIUM, options);
    assert_right(solved);
    if (solved.repairs == 0) fail_msg("%s was not repaired", *fault);
  }
}

TEST(the_device_that_the_faults_keep_striking_is_named) {
  if (world_size() == 1) skip();
  Fixture f = device_fixture(
      MEDIUM, "-ksp_rpcg_inject_rate 0.1 -ksp_rpcg_inject_rank 1 -ksp_rpcg_inject_bits 52-62");
  char *report;
  for (int i = 0; i < 4; i++) assert_right(solve(&f));
  OK(KSPRpcgGetReport(f.ksp, &report));
  json_t *document = json_loads(report, 0, NULL),
         *suspect = json_array_get(json_object_get(document, "alarms_by_rank"), 0);
  assert_int_equal(json_integer_value(json_object_get(document, "suspect_rank")), 1);
  assert_non_null(strstr(json_string_value(json_object_get(suspect, "device")),
                         chosen_is_gpu() ? "PCI" : "simulated"));
  json_decref(document);
  OK(PetscFree(report));
  fixture_destroy(&f);
}

/* Of the second entry of the first row, which is not on the diagonal. */
static double *device_value(Mat A) {
  Rows rows;
  OK(MatGetDiagonalBlock(A, &A));
  OK(simulated_driver.arrays(A, &rows));
  return (double *)rows.values + 1;
}

TEST(a_flip_in_the_devices_matrix_between_solves_is_repaired_on_both_sides) {
  SKIP_ON_GPU();
  Fixture f = device_fixture(SIDE, "");
  double before, value;
  assert_right(solve(&f));
  OK(simulated_copy(&before, device_value(f.A), sizeof before));
  value = before;
  if (first_rank_is_here(PETSC_COMM_WORLD)) flip(&value, 40);
  OK(simulated_copy(device_value(f.A), &value, sizeof value));
  Mat block; /* whose damage the host now reads */
  OK(MatGetDiagonalBlock(f.A, &block));
  simulated_driver.discard_host_copy((PetscObject)block);
  const Solved solved = solve(&f);
  assert_right(solved);
  assert_int_equal(solved.repairs, 1);
  assert_true(values_behind_petsc(f.A)[1] == before);
  OK(simulated_copy(&value, device_value(f.A), sizeof value));
  assert_true(value == before);
  fixture_destroy(&f);
}

typedef struct {
  int right, wrong, noticed;
} Tally;

/* The flip may strike any bit that is allocated, PETSc's too. It comes before any launch of a later
   solve, from the one after b is recorded to the last product, after which nothing reads x. The
   judge has its own b, and the host's copy of A. */
static void solve_with_a_flip(const char *options, uint64_t seed, Tally *tally) {
  enum { AFTER_THE_LAST_PRODUCT = 10 };
  Fixture f = device_fixture(MEDIUM, options);
  double r_norm = NAN, b_norm = NAN;
  size_t launches = 0;
  Vec b = NULL, r = NULL;

  OK(VecCreateMPI(PETSC_COMM_WORLD, PETSC_DECIDE, MEDIUM * MEDIUM, &b) || VecDuplicate(b, &r));
  OK(VecCopy(f.b, b));
  for (int i = 0; i < 3; i++) {
    launches = simulation.launches;
    OK(KSPSolve(f.ksp, f.b, f.x));
  }
  launches = simulation.launches - launches - AFTER_THE_LAST_PRODUCT;
  simulation.seed = seed;
  if (rank_in(PETSC_COMM_WORLD) == (int)(seed % (uint64_t)world_size()))
    simulation.flip_at = simulation.launches + 2 + random_bits(seed, 2, 0) % (launches - 1);
  const Solved solved = solve(&f);
  assert_true(simulation.flip_at <= simulation.launches);
  OK(MatMult(f.A, f.x, r) || VecAXPY(r, -1, b));
  OK(VecNorm(r, NORM_2, &r_norm) || VecNorm(b, NORM_2, &b_norm));
  const bool right = solved.reason > 0 && r_norm <= TOLERANCE * b_norm;
  if (!right) print_message("seed %d: residual %g; %s\n", (int)seed, r_norm / b_norm, solved.cause);
  tally->right += right;
  tally->wrong += !right && solved.reason > 0;
  tally->noticed += solved.alarms + solved.repairs > 0;
  OK(VecDestroy(&b) || VecDestroy(&r));
  fixture_destroy(&f);
}

/* RPCG_FLIPS sets their number. */
TEST(flips_anywhere_in_the_devices_memory_never_give_a_wrong_answer) {
  SKIP_ON_GPU();
  static const char *const preconditioners[] = {"-pc_type jacobi", "-pc_type gamg"};
  const char *count = getenv("RPCG_FLIPS");
  const int flips = count ? (int)strtol(count, NULL, 10) : 40;
  FOR_EACH(options, preconditioners) {
    Tally tally = {0};
    for (int seed = 0; seed < flips; seed++) solve_with_a_flip(*options, (uint64_t)seed, &tally);
    print_message("%s: of %d flips %d were noticed, %d ended right and %d wrong\n", *options, flips,
                  tally.noticed, tally.right, tally.wrong);
    assert_int_equal(tally.wrong, 0);
    assert_true(100 * tally.right >= 99 * flips && tally.noticed > 0);
  }
}

RUN_DEVICE_TESTS(
    cmocka_unit_test(faults_of_every_kind_are_undone),
    cmocka_unit_test(replication_returns_the_bits_of_a_solve_without_faults),
    cmocka_unit_test(every_detector_is_silent_without_a_fault_and_a_flip_is_undone),
    cmocka_unit_test(each_kind_of_stored_data_is_struck_and_repaired),
    cmocka_unit_test(the_device_that_the_faults_keep_striking_is_named),
    cmocka_unit_test(a_flip_in_the_devices_matrix_between_solves_is_repaired_on_both_sides),
    cmocka_unit_test(flips_anywhere_in_the_devices_memory_never_give_a_wrong_answer))
