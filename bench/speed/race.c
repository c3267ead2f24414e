/* Times whole solves of one problem by several solvers in turn, and writes every time as JSON.
   race.py and simulation.py start it and do the statistics. Other PETSc options reach every solver.
 */
#include "race.h"
#include "race_resources.h"

#include "problems/problem.h"
#include "store/file.h"

#include <string.h>

static const Solver solvers[] = {
    {.name = "cg", .type = KSPCG, .storage = MATAIJ},
    {.name = "sbaij", .type = KSPCG, .storage = MATSBAIJ},
    {.name = "sell", .type = KSPCG, .storage = MATSELL},
    {.name = "sellcuda", .type = KSPCG, .storage = "sellcuda"},
    {.name = "pipecg", .type = KSPPIPECG, .storage = MATAIJ},
    {.name = "rpcg", .type = KSPRPCG, .storage = MATAIJ},
    {.name = "single", .type = KSPRPCG, .storage = MATAIJ, .single_reduction = PETSC_TRUE},
    {.name = "unprotected", .type = KSPRPCG, .storage = MATAIJ, .mode = RPCG_MODE_NONE},
    {.name = "general", .type = KSPRPCG, .storage = MATAIJ, .path = RPCG_PATH_GENERAL},
    {.name = "faults", .type = KSPRPCG, .storage = MATAIJ, .faults = PETSC_TRUE}};
enum {
  SOLVERS = PETSC_STATIC_ARRAY_LENGTH(solvers),
  MAX_ITERATIONS = 1000000,
  SPARE_ITERATIONS = 100
};

_Static_assert((int)SOLVERS <= (int)MOST_ENTRANTS, "every solver can enter");

static PetscErrorCode find_solver(const char *name, const Solver **solver) {
  PetscFunctionBegin;
  for (*solver = solvers; *solver < solvers + SOLVERS; ++*solver)
    if (strcmp(name, (*solver)->name) == 0) PetscFunctionReturn(PETSC_SUCCESS);
  SETERRQ(PETSC_COMM_WORLD, PETSC_ERR_USER_INPUT, "There is no solver named %s", name);
}

