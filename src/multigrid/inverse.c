#include "multigrid/inverse.h"

#include "backend/backend.h"

/* GAMG stops at 50 points, which in elasticity have six unknowns each. */
enum { MOST_ROWS = 300 };
/* Of aᵢᵢ(A⁻¹)ᵢᵢ. A product with an inverse rounds by that much more than a solve does. */
static const double MAX_CONDITION = 1e6;

static PetscErrorCode solve_for_column(KSP solver, Vec b, Vec x, PetscInt column, Mat inverse) {
  Entries unit = ENTRIES(&backend_host, "w", b), solution = ENTRIES(&backend_host, "r", x);
  PetscInt first, end;

  PetscFunctionBegin;
  PetscCall(VecGetOwnershipRange(b, &first, &end));
  PetscCall(entries_open(&unit));
  for (PetscInt row = first; row < end; row++) unit.of[0][row - first] = row == column;
  PetscCall(entries_close(&unit));
  PetscCall(VecZeroEntries(x));
  PetscCall(KSPSolve(solver, b, x));
  PetscCall(entries_open(&solution));
  for (PetscInt row = first; row < end; row++)
    PetscCall(MatSetValue(inverse, row, column, solution.of[0][row - first], INSERT_VALUES));
  PetscFunctionReturn(entries_close(&solution));
}

PetscErrorCode inverse_create(KSP solver, Vec b, Vec x, MatType type, DeviceMatrix **inverse) {
  PetscInt own, rows;
  double condition;
  Mat A, dense;

  PetscFunctionBegin;
  *inverse = NULL;
  PetscCall(VecGetSize(b, &rows));
  if (rows > MOST_ROWS) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(VecGetLocalSize(b, &own));
  PetscCall(MatCreate(comm_of(b), &dense));
  PetscCall(MatSetSizes(dense, own, own, rows, rows));
  PetscCall(MatSetOptionsPrefix(dense, "rpcg_model_"));
  PetscCall(MatSetType(dense, type));
  PetscCall(MatSeqAIJSetPreallocation(dense, rows, NULL));
  PetscCall(MatMPIAIJSetPreallocation(dense, own, NULL, rows - own, NULL));
  for (PetscInt column = 0; column < rows; column++)
    PetscCall(solve_for_column(solver, b, x, column, dense));
  PetscCall(MatAssemblyBegin(dense, MAT_FINAL_ASSEMBLY));
  PetscCall(MatAssemblyEnd(dense, MAT_FINAL_ASSEMBLY));
  PetscCall(KSPGetOperators(solver, &A, NULL));
  PetscCall(MatGetDiagonal(A, b));
  PetscCall(MatGetDiagonal(dense, x));
  PetscCall(VecPointwiseMult(x, x, b));
  PetscCall(VecNorm(x, NORM_2, &condition));
  if (condition <= MAX_CONDITION)
    PetscCall(device_matrix_create(dense, OFFLOAD_COPY, true, inverse));
  PetscFunctionReturn(MatDestroy(&dense));
}
