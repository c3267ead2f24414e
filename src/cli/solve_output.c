#include "cli/solve_output.h"

#include "cli/report.h"

static const char *explain(KSPConvergedReason reason) {
  switch (reason) {
  case KSP_DIVERGED_ITS:
    return "the limit on iterations, -ksp_max_it, was reached";
  case KSP_DIVERGED_DTOL:
    return "the residual grew past -ksp_divtol; the matrix may be singular or not SPD";
  case KSP_DIVERGED_INDEFINITE_MAT:
    return "the matrix is not SPD: it is indefinite or singular";
  case KSP_DIVERGED_INDEFINITE_PC:
    return "the preconditioner is not positive definite";
  case KSP_DIVERGED_PC_FAILED:
    return "the preconditioner could not be built or applied";
  case KSP_DIVERGED_NANORINF:
    return "a norm or an inner product became NaN or infinite";
  default:
    return "";
  }
}

static PetscErrorCode print_protection(MPI_Comm comm, KSP ksp) {
  static const struct {
    const char *before;
    RpcgCount count;
  } parts[] = {{"work           iterations executed ", RPCG_COUNT_EXECUTED_ITERATIONS},
               {"; segments partial ", RPCG_COUNT_PARTIAL_SEGMENTS},
               {", replicated ", RPCG_COUNT_REPLICATED_SEGMENTS},
               {"\nfaults         injected ", RPCG_COUNT_FAULTS_INJECTED},
               {", alarms ", RPCG_COUNT_ALARMS},
               {" (false ", RPCG_COUNT_FALSE_ALARMS},
               {"), rollbacks ", RPCG_COUNT_ROLLBACKS},
               {", restarts ", RPCG_COUNT_RESTARTS},
               {", repairs ", RPCG_COUNT_REPAIRS}};
  char text[512];
  size_t length = 0;
  PetscInt64 count;
  PetscFunctionBeginUser;
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(parts); i++) {
    PetscCall(KSPRpcgGetCount(ksp, parts[i].count, &count));
    length += (size_t)snprintf(text + length, sizeof text - length, "%s%lld", parts[i].before,
                               (long long)count);
  }
  PetscCall(PetscPrintf(comm, "%s\n", text));
  PetscCall(KSPRpcgGetCount(ksp, RPCG_COUNT_PROCESS_FAILURES, &count));
  if (count) PetscCall(PetscPrintf(comm, "processes      %lld died\n", (long long)count));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode print_setting(MPI_Comm comm, const SolveRequest *request, Mat matrix,
                                    KSP ksp) {
  KSPType type;
  PCType pc_type;
  PC pc;
  int ranks;
  PetscFunctionBeginUser;
  PetscCallMPI(MPI_Comm_size(comm, &ranks));
  PetscCall(KSPGetType(ksp, &type));
  PetscCall(KSPGetPC(ksp, &pc));
  PetscCall(PCGetType(pc, &pc_type));
  PetscCall(report_print_matrix(comm, request->matrix, matrix));
  PetscCall(PetscPrintf(comm, "rhs            %s\n",
                        request->rhs ? request->rhs : "b = A*1, since no -rhs was given"));
  if (request->guess) PetscCall(PetscPrintf(comm, "guess          %s\n", request->guess));
  PetscCall(PetscPrintf(comm, "solver         %s, preconditioner %s, on %d rank%s\n", type, pc_type,
                        ranks, ranks == 1 ? "" : "s"));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode print_outcome(MPI_Comm comm, KSP ksp, const SolveOutcome *outcome) {
  const PetscBool converged = outcome->reason > 0 ? PETSC_TRUE : PETSC_FALSE;
  const char *cause = "";
  PetscReal tolerance;
  PetscFunctionBeginUser;
  if (outcome->is_rpcg) PetscCall(KSPRpcgGetCause(ksp, &cause));
  if (!cause[0]) cause = explain(outcome->reason);
  PetscCall(KSPGetTolerances(ksp, &tolerance, NULL, NULL, NULL));
  PetscCall(PetscPrintf(comm, "result         %s after %" PetscInt_FMT " iteration%s (%s)%s%s\n",
                        converged ? "converged" : "NOT CONVERGED", outcome->iterations,
                        outcome->iterations == 1 ? "" : "s", KSPConvergedReasons[outcome->reason],
                        cause[0] ? ": " : "", cause));
  PetscCall(PetscPrintf(comm, "true residual  %.2e of |b|, %s -ksp_rtol %.2e\n", outcome->residual,
                        outcome->residual <= tolerance ? "within" : "ABOVE", tolerance));
  if (outcome->is_rpcg) PetscCall(print_protection(comm, ksp));
  PetscCall(PetscPrintf(comm, "seconds        load %.3f, set-up %.3f, solve %.3f\n",
                        outcome->load_seconds, outcome->setup_seconds, outcome->solve_seconds));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode solve_print_summary(MPI_Comm comm, const SolveRequest *request,
                                   const RpcgProblem *problem, const SolveOutcome *outcome) {
  PetscFunctionBeginUser;
  PetscCall(print_setting(comm, request, problem->A, problem->ksp));
  PetscCall(print_outcome(comm, problem->ksp, outcome));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static json_t *text_or_null(const char *text) {
  return text ? json_text(text) : json_null();
}

/* What any solver can say, overwritten and extended by rpcg's own report. */
PetscErrorCode solve_write_report(MPI_Comm comm, const SolveRequest *request,
                                  const RpcgProblem *problem, const SolveOutcome *outcome) {
  KSP ksp = problem->ksp;
  KSPType type;
  char *options;
  PetscFunctionBeginUser;
  PetscCall(KSPGetType(ksp, &type));
  PetscCall(PetscOptionsGetAll(NULL, &options));
  json_t *report =
      json_pack("{s:o, s:o, s:s, s:o, s:b, s:s, s:I, s:I, s:o, s:f, s:f, s:f}", "rhs",
                text_or_null(request->rhs), "guess", text_or_null(request->guess), "ksp_type", type,
                "command_options", json_text(options), "converged", outcome->reason > 0, "reason",
                KSPConvergedReasons[outcome->reason], "iterations", (json_int_t)outcome->iterations,
                "executed_iterations", (json_int_t)outcome->iterations, "true_relative_residual",
                json_number_or_null(outcome->residual), "load_seconds", outcome->load_seconds,
                "setup_seconds", outcome->setup_seconds, "solve_seconds", outcome->solve_seconds);
  PetscCall(PetscFree(options));
  if (outcome->is_rpcg) {
    char *text;
    PetscCall(KSPRpcgGetReport(ksp, &text));
    const int failed = json_object_update_new(report, json_loads(text, 0, NULL));
    PetscCall(PetscFree(text));
    PetscCheck(!failed, PETSC_COMM_SELF, PETSC_ERR_PLIB, "the solver's report is not JSON");
  }
  PetscCall(report_add_matrix(report, request->matrix, problem->A));
  PetscCall(report_write(comm, "solve", request->report, report));
  PetscFunctionReturn(PETSC_SUCCESS);
}
