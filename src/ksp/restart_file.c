/* The keeper that writes and reads restart files. Every rank opens the file for its own rows. */
#include <errno.h>

#include "ksp/solver.h"
#include "model/random.h"

enum { STREAM_V, STREAM_W };

/* Part of the file format, through the fingerprint. */
static PetscErrorCode fill_random(const Solver *solver, uint64_t stream, Vec vector) {
  double *values;
  RowRange share;

  PetscFunctionBegin;
  PetscCall(ordering_share(solver, &share));
  PetscCall(VecGetArrayWrite(vector, &values));
  for (int64_t i = 0; i < share.count; i++)
    values[i] = 2 * random_uniform(0, stream, (uint64_t)(share.first + i)) - 1;
  PetscCall(ordering_apply(solver, TO_SOLVE, 1, values));
  PetscCall(VecRestoreArrayWrite(vector, &values));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode take_fingerprint(const Solver *solver, Fingerprint *fingerprint) {
  const Vec vector = solver->pcg.work, product = solver->pcg.z, b = solver->system.b;

  PetscFunctionBegin;
  PetscCall(fill_random(solver, STREAM_V, vector));
  PetscCall(system_multiply(&solver->system, vector, product));
  PetscCall(fill_random(solver, STREAM_W, vector));
  PetscCall(VecDot(product, vector, &fingerprint->product));
  PetscCall(VecNorm(product, NORM_2, &fingerprint->product_norm));
  PetscCall(VecDot(b, vector, &fingerprint->rhs));
  PetscCall(VecNorm(b, NORM_2, &fingerprint->rhs_norm));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Gives every rank an error that some rank has, and adds up the digests. */
static PetscErrorCode pool(const Solver *solver, int *error, uint64_t *digest) {
  const MPI_Comm comm = solver->system.comm;
  int extremes[] = {*error, -*error};

  PetscFunctionBegin;
  PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, extremes, 2, MPI_INT, MPI_MAX, comm));
  *error = extremes[0] > 0 ? extremes[0] : -extremes[1];
  if (digest) PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, digest, 1, MPI_UINT64_T, MPI_SUM, comm));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static double interval(const Solver *solver, PETSC_UNUSED double iteration_seconds,
                       PETSC_UNUSED void *context) {
  return solver->settings.restart_seconds;
}

/* A full disk is no reason to throw a sound solve away, so a failure is only told. */
static PetscErrorCode keep(Solver *solver, const State *state, PETSC_UNUSED void *context) {
  const char *path = solver->settings.restart_path;
  const bool leads = first_rank_is_here(solver->system.comm);
  uint64_t digest = restart_digest(state->share, state->values);
  int error = leads ? restart_create(path) : 0;

  PetscFunctionBegin;
  PetscCall(pool(solver, &error, NULL));
  if (!error) error = restart_write_share(path, state->share, state->values);
  PetscCall(pool(solver, &error, &digest));
  if (leads && !error) error = restart_commit(path, &state->header, digest);
  if (leads && error) restart_discard(path);
  PetscCall(pool(solver, &error, NULL));
  if (error && error != solver->hand_over.file_error)
    first_rank_says(solver->system.comm, "warning: cannot write the restart file %s: %s", path,
                    restart_explain(error));
  solver->hand_over.file_error = error;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode read_state(const Solver *solver, State *state, bool *exists, int *error) {
  const char *path = solver->settings.restart_path;
  uint64_t expected = 0;

  PetscFunctionBegin;
  *error = restart_read_header(path, &state->header, &expected);
  double present = *error != ENOENT;
  PetscCall(system_reduce(&solver->system, MPI_MAX, &present, 1));
  *exists = present != 0;
  if (!*error)
    *error = restart_check_system(&state->header, state->share.rows, solver->hand_over.system);
  if (!*error) *error = restart_read_share(path, state->share, state->values);
  uint64_t digest = *error ? 0 : restart_digest(state->share, state->values);
  PetscCall(pool(solver, error, &digest));
  if (!*error && digest != expected) *error = RESTART_DAMAGED;
  PetscCall(pool(solver, error, NULL));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A recovery may find the file of an earlier job, which nobody asked to resume. */
static PetscErrorCode fetch(Solver *solver, State *state, bool *found, PETSC_UNUSED void *context) {
  const MPI_Comm comm = solver->system.comm;
  const char *path = solver->settings.restart_path;
  const bool asked = solver->settings.resume;
  bool exists = false;
  int error = 0;

  PetscFunctionBegin;
  PetscCall(read_state(solver, state, &exists, &error));
  *found = !error;
  PetscCheck(*found || !exists || !asked, comm, PETSC_ERR_FILE_UNEXPECTED,
             "cannot resume from %s: %s", path, restart_explain(error));
  if (!exists && !solver->hand_over.recovering)
    first_rank_says(comm, "there is no restart file %s yet: starting afresh", path);
  if (exists && error) first_rank_says(comm, "passing over %s: %s", path, restart_explain(error));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode restart_file_begin(Solver *solver) {
  const Settings *settings = &solver->settings;
  const MPI_Comm comm = solver->system.comm;
  HandOver *hand_over = &solver->hand_over;
  Keeper *keeper = &hand_over->keepers[KEEPER_FILE];

  PetscFunctionBegin;
  *keeper = (Keeper){0};
  PetscCheck(settings->restart_path || !settings->resume, comm, PETSC_ERR_USER_INPUT,
             "-ksp_rpcg_resume needs -ksp_rpcg_restart_file");
  PetscCheck(settings->restart_path || settings->restart_seconds == DEFAULT_RESTART_SECONDS, comm,
             PETSC_ERR_USER_INPUT, "-ksp_rpcg_restart_seconds needs -ksp_rpcg_restart_file");
  if (!settings->restart_path) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCheck(!watch_is_on(solver), comm, PETSC_ERR_SUP,
             "a solve with watchers cannot have a restart file");

  int error =
      first_rank_is_here(solver->system.comm) ? restart_check_writable(settings->restart_path) : 0;
  PetscCall(pool(solver, &error, NULL));
  PetscCheck(!error, comm, PETSC_ERR_FILE_OPEN, "cannot use %s as the restart file: %s",
             settings->restart_path, restart_explain(error));
  PetscCall(take_fingerprint(solver, &hand_over->system));
  hand_over->file_error = 0;
  *keeper = (Keeper){.interval = interval,
                     .keep = keep,
                     .fetch = settings->resume || hand_over->recovering ? fetch : NULL,
                     .name = settings->restart_path};
  PetscFunctionReturn(PETSC_SUCCESS);
}
