/* PETSc numbers the points of a DMDA rank by rank, so the same grid on another number of ranks is a
   permuted system. States are kept in the grid's natural order. */
#include <petscdmda.h>

#include "ksp/solver.h"

/* NULL if the system is not on such a grid. */
static PetscErrorCode find_grid(const Solver *solver, DM *grid) {
  PetscBool structured;

  PetscFunctionBegin;
  PetscCall(VecGetDM(solver->pcg.x, grid));
  if (!*grid) PetscCall(MatGetDM(solver->system.A, grid));
  PetscCall(PetscObjectTypeCompare((PetscObject)*grid, DMDA, &structured));
  if (!structured) *grid = NULL;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode ordering_share(const Solver *solver, RowRange *share) {
  PetscLayout layout;

  PetscFunctionBegin;
  PetscCall(VecGetLayout(solver->pcg.x, &layout));
  *share = (RowRange){.rows = layout->N, .first = layout->rstart, .count = layout->n};
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode ordering_differs(const Solver *solver, bool *differs) {
  DM grid;

  PetscFunctionBegin;
  PetscCall(find_grid(solver, &grid));
  *differs = grid != NULL;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode reorder(DM grid, Direction direction, Vec from, Vec to) {
  PetscFunctionBegin;
  if (direction == TO_STATE) {
    PetscCall(DMDAGlobalToNaturalBegin(grid, from, INSERT_VALUES, to));
    PetscCall(DMDAGlobalToNaturalEnd(grid, from, INSERT_VALUES, to));
  } else {
    PetscCall(DMDANaturalToGlobalBegin(grid, from, INSERT_VALUES, to));
    PetscCall(DMDANaturalToGlobalEnd(grid, from, INSERT_VALUES, to));
  }
  PetscCall(VecCopy(to, from));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode ordering_apply(const Solver *solver, Direction direction, int count,
                              double *values) {
  DM grid;
  Vec window, result;

  PetscFunctionBegin;
  PetscCall(find_grid(solver, &grid));
  if (!grid) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(DMDACreateNaturalVector(grid, &result));
  PetscCall(VecDuplicate(result, &window));
  for (int i = 0; i < count; i++) {
    PetscCall(VecPlaceArray(window, values + (size_t)i * solver->system.n));
    PetscCall(reorder(grid, direction, window, result));
    PetscCall(VecResetArray(window));
  }
  PetscCall(VecDestroy(&window));
  PetscCall(VecDestroy(&result));
  PetscFunctionReturn(PETSC_SUCCESS);
}
