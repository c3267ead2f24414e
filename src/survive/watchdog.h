/* Ends the job when a recovery hangs, as Open MPI's own can. Not collective. */
#ifndef RPCG_SURVIVE_WATCHDOG_H
#define RPCG_SURVIVE_WATCHDOG_H

/* Starts the countdown, unless it is running. */
void watchdog_start(void);
void watchdog_stop(void);

#endif
