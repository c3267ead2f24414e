/* The arrays behind PETSc's sparse matrices, as far as its public functions reach. They are taken
   through read pointers, because write access would make a preconditioner set itself up again.
   Nothing here is collective. */
#ifndef RPCG_OPERATOR_MATRIX_ARRAYS_H
#define RPCG_OPERATOR_MATRIX_ARRAYS_H

#include "guard/digest.h"
#include "kernels/rows.h"

/* A rank's rows are stored in two blocks: its own columns, and the others. */
enum { BLOCK_OWN, BLOCK_OUTER, MATRIX_BLOCKS };

typedef enum { STORAGE_OTHER, STORAGE_AIJ, STORAGE_BAIJ, STORAGE_SBAIJ } Storage;

typedef struct {
  Storage storage;               /* STORAGE_OTHER too if the caller has replaced its product */
  PetscInt tile;                 /* the side of its square tiles, each by columns; 1 for AIJ */
  Mat blocks[MATRIX_BLOCKS];     /* sequential, or NULL */
  const PetscInt *outer_columns; /* global numbers of the second block's columns of tiles */
  bool whole;                    /* the blocks hold all of this rank's entries */
  bool on_device; /* rows that are read have their values there, and their indices on the host */
} MatrixLayout;

PetscErrorCode matrix_layout(Mat matrix, MatrixLayout *layout);
/* Of an AIJ matrix that a device holds, whose kernels take only 32-bit indices. Other functions
   here count that as STORAGE_OTHER. */
PetscErrorCode matrix_device_layout(Mat matrix, MatrixLayout *layout);
/* Of the arrays alone, whatever the product does with them. Derived types count as their base. */
PetscErrorCode matrix_stored_layout(Mat matrix, MatrixLayout *layout);
/* Of one of a layout's blocks, which may be a factor that has rows. `rows` and the indices count
   tiles, while `width` and `count` count entries. */
PetscErrorCode matrix_read_rows(const MatrixLayout *layout, int block, Rows *rows);
/* Whether a SEQSBAIJ matrix's product reads only the upper triangle of a tile on the diagonal. */
PetscErrorCode matrix_mirrors_diagonal_tiles(Mat block, bool *mirrors);
/* Appends the values, and then the indices unless the matrix is a factor in a block format. */
PetscErrorCode matrix_list_regions(Mat matrix, const char *values_name, const char *indices_name,
                                   Regions *regions);
/* Extends a digest by all that PETSc knows of whether the matrix has changed. */
PetscErrorCode matrix_digest_state(Mat matrix, Digest *digest);
/* Likewise for its pattern alone. PETSc does not know of every new pattern, so a refill compares
   the indices themselves. */
PetscErrorCode matrix_digest_pattern(Mat matrix, Digest *digest);

#endif
