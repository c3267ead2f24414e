/* rpcg solve: build the system, solve it, write the results. Each step takes the communicator. */
#include <rpcg.h>

#include "cli/command.h"
#include "cli/options/options.h"
#include "cli/options/solver.h"
#include "cli/options/survival.h"
#include "cli/solve/output.h"
#include "compat/claims.h"
#include "compat/mark.h"
#include "problems/errors/unwritten.h"

typedef struct {
  SolveRequest request;
  Refinement *refinement; /* of the try in progress, whose KSP owns it */
  SolveSeconds seconds;
  double ready; /* when the solve began */
  ExitStatus status;
} Job;

static PetscErrorCode destroy_refinement(void *argument) {
  Refinement *refinement = CONTAINER_POINTER(argument);
  const PetscErrorCode code = refinement_destroy(refinement);
  PetscCall(PetscFree(refinement));
  return code;
}

static PetscErrorCode lend_first_pass(const Refinement *refinement, RpcgProblem *problem) {
  PetscFunctionBeginUser;
  PetscCall(PetscObjectReference((PetscObject)(problem->A = refinement->system.amat)));
  PetscCall(PetscObjectReference((PetscObject)(problem->b = refinement->first.rhs)));
  PetscCall(PetscObjectReference((PetscObject)(problem->x = refinement->first.d)));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Called again after each death, so the times add up. */
static PetscErrorCode build(MPI_Comm comm, RpcgProblem *problem, void *context) {
  Job *job = context;
  const double start = MPI_Wtime();
  const char *restart_file = NULL;
  PetscFunctionBeginUser;
  PetscCall(solver_create(comm, &problem->ksp));
  PetscCall(PetscNew(&job->refinement));
  /* The KSP is destroyed after each try, even one that a death cut short, and takes this with it.
   */
  PetscCall(ksp_own(problem->ksp, COMMAND_MARK, job->refinement, destroy_refinement));
  SolveSystem *system = &job->refinement->system;
  PetscCall(solve_load_system(comm, &job->request, system));
  const double loaded = MPI_Wtime();
  PetscCall(option_text("-ksp_rpcg_restart_file", &restart_file));
  PetscCheck(!restart_file || system->rhs.count == 1, comm, PETSC_ERR_USER_INPUT,
             "a restart file holds one solve, and %s has several right-hand sides; solve one at a "
             "time, or go on from -solution with -guess",
             job->request.rhs);
  PetscCall(solver_set_matrix(problem->ksp, system->amat));
  PetscCall(KSPSetOperators(problem->ksp, system->amat, system->pmat));
  PetscCall(refinement_begin(job->refinement, problem->ksp));
  PetscCall(lend_first_pass(job->refinement, problem));
  PetscCall(survival_watch(problem->ksp));
  PetscCall(options_check_all_used_by(problem->ksp));
  PetscCallMPI(MPI_Barrier(comm));
  job->ready = MPI_Wtime();
  job->seconds.load += loaded - start;
  job->seconds.setup += job->ready - loaded;
  /* The claims come last, so that a job with bad input takes no file from one that is running. */
  PetscCall(claims_share(comm, job->request.solution, false));
  PetscCall(claims_share(comm, job->request.report, false));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The solver's report has the causes, by the ends of the options' names. */
static PetscErrorCode note_solver_files(const json_t *report) {
  const char *key, *path = NULL;
  json_t *cause;
  PetscFunctionBeginUser;
  json_object_foreach(json_object_get(report, "unwritten"), key, cause) {
    char option[64];
    snprintf(option, sizeof option, "-ksp_rpcg_%s", key);
    PetscCall(option_text(option, &path));
    unwritten_note_cause(path, json_string_value(cause));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The files come first, so that a death while they are written does not repeat the summary. */
static PetscErrorCode finish(MPI_Comm comm, const RpcgProblem *problem, void *context) {
  Job *job = context;
  const SolveRequest *request = &job->request;
  Refinement *refinement = job->refinement;
  int error = 0;
  PetscFunctionBeginUser;
  PetscCall(refinement_complete(refinement));
  job->seconds.solve = MPI_Wtime() - job->ready;
  const bool converged = solve_overall_answer(refinement).reason > 0;
  if (request->solution) PetscCall(solve_write_solution(comm, request, refinement, &error));
  if (error && converged) PetscCall(survival_keep_solution(problem));
  PetscCall(note_solver_files(refinement->totals));
  if (request->report) PetscCall(solve_write_report(comm, request, refinement, job->seconds));
  PetscCall(solve_print_summary(comm, request, refinement, job->seconds));
  PetscCall(survival_view_log(comm));
  job->status = converged ? STATUS_DONE : STATUS_NOT_CONVERGED;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode run_solve(Invocation *invocation) {
  Job job = {0};
  PetscFunctionBeginUser;
  PetscCall(solve_read_request(invocation->operands[0], &job.request));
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
        "MATRIX is a file of Matrix Market, PETSc binary or bare triplets; a name on\n"
        "RPCG_MATRIX_PATH; or poisson2d:N, poisson3d:N, stencil27:N, diffusion2d:N, "
        "diffusion3d:N,\n"
        "mesh3d:N or elasticity3d:N. The last four take a contrast, as in diffusion3d:48:1e8.\n"
        "\n"
        "  -rhs FILE       b, or several: Matrix Market, a table, .npy or PETSc binary [A*1]\n"
        "  -guess FILE     the x to start from [0]\n"
        "  -solution FILE  x: Matrix Market; NumPy if .npy; PETSc binary if .petsc, .bin or .dat\n"
        "  -report FILE    the results as JSON\n"
        "  -symmetric      the matrix's file holds one triangle, and does not say so\n"
        "  -ksp_constant_null_space, -null_space FILE            for a singular matrix\n"
        "  -near_null_space FILE, -mat_block_size N, -pmat FILE  for the preconditioner\n"
        "  -detector_file FILE   detectors in Python, for -ksp_rpcg_detector NAME\n"
        "\n"
        "PETSc's options work, among them -mat_type aijcusparse for a GPU, and:\n"
        "  -ksp_rtol R [1e-8]   -ksp_max_it N   -pc_type jacobi|icc|bjacobi|gamg|none [jacobi]\n"
        "  -ksp_monitor   -ksp_view   -log_view   -options_file FILE   -ksp_type cg (unprotected)\n"
        "\n"
        "The main ones of the solver, each after -ksp_rpcg_:\n"
        "  mode auto|immediate|partial|replicate|none   protection [auto]\n"
        "  segment M, error_rate F            iterations a segment; expected faults an iteration\n"
        "  inject_rate F, inject_seed N       flip a bit with chance F in each iteration [0]\n"
        "  monitor, trace FILE                segments, faults, alarms and rollbacks\n"
        "  restart_file FILE, restart_seconds S, resume   save the state [600 s]; go on from it\n"
        "\n"
        "Under rpcg-run --with-ft ulfm the solve survives the death of ranks:\n"
        "  -spares N, -process_mtbf SECONDS   ranks in reserve; expected life of a process\n"
        "  -kill_at RANK:ITERATION, -kill_mtbf SECONDS   kill ranks, exactly or at random\n"
        "Exit status: 0 converged, 1 not converged, 2 bad input or output, 3 stuck, 4 job lost.\n"};
