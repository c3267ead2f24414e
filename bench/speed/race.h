/* What the parts of the race share. All functions are collective. */
#ifndef RPCG_BENCH_RACE_H
#define RPCG_BENCH_RACE_H

#include <jansson.h>
#include <rpcg.h>

#include "compat/petsc.h"

enum { MOST_ENTRANTS = 10 };

typedef struct {
  const char *name;
  KSPType type;
  MatType storage;
  RpcgMode mode;
  RpcgPath path;
  PetscBool faults, single_reduction;
} Solver;

/* In the order in which they are run. */
typedef enum {
  SCENARIO_FIRST,     /* a new KSP and matrix for each solve */
  SCENARIO_LATER,     /* new right-hand sides on one KSP, from zero */
  SCENARIO_STEPS,     /* backward Euler, from the last solution */
  SCENARIO_CONVERGED, /* the last step again, from its solution */
  SCENARIO_NEWTON,    /* steps, with new values in the matrix for each */
  SCENARIOS
} Scenario;
extern const char *const scenario_names[SCENARIOS];

typedef struct {
  char problem[PETSC_MAX_PATH_LEN], output[PETSC_MAX_PATH_LEN];
  const Solver *entrants[MOST_ENTRANTS];
  PetscBool scenarios[SCENARIOS];
  PetscInt entrant_count, rounds, max_iterations;
  PetscReal seconds, most_seconds; /* for each scenario; the second overrides `rounds` */
  PetscReal fault_rate;
  PetscReal step; /* Δt times the mean of A's diagonal */
  PetscInt side;  /* of the problem's cube of cells, for geometric multigrid; or 0 */
  PetscBool vary, memory, neumann;
  Mat A;
  Vec b, x, r;
  json_t *solves; /* a record for each turn */
} Race;

/* A copy of the race's matrix in the solver's storage, with its null spaces. */
PetscErrorCode race_copy_matrix(const Race *race, const Solver *solver, Mat *A);
PetscErrorCode race_create_solver(const Race *race, const Solver *solver, Mat A, KSPNormType norm,
                                  PetscInt seed, KSP *ksp);
/* Whether to run a round of this number, if the first began at `start`. */
PetscErrorCode race_goes_on(const Race *race, PetscInt round, double start, PetscBool *goes_on);
/* Who has a turn. Each round starts with another solver, so that no place favours one. */
PetscInt race_entrant(const Race *race, PetscInt round, PetscInt turn);

/* Runs the scenarios after the first. `usage` gets each solver's counts of calls. */
PetscErrorCode race_sequences(Race *race, json_t *usage);
/* `usage` gets the first solver's peak of memory. That depends on what the heap has been through,
   so the process must do nothing else. */
PetscErrorCode race_memory(Race *race, json_t *usage);
/* Once all ranks are ready, and a device has both vectors and has done its work. */
PetscErrorCode race_read_clock(Vec b, Vec x, double *seconds);

#endif
