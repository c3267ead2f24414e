/* Runs each use of KSPCG on cg, then on rpcg without and with flips, and compares the outcomes.
   An argument chooses cases by a pattern, such as "*norm*". */
#include "dropin/cases.h"

#include <rpcg.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>

#include <cmocka.h>

typedef struct {
  const char *name;
  Use *use;
  const char *options;
  const char *prefix; /* of the solver under test */
  Holds answers_hold;
  bool unseen_faults; /* the solve ends before any strikes, or its KSP is out of reach */
  bool inexact; /* the operator is; so alarms come without faults, and restarts change the path */
} Case;

#define JACOBI "-pc_type jacobi "
#define GAMG "-pc_type gamg -pc_gamg_coarse_eq_limit 20 "
#define FLEXIBLE "-ksp_type fgmres "
#define SPLIT FLEXIBLE "-pc_type fieldsplit -pc_fieldsplit_block_size 2 "
#define SCHUR SPLIT "-pc_fieldsplit_type schur -fieldsplit_1_pc_type none "

/* Designated after the options, where a row needs more. */
#define CASE(title, function, ...)                                                                 \
  { .name = title, .use = function, .options = __VA_ARGS__ }

static const Case CASES[] = {
    CASE("preconditioned norm", watch_history, JACOBI "-ksp_norm_type preconditioned"),
    CASE("unpreconditioned norm", watch_history, JACOBI "-ksp_norm_type unpreconditioned"),
    CASE("natural norm", watch_history, JACOBI "-ksp_norm_type natural"),
    CASE("no norm", system_solve, JACOBI "-ksp_norm_type none -ksp_max_it 9",
         .answers_hold = UNDER_REPLICATION),
    CASE("no preconditioner", system_solve, "-pc_type none"),
    CASE("block ICC", watch_history, "-pc_type bjacobi -sub_pc_type icc"),
    CASE("SOR", system_solve, "-pc_type sor"),
    CASE("GAMG", system_solve, GAMG),
    CASE("exact preconditioner", system_solve, "-pc_type redundant", .unseen_faults = true),
    CASE("absolute tolerance", system_solve, JACOBI "-ksp_rtol 0 -ksp_atol 1e-8"),
    CASE("iteration limit", system_solve, JACOBI "-ksp_max_it 11",
         .answers_hold = UNDER_REPLICATION),
    CASE("divergence tolerance", system_solve, "-pc_type none -ksp_divtol 1.01",
         .answers_hold = UNDER_REPLICATION, .unseen_faults = true),
    CASE("nonzero guess", solve_from_guess, JACOBI),
    CASE("Knoll's guess", system_solve, JACOBI "-ksp_knoll"),
    CASE("tolerance relative to the guess", solve_from_guess,
         JACOBI "-ksp_converged_use_initial_residual_norm"),
    CASE("zero right-hand side", solve_zero, JACOBI, .unseen_faults = true),
    CASE("NaN in the right-hand side", solve_nan, JACOBI, .unseen_faults = true),
    CASE("indefinite matrix", solve_indefinite, JACOBI, .answers_hold = UNDER_REPLICATION,
         .unseen_faults = true),
    CASE("null space", solve_singular, JACOBI),
    CASE("transposed solve", solve_transposed, JACOBI),
    CASE("solve in place", solve_in_place, JACOBI),
    CASE("block of right-hand sides", solve_block, JACOBI),
    CASE("matrix-free operator", solve_matrix_free, JACOBI),
    CASE("changing systems with Jacobi", solve_changing_systems, JACOBI),
    CASE("changing systems with ICC", solve_changing_systems, "-pc_type bjacobi -sub_pc_type icc"),
    CASE("option prefix", solve_two_prefixed, "-heat_pc_type jacobi", .prefix = "heat_"),
    CASE("subcommunicators", solve_on_subcommunicators, JACOBI),
    CASE("error if not converged", solve_with_error, JACOBI "-ksp_error_if_not_converged"),
    CASE("monitor and true residuals", watch_monitor, JACOBI),
    CASE("eigenvalue estimates", watch_spectrum, JACOBI),
    CASE("custom test on the count", stop_by_count, JACOBI, .answers_hold = UNDER_REPLICATION),
    CASE("custom test on the solution", stop_by_error, JACOBI),
    CASE("inside SNES", inside_snes, JACOBI),
    CASE("inside inexact Newton", inside_snes, JACOBI "-snes_ksp_ew -snes_rtol 1e-10"),
    CASE("inside matrix-free Newton", inside_snes, JACOBI "-snes_mf_operator -ksp_rtol 1e-4",
         .inexact = true),
    CASE("inside TS", inside_ts,
         JACOBI "-ts_type beuler -ts_max_time 0.3 -ts_exact_final_time matchstep"),
    CASE("inside fieldsplit", inside_fieldsplit, SPLIT "-fieldsplit_1_pc_type jacobi",
         .prefix = "fieldsplit_1_"),
    CASE("on a Schur complement", inside_fieldsplit,
         SCHUR "-fieldsplit_0_ksp_type preonly -fieldsplit_0_pc_type redundant",
         .prefix = "fieldsplit_1_"),
    CASE("on an inexact Schur complement", inside_fieldsplit, SCHUR "-fieldsplit_0_ksp_rtol 1e-12",
         .prefix = "fieldsplit_1_", .inexact = true),
    CASE("as a multigrid smoother", inside_multigrid, FLEXIBLE GAMG, .prefix = "mg_levels_"),
    CASE("as a coarse solver", system_solve,
         FLEXIBLE GAMG "-mg_coarse_pc_type jacobi -mg_coarse_ksp_norm_type unpreconditioned "
                       "-mg_coarse_ksp_rtol 1e-10",
         .prefix = "mg_coarse_", .unseen_faults = true),
    CASE("estimating for Chebyshev", system_solve,
         JACOBI "-ksp_type chebyshev -ksp_chebyshev_esteig 0.9,0,0,1.1 -esteig_ksp_max_it 40",
         .prefix = "esteig_", .unseen_faults = true),
    CASE("as a preconditioner", inside_pcksp,
         FLEXIBLE "-pc_type ksp -ksp_pc_type jacobi -ksp_ksp_max_it 5", .prefix = "ksp_"),
};

