/* The tuned path's private copy of an AIJ matrix, and its vectorised product. */
#ifndef RPCG_LINEAR_PACKED_H
#define RPCG_LINEAR_PACKED_H

#include "compat/petsc.h"

typedef struct Packed Packed;

/* Copies a SEQAIJ or MPIAIJ matrix. Unless `force` is set, *packed is NULL on all ranks where the
   copy would not be faster than PETSc's product. Collective. */
PetscErrorCode packed_create(Mat A, PetscBool force, Packed **packed);
PetscErrorCode packed_destroy(Packed **packed);
/* q ← Ap, and this rank's part of pᵀq. Collective. */
PetscErrorCode packed_multiply(Packed *packed, Vec p, Vec q, double *local_pq);
/* This rank's part of pᵀq, with the bits that packed_multiply() gives for the same p and q. */
PetscErrorCode packed_dot(const Packed *packed, Vec p, Vec q, double *local_pq);
/* This rank's stored values, in one array, for digests and the injector. */
double *packed_values(const Packed *packed, size_t *count);
/* The size of this rank's copy, all of which a product reads. */
size_t packed_bytes(const Packed *packed);
/* The format and instruction set, for -ksp_view. */
const char *packed_name(const Packed *packed);

#endif
