/* A solve that outlives its ranks: build, resume from the buddies' copies, solve and finish, as
   often as it takes. */
#include "ksp/solver.h"
#include "survive/copies.h"
#include "survive/try.h"
#include "survive/watchdog.h"

/* Of the whole job, while the user has given none and no rank has died. */
#define UNKNOWN_MTBF 3600.0
/* In iterations, until one has been timed: a digest, a copy and a transfer of three vectors. */
#define GUESSED_COPY_COST 4.0

typedef struct {
  RpcgBuild build;
  RpcgFinish finish;
  void *context;
  double process_mtbf; /* 0: not given */
  double begun;
  int deaths;
  Totals totals;
  Copies copies;
  double copy_seconds; /* of the last; 0 before the first */
  RpcgProblem problem; /* of the try in progress */
} Job;

static double job_mtbf(const Job *job, int ranks) {
  if (job->process_mtbf > 0) return job->process_mtbf / ranks;
  return job->deaths ? (MPI_Wtime() - job->begun) / job->deaths : UNKNOWN_MTBF;
}

/* A copy also cuts a segment short, and takes a second verification to vouch for the checkpoint. */
static double interval(const Solver *solver, double iteration_seconds, void *context) {
  const Job *job = context;
  const double cut = solver->plan.checkpoint + 2 * solver->plan.verification;
  const double copy =
      job->copy_seconds > 0 ? job->copy_seconds : GUESSED_COPY_COST * iteration_seconds;
  return pairing_interval(copy + cut * iteration_seconds, job_mtbf(job, solver->system.ranks));
}

/* With no MTBF to go by, a copy each time the iterations have doubled bounds the loss too. */
static void welcome_after(const Job *job, Solver *solver, PetscInt64 iteration) {
  solver->hand_over.keepers[KEEPER_BUDDY].welcome = job->process_mtbf > 0 ? 0 : 2 * iteration + 1;
}