typedef struct {
  const char *type, *mode; /* a mode comes with flips */
  Holds level;
  bool single_reduction;
} Solver;

static const Solver REFERENCE = {KSPCG, NULL, WITHOUT_FAULTS, false};
static const Solver SOLVERS[] = {{KSPRPCG, NULL, WITHOUT_FAULTS, false},
                                 {KSPRPCG, "replicate", UNDER_REPLICATION, false},
                                 {KSPRPCG, "partial", ALWAYS, false},
                                 {KSPRPCG, NULL, WITHOUT_FAULTS, true},
                                 {KSPRPCG, "partial", ALWAYS, true}};

static PetscErrorCode set_option(const Case *which, const char *name, const char *value) {
  char option[128];
  PetscFunctionBeginUser;
  snprintf(option, sizeof option, "-%s%s", which->prefix ? which->prefix : "", name);
  PetscCall(PetscOptionsSetValue(NULL, option, value));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode run(const Case *which, const Solver *solver, Outcome *outcome) {
  System system;
  Mat A;
  PetscInt unused;
  PetscFunctionBeginUser;
  *outcome = (Outcome){.answers_hold = which->answers_hold};
  PetscCall(PetscOptionsClear(NULL));
  PetscCall(PetscOptionsInsertString(NULL, which->options));
  PetscCall(set_option(which, "ksp_type", solver->type));
  if (solver->single_reduction) PetscCall(set_option(which, "ksp_cg_single_reduction", "true"));
  /* Timed costs would make the plans, and so the replays, depend on the machine's load. */
  if (solver != &REFERENCE) PetscCall(set_option(which, "ksp_rpcg_costs", "1,1,2"));
  if (solver->mode) {
    PetscCall(set_option(which, "ksp_rpcg_mode", solver->mode));
    PetscCall(set_option(which, "ksp_rpcg_inject_rate", "0.03"));
    /* The top bit of an exponent, early enough for the shortest solve. */
    PetscCall(set_option(which, "ksp_rpcg_inject_at", "1:spmv_out:3:62"));
  }
  PetscCall(diffusion_matrix(PETSC_COMM_WORLD, SIDE, 0.2, &A));
  PetscCall(system_create(A, NULL, &system));
  PetscCall(which->use(&system, outcome));
  PetscCall(system_destroy(&system));

  PetscCall(PetscOptionsAllUsed(NULL, &unused));
  if (unused) PetscCall(PetscOptionsLeft(NULL));
  PetscCheck(!unused, PETSC_COMM_SELF, PETSC_ERR_PLIB, "An option did not reach its solver");
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode count_failures(const Case *which, int *failures) {
  static Outcome expected, actual;
  PetscFunctionBeginUser;
  PetscCall(run(which, &REFERENCE, &expected));
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(SOLVERS); i++) {
    const Solver *solver = &SOLVERS[i];
    int differences;
    PetscCall(run(which, solver, &actual));
    const Holds level = which->inexact && solver->level == WITHOUT_FAULTS ? ALWAYS : solver->level;
    PetscCall(outcome_compare(&expected, &actual, level, &differences));
    if (solver->mode && !actual.faults && !which->unseen_faults) differences++;
    if (differences)
      fprintf(stderr, "%s differs in mode %s%s, after %d faults\n", which->name,
              solver->mode ? solver->mode : "auto",
              solver->single_reduction ? " with one reduction" : "", (int)actual.faults);
    *failures += differences;
    PetscCall(outcome_destroy(&actual));
  }
  PetscCall(outcome_destroy(&expected));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static void rpcg_behaves_as_cg(void **state) {
  int failures = 0;
  assert_int_equal(count_failures(*state, &failures), PETSC_SUCCESS);
  assert_int_equal(failures, 0);
}

int main(int argc, char **argv) {
  struct CMUnitTest tests[PETSC_STATIC_ARRAY_LENGTH(CASES)];
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(CASES); i++)
    tests[i] = (struct CMUnitTest){
        .name = CASES[i].name, .test_func = rpcg_behaves_as_cg, .initial_state = (void *)&CASES[i]};
  if (argc > 1) cmocka_set_test_filter(argv[1]);

  PetscCall(PetscOptionsSetValue(NULL, "-malloc_debug", NULL));
  PetscCall(PetscInitializeNoArguments());
  PetscCall(RpcgInitializePackage());
  const int failed = cmocka_run_group_tests(tests, NULL, NULL);
  /* CTest fails the test if this lists anything. */
  PetscCall(PetscOptionsSetValue(NULL, "-malloc_dump", NULL));
  PetscCall(PetscFinalize());
  return failed;
}
