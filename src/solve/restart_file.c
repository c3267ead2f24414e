#include "solve/restart_file.h"

#include <errno.h>

#include "pcg/ordering.h"
#include "solve/first_rank.h"

enum { STREAM_V, STREAM_W };

/* Part of the file format, through the fingerprint. */
static PetscErrorCode fill_random(const Pcg *pcg, uint64_t stream, Vec vector) {
  PetscFunctionBegin;
  PetscCall(vector_fill_random(vector, stream));
  PetscCall(ordering_apply_to_vector(pcg, vector));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode take_fingerprint(const Pcg *pcg, Fingerprint *fingerprint) {
  const Vec vector = pcg->work, product = pcg->z, b = pcg->system->b;

  PetscFunctionBegin;
  PetscCall(fill_random(pcg, STREAM_V, vector));
  PetscCall(system_multiply(pcg->system, vector, product));
  PetscCall(fill_random(pcg, STREAM_W, vector));
  PetscCall(VecDot(product, vector, &fingerprint->product));
  PetscCall(VecNorm(product, NORM_2, &fingerprint->product_norm));
  PetscCall(VecDot(b, vector, &fingerprint->rhs));
  PetscCall(VecNorm(b, NORM_2, &fingerprint->rhs_norm));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Gives every rank an error that some rank has, and adds up the digests. */
static PetscErrorCode pool(MPI_Comm comm, int *error, uint64_t *digest) {
  int extremes[] = {*error, -*error};

  PetscFunctionBegin;
  PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, extremes, 2, MPI_INT, MPI_MAX, comm));
  *error = extremes[0] > 0 ? extremes[0] : -extremes[1];
  if (digest) PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, digest, 1, MPI_UINT64_T, MPI_SUM, comm));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static double interval(void *context, PETSC_UNUSED Pace pace) {
  return ((const RestartFile *)context)->settings->restart_seconds;
}

/* A full disk is no reason to throw a sound solve away, so a failure is only told. */
static PetscErrorCode keep(void *context, MPI_Comm comm, const State *state) {
  RestartFile *file = context;
  const char *path = file->settings->restart_path;
  const bool leads = first_rank_is_here(comm);
  uint64_t digest = restart_digest(state->share, state->values);
  int error = leads ? restart_create(path) : 0;

  PetscFunctionBegin;
  PetscCall(pool(comm, &error, NULL));
  if (!error) error = restart_write_share(path, state->share, state->values);
  PetscCall(pool(comm, &error, &digest));
  if (leads && !error) error = restart_commit(path, &state->header, digest);
  if (leads && error) restart_discard(path);
  PetscCall(pool(comm, &error, NULL));
  if (error && error != file->error)
    first_rank_says(comm, "warning: cannot write the restart file %s: %s", path,
                    restart_explain(error));
  file->error = error;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode read_state(const RestartFile *file, MPI_Comm comm, State *state, bool *exists,
                                 int *error) {
  const char *path = file->settings->restart_path;
  uint64_t expected = 0;

  PetscFunctionBegin;
  *error = restart_read_header(path, state->share.vectors, &state->header, &expected);
  int present = *error != ENOENT;
  PetscCall(pool(comm, &present, NULL));
  *exists = present != 0;
  if (!*error) *error = restart_check_system(&state->header, state->share.rows, file->system);
  if (!*error) *error = restart_read_share(path, state->share, state->values);
  uint64_t digest = *error ? 0 : restart_digest(state->share, state->values);
  PetscCall(pool(comm, error, &digest));
  if (!*error && digest != expected) *error = RESTART_DAMAGED;
  PetscCall(pool(comm, error, NULL));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A recovery may find the file of an earlier job, which nobody asked to resume. */
static PetscErrorCode fetch(void *context, MPI_Comm comm, State *state, bool *found) {
  const RestartFile *file = context;
  const char *path = file->settings->restart_path;
  const bool asked = file->settings->resume;
  bool exists = false;
  int error = 0;

  PetscFunctionBegin;
  PetscCall(read_state(file, comm, state, &exists, &error));
  *found = !error;
  PetscCheck(*found || !exists || !asked, comm, PETSC_ERR_FILE_UNEXPECTED,
             "cannot resume from %s: %s", path, restart_explain(error));
  if (!exists && !file->recovering)
    first_rank_says(comm, "there is no restart file %s yet: starting afresh", path);
  if (exists && error) first_rank_says(comm, "passing over %s: %s", path, restart_explain(error));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode restart_file_open(RestartFile *file, const Settings *settings, const Pcg *pcg,
                                 bool recovering, Keeper *keeper) {
  const MPI_Comm comm = pcg->system->comm;

  PetscFunctionBegin;
  *file = (RestartFile){.settings = settings, .recovering = recovering};
  *keeper = (Keeper){0};
  PetscCheck(settings->restart_path || !settings->resume, comm, PETSC_ERR_USER_INPUT,
             "-ksp_rpcg_resume needs -ksp_rpcg_restart_file");
  PetscCheck(settings->restart_path || settings->restart_seconds == DEFAULT_RESTART_SECONDS, comm,
             PETSC_ERR_USER_INPUT, "-ksp_rpcg_restart_seconds needs -ksp_rpcg_restart_file");
  if (!settings->restart_path) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCheck(!settings_watch(settings), comm, PETSC_ERR_SUP,
             "a solve with watchers cannot have a restart file");

  int error = first_rank_is_here(comm) ? restart_check_writable(settings->restart_path) : 0;
  PetscCall(pool(comm, &error, NULL));
  PetscCheck(!error, comm, PETSC_ERR_FILE_OPEN, "cannot use %s as the restart file: %s",
             settings->restart_path, restart_explain(error));
  PetscCall(take_fingerprint(pcg, &file->system));
  *keeper = (Keeper){.interval = interval,
                     .keep = keep,
                     .fetch = settings->resume || recovering ? fetch : NULL,
                     .context = file,
                     .name = settings->restart_path};
  PetscFunctionReturn(PETSC_SUCCESS);
}