static PetscErrorCode read_scenarios(Race *race) {
  PetscInt count = SCENARIOS, scenario = 0;
  PetscBool known = PETSC_FALSE;
  char *names[SCENARIOS];
  PetscFunctionBegin;
  PetscCall(PetscOptionsGetStringArray(NULL, NULL, "-scenarios", names, &count, NULL));
  race->scenarios[SCENARIO_FIRST] = count == 0 ? PETSC_TRUE : PETSC_FALSE;
  for (PetscInt i = 0; i < count; i++) {
    PetscCall(PetscEListFind(SCENARIOS, scenario_names, names[i], &scenario, &known));
    PetscCheck(known, PETSC_COMM_WORLD, PETSC_ERR_USER_INPUT, "There is no scenario named %s",
               names[i]);
    race->scenarios[scenario] = PETSC_TRUE;
    PetscCall(PetscFree(names[i]));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode read_options(Race *race) {
  char *names[SOLVERS];
  PetscFunctionBegin;
  PetscCall(PetscOptionsGetString(NULL, NULL, "-problem", race->problem, PETSC_MAX_PATH_LEN, NULL));
  PetscCall(PetscOptionsGetString(NULL, NULL, "-output", race->output, PETSC_MAX_PATH_LEN, NULL));
  PetscCall(PetscOptionsGetInt(NULL, NULL, "-rounds", &race->rounds, NULL));
  PetscCall(PetscOptionsGetReal(NULL, NULL, "-seconds", &race->seconds, NULL));
  PetscCall(PetscOptionsGetReal(NULL, NULL, "-most_seconds", &race->most_seconds, NULL));
  PetscCall(PetscOptionsGetReal(NULL, NULL, "-fault_rate", &race->fault_rate, NULL));
  PetscCall(PetscOptionsGetBool(NULL, NULL, "-vary", &race->vary, NULL));
  PetscCall(PetscOptionsGetReal(NULL, NULL, "-step", &race->step, NULL));
  PetscCall(PetscOptionsGetBool(NULL, NULL, "-memory", &race->memory, NULL));
  PetscCall(PetscOptionsGetBool(NULL, NULL, "-neumann", &race->neumann, NULL));
  PetscCall(PetscOptionsGetInt(NULL, NULL, "-side", &race->side, NULL));
  PetscCall(read_scenarios(race));
  race->entrant_count = SOLVERS;
  PetscCall(PetscOptionsGetStringArray(NULL, NULL, "-solvers", names, &race->entrant_count, NULL));
  PetscCheck(race->entrant_count && *race->problem && *race->output, PETSC_COMM_WORLD,
             PETSC_ERR_USER_INPUT, "Start this program through bench/speed/race.py");
  for (PetscInt i = 0; i < race->entrant_count; i++) {
    PetscCall(find_solver(names[i], &race->entrants[i]));
    PetscCall(PetscFree(names[i]));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Makes each row sum to 0, as in a pressure solve. Only later solves suit such a matrix. */
static PetscErrorCode free_boundary(Race *race) {
  MatNullSpace constants = NULL;
  PetscFunctionBegin;
  PetscCall(VecAXPBY(race->r, -1, 0, race->b));
  PetscCall(MatDiagonalSet(race->A, race->r, ADD_VALUES));
  PetscCall(MatNullSpaceCreate(PETSC_COMM_WORLD, PETSC_TRUE, 0, NULL, &constants));
  PetscCall(MatSetNullSpace(race->A, constants));
  PetscFunctionReturn(MatNullSpaceDestroy(&constants));
}

/* b = A·1. With -vary, A ← DAD and b ← Db for a random D near I: no two rows then have the same
   values, while Jacobi's iteration is that of the original but for the scaling. */
static PetscErrorCode build_system(Race *race) {
  PetscFunctionBegin;
  PetscCall(problem_load_matrix(PETSC_COMM_WORLD, race->problem, &race->A));
  PetscCall(MatCreateVecs(race->A, &race->x, &race->b));
  PetscCall(VecDuplicate(race->b, &race->r));
  PetscCall(VecSet(race->x, 1));
  PetscCall(MatMult(race->A, race->x, race->b));
  if (race->vary) {
    PetscCall(VecSetRandom(race->r, NULL));
    PetscCall(VecAXPY(race->x, 0.1, race->r));
    PetscCall(MatDiagonalScale(race->A, race->x, race->x));
    PetscCall(VecPointwiseMult(race->b, race->x, race->b));
  }
  PetscFunctionReturn(race->neumann ? free_boundary(race)
                                    : MatSetOption(race->A, MAT_SPD, PETSC_TRUE));
}

static PetscErrorCode describe_result(const Race *race, const Solver *solver, KSP ksp,
                                      json_t **result) {
  PetscReal residual = 0, b_norm = 0;
  PetscInt iterations = 0;
  PetscInt64 faults = 0;
  KSPConvergedReason reason = KSP_CONVERGED_ITERATING;
  PetscFunctionBegin;
  PetscCall(MatResidual(race->A, race->b, race->x, race->r));
  PetscCall(VecNorm(race->r, NORM_2, &residual));
  PetscCall(VecNorm(race->b, NORM_2, &b_norm));
  PetscCall(KSPGetIterationNumber(ksp, &iterations));
  PetscCall(KSPGetConvergedReason(ksp, &reason));
  if (solver->faults) PetscCall(KSPRpcgGetCount(ksp, RPCG_COUNT_FAULTS_INJECTED, &faults));
  *result = json_pack("{ss ss sb sI sI so}", "scenario", scenario_names[SCENARIO_FIRST], "solver",
                      solver->name, "converged", reason > 0, "iterations", (json_int_t)iterations,
                      "faults", (json_int_t)faults, "true_relative_residual",
                      json_number_or_null(residual / b_norm));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The solver gets a new matrix in its own storage, so nothing is left from an earlier solve. */
static PetscErrorCode time_solve(Race *race, const Solver *solver, PetscInt round) {
  Mat A = NULL;
  KSP ksp = NULL;
  json_t *result = NULL;
  double resident = 0, peak = 0, start = 0, end = 0;
  PetscFunctionBegin;
  PetscCall(race_copy_matrix(race, solver, &A));
  PetscCall(resources_reset_memory(&resident));
  PetscCall(race_read_clock(race->b, race->x, &start));
  PetscCall(race_create_solver(race, solver, A, KSP_NORM_UNPRECONDITIONED, round + 1, &ksp));
  PetscCall(KSPSolve(ksp, race->b, race->x));
  PetscCall(race_read_clock(race->b, race->x, &end));
  PetscCall(resources_peak_memory(&peak));
  PetscCall(describe_result(race, solver, ksp, &result));
  json_object_set_new(result, "seconds", json_real(end - start));
  json_object_set_new(result, "peak_bytes", json_real(peak - resident));
  json_array_append_new(race->solves, result);
  if (json_array_size(race->solves) == 1) { /* KSPPIPECG can stagnate, and would never end */
    PetscCall(KSPGetIterationNumber(ksp, &race->max_iterations));
    race->max_iterations = 2 * race->max_iterations + SPARE_ITERATIONS;
  }
  PetscCall(KSPDestroy(&ksp));
  PetscCall(MatDestroy(&A));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode race_first_solves(Race *race) {
  const double start = MPI_Wtime();
  PetscBool goes_on = PETSC_TRUE;
  PetscFunctionBegin;
  for (PetscInt round = 0; goes_on; round++) {
    for (PetscInt i = 0; i < race->entrant_count; i++)
      PetscCall(time_solve(race, race->entrants[race_entrant(race, round, i)], round));
    PetscCall(race_goes_on(race, round + 1, start, &goes_on));
  }
  race->max_iterations = MAX_ITERATIONS;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode write_results(const Race *race, json_t *usage) {
  Traffic traffic;
  MatInfo info;
  PetscInt n = 0;
  int rank = 0;
  PetscFunctionBegin;
  PetscCall(resources_traffic(race->A, &traffic));
  PetscCall(MatGetSize(race->A, &n, NULL));
  PetscCall(MatGetInfo(race->A, MAT_GLOBAL_SUM, &info));
  PetscCallMPI(MPI_Comm_rank(PETSC_COMM_WORLD, &rank));
  json_t *document =
      json_pack("{sI sI sf sf sf so so}", "n", (json_int_t)n, "nonzeros", (json_int_t)info.nz_used,
                "copy_bytes", traffic.copy_bytes, "iteration_bytes", traffic.iteration_bytes,
                "streaming_limit", traffic.streaming_limit, "solves", race->solves, "usage", usage);
  const int error = rank == 0 ? output_json(race->output, document) : 0;
  json_decref(document);
  PetscCheck(!error, PETSC_COMM_SELF, PETSC_ERR_FILE_WRITE, "Cannot write %s: %s", race->output,
             strerror(error));
  PetscFunctionReturn(PETSC_SUCCESS);
}

int main(int argc, char **argv) {
  Race race = {.rounds = 1, .most_seconds = INFINITY, .step = 1, .max_iterations = MAX_ITERATIONS};
  PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
  PetscCall(RpcgInitializePackage());
  PetscCall(read_options(&race));
  PetscCall(build_system(&race));
  race.solves = json_array();
  json_t *usage = json_array();
  if (race.scenarios[SCENARIO_FIRST]) PetscCall(race_first_solves(&race));
  PetscCall(race.memory ? race_memory(&race, usage) : race_sequences(&race, usage));
  PetscCall(write_results(&race, usage));
  PetscCall(MatDestroy(&race.A));
  PetscCall(VecDestroy(&race.b));
  PetscCall(VecDestroy(&race.x));
  PetscCall(VecDestroy(&race.r));
  PetscCall(PetscFinalize());
  return 0;
}
