/* The public functions that ask about a solve, but for its report. */
#include "ksp/solver.h"

static PetscErrorCode get_count(KSP ksp, RpcgCount which, bool of_all_solves, PetscInt64 *count) {
  Solver *solver;

  PetscFunctionBegin;
  PetscCall(solver_required(ksp, &solver));
  PetscCheck((unsigned)which <= RPCG_COUNT_SOLVES, PETSC_COMM_SELF, PETSC_ERR_ARG_OUTOFRANGE,
             "there is no count %d", (int)which);
  Run *run = &solver->run;
  *count = (of_all_solves ? run->series.totals : outcome_totals(&run->outcome)).counts[which];
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgGetCount(KSP ksp, RpcgCount which, PetscInt64 *count) {
  return get_count(ksp, which, false, count);
}

PetscErrorCode KSPRpcgGetTotal(KSP ksp, RpcgCount which, PetscInt64 *total) {
  return get_count(ksp, which, true, total);
}

PetscErrorCode KSPRpcgGetCause(KSP ksp, const char *cause[]) {
  Solver *solver;

  PetscFunctionBegin;
  PetscCall(solver_required(ksp, &solver));
  *cause = solver->run.outcome.cause;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgPeek(KSP ksp) {
  Solver *solver;

  PetscFunctionBegin;
  PetscCall(solver_of(ksp, &solver));
  PetscCheck(solver && solver->run.watchers.ready, comm_of(ksp), PETSC_ERR_ARG_WRONGSTATE,
             "only an observer can peek, during a solve of mode none that has watchers");
  PetscCall(watchers_peek(&solver->run.watchers));
  PetscFunctionReturn(PETSC_SUCCESS);
}
