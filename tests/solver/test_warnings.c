/* What the library tells a program, beside an answer that it has called converged. */
#include <rpcg.h>
#include <string.h>

#include "compat/petsc.h"

#define EXPECT(condition) PetscCheck(condition, PETSC_COMM_SELF, PETSC_ERR_PLIB, "%s", #condition)

enum { ROWS = 30 };

/* A bar whose ends are held at 0 and at 1 by this diagonal entry. */
static PetscErrorCode create_bar(double penalty, Mat *A, Vec *b) {
  PetscInt first, end;
  PetscFunctionBeginUser;
  PetscCall(
      MatCreateAIJ(PETSC_COMM_WORLD, PETSC_DECIDE, PETSC_DECIDE, ROWS, ROWS, 3, NULL, 2, NULL, A));
  PetscCall(MatGetOwnershipRange(*A, &first, &end));
  for (PetscInt row = first; row < end; row++) {
    const PetscInt columns[] = {row - 1, row, row + 1 < ROWS ? row + 1 : -1};
    const PetscScalar values[] = {-1, row == 0 || row == ROWS - 1 ? penalty : 2, -1};
    PetscCall(MatSetValues(*A, 1, &row, 3, columns, values, INSERT_VALUES));
  }
  PetscCall(MatAssemblyBegin(*A, MAT_FINAL_ASSEMBLY));
  PetscCall(MatAssemblyEnd(*A, MAT_FINAL_ASSEMBLY));
  PetscCall(MatCreateVecs(*A, NULL, b));
  if (end == ROWS) PetscCall(VecSetValue(*b, ROWS - 1, penalty, INSERT_VALUES));
  PetscCall(VecAssemblyBegin(*b));
  PetscCall(VecAssemblyEnd(*b));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* By symmetry the right x sums to ROWS / 2, if the penalty is large. */
static PetscErrorCode solve_bar(KSP ksp, double penalty, KSPNormType norm, PetscScalar *sum,
                                const char **cause) {
  KSPConvergedReason reason;
  Mat A;
  Vec b, x;
  PetscFunctionBeginUser;
  PetscCall(create_bar(penalty, &A, &b));
  PetscCall(VecDuplicate(b, &x));
  PetscCall(KSPSetOperators(ksp, A, A));
  PetscCall(KSPSetNormType(ksp, norm));
  PetscCall(KSPSolve(ksp, b, x));
  PetscCall(KSPGetConvergedReason(ksp, &reason));
  EXPECT(reason > 0);
  PetscCall(KSPRpcgGetCause(ksp, cause));
  PetscCall(VecSum(x, sum));
  PetscCall(VecDestroy(&x));
  PetscCall(VecDestroy(&b));
  PetscCall(MatDestroy(&A));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode a_test_that_only_penalty_rows_meet_has_a_cause(KSP ksp) {
  const char *cause = "";
  PetscScalar sum = 0;
  PetscFunctionBeginUser;
  PetscCall(solve_bar(ksp, 2, KSP_NORM_UNPRECONDITIONED, &sum, &cause));
  EXPECT(!cause[0]);
  PetscCall(solve_bar(ksp, 1e30, KSP_NORM_UNPRECONDITIONED, &sum, &cause));
  EXPECT(sum < 2 && strstr(cause, "penalty") && strstr(cause, "-ksp_norm_type preconditioned"));
  PetscCall(solve_bar(ksp, 1e30, KSP_NORM_PRECONDITIONED, &sum, &cause));
  EXPECT(fabs(sum - ROWS / 2.0) < 1e-3 && !cause[0]);
  PetscFunctionReturn(PETSC_SUCCESS);
}

int main(int count, char *words[]) {
  KSP ksp;
  PC pc;
  PetscCall(PetscInitialize(&count, &words, NULL, NULL));
  PetscCall(RpcgInitializePackage());
  PetscCall(KSPCreate(PETSC_COMM_WORLD, &ksp));
  PetscCall(KSPSetType(ksp, KSPRPCG));
  PetscCall(KSPGetPC(ksp, &pc));
  PetscCall(PCSetType(pc, PCJACOBI));
  PetscCall(a_test_that_only_penalty_rows_meet_has_a_cause(ksp));
  PetscCall(KSPDestroy(&ksp));
  return (int)PetscFinalize();
}
