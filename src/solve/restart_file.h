/* The keeper that writes and reads restart files. Only the first rank opens them, since a network
   file system need not keep several writers apart, and MPI-IO does not survive a death. */
#ifndef RPCG_SOLVE_RESTART_FILE_H
#define RPCG_SOLVE_RESTART_FILE_H

#include "solve/keeper.h"
#include "solve/settings.h"

/* Starts as {0}, and lasts from solve to solve until another file is named. */
typedef struct {
  const Settings *settings;
  bool checked;   /* it could be written, and is claimed */
  bool saved;     /* at least once */
  double kept_at; /* by MPI_Wtime(): the last save, or the first use */
  int error;      /* of the last save */
  bool postponed; /* it holds a later state than that of the latest solve, which left it alone */
  bool waited;    /* so it did for some solve */

  /* Of the solve or the loop in hand. */
  StateKind kind;
  StateHeader wanted; /* see restart_check_system() */
  bool recovering;    /* from the death of a process */
} RestartFile;

/* Each checks the file, if the settings name one, and makes its keeper. `number` counts the KSP's
   solves from 1, and the first function uses the work vectors. A loop recovers only from a file
   that `is_own`: one that this job wrote. Collective. */
PetscErrorCode restart_file_for_solve(RestartFile *file, const Settings *settings, const Pcg *pcg,
                                      int64_t number, bool recovering, Keeper *keeper);
PetscErrorCode restart_file_for_loop(RestartFile *file, const Settings *settings, MPI_Comm comm,
                                     const StateHeader *wanted, bool recovering, bool is_own,
                                     Keeper *keeper);
/* Leaves the file to other jobs, and `file` as it started. Not collective. */
void restart_file_close(RestartFile *file);

/* Whether RpcgInterrupt() has been called on this rank, and not been answered. */
bool interrupt_is_pending(void);
void interrupt_clear(void);

#endif
