/* rpcg solve: build the system, solve it, write the results. Each step takes the communicator. */
#include <rpcg.h>
#include <string.h>

#include "cli/command.h"
#include "cli/options.h"
#include "cli/report.h"
#include "cli/solver.h"
#include "cli/survival.h"
#include "problems/names.h"
#include "problems/problem.h"
#include "problems/structure.h"
#include "problems/writer.h"

typedef struct {
  const char *matrix, *rhs, *guess, *solution, *report; /* all but the first may be NULL */
} Request;

typedef struct {
  KSPConvergedReason reason;
  PetscInt iterations;
  PetscReal residual; /* relative, and recomputed here whatever the solver */
  PetscBool is_rpcg;
  double load_seconds, setup_seconds, solve_seconds;
} Outcome;

typedef struct {
  Request request;
  Outcome outcome;
  double ready; /* when the solve began */
  ExitStatus status;
} Job;

/* The solution may replace the guess; nothing else may replace an input or another output. */
static PetscErrorCode read_request(const Invocation *invocation, Request *request) {
  const MPI_Comm comm = PETSC_COMM_WORLD;
  const char *restart = NULL;
  PetscFunctionBeginUser;
  *request = (Request){.matrix = invocation->operands[0]};
  PetscCall(option_text("-rhs", &request->rhs));
  PetscCall(option_text("-guess", &request->guess));
  PetscCall(option_output_path("-solution", &request->solution));
  PetscCall(option_output_path("-report", &request->report));
  const char *const outputs[] = {request->solution, request->report};
  for (int i = 0; i < 2; i++) {
    PetscCall(names_check_distinct(comm, outputs[i], request->matrix, CONTENT_MATRIX));
    PetscCall(names_check_distinct(comm, outputs[i], request->rhs, CONTENT_VECTOR));
  }
  PetscCall(option_text("-ksp_rpcg_restart_file", &restart));
  for (int i = 0; i < 2 && restart; i++)
    PetscCheck(!outputs[i] || strcmp(outputs[i], restart) != 0, comm, PETSC_ERR_USER_INPUT,
               "%s is named both as the restart file and for a result", restart);
  PetscCall(names_check_distinct(comm, request->report, request->guess, CONTENT_VECTOR));
  PetscCheck(
      !request->solution || !request->report || strcmp(request->solution, request->report) != 0,
      comm, PETSC_ERR_USER_INPUT, "-solution and -report name the same file, %s", request->report);
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode load_system(MPI_Comm comm, const Request *request, RpcgProblem *problem) {
  PetscFunctionBeginUser;
  PetscCall(problem_load_matrix(comm, request->matrix, &problem->A));
  PetscCall(MatCreateVecs(problem->A, &problem->x, &problem->b));
  if (request->rhs)
    PetscCall(problem_load_vector(request->rhs, problem->b));
  else
    PetscCall(problem_default_rhs(problem->A, problem->b));
  if (request->guess) PetscCall(problem_load_vector(request->guess, problem->x));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode build(MPI_Comm comm, RpcgProblem *problem, void *context) {
  Job *job = context;
  const double start = MPI_Wtime();
  PetscFunctionBeginUser;
  PetscCall(solver_create(comm, &problem->ksp));
  PetscCall(load_system(comm, &job->request, problem));
  const double loaded = MPI_Wtime();
  PetscCall(solver_set_matrix(problem->ksp, problem->A));
  if (job->request.guess) PetscCall(KSPSetInitialGuessNonzero(problem->ksp, PETSC_TRUE));
  PetscCall(survival_watch(problem->ksp));
  PetscCall(options_check_all_used_by(problem->ksp));
  PetscCallMPI(MPI_Barrier(comm));
  job->ready = MPI_Wtime();
  job->outcome.load_seconds += loaded - start;
  job->outcome.setup_seconds += job->ready - loaded;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode assess(const RpcgProblem *problem, Outcome *outcome) {
  PetscFunctionBeginUser;
  PetscCall(KSPGetConvergedReason(problem->ksp, &outcome->reason));
  PetscCall(KSPGetIterationNumber(problem->ksp, &outcome->iterations));
  PetscCall(PetscObjectTypeCompare((PetscObject)problem->ksp, KSPRPCG, &outcome->is_rpcg));
  PetscCall(problem_relative_residual(problem->A, problem->b, problem->x, &outcome->residual));
  PetscFunctionReturn(PETSC_SUCCESS);
}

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
  static const RpcgCount wanted[] = {
      RPCG_COUNT_EXECUTED_ITERATIONS, RPCG_COUNT_PARTIAL_SEGMENTS, RPCG_COUNT_REPLICATED_SEGMENTS,
      RPCG_COUNT_FAULTS_INJECTED,     RPCG_COUNT_ALARMS,           RPCG_COUNT_FALSE_ALARMS,
      RPCG_COUNT_ROLLBACKS,           RPCG_COUNT_RESTARTS,         RPCG_COUNT_REPAIRS,
      RPCG_COUNT_PROCESS_FAILURES};
  PetscInt64 counts[sizeof wanted / sizeof *wanted];
  PetscFunctionBeginUser;
  for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++)
    PetscCall(KSPRpcgGetCount(ksp, wanted[i], &counts[i]));
  PetscCall(
      PetscPrintf(comm,
                  "work           iterations executed %lld; segments partial %lld, replicated "
                  "%lld\n",
                  (long long)counts[0], (long long)counts[1], (long long)counts[2]));
  PetscCall(PetscPrintf(comm,
                        "faults         injected %lld, alarms %lld (false %lld), rollbacks %lld, "
                        "restarts %lld, repairs %lld\n",
                        (long long)counts[3], (long long)counts[4], (long long)counts[5],
                        (long long)counts[6], (long long)counts[7], (long long)counts[8]));
  if (counts[9]) PetscCall(PetscPrintf(comm, "processes      %lld died\n", (long long)counts[9]));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode print_setting(MPI_Comm comm, const Request *request, Mat matrix, KSP ksp) {
  KSPType type;
  PCType pc_type;
  PC pc;
  PetscInt rows;
  PetscInt64 nonzeros;
  int ranks;
  PetscFunctionBeginUser;
  PetscCallMPI(MPI_Comm_size(comm, &ranks));
  PetscCall(structure_size(matrix, &rows, &nonzeros));
  PetscCall(KSPGetType(ksp, &type));
  PetscCall(KSPGetPC(ksp, &pc));
  PetscCall(PCGetType(pc, &pc_type));
  PetscCall(PetscPrintf(comm, "matrix         %s: %" PetscInt_FMT " rows, %lld nonzeros\n",
                        request->matrix, rows, (long long)nonzeros));
  PetscCall(PetscPrintf(comm, "rhs            %s\n",
                        request->rhs ? request->rhs : "b = A*1, since no -rhs was given"));
  if (request->guess) PetscCall(PetscPrintf(comm, "guess          %s\n", request->guess));
  PetscCall(PetscPrintf(comm, "solver         %s, preconditioner %s, on %d rank%s\n", type, pc_type,
                        ranks, ranks == 1 ? "" : "s"));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode print_outcome(MPI_Comm comm, KSP ksp, const Outcome *outcome) {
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

static json_t *text_or_null(const char *text) {
  return text ? json_text(text) : json_null();
}

/* What any solver can say, overwritten and extended by rpcg's own report. */
static PetscErrorCode make_report(const Request *request, Mat matrix, KSP ksp,
                                  const Outcome *outcome, json_t **report) {
  KSPType type;
  char *options;
  PetscFunctionBeginUser;
  PetscCall(KSPGetType(ksp, &type));
  PetscCall(PetscOptionsGetAll(NULL, &options));
  *report =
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
    const int failed = json_object_update_new(*report, json_loads(text, 0, NULL));
    PetscCall(PetscFree(text));
    PetscCheck(!failed, PETSC_COMM_SELF, PETSC_ERR_PLIB, "the solver's report is not JSON");
  }
  PetscCall(report_add_matrix(*report, request->matrix, matrix));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The files come first, so that a death while they are written does not repeat the summary. */
static PetscErrorCode finish(MPI_Comm comm, const RpcgProblem *problem, void *context) {
  Job *job = context;
  const Request *request = &job->request;
  json_t *report = NULL;
  PetscFunctionBeginUser;
  job->outcome.solve_seconds = MPI_Wtime() - job->ready;
  PetscCall(assess(problem, &job->outcome));
  if (request->solution) PetscCall(writer_save_vector(problem->x, request->solution));
  if (request->report) {
    PetscCall(make_report(request, problem->A, problem->ksp, &job->outcome, &report));
    PetscCall(report_write(comm, "solve", request->report, report));
  }
  PetscCall(print_setting(comm, request, problem->A, problem->ksp));
  PetscCall(print_outcome(comm, problem->ksp, &job->outcome));
  PetscCall(survival_view_log(comm));
  job->status = job->outcome.reason > 0 ? STATUS_DONE : STATUS_NOT_CONVERGED;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode run_solve(Invocation *invocation) {
  Job job = {0};
  PetscFunctionBeginUser;
  PetscCall(read_request(invocation, &job.request));
  PetscCall(survival_solve(invocation->comm, build, finish, &job));
  invocation->status = job.status;
  PetscFunctionReturn(PETSC_SUCCESS);
}

const Command solve_command = {
    .name = "solve",
    .summary = "Solve Ax = b for a symmetric positive definite A",
    .operand = "MATRIX",
    .survives = PETSC_TRUE,
    .run = run_solve,
    .help =
        "usage: rpcg solve MATRIX [-rhs FILE] [-guess FILE] [-solution FILE] [-report FILE]\n"
        "\n"
        "MATRIX is a Matrix Market or PETSc binary file, compressed or not; a name found on\n"
        "RPCG_MATRIX_PATH; or poisson2d:N, poisson3d:N or stencil27:N, on N points a side.\n"
        "\n"
        "  -rhs FILE       b: Matrix Market, a column of numbers, or PETSc binary [A*1]\n"
        "  -guess FILE     the x to start from [0]\n"
        "  -solution FILE  x: Matrix Market, or PETSc binary if .petsc, .bin or .dat\n"
        "  -report FILE    the results as JSON\n"
        "\n"
        "PETSc's options work, among them:\n"
        "  -ksp_rtol R [1e-8]   -ksp_max_it N   -pc_type jacobi|icc|bjacobi|gamg|none [jacobi]\n"
        "  -ksp_monitor   -ksp_view   -log_view   -options_file FILE\n"
        "  -ksp_type cg         PETSc's unprotected solver, to compare with\n"
        "\n"
        "The main ones of the solver, each after -ksp_rpcg_:\n"
        "  mode auto|partial|replicate|none   protection [auto]\n"
        "  segment M, error_rate F            iterations a segment; expected faults an iteration\n"
        "  inject_rate F, inject_seed N       flip a bit with chance F in each iteration [0]\n"
        "  monitor, trace FILE                segments, faults, alarms and rollbacks\n"
        "  restart_file FILE, restart_seconds S, resume   save the state [600 s]; go on from it\n"
        "\n"
        "Under mpirun --with-ft ulfm the solve survives the death of ranks:\n"
        "  -spares N, -process_mtbf SECONDS   ranks in reserve; expected life of a process\n"
        "  -kill_at RANK:ITERATION, -kill_mtbf SECONDS   kill ranks, exactly or at random\n"
        "\n"
        "Exit status: 0 converged, 1 not converged, 2 bad usage or input.\n"};
