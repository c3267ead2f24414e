/* What rpcg solve says of a finished solve. Both functions are collective. */
#ifndef RPCG_CLI_SOLVE_OUTPUT_H
#define RPCG_CLI_SOLVE_OUTPUT_H

#include <rpcg_survive.h>

/* The names as the user gave them. */
typedef struct {
  const char *matrix, *rhs, *guess, *solution, *report; /* all but the first may be NULL */
} SolveRequest;

typedef struct {
  KSPConvergedReason reason;
  PetscInt iterations;
  PetscReal residual; /* relative, and recomputed from x whatever the solver */
  PetscBool is_rpcg;
  double load_seconds, setup_seconds, solve_seconds;
} SolveOutcome;

PetscErrorCode solve_print_summary(MPI_Comm comm, const SolveRequest *request,
                                   const RpcgProblem *problem, const SolveOutcome *outcome);
PetscErrorCode solve_write_report(MPI_Comm comm, const SolveRequest *request,
                                  const RpcgProblem *problem, const SolveOutcome *outcome);

#endif
