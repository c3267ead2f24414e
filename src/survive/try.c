/* One try at a task: run it, revoke on an error, agree on the outcome, and tell a death from any
   other failure. */
#include "survive/try.h"

#include "survive/watchdog.h"

/* The first error of a try, kept quiet until it is known that no death caused it. */
typedef struct {
  PetscErrorCode code;
  int line;
  char function[128], file[256], message[2048];
} Error;

static PetscErrorCode keep_error(PETSC_UNUSED MPI_Comm comm, int line, const char *function,
                                 const char *file, PetscErrorCode code, PetscErrorType type,
                                 const char *message, void *context) {
  Error *error = context;
  if (type == PETSC_ERROR_REPEAT && error->code) return code;
  *error = (Error){.code = code, .line = line};
  snprintf(error->function, sizeof error->function, "%s", function ? function : "");
  snprintf(error->file, sizeof error->file, "%s", file ? file : "");
  snprintf(error->message, sizeof error->message, "%s", message ? message : "");
  return code;
}

typedef struct {
  MPI_Comm all;   /* the workers and those who wait */
  MPI_Comm outer; /* the task's, or MPI_COMM_NULL */
  MPI_Comm inner; /* PETSc's duplicate of that, on which its objects talk; or MPI_COMM_NULL */
} Communicators;

static PetscErrorCode work(Communicators *comms, int workers, RpcgTask task, void *context) {
  MPI_Comm made;
  int rank;

  PetscFunctionBegin;
  PetscCallMPI(MPI_Comm_rank(comms->all, &rank));
  PetscCallMPI(MPI_Comm_split(comms->all, rank < workers ? 0 : MPI_UNDEFINED, rank, &made));
  comms->outer = made;
  if (rank >= workers) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(PetscCommDuplicate(comms->outer, &made, NULL));
  comms->inner = made;
  PetscCall(task(comms->outer, context));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode release(Communicators *comms) {
  PetscFunctionBegin;
  if (comms->inner != MPI_COMM_NULL) PetscCall(PetscCommDestroy(&comms->inner));
  if (comms->outer != MPI_COMM_NULL) PetscCallMPI(MPI_Comm_free(&comms->outer));
  PetscCallMPI(MPI_Comm_free(&comms->all));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* `survivors` is made in any case, and `whole` tells whether it has all ranks of `comm`. */
static PetscErrorCode count_heads(MPI_Comm comm, MPI_Comm *survivors, bool *whole) {
  int before, after;

  PetscFunctionBegin;
  PetscCall(RpcgSurviveShrink(comm, survivors));
  PetscCall(ulfm_guard(*survivors));
  PetscCallMPI(MPI_Comm_size(comm, &before));
  PetscCallMPI(MPI_Comm_size(*survivors, &after));
  *whole = before == after;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Gives all ranks the error of the first that has one of its own: those of MPI may only be echoes
   of that rank's revocation. False if a rank dies meanwhile. */
static bool share_error(MPI_Comm comm, Error *error) {
  struct {
    int order, rank;
  } first = {.order = !error->code ? 2 : error->code == PETSC_ERR_MPI};
  const bool shared =
      MPI_Comm_rank(comm, &first.rank) == MPI_SUCCESS &&
      MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_2INT, MPI_MINLOC, comm) == MPI_SUCCESS &&
      MPI_Bcast(error, sizeof *error, MPI_BYTE, first.rank, comm) == MPI_SUCCESS;
  return ulfm_agree(comm, shared);
}

/* A death can surface under any error code, so only the count of heads tells. Unless it raises the
   error, the caller gets the survivors. */
static PetscErrorCode raise_unless_death(MPI_Comm comm, Error *error, MPI_Comm *survivors) {
  bool whole;

  PetscFunctionBegin;
  watchdog_start();
  PetscCall(count_heads(comm, survivors, &whole));
  const bool raise = whole && share_error(*survivors, error);
  watchdog_stop();
  if (!raise) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCallMPI(MPI_Comm_free(survivors));
  return PetscError(comm, error->line, error->function, error->file, error->code,
                    PETSC_ERROR_INITIAL, "%s", error->message);
}

PetscErrorCode try_task(MPI_Comm comm, int workers, RpcgTask task, void *context, bool *completed) {
  Communicators comms = {MPI_COMM_NULL, MPI_COMM_NULL, MPI_COMM_NULL};
  Error error = {0};
  bool whole;

  PetscFunctionBegin;
  *completed = false;
  if (RpcgSurviveMissing()) {
    PetscCall(task(comm, context));
    *completed = true;
    PetscFunctionReturn(PETSC_SUCCESS);
  }
  PetscCall(count_heads(comm, &comms.all, &whole));
  if (!whole) PetscFunctionReturn(release(&comms));

  PetscCall(PetscPushErrorHandler(keep_error, &error));
  error.code = work(&comms, workers, task, context);
  PetscCall(PetscPopErrorHandler());
  if (error.code) {
    watchdog_start();
    if (comms.inner != MPI_COMM_NULL) ulfm_revoke(comms.inner);
    if (comms.outer != MPI_COMM_NULL) ulfm_revoke(comms.outer);
    ulfm_revoke(comms.all);
  }
  /* If every worker dies, only those who wait are left to say that they have seen no error. */
  enum { NO_ERROR = 1, IDLE = 2 };
  const int mine = (error.code ? 0 : NO_ERROR) | (comms.outer == MPI_COMM_NULL ? IDLE : 0);
  *completed = ulfm_agree(comms.all, mine) == NO_ERROR;
  watchdog_stop();
  PetscCall(release(&comms));
  if (*completed) PetscFunctionReturn(PETSC_SUCCESS);
  MPI_Comm survivors;
  PetscCall(raise_unless_death(comm, &error, &survivors));
  PetscCallMPI(MPI_Comm_free(&survivors));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The first agreement keeps a death from starting the watchdog while some ranks are still busy with
   what came before. Only the task runs guarded, since an agreement's news of a death is no error.
 */
PetscErrorCode RpcgSurviveTry(MPI_Comm comm, RpcgTask task, void *context, MPI_Comm *survivors) {
  MPI_Errhandler handler;
  Error error = {0};

  PetscFunctionBegin;
  *survivors = MPI_COMM_NULL;
  if (RpcgSurviveMissing()) PetscFunctionReturn(task(comm, context));
  PetscCallMPI(MPI_Comm_get_errhandler(comm, &handler));
  PetscCallMPI(MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN));
  (void)ulfm_agree(comm, 0);

  PetscCall(ulfm_guard(comm));
  PetscCall(PetscPushErrorHandler(keep_error, &error));
  error.code = task(comm, context);
  PetscCall(PetscPopErrorHandler());
  PetscCallMPI(MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN));
  if (error.code) ulfm_revoke(comm);
  const bool completed = ulfm_agree(comm, !error.code);
  watchdog_stop();

  PetscCallMPI(MPI_Comm_set_errhandler(comm, handler));
  PetscCallMPI(MPI_Errhandler_free(&handler));
  if (!completed) PetscCall(raise_unless_death(comm, &error, survivors));
  PetscFunctionReturn(PETSC_SUCCESS);
}
