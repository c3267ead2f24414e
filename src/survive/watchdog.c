#include "survive/watchdog.h"

#include <rpcg_survive.h>
#include <unistd.h>

#include "inject/timer.h"
#include "pcg/compat.h"

enum { ABORT_STATUS = 2, ABORT_SECONDS = 5 };

static double timeout = 60;
static bool running;

/* Runs in a thread of its own, since the main one is stuck. mpirun takes a plain exit for one more
   death, and would report success, so it has to be MPI_Abort(); the alarm is in case that hangs. */
static void bite(PETSC_UNUSED union sigval value) {
  dprintf(STDERR_FILENO, "rpcg: the recovery from a process failure hung for %g s: giving up\n",
          timeout);
  alarm(ABORT_SECONDS);
  MPI_Abort(MPI_COMM_WORLD, ABORT_STATUS);
}

static Timer timer = {.event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = bite}};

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
