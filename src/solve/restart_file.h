/* The keeper that writes and reads restart files. Every rank opens the file for its own rows. */
#ifndef RPCG_SOLVE_RESTART_FILE_H
#define RPCG_SOLVE_RESTART_FILE_H

#include "solve/keeper.h"
#include "solve/settings.h"

typedef struct {
  const Settings *settings;
  bool recovering; /* from the death of a process */
  Fingerprint system;
  int error; /* of the last write */
} RestartFile;

/* Checks the file, if the settings name one, and makes its keeper. Uses the work vectors.
   Collective. */
PetscErrorCode restart_file_open(RestartFile *file, const Settings *settings, const Pcg *pcg,
                                 bool recovering, Keeper *keeper);

#endif
