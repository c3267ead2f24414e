/* The folder that -out names, and the report that may lie in it. Collective on PETSC_COMM_WORLD. */
#ifndef RPCG_CLI_OUTPUT_FOLDER_H
#define RPCG_CLI_OUTPUT_FOLDER_H

#include "cli/command.h"
#include "problems/names.h"

typedef struct {
  const char *path, *report;      /* NULL if their options are absent */
  char table[PETSC_MAX_PATH_LEN]; /* the path of the folder's main file, or "" */
} OutputFolder;

/* Reads -out and -report. `files` are patterns, as for the shell, of the names that the command
   keeps in the folder; the first is its table's plain name, and NULL follows the last. Makes the
   folder, and fails if rank 0 could not write the table or the report, or if the report would
   replace one of those files. */
PetscErrorCode output_folder_read(const char *const files[], OutputFolder *folder);
/* names_list_matrices() for a command's operands. Fails if the report would replace one of them. */
PetscErrorCode output_folder_list_matrices(const OutputFolder *folder, const Invocation *invocation,
                                           int *count, MatrixName **list);

#endif
