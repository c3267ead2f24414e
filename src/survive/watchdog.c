#include "survive/watchdog.h"

#include <rpcg_survive.h>
#include <unistd.h>

#include "compat/petsc.h"
#include "inject/timer.h"

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

enum { ABORT_STATUS = 2, ABORT_SECONDS = 5, TURN_MICROSECONDS = 500000, MOST_TURNS = 20 };

static double timeout = 60;
static bool running;

/* Whether all other ranks of the job are known to be dead. */
static bool is_last(void) {
  int dead = 0, ranks = 0;
#ifdef OMPI_HAVE_MPI_EXT_FTMPI
  MPI_Group failed;
  if (MPIX_Comm_get_failed(MPI_COMM_WORLD, &failed) != MPI_SUCCESS) return false;
  (void)MPI_Group_size(failed, &dead);
#endif
  (void)MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  return dead == ranks - 1;
}

/* Runs in a thread of its own, since the main one is stuck. What makes Open MPI 5.0's mpirun fail
   depends on who is left: it takes a plain exit for one more death, unless it is the last; it
   reports success if the last aborts; and it hangs if all abort at once, so they take turns. The
   alarm is in case the abort itself hangs. */
static void abort_job(PETSC_UNUSED union sigval value) {
  int rank = 0;
  (void)MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  usleep(TURN_MICROSECONDS * (unsigned)PetscMin(rank, MOST_TURNS));
  dprintf(STDERR_FILENO, "rpcg: the recovery from a process failure hung for %g s: giving up\n",
          timeout);
  alarm(ABORT_SECONDS);
  if (!is_last()) MPI_Abort(MPI_COMM_WORLD, ABORT_STATUS);
  _exit(ABORT_STATUS);
}

static Timer timer = {.event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = abort_job}};

void watchdog_start(void) {
  if (!running) running = timer_set(&timer, timeout) == 0;
}

void watchdog_stop(void) {
  if (running) (void)timer_set(&timer, INFINITY);
  running = false;
}

PetscErrorCode RpcgSurviveSetTimeout(PetscReal seconds) {
  PetscFunctionBegin;
  PetscCheck(seconds > 0, PETSC_COMM_SELF, PETSC_ERR_ARG_OUTOFRANGE,
             "the recovery's timeout must be positive, not %.6g", seconds);
  timeout = seconds;
  PetscFunctionReturn(PETSC_SUCCESS);
}
