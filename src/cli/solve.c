/* rpcg solve: build the system, solve it, write the results. Each step takes the communicator. */
#include <rpcg.h>

#include "cli/command.h"
#include "cli/options.h"
#include "cli/solve_output.h"
#include "cli/solver.h"
#include "cli/survival.h"
#include "problems/problem.h"
#include "problems/writer.h"

typedef struct {
  SolveRequest request;
  SolveOutcome outcome;
  double ready; /* when the solve began */
  ExitStatus status;
} Job;

static PetscErrorCode read_request(const Invocation *invocation, SolveRequest *request) {
  PetscFunctionBeginUser;
  *request = (SolveRequest){.matrix = invocation->operands[0]};
  PetscCall(option_text("-rhs", &request->rhs));
  PetscCall(option_text("-guess", &request->guess));
  PetscCall(option_output_path("-solution", &request->solution));
  PetscCall(option_output_path("-report", &request->report));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode load_system(MPI_Comm comm, const SolveRequest *request,
                                  RpcgProblem *problem) {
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

/* Called again after each death, so the times add up. */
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

static PetscErrorCode assess(const RpcgProblem *problem, SolveOutcome *outcome) {
  PetscFunctionBeginUser;
  PetscCall(KSPGetConvergedReason(problem->ksp, &outcome->reason));
  PetscCall(KSPGetIterationNumber(problem->ksp, &outcome->iterations));
  PetscCall(PetscObjectTypeCompare((PetscObject)problem->ksp, KSPRPCG, &outcome->is_rpcg));
  PetscCall(problem_relative_residual(problem->A, problem->b, problem->x, &outcome->residual));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The files come first, so that a death while they are written does not repeat the summary. */
static PetscErrorCode finish(MPI_Comm comm, const RpcgProblem *problem, void *context) {
  Job *job = context;
  const SolveRequest *request = &job->request;
  PetscFunctionBeginUser;
  job->outcome.solve_seconds = MPI_Wtime() - job->ready;
  PetscCall(assess(problem, &job->outcome));
  if (request->solution) PetscCall(writer_save_vector(problem->x, request->solution));
  if (request->report) PetscCall(solve_write_report(comm, request, problem, &job->outcome));
  PetscCall(solve_print_summary(comm, request, problem, &job->outcome));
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
        "RPCG_MATRIX_PATH; or a problem on N points or cells a side: poisson2d:N, poisson3d:N,\n"
        "stencil27:N, diffusion2d:N, diffusion3d:N, mesh3d:N or elasticity3d:N. The last four\n"
        "take a contrast in their coefficient, as in diffusion3d:48:1e8.\n"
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
