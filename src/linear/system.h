/* What iterations only read: A, b, the preconditioner, and what is derived from them. */
#ifndef RPCG_LINEAR_SYSTEM_H
#define RPCG_LINEAR_SYSTEM_H

#include <rpcg.h>

#include "linear/operator.h"
#include "linear/vectors.h"

/* What a solve asks of its system. */
typedef struct {
  RpcgPath path;
  PetscInt max_iterations;
  bool row_sums, digest; /* of A */
} SystemRequest;

typedef enum { PART_MATRIX, PART_RHS, PART_PRECONDITIONER, PART_DERIVED, PARTS } Part;

/* Starts as {0}. */
typedef struct {
  /* Borrowed, for one solve. */
  Source source;
  Vec b;
  MPI_Comm comm;
  PetscMPIInt ranks;
  size_t n;           /* local rows */
  bool plain_vectors; /* each is one array on the host; other types lend only a copy of it */

  Operator *matrix; /* on the caller's own data */
  Operator *preconditioner;

  /* Kept across solves, and made again when A changes. */
  Operator *copy;   /* of A, for the iterations; NULL on the general path */
  double *row_sums; /* Σⱼ|aᵢⱼ|, or NULL if out of reach or not asked for */
  Digest values;    /* this rank's, of A at the start of the solve, if taken */
  Digest derived;   /* this rank's, of `copy` and `row_sums` when they were made */
  long generation;  /* rises whenever A or the preconditioner's matrix has changed */
  struct {
    PetscObjectId id[2];
    PetscObjectState state[2];
    RpcgPath path;
    bool row_sums;
  } made_for;
} System;

/* Takes up the system at the start of a solve. The source's model vector is b. Collective. */
PetscErrorCode system_begin(System *system, const Source *source, SystemRequest request);
PetscErrorCode system_reset(System *system);

/* Makes `copy` and `row_sums` from A again. Collective. */
PetscErrorCode system_derive(System *system);
/* Appends this rank's regions of one part. */
PetscErrorCode system_list_regions(const System *system, Part part, Regions *regions);
/* This rank's digest of those as they are now. */
PetscErrorCode system_digest(const System *system, Part part, Digest *digest);

/* y ← Ax with the caller's own matrix, and z ← M⁻¹r. Collective. */
PetscErrorCode system_multiply(const System *system, Vec x, Vec y);
PetscErrorCode system_precondition(const System *system, Vec r, Vec z);
/* Reduces `values` in place. Collective. */
PetscErrorCode system_reduce(const System *system, MPI_Op operation, double *values, int count);

#endif
