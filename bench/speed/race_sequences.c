/* The race's scenarios in which a solver keeps its KSP for a sequence of solves. */
#include "race.h"
#include "race_resources.h"

#include "model/random.h"
#include "store/file.h"

/* A turn is as many solves as take the first solver this long, so that a small problem is solved
   from the cache, as it is in a simulation, and not after another solver has displaced it. */
static const double TURN_SECONDS = 0.03;
enum { MOST_SOLVES_A_TURN = 200 };
/* The source turns by this angle in each step, and the Newton matrix has a Δt that swings so far.
 */
static const double SOURCE_ANGLE = 0.1, NEWTON_SWING = 0.1;
/* Before the clock starts. Those of the time steps leave the start from u = 0 behind. */
static const int untimed_solves[SCENARIOS] = {
    [SCENARIO_LATER] = 2, [SCENARIO_STEPS] = 3, [SCENARIO_CONVERGED] = 2};

/* One solver's own system. The sequence is the same for every solver. */
typedef struct {
  Mat A;
  Vec b, x;
  KSP ksp;
  PetscInt position; /* the right-hand sides so far */
} Sequence;

typedef struct {
  double seconds, iterations; /* summed over the solves */
  PetscBool converged;        /* all did */
} Turn;

/* v ← v + weight·u, for a u that is uniform on [0, 1) and the same on any number of ranks. */
static PetscErrorCode add_random(Vec v, double weight, PetscInt which) {
  PetscInt first = 0, end = 0;
  double *values = NULL;
  PetscFunctionBegin;
  PetscCall(VecGetOwnershipRange(v, &first, &end));
  PetscCall(VecGetArray(v, &values));
  for (PetscInt row = first; row < end; row++)
    values[row - first] += weight * random_uniform(0, (uint64_t)which, (uint64_t)row);
  PetscCall(VecRestoreArray(v, &values));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode touch(Vec v) {
  double *values = NULL;
  PetscFunctionBegin;
  PetscCall(VecGetArray(v, &values));
  PetscCall(VecRestoreArray(v, &values));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A ← I + factor·(A − identity·I) */
static PetscErrorCode scale_stiffness(Mat A, double identity, double factor) {
  PetscFunctionBegin;
  PetscCall(MatScale(A, factor));
  PetscCall(MatShift(A, 1 - factor * identity));
  PetscCall(MatSetOption(A, MAT_SPD, PETSC_TRUE));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode find_dt(const Race *race, double *dt) {
  PetscInt rows = 0;
  PetscFunctionBegin;
  PetscCall(MatGetTrace(race->A, dt));
  PetscCall(MatGetSize(race->A, &rows, NULL));
  *dt = race->step * (double)rows / *dt;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* With dt = 0, the matrix is the problem's and every solve starts from zero. */
static PetscErrorCode sequence_create(const Race *race, const Solver *solver, double dt,
                                      Sequence *sequence) {
  PetscFunctionBegin;
  *sequence = (Sequence){0};
  PetscCall(race_copy_matrix(race, solver, &sequence->A));
  if (dt > 0) PetscCall(scale_stiffness(sequence->A, 0, dt));
  PetscCall(MatCreateVecs(sequence->A, &sequence->x, &sequence->b));
  PetscCall(VecSet(sequence->x, 0));
  PetscCall(VecSet(sequence->b, 0));
  PetscCall(race_create_solver(race, solver, sequence->A,
                               dt > 0 ? KSP_NORM_DEFAULT : KSP_NORM_UNPRECONDITIONED, 1,
                               &sequence->ksp));
  PetscCall(KSPSetInitialGuessNonzero(sequence->ksp, dt > 0 ? PETSC_TRUE : PETSC_FALSE));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode sequence_destroy(Sequence *sequence) {
  PetscFunctionBegin;
  PetscCall(KSPDestroy(&sequence->ksp));
  PetscCall(MatDestroy(&sequence->A));
  PetscCall(VecDestroy(&sequence->b));
  PetscCall(VecDestroy(&sequence->x));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* What the program does between two solves. */
static PetscErrorCode pose_next(const Race *race, Scenario scenario, Sequence *sequence) {
  PetscFunctionBegin;
  if (scenario == SCENARIO_CONVERGED) { /* the same values, but PETSc sees them written anew */
    PetscCall(touch(sequence->b));
    PetscCall(touch(sequence->x));
    PetscFunctionReturn(PETSC_SUCCESS);
  }
  const PetscInt position = sequence->position++;
  if (scenario == SCENARIO_LATER) {
    PetscCall(VecSet(race->x, 0));
    PetscCall(add_random(race->x, 1, position));
    PetscCall(MatMult(sequence->A, race->x, sequence->b));
    PetscFunctionReturn(PETSC_SUCCESS);
  }
  if (scenario == SCENARIO_NEWTON) {
    const double factor = position % 2 ? 1 + NEWTON_SWING : 1 / (1 + NEWTON_SWING);
    PetscCall(scale_stiffness(sequence->A, 1, factor));
  }
  PetscCall(VecCopy(sequence->x, sequence->b)); /* b = uₙ + cos(θn)·f + sin(θn)·g */
  PetscCall(add_random(sequence->b, cos(SOURCE_ANGLE * (double)position), 0));
  PetscCall(add_random(sequence->b, sin(SOURCE_ANGLE * (double)position), 1));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The clock sees KSPSolve() alone, with any set-up that it does. */
static PetscErrorCode solve_once(Sequence *sequence, Turn *turn) {
  KSPConvergedReason reason = KSP_CONVERGED_ITERATING;
  PetscInt iterations = 0;
  double start = 0, end = 0;
  PetscFunctionBegin;
  PetscCall(race_read_clock(sequence->b, sequence->x, &start));
  PetscCall(KSPSolve(sequence->ksp, sequence->b, sequence->x));
  PetscCall(race_read_clock(sequence->b, sequence->x, &end));
  turn->seconds += end - start;
  PetscCall(KSPGetConvergedReason(sequence->ksp, &reason));
  PetscCall(KSPGetIterationNumber(sequence->ksp, &iterations));
  turn->iterations += (double)iterations;
  if (reason <= 0) turn->converged = PETSC_FALSE;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode take_turn(const Race *race, Scenario scenario, Sequence *sequence, int solves,
                                Turn *turn) {
  PetscFunctionBegin;
  *turn = (Turn){.converged = PETSC_TRUE};
  for (int i = 0; i < solves; i++) {
    PetscCall(pose_next(race, scenario, sequence));
    PetscCall(solve_once(sequence, turn));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Of a vector as a residual, in the norm that the solver tests. Uses race->x. */
static PetscErrorCode tested_norm(const Race *race, KSP ksp, Vec vector, double *norm) {
  KSPNormType type = KSP_NORM_DEFAULT;
  PC pc = NULL;
  PetscFunctionBegin;
  PetscCall(KSPGetNormType(ksp, &type));
  PetscCall(KSPGetPC(ksp, &pc));
  if (type != KSP_NORM_UNPRECONDITIONED) PetscCall(PCApply(pc, vector, race->x));
  PetscCall(VecDot(type == KSP_NORM_PRECONDITIONED ? race->x : vector,
                   type == KSP_NORM_UNPRECONDITIONED ? vector : race->x, norm));
  *norm = sqrt(fabs(*norm));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The residual is that of the turn's last solve. */
static PetscErrorCode record(Race *race, Scenario scenario, const Solver *solver,
                             const Sequence *sequence, int solves, const Turn *turn) {
  double residual = NAN, rhs = 1;
  PetscFunctionBegin;
  if (turn->converged) {
    PetscCall(MatResidual(sequence->A, sequence->b, sequence->x, race->r));
    PetscCall(tested_norm(race, sequence->ksp, race->r, &residual));
    PetscCall(tested_norm(race, sequence->ksp, sequence->b, &rhs));
  }
  json_array_append_new(race->solves,
                        json_pack("{ss ss si sb sf sf so}", "scenario", scenario_names[scenario],
                                  "solver", solver->name, "solves", solves, "converged",
                                  (int)turn->converged, "seconds", turn->seconds / solves,
                                  "iterations", turn->iterations / solves, "true_relative_residual",
                                  json_number_or_null(residual / rhs)));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* `seconds` gets the time of the last. */
static PetscErrorCode warm_up(const Race *race, Scenario scenario, Sequence *sequence,
                              double *seconds) {
  Turn turn;
  PetscFunctionBegin;
  for (int i = 0; i < untimed_solves[scenario]; i++) {
    PetscCall(take_turn(race, scenario, sequence, 1, &turn));
    *seconds = turn.seconds;
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode run_rounds(Race *race, Scenario scenario, Sequence sequences[],
                                 double seconds_a_solve) {
  int solves = (int)PetscClipInterval(TURN_SECONDS / seconds_a_solve, 1, MOST_SOLVES_A_TURN);
  const double start = MPI_Wtime();
  PetscBool goes_on = PETSC_TRUE;
  Turn turn;
  PetscFunctionBegin;
  PetscCallMPI(MPI_Bcast(&solves, 1, MPI_INT, 0, PETSC_COMM_WORLD));
  for (PetscInt round = 0; goes_on; round++) {
    for (PetscInt i = 0; i < race->entrant_count; i++) {
      const PetscInt who = race_entrant(race, round, i);
      PetscCall(take_turn(race, scenario, &sequences[who], solves, &turn));
      PetscCall(record(race, scenario, race->entrants[who], &sequences[who], solves, &turn));
    }
    PetscCall(race_goes_on(race, round + 1, start, &goes_on));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

static json_t *usage_of(json_t *usage, Scenario scenario, const Solver *solver) {
  json_t *entry =
      json_pack("{ss ss}", "scenario", scenario_names[scenario], "solver", solver->name);
  json_array_append_new(usage, entry);
  return entry;
}

static PetscErrorCode add_cycle_traffic(KSP ksp, json_t *entry) {
  CycleTraffic traffic = {0};
  Mat A = NULL;
  PC pc = NULL;
  PetscFunctionBegin;
  PetscCall(KSPGetOperators(ksp, &A, NULL));
  PetscCall(KSPGetPC(ksp, &pc));
  PetscCall(resources_cycle_traffic(A, pc, &traffic));
  if (traffic.seconds == 0) PetscFunctionReturn(PETSC_SUCCESS);
  json_object_set_new(entry, "cycle_speed", json_real(traffic.application_bytes / traffic.seconds));
  json_object_set_new(entry, "streaming_limit", json_real(traffic.streaming_limit));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Over two solves, since a solver may allocate more in its second. */
PetscErrorCode race_memory(Race *race, json_t *usage) {
  double seconds = 0, without_copy = 0, with_copy = 0, peak = 0;
  Sequence sequence;
  PetscFunctionBegin;
  PetscCall(resources_reset_memory(&without_copy));
  PetscCall(sequence_create(race, race->entrants[0], 0, &sequence));
  PetscCall(resources_reset_memory(&with_copy));
  PetscCall(warm_up(race, SCENARIO_LATER, &sequence, &seconds));
  PetscCall(resources_peak_memory(&peak));
  json_t *entry = usage_of(usage, SCENARIO_LATER, race->entrants[0]);
  json_object_set_new(entry, "peak_bytes", json_real(peak - with_copy + without_copy));
  if (strcmp(race->entrants[0]->name, "rpcg") == 0)
    PetscCall(add_cycle_traffic(sequence.ksp, entry));
  PetscCall(sequence_destroy(&sequence));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode race_later_solves(Race *race, Sequence sequences[]) {
  double seconds[MOST_ENTRANTS] = {0};
  PetscFunctionBegin;
  for (PetscInt i = 0; i < race->entrant_count; i++) {
    PetscCall(sequence_create(race, race->entrants[i], 0, &sequences[i]));
    PetscCall(warm_up(race, SCENARIO_LATER, &sequences[i], &seconds[i]));
  }
  PetscCall(run_rounds(race, SCENARIO_LATER, sequences, seconds[0]));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode race_time_steps(Race *race, Sequence sequences[]) {
  double seconds[MOST_ENTRANTS] = {0}, dt = 0;
  PetscFunctionBegin;
  PetscCall(find_dt(race, &dt));
  for (PetscInt i = 0; i < race->entrant_count; i++)
    PetscCall(sequence_create(race, race->entrants[i], dt, &sequences[i]));
  for (Scenario scenario = SCENARIO_STEPS; scenario < SCENARIOS; scenario++) {
    if (scenario != SCENARIO_STEPS && !race->scenarios[scenario]) continue;
    seconds[0] = INFINITY;
    for (PetscInt i = 0; i < race->entrant_count; i++)
      PetscCall(warm_up(race, scenario, &sequences[i], &seconds[i]));
    if (race->scenarios[scenario]) PetscCall(run_rounds(race, scenario, sequences, seconds[0]));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode logged_calls(const char *name, int *count) {
  PetscLogEvent event = 0;
  PetscEventPerfInfo info;
  PetscFunctionBegin;
  PetscCall(PetscLogEventGetId(name, &event));
  PetscCall(PetscLogEventGetPerfInfo(PETSC_DETERMINE, event, &info));
  *count = info.count;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* In one more solve, after one that leaves the scenario before it behind. */
static PetscErrorCode count_calls(const Race *race, Scenario scenario, Sequence *sequence,
                                  json_t *entry) {
  static const char *const events[] = {"PCApply", "MatMult"};
  int before[2] = {0}, after = 0;
  Turn turn;
  PetscFunctionBegin;
  PetscCall(take_turn(race, scenario, sequence, scenario != SCENARIO_LATER, &turn));
  PetscCall(pose_next(race, scenario, sequence));
  for (int i = 0; i < 2; i++) PetscCall(logged_calls(events[i], &before[i]));
  PetscCall(solve_once(sequence, &turn));
  for (int i = 0; i < 2; i++) {
    PetscCall(logged_calls(events[i], &after));
    json_object_set_new(entry, events[i], json_integer(after - before[i]));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode race_sequences(Race *race, json_t *usage) {
  const PetscBool *wanted = race->scenarios;
  Sequence later[MOST_ENTRANTS] = {0}, steps[MOST_ENTRANTS] = {0};
  PetscFunctionBegin;
  if (wanted[SCENARIO_LATER]) PetscCall(race_later_solves(race, later));
  if (wanted[SCENARIO_STEPS] || wanted[SCENARIO_CONVERGED] || wanted[SCENARIO_NEWTON])
    PetscCall(race_time_steps(race, steps));
  PetscCall(PetscLogDefaultBegin()); /* only now, since logging takes time */
  for (PetscInt i = 0; i < race->entrant_count; i++) {
    for (Scenario scenario = SCENARIO_LATER; scenario < SCENARIO_NEWTON; scenario++)
      if (wanted[scenario])
        PetscCall(count_calls(race, scenario, scenario == SCENARIO_LATER ? &later[i] : &steps[i],
                              usage_of(usage, scenario, race->entrants[i])));
    PetscCall(sequence_destroy(&later[i]));
    PetscCall(sequence_destroy(&steps[i]));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}
