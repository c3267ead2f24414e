/* The passes that need the sizes of A's rows, for back ends that keep those on the host. */
#ifndef RPCG_BACKEND_ROWS_H
#define RPCG_BACKEND_ROWS_H

#include "backend/backend.h"

PetscErrorCode rows_take_sums(Backend *self, Vec sums, Magnitudes *magnitudes, double *largest);
PetscErrorCode rows_weigh(const Backend *self, Vec residual, Vec r, Vec b, Vec x,
                          double sums[WEIGHED_SUMS]);
PetscErrorCode rows_count_differences(const Backend *self, Vec w, Vec y, double rounding,
                                      double *count);

#endif