static PetscErrorCode keep(Solver *solver, const State *state, void *context) {
  Job *job = context;
  const double begun = MPI_Wtime();

  PetscFunctionBegin;
  PetscCall(copies_keep(&job->copies, solver->system.comm, state));
  job->copy_seconds = MPI_Wtime() - begun;
  welcome_after(job, solver, solver->pcg.scalars.iteration);
  PetscCall(PetscInfo(solver->ksp, "copied iteration %lld to the buddies in %.6f s\n",
                      (long long)state->header.iteration, job->copy_seconds));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode fetch(Solver *solver, State *state, bool *found, void *context) {
  Job *job = context;
  bool lost;

  PetscFunctionBegin;
  PetscCall(copies_fetch(&job->copies, solver->system.comm, state, found, &lost));
  if (lost)
    first_rank_says(
        solver->system.comm,
        "the copies in memory are incomplete, as when a rank and its buddy die together");
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A spare knows nothing of the work so far, and the others stopped at different moments. */
static PetscErrorCode attach(Job *job, MPI_Comm comm, Solver *solver) {
  HandOver *hand_over = &solver->hand_over;
  Totals *totals = &job->totals;
  int ranks;

  PetscFunctionBegin;
  PetscCallMPI(MPI_Comm_size(comm, &ranks));
  PetscCall(copies_join(&job->copies, comm));
  PetscCallMPI(
      MPI_Allreduce(MPI_IN_PLACE, totals->counts, STATE_COUNTS, MPI_INT64_T, MPI_MAX, comm));
  PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, &totals->seconds, 1, MPI_DOUBLE, MPI_MAX, comm));
  hand_over->earlier = *totals;
  hand_over->recovering = job->deaths > 0;
  hand_over->keepers[KEEPER_BUDDY] = (Keeper){.interval = interval,
                                              .keep = ranks > 1 ? keep : NULL,
                                              .fetch = fetch,
                                              .context = job,
                                              .name = "the copies in memory"};
  if (ranks > 1) welcome_after(job, solver, 0);
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode warn_of_hypre(KSP ksp) {
  PetscBool hypre;

  PetscFunctionBegin;
  PetscCall(PetscObjectTypeCompareAny((PetscObject)ksp->pc, &hypre, PCHYPRE, PCPFMG, PCSYSPFMG,
                                      PCSMG, ""));
  if (hypre)
    first_rank_says(PetscObjectComm((PetscObject)ksp),
                    "warning: hypre does not stop at an MPI error, so this solve is unlikely to "
                    "survive the death of a process; -pc_type gamg does");
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode complete_problem(MPI_Comm comm, RpcgProblem *problem) {
  PetscFunctionBegin;
  PetscCheck(problem->A && problem->b, comm, PETSC_ERR_ARG_NULL,
             "the function that builds the problem must create A and b");
  if (!problem->x) PetscCall(VecDuplicate(problem->b, &problem->x));
  if (problem->ksp) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(KSPCreate(comm, &problem->ksp));
  PetscCall(KSPSetType(problem->ksp, KSPRPCG));
  PetscCall(KSPSetOperators(problem->ksp, problem->A, problem->A));
  PetscCall(KSPSetFromOptions(problem->ksp));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode solve(MPI_Comm comm, void *context) {
  Job *job = context;
  RpcgProblem *problem = &job->problem;
  Solver *solver;

  PetscFunctionBegin;
  PetscCall(job->build(comm, problem, job->context));
  PetscCall(complete_problem(comm, problem));
  PetscCall(solver_of(problem->ksp, &solver));
  if (!RpcgSurviveMissing() && !job->deaths) PetscCall(warn_of_hypre(problem->ksp));
  if (!RpcgSurviveMissing() && solver) PetscCall(attach(job, comm, solver));
  PetscCall(KSPSolve(problem->ksp, problem->b, problem->x));
  PetscCall(job->finish(comm, problem, job->context));
  /* The agreement that follows asks only the living, and the dead may have had the result to write.
   */
  PetscCallMPI(MPI_Barrier(comm));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode note_totals(Job *job) {
  Solver *solver = NULL;

  PetscFunctionBegin;
  if (job->problem.ksp) PetscCall(solver_of(job->problem.ksp, &solver));
  if (!solver) PetscFunctionReturn(PETSC_SUCCESS);
  const Totals totals = counts_totals(solver);
  for (int i = 0; i < STATE_COUNTS; i++)
    job->totals.counts[i] = PetscMax(job->totals.counts[i], totals.counts[i]);
  job->totals.seconds = fmax(job->totals.seconds, totals.seconds);
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* After a death PETSc may refuse, for instance to destroy a scatter that never ended. What it then
   leaves is lost memory, and no reason to stop. */
static PetscErrorCode discard_problem(RpcgProblem *problem) {
  PetscFunctionBegin;
  PetscCall(PetscPushErrorHandler(PetscReturnErrorHandler, NULL));
  (void)KSPDestroy(&problem->ksp);
  (void)VecDestroy(&problem->x);
  (void)VecDestroy(&problem->b);
  (void)MatDestroy(&problem->A);
  *problem = (RpcgProblem){0};
  PetscCall(PetscPopErrorHandler());
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode regroup(Job *job, MPI_Comm *living, MPI_Comm survivors, int workers) {
  int before, after;

  PetscFunctionBegin;
  PetscCallMPI(MPI_Comm_size(*living, &before));
  PetscCallMPI(MPI_Comm_size(survivors, &after));
  PetscCallMPI(MPI_Comm_free(living));
  *living = survivors;
  job->deaths += before - after;
  job->totals.counts[RPCG_COUNT_PROCESS_FAILURES] += before - after;
  if (after < before)
    first_rank_says(survivors, "%d process%s died; going on with %d, and %d spare", before - after,
                    before - after == 1 ? "" : "es", PetscMin(workers, after),
                    PetscMax(after - workers, 0));
  watchdog_start();
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode persist(Job *job, MPI_Comm *living, int workers) {
  PetscFunctionBegin;
  for (;;) {
    MPI_Comm survivors = MPI_COMM_NULL;
    const PetscErrorCode error = try_with_spares(*living, workers, solve, job, &survivors);
    PetscCall(note_totals(job));
    PetscCall(discard_problem(&job->problem));
    PetscCall(error);
    if (survivors == MPI_COMM_NULL) PetscFunctionReturn(PETSC_SUCCESS);
    PetscCall(regroup(job, living, survivors, workers));
  }
}

PetscErrorCode RpcgSurviveSolve(MPI_Comm comm, PetscInt spares, PetscReal process_mtbf,
                                RpcgBuild build, RpcgFinish finish, void *context) {
  Job job = {.build = build,
             .finish = finish,
             .context = context,
             .process_mtbf = process_mtbf,
             .begun = MPI_Wtime()};
  MPI_Comm living;
  int ranks, alive;

  PetscFunctionBegin;
  PetscCallMPI(MPI_Comm_size(comm, &ranks));
  PetscCheck(build && finish && process_mtbf >= 0, comm, PETSC_ERR_ARG_WRONG,
             "a surviving solve needs both functions, and an MTBF that is positive or 0");
  PetscCheck(!spares || !RpcgSurviveMissing(), comm, PETSC_ERR_SUP, "spare ranks need %s",
             RpcgSurviveMissing());
  PetscCheck(spares >= 0 && spares < ranks, comm, PETSC_ERR_ARG_OUTOFRANGE,
             "%d ranks allow 0 to %d spares, not %" PetscInt_FMT, ranks, ranks - 1, spares);
  PetscCall(RpcgInitializePackage());
  PetscCall(RpcgSurviveShrink(comm, &living));
  PetscCallMPI(MPI_Comm_size(living, &alive));
  job.totals.counts[RPCG_COUNT_PROCESS_FAILURES] = ranks - alive;
  if (alive < ranks)
    first_rank_says(living, "%d of %d processes died at the start", ranks - alive, ranks);

  const PetscErrorCode error = persist(&job, &living, ranks - (int)spares);
  copies_destroy(&job.copies);
  PetscCallMPI(MPI_Comm_free(&living));
  PetscCall(error);
  PetscFunctionReturn(PETSC_SUCCESS);
}
