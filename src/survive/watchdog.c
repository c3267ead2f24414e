#include "survive/watchdog.h"

#include <rpcg_survive.h>
#include <stdatomic.h>
#include <unistd.h>

#include "compat/petsc.h"
#include "inject/timer.h"
#include "solve/heartbeat.h"

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

enum { HUNG_STATUS = 2, TURN_MICROSECONDS = 100000, MOST_TURNS = 20 };

static double timeout = 60;
static bool running;
static int rank;
static atomic_bool alone; /* as the main thread last knew */

static bool all_others_have_died(void) {
  int ranks, dead = 0;
  (void)MPI_Comm_size(MPI_COMM_WORLD, &ranks);
#ifdef OMPI_HAVE_MPI_EXT_FTMPI
  MPI_Group failed;
  if (MPIX_Comm_get_failed(MPI_COMM_WORLD, &failed) == MPI_SUCCESS) {
    (void)MPI_Group_size(failed, &dead);
    (void)MPI_Group_free(&failed);
  }
#endif
  return dead == ranks - 1;
}

/* Runs in a thread of its own, since the main one is stuck, and so may not call MPI. The ranks take
   turns, so that few of them speak. */
static void abort_job(PETSC_UNUSED union sigval value) {
  usleep(TURN_MICROSECONDS * (unsigned)PetscMin(rank, MOST_TURNS));
  dprintf(STDERR_FILENO, "rpcg: the recovery from a process failure hung for %g s: giving up\n",
          timeout);
  heartbeat_end_job(HUNG_STATUS, NULL, alone);
}

static Timer timer = {.event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = abort_job}};

void watchdog_start(void) {
  alone = all_others_have_died();
  if (running) return;
  (void)MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  running = timer_set(&timer, timeout) == 0;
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
