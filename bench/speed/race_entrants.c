/* The solvers' set-up and their order, which are the same in every scenario. */
#include "race.h"

#include <petscdmda.h>
#include <string.h>

static const double TOLERANCE = 1e-8;

const char *const scenario_names[SCENARIOS] = {"first", "later", "steps", "converged", "newton"};

PetscErrorCode race_copy_matrix(const Race *race, const Solver *solver, Mat *A) {
  MatNullSpace modes = NULL;
  PetscFunctionBegin;
  /* With -mat_type, AIJ is that kind of it. */
  const bool same = strcmp(solver->storage, MATAIJ) == 0;
  PetscCall(MatConvert(race->A, same ? MATSAME : solver->storage, MAT_INITIAL_MATRIX, A));
  PetscCall(MatGetNearNullSpace(race->A, &modes));
  PetscCall(MatSetNearNullSpace(*A, modes));
  PetscCall(MatGetNullSpace(race->A, &modes));
  PetscCall(MatSetNullSpace(*A, modes));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The ranks must divide the side, so that each has whole planes of cells. */
static PetscErrorCode give_grid(PetscInt side, KSP ksp) {
  DM grid = NULL;
  PC pc = NULL;
  PetscFunctionBegin;
  PetscCall(DMDACreate3d(PETSC_COMM_WORLD, DM_BOUNDARY_NONE, DM_BOUNDARY_NONE, DM_BOUNDARY_NONE,
                         DMDA_STENCIL_STAR, side, side, side, 1, 1, PETSC_DECIDE, 1, 1, NULL, NULL,
                         NULL, &grid));
  PetscCall(DMDASetInterpolationType(grid, DMDA_Q0));
  PetscCall(DMSetUp(grid));
  PetscCall(KSPGetPC(ksp, &pc));
  PetscCall(PCSetDM(pc, grid));
  PetscFunctionReturn(DMDestroy(&grid));
}

PetscErrorCode race_create_solver(const Race *race, const Solver *solver, Mat A, KSPNormType norm,
                                  PetscInt seed, KSP *ksp) {
  PetscFunctionBegin;
  PetscCall(KSPCreate(PETSC_COMM_WORLD, ksp));
  PetscCall(KSPSetType(*ksp, solver->type));
  PetscCall(KSPSetOperators(*ksp, A, A));
  PetscCall(KSPSetNormType(*ksp, norm));
  PetscCall(KSPSetTolerances(*ksp, TOLERANCE, PETSC_DEFAULT, PETSC_DEFAULT, race->max_iterations));
  PetscCall(KSPRpcgSetMode(*ksp, solver->mode));
  PetscCall(KSPRpcgSetPath(*ksp, solver->path));
  PetscCall(KSPCGUseSingleReduction(*ksp, solver->single_reduction));
  if (solver->faults) {
    PetscCall(KSPRpcgSetInjectRate(*ksp, race->fault_rate));
    PetscCall(KSPRpcgSetInjectSeed(*ksp, seed));
  }
  if (race->side) PetscCall(give_grid(race->side, *ksp));
  PetscCall(KSPSetFromOptions(*ksp));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode race_read_clock(Vec b, Vec x, double *seconds) {
  double unused = 0;
  PetscFunctionBegin;
  if (!HAS_TYPE(b, VECSEQ, VECMPI)) PetscCall(VecDot(b, x, &unused));
  PetscCallMPI(MPI_Barrier(PETSC_COMM_WORLD));
  *seconds = MPI_Wtime();
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode race_goes_on(const Race *race, PetscInt round, double start, PetscBool *goes_on) {
  double elapsed = MPI_Wtime() - start;
  PetscFunctionBegin;
  PetscCallMPI(MPI_Bcast(&elapsed, 1, MPI_DOUBLE, 0, PETSC_COMM_WORLD));
  const int too_few = round < race->rounds && elapsed < race->most_seconds;
  *goes_on = too_few || elapsed < race->seconds ? PETSC_TRUE : PETSC_FALSE;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscInt race_entrant(const Race *race, PetscInt round, PetscInt turn) {
  return (round + turn) % race->entrant_count;
}
