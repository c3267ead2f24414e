/* A kernel that does not work is never relied on. A process tries its device once, so each case
   runs in a process of its own. */
#include <sys/wait.h>
#include <unistd.h>

#include "device/fixture.h"

/* Returns 0 if solves are right without an alarm, and the view says these words. */
static int solve_in_child(const char *words) {
  static const char *const preconditioners[] = {"-pc_type jacobi", "-pc_type gamg",
                                                "-ksp_rpcg_mode none"};
  PetscCall(PetscInitializeNoArguments());
  PetscCall(RpcgInitializePackage());
  PetscCall(simulated_register());
  FOR_EACH(options, preconditioners) {
    Fixture f = device_fixture(SIDE, *options);
    const Solved solved = solve(&f);
    assert_right(solved);
    assert_int_equal(solved.alarms + solved.repairs, 0);
    assert_true(view_says(&f, words));
    fixture_destroy(&f);
  }
  return PetscFinalize();
}

static void assert_solves(Simulation given, const char *words) {
  int status;
  const pid_t child = fork();
  if (child == 0) {
    simulation = given;
    _exit(solve_in_child(words));
  }
  assert_int_equal(waitpid(child, &status, 0), child);
  if (status != 0) fail_msg("with kernel %d broken", (int)given.broken);
}

TEST(a_pass_or_a_guard_that_does_nothing_leaves_the_solve_to_petsc) {
  for (Kernel kernel = 0; kernel < KERNEL_product; kernel++)
    assert_solves((Simulation){.broken = kernel}, "since rpcg's kernels disagree");
}

TEST(so_does_one_that_cannot_be_launched) {
  assert_solves((Simulation){.broken = KERNEL_gap, .fails = true},
                "since rpcg's kernels do not run");
}

TEST(a_broken_product_leaves_that_to_petsc) {
  assert_solves((Simulation){.broken = KERNEL_product}, "PETSc's product");
}

TEST(a_layout_that_cannot_be_filled_gives_way_to_another) {
  assert_solves((Simulation){.broken = KERNEL_fill_diagonals}, "slices, on the device");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_pass_or_a_guard_that_does_nothing_leaves_the_solve_to_petsc),
      cmocka_unit_test(so_does_one_that_cannot_be_launched),
      cmocka_unit_test(a_broken_product_leaves_that_to_petsc),
      cmocka_unit_test(a_layout_that_cannot_be_filled_gives_way_to_another)};
  setenv("CMOCKA_TEST_ABORT", "1", 1);
  return cmocka_run_group_tests(tests, NULL, NULL);
}
