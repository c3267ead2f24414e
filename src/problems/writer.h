/* The files in which the command leaves a vector. */
#ifndef RPCG_PROBLEMS_WRITER_H
#define RPCG_PROBLEMS_WRITER_H

#include "compat/petsc.h"

/* Collective. Rank 0 writes the vector, one rank's part at a time, and the file appears whole or
   not at all. It is PETSc binary if `path` ends in .petsc, .bin or .dat, and otherwise Matrix
   Market with 17 digits; a further .gz, .bz2, .xz or .zst compresses it. */
PetscErrorCode writer_save_vector(Vec vector, const char *path);

#endif
