/* A program whose first rank dies in `finish`, after its last communication and before it prints.
 */
#include <rpcg_survive.h>
#include <signal.h>

#include "problems/problem.h"

static PetscErrorCode build(MPI_Comm comm, RpcgProblem *problem, PETSC_UNUSED void *context) {
  PetscCall(problem_load_matrix(comm, "poisson2d:8", &problem->A));
  PetscCall(MatCreateVecs(problem->A, NULL, &problem->b));
  return problem_default_rhs(problem->A, problem->b);
}

static PetscErrorCode finish(MPI_Comm comm, const RpcgProblem *problem,
                             PETSC_UNUSED void *context) {
  PetscReal norm;
  int rank;
  PetscCall(VecNorm(problem->x, NORM_2, &norm));
  PetscCallMPI(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  if (rank == 0) PetscCall(PetscSleep(0.1)); /* so that the others are through */
  if (rank == 0) raise(SIGKILL);
  return PetscPrintf(comm, "norm %.2f\n", norm);
}

int main(int argc, char **argv) {
  PetscCall(RpcgSurviveInitialize(&argc, &argv));
  PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
  PetscCall(RpcgSurviveSolve(MPI_COMM_WORLD, 0, 0, build, finish, NULL));
  PetscCall(PetscFinalize());
  return MPI_Finalize();
}
