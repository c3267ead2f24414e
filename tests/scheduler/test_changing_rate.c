/* Real solves whose fault rate changes under them, with the paper's weak detector assumed. */
#include "model/check.h"

#include <rpcg.h>

enum { SIZE = 3000, STORM_BEGINS = 500, STORM_ENDS = 1000 };
static const double CALM = 1e-4, STORM = 0.1;

typedef struct {
  RpcgMode mode;
  PetscInt farthest;
  PetscInt first_replicated, last_change; /* iterations at which the mode changed */
  PetscInt first_segment;
} Weather;

static PetscErrorCode observe(KSP ksp, const RpcgEvent *event, void *context) {
  Weather *weather = context;
  if (event->kind == RPCG_EVENT_PLAN && !weather->first_segment)
    weather->first_segment = event->segment;
  if (event->kind == RPCG_EVENT_PLAN && event->mode != weather->mode) {
    weather->mode = event->mode;
    weather->last_change = weather->farthest;
    if (!weather->first_replicated) weather->first_replicated = weather->farthest;
  }
  if (event->kind != RPCG_EVENT_ITERATION || event->iteration <= weather->farthest) return 0;
  weather->farthest = event->iteration;
  const PetscBool storm = event->iteration >= STORM_BEGINS && event->iteration < STORM_ENDS;
  return KSPRpcgSetInjectRate(ksp, storm ? STORM : CALM);
}

#define OK(call) assert_int_equal(call, 0)

/* The second difference, on which CG takes about n iterations. */
static KSP create_solver(Vec *exact, Vec *rhs) {
  Mat matrix;
  KSP ksp;
  PC pc;
  OK(MatCreateAIJ(PETSC_COMM_SELF, SIZE, SIZE, SIZE, SIZE, 3, NULL, 0, NULL, &matrix));
  OK(MatCreateVecs(matrix, exact, rhs));
  for (PetscInt row = 0; row < SIZE; row++) {
    const PetscInt columns[] = {row - 1, row, row + 1 < SIZE ? row + 1 : -1};
    OK(MatSetValues(matrix, 1, &row, 3, columns, (PetscScalar[]){-1, 2, -1}, INSERT_VALUES));
    OK(VecSetValue(*exact, row, 2 + sin((double)row * row), INSERT_VALUES));
  }
  OK(MatAssemblyBegin(matrix, MAT_FINAL_ASSEMBLY));
  OK(MatAssemblyEnd(matrix, MAT_FINAL_ASSEMBLY));
  OK(VecAssemblyBegin(*exact));
  OK(VecAssemblyEnd(*exact));
  OK(MatMult(matrix, *exact, *rhs));
  OK(KSPCreate(PETSC_COMM_SELF, &ksp));
  OK(KSPSetType(ksp, KSPRPCG));
  OK(KSPSetOperators(ksp, matrix, matrix));
  OK(KSPGetPC(ksp, &pc));
  OK(PCSetType(pc, PCJACOBI));
  OK(KSPSetNormType(ksp, KSP_NORM_UNPRECONDITIONED));
  OK(KSPSetTolerances(ksp, 1e-12, 0, 1e10, 10 * SIZE));
  OK(KSPRpcgSetRecall(ksp, 0.4));
  OK(KSPRpcgSetLatency(ksp, 70));
  OK(KSPRpcgSetCosts(ksp, 3, 3, 1));
  OK(MatDestroy(&matrix));
  return ksp;
}

/* Returns the iterations executed. */
static PetscInt64 solve_and_check(KSP ksp, Vec exact, Vec rhs, Weather *weather) {
  Vec solution;
  KSPConvergedReason reason;
  PetscReal error;
  PetscInt64 executed;
  *weather = (Weather){.mode = RPCG_MODE_PARTIAL};
  OK(VecDuplicate(rhs, &solution));
  OK(KSPSolve(ksp, rhs, solution));
  OK(KSPGetConvergedReason(ksp, &reason));
  OK(VecAXPY(solution, -1, exact));
  OK(VecNorm(solution, NORM_INFINITY, &error));
  OK(KSPRpcgGetCount(ksp, RPCG_COUNT_EXECUTED_ITERATIONS, &executed));
  OK(VecDestroy(&solution));
  assert_true(reason > 0);
  assert_true(error < 1e-5);
  return executed;
}

static void the_mode_follows_the_rate_both_ways_and_the_answer_is_right(void **state) {
  (void)state;
  PetscInt64 executed[2];
  for (int repeat = 0; repeat < 2; repeat++) {
    Vec exact, rhs;
    Weather weather;
    KSP ksp = create_solver(&exact, &rhs);
    OK(KSPRpcgAddObserver(ksp, observe, &weather));
    executed[repeat] = solve_and_check(ksp, exact, rhs, &weather);
    assert_true(STORM_BEGINS <= weather.first_replicated && weather.first_replicated <= STORM_ENDS);
    assert_true((STORM_BEGINS + STORM_ENDS) / 2 <= weather.last_change &&
                weather.last_change <= STORM_ENDS + 500);
    assert_int_equal(weather.mode, RPCG_MODE_PARTIAL);

    /* The next solve with this KSP starts from the calm in which the last one ended. */
    const PetscInt untaught = weather.first_segment;
    solve_and_check(ksp, exact, rhs, &weather);
    assert_true(weather.first_segment > untaught);
    OK(KSPDestroy(&ksp));
    OK(VecDestroy(&exact));
    OK(VecDestroy(&rhs));
  }
  assert_int_equal(executed[0], executed[1]);
}

int main(int count, char *words[]) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_mode_follows_the_rate_both_ways_and_the_answer_is_right)};
  if (PetscInitialize(&count, &words, NULL, NULL) || RpcgInitializePackage()) return 1;
  const int failures = cmocka_run_group_tests(tests, NULL, NULL);
  return PetscFinalize() || failures;
}
