/* The inverse of a small coarsest level, as a matrix on the device. A product with it spares each
   cycle a journey to the host and back. */
#ifndef RPCG_MULTIGRID_INVERSE_H
#define RPCG_MULTIGRID_INVERSE_H

#include "offload/matrix.h"

/* Has the solver find it column by column, in `b` and `x`. `*inverse` is NULL on all ranks if the
   level is too large, or too near to singular. `type` is one of the device's. Collective. */
PetscErrorCode inverse_create(KSP solver, Vec b, Vec x, MatType type, DeviceMatrix **inverse);

#endif
