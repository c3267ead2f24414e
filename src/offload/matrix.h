/* An AIJ matrix that PETSc has on a device, multiplied by rpcg's kernels: from the caller's own
   arrays, or from a copy. Damage to either can make a product wrong, but cannot make it crash, hang
   or write outside its output. All is collective, unless it says otherwise. */
#ifndef RPCG_OFFLOAD_MATRIX_H
#define RPCG_OFFLOAD_MATRIX_H

#include "offload/exchange.h"
#include "operator/matrix_arrays.h"

typedef enum { OFFLOAD_IN_PLACE, OFFLOAD_COPY, OFFLOAD_COPY_IN_SINGLE } Offloading;

typedef struct {
  Mat borrowed; /* whose arrays it reads, or NULL for a copy */
  size_t rows;
  PetscCount nonzeros;
  PetscInt longest; /* row */
  Digest pattern;   /* of the rows' lengths, and of the halo */
  /* The blocks as PETSc has them. They have no arrays, but for starts that stand in for PETSc's.
     The outer one has only the rows of `list`. */
  DeviceBlock given[MATRIX_BLOCKS];
  DeviceBlock copies[MATRIX_BLOCKS];
  int32_t *list;
  uint32_t *boundary; /* a bit for each row that is listed */
  Exchange exchange;
  Regions arrays; /* all of its own that a product only reads */
} DeviceMatrix;

/* Sets `*result` to NULL on all ranks if A is not such a matrix. Unless told to `insist`, it also
   does so where PETSc's product is likely to be faster, or where a copy finds no room. */
PetscErrorCode device_matrix_create(Mat A, Offloading how, bool insist, DeviceMatrix **result);
/* Follows a matrix that has the pattern it was made from. Otherwise `*done` is false on all ranks,
   and it is fit only to be destroyed. */
PetscErrorCode device_matrix_refill(DeviceMatrix *matrix, Mat A, bool *done);
PetscErrorCode device_matrix_destroy(DeviceMatrix **matrix);

/* See ProductTask, for arrays on the device. `dot` may be NULL. Only PRODUCT_WHOLE communicates. */
PetscErrorCode device_matrix_run(const DeviceMatrix *matrix, ProductTask task,
                                 Combination combination, const double *in, double *out,
                                 double *dot);
/* Appends every array that a product only reads, under constant names. Not collective. */
PetscErrorCode device_matrix_list_regions(const DeviceMatrix *matrix, const char *values_name,
                                          const char *indices_name, Regions *regions);

#endif
