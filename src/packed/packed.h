/* A private copy of a sparse matrix, in the format of the vectorised product. Damage to the copy
   can make a product wrong, but cannot make it crash, hang or write outside its output. */
#ifndef RPCG_PACKED_PACKED_H
#define RPCG_PACKED_PACKED_H

#include "kernels/half.h"
#include "offload/matrix.h"

/* The entries that may follow an array that is multiplied. They may be read, but only damage leads
   there, so they need not be set and take up no memory. They spare the product its check of 16-bit
   offsets. */
enum { PACKED_SLACK = 1 << 16 };

typedef struct {
  MPI_Comm comm;
  size_t rows;
  PetscCount nonzeros;
  Digest pattern;                    /* of the indices that it was made from */
  PackedBlock blocks[MATRIX_BLOCKS]; /* a sequential matrix leaves the outer one zeroed */
  void *values;                      /* of both */
  size_t value_count;
  Half half; /* if it has rows, it stands in for the block of the rank's own columns */
  Halo halo;
  DeviceMatrix *on_device; /* if there is one, it stands in for all but `rows` */
} Packed;

typedef struct {
  bool insist;    /* copy even where that would not be faster than PETSc's product */
  bool single;    /* round the values to floats */
  bool halved;    /* keep one triangle of a square matrix in double precision, if that suits it */
  size_t slack;   /* of the arrays that it will multiply: 0 or PACKED_SLACK */
  bool on_device; /* as the matrix must then be */
} Packing;

/* Copies a matrix of any shape, and both triangles of SBAIJ, or else sets `*packed` to NULL on all
   ranks. Collective, as are the next two. */
PetscErrorCode packed_create(Mat A, Packing packing, Packed **packed);
/* Takes the values of a matrix with the pattern that was copied. `*done` is false on all ranks, and
   the copy fit only to be destroyed, if they need another layout, as when they are no longer
   constant or symmetric, or if the copy's indices are damaged. */
PetscErrorCode packed_refill(Packed *packed, Mat A, bool *done);
PetscErrorCode packed_destroy(Packed **packed);
/* Appends every array that a product reads on this rank, the values first, under constant names. */
void packed_list_regions(const Packed *packed, const char *values_name, const char *indices_name,
                         Regions *regions);

static inline bool packed_needs_halo(const Packed *packed, size_t window) {
  return packed->halo.exchange && !block_window_is_empty(&packed->blocks[BLOCK_OUTER], window);
}

#endif
