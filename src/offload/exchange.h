/* A halo for vectors on a device. Its entries travel by way of the hosts, so any MPI serves. */
#ifndef RPCG_OFFLOAD_EXCHANGE_H
#define RPCG_OFFLOAD_EXCHANGE_H

#include "device/device.h"
#include "operator/halo.h"

/* Stays {0} for a sequential matrix. All functions take that too, and are otherwise collective. */
typedef struct {
  Halo halo;              /* from `staged` to the other hosts */
  GatherArguments gather; /* of the entries that other ranks read */
  double *staged;
  double *values; /* the halo's, on the device */
  Regions buffers;
} Exchange;

/* For `count` of A's columns, by their global numbers. The list of entries to send joins `owner`.
 */
PetscErrorCode exchange_create(Mat A, size_t count, const PetscInt *columns, Regions *owner,
                               Exchange *exchange);
PetscErrorCode exchange_destroy(Exchange *exchange);
/* `x` is this rank's part of the vector, on the device. A kernel may run between the two. */
PetscErrorCode exchange_begin(const Exchange *exchange, const double *x);
PetscErrorCode exchange_end(const Exchange *exchange);

#endif
