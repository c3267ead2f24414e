/* Passes over this rank's part of a vector. None communicates, unless it takes a communicator. */
#ifndef RPCG_LINEAR_VECTORS_H
#define RPCG_LINEAR_VECTORS_H

#include "compat/petsc.h"
#include "guard/digest.h"
#include "kernels/kernels.h"

/* The vector's array, for reading or for a repair that must not raise its PETSc state. It stays
   valid only for a vector that is one array on the host. */
PetscErrorCode vector_region(Vec vector, const char *name, Region *region);
PetscErrorCode vector_load(Vec vector, const double *values);

PetscErrorCode vector_dot(Vec a, Vec b, double *dot);
/* This rank's Σ(vᵢ/dᵢ)², over the dᵢ that are not 0. */
PetscErrorCode vector_divided_squares(Vec vector, const double *divisors, double *sum);
/* rᵀz, rᵀr and zᵀz */
PetscErrorCode vector_sums(Vec r, Vec z, double sums[RESIDUAL_SUMS]);
/* x ← x + αp, then p ← diagonal∘z + βp. A NULL `diagonal` stands for the identity. */
PetscErrorCode vector_update_direction(double alpha, double beta, const double *diagonal, Vec z,
                                       Vec x, Vec p);

/* The same entries in ±[1, 2) on any number of ranks: none is small, and no pattern suits a
   particular matrix. */
PetscErrorCode vector_fill_fixed(Vec vector);
/* Entries that are uniform in (−1, 1), and depend only on the stream and the global row. */
PetscErrorCode vector_fill_random(Vec vector, uint64_t stream);

PetscErrorCode digest_add_vector(Digest *digest, Vec vector);
/* Turns each rank's digest into one of the whole. */
PetscErrorCode digest_combine(MPI_Comm comm, Digest *digest);

#endif
