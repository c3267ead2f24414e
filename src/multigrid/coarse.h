/* The solve on a cycle's coarsest level, which stays PETSc's unless a device has its inverse.

   Its factor cannot be among the cycle's regions: PETSc computes it again in place, and an audit
   would then mend it back. So it has a guard of its own, which is consulted just before a solve. */
#ifndef RPCG_MULTIGRID_COARSE_H
#define RPCG_MULTIGRID_COARSE_H

#include "backend/backend.h"
#include "guard/guard.h"
#include "offload/matrix.h"

/* Starts as {0}. */
typedef struct {
  KSP solver;
  Vec b, x;
  DeviceMatrix *inverse; /* or NULL */
  Guard guard;
  Digest states;            /* of the factors that the guard has recorded */
  size_t allowance, credit; /* bytes that a solve may check, and that are saved up for a check */
} Coarse;

/* Takes references to the solver and to the vectors that PETSc's own cycle gives it. The finest
   level has `fine_rows` on this rank. Collective, as are the others. */
PetscErrorCode coarse_take(Coarse *coarse, KSP solver, Vec b, Vec x, size_t fine_rows);
/* x ← the solution for b. Where a rank's b holds NaN or could overflow, PETSc is given zeros in its
   place, and that rank's x is NaN. Both arrays are in the back end's memory. */
PetscErrorCode coarse_solve(Coarse *coarse, const BackendOps *ops, size_t rows, const double *b,
                            double *x);
PetscErrorCode coarse_release(Coarse *coarse);

#endif
