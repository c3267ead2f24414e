/* What a rank tells rpcg-run, and is told by it. Messages go to standard error, which mpirun
   forwards and rpcg-run filters, so they need no shared folder and no port. In a job that rpcg-run
   did not start, nothing is written. Plain C, and safe in any thread. */
#ifndef RPCG_STORE_LAUNCHER_H
#define RPCG_STORE_LAUNCHER_H

#include <stdbool.h>

bool launcher_is_present(void);
/* The job runs, and will say so again within `seconds`, unless that is 0. */
void launcher_tell_alive(double seconds);
/* This process has reached its end. */
void launcher_tell_end(int status);
/* The job cannot go on, through no fault of its input. `host` is to blame, or NULL. */
void launcher_tell_failure(int status, const char *host);
/* This job has written the restart file `path`. */
void launcher_tell_save(const char *path);
/* Whether an earlier launch of this job has, so that this one is to resume from it. */
bool launcher_resumes(const char *path);

#endif
