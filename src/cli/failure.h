/* Turns any PETSc error, on any ranks, into one line on standard error and an exit status. */
#ifndef RPCG_CLI_FAILURE_H
#define RPCG_CLI_FAILURE_H

#include "cli/command.h"

/* Collective on MPI_COMM_WORLD, between MPI_Init() and PetscInitialize(). */
PetscErrorCode failure_catch_errors(void);
/* Prints the error that ended the command, once for the job. Returns if every rank failed; if
   some did not, they are waiting for this one, and it aborts the job with the same status. */
ExitStatus failure_report(PetscErrorCode code);

#endif
