/* Ends a job that has a frozen or unreachable rank, or a stalled solve, for which MPI would wait
   for ever. The ranks form a ring, and a thread of each pings the next one that is not dead. No
   thread calls MPI. Deaths are left to MPI, which notices them. */
#ifndef RPCG_SOLVE_HEARTBEAT_H
#define RPCG_SOLVE_HEARTBEAT_H

#include <mpi.h>
#include <stdbool.h>

/* Collective. Watches the ranks of `comm` until they exit, unless one is watched already, and tells
   rpcg-run of their life and their end. It needs no PETSc, and returns an MPI error code. */
int heartbeat_start(MPI_Comm comm);
/* Ends the whole job with this status, for rpcg-run to relaunch. `host` is to blame, or NULL.
   `alone` says that the other ranks are known to be dead. For any thread, whatever the main one is
   doing. */
_Noreturn void heartbeat_end_job(int status, const char *host, bool alone);

#endif
