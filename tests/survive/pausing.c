/* A program that pauses for -seconds on the rank -on_rank, the -call-th time that it comes to the
   place -pause_in: its preconditioner's setup or apply, its monitor, or the end of its solve. It
   does not pause if an earlier launch has left a restart file. */
#include <rpcg.h>
#include <string.h>
#include <unistd.h>

#include "problems/problem.h"

static char place[16];
static PetscInt call, on_rank;
static PetscReal seconds;

static PetscErrorCode pause_if(const char *here) {
  static PetscInt calls;
  int rank;
  PetscCallMPI(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  if (strcmp(here, place) == 0 && ++calls == call && rank == on_rank)
    PetscCall(PetscSleep(seconds));
  return 0;
}

static PetscErrorCode set_up(PETSC_UNUSED PC pc) {
  return pause_if("setup");
}

static PetscErrorCode apply(PETSC_UNUSED PC pc, Vec r, Vec z) {
  PetscCall(pause_if("apply"));
  return VecCopy(r, z);
}

static PetscErrorCode monitor(PETSC_UNUSED KSP ksp, PETSC_UNUSED PetscInt iteration,
                              PETSC_UNUSED PetscReal norm, PETSC_UNUSED void *context) {
  return pause_if("monitor");
}

int main(int argc, char **argv) {
  KSP ksp;
  PC pc;
  Mat A;
  Vec x, b;
  PetscReal norm;

  PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
  PetscCall(RpcgInitializePackage());
  PetscCall(PetscOptionsGetString(NULL, NULL, "-pause_in", place, sizeof place, NULL));
  if (access("state", F_OK) == 0) place[0] = '\0';
  PetscCall(PetscOptionsGetInt(NULL, NULL, "-call", &call, NULL));
  PetscCall(PetscOptionsGetInt(NULL, NULL, "-on_rank", &on_rank, NULL));
  PetscCall(PetscOptionsGetReal(NULL, NULL, "-seconds", &seconds, NULL));
  PetscCall(problem_load_matrix(PETSC_COMM_WORLD, "poisson2d:40", &A));
  PetscCall(MatCreateVecs(A, &x, &b));
  PetscCall(problem_default_rhs(A, b));
  PetscCall(KSPCreate(PETSC_COMM_WORLD, &ksp));
  PetscCall(KSPSetType(ksp, KSPRPCG));
  PetscCall(KSPSetOperators(ksp, A, A));
  PetscCall(KSPGetPC(ksp, &pc));
  PetscCall(PCSetType(pc, PCSHELL));
  PetscCall(PCShellSetSetUp(pc, set_up));
  PetscCall(PCShellSetApply(pc, apply));
  PetscCall(KSPMonitorSet(ksp, monitor, NULL, NULL));
  PetscCall(KSPSetFromOptions(ksp));
  PetscCall(KSPSolve(ksp, b, x));
  PetscCall(pause_if("end"));
  PetscCall(VecNorm(x, NORM_2, &norm));
  PetscCall(PetscPrintf(PETSC_COMM_WORLD, "norm %.2f\n", norm));
  PetscCall(KSPDestroy(&ksp));
  PetscCall(VecDestroy(&x));
  PetscCall(VecDestroy(&b));
  PetscCall(MatDestroy(&A));
  return PetscFinalize();
}
