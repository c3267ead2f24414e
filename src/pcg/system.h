/* What iterations only read: A, b, the preconditioner, and what is derived from them. */
#ifndef RPCG_PCG_SYSTEM_H
#define RPCG_PCG_SYSTEM_H

#include <rpcg.h>

#include "linear/packed.h"
#include "pcg/digest.h"

/* A rank's rows of an AIJ matrix are stored in two blocks: own columns, and the others. */
typedef struct {
  Mat matrix; /* NULL if there is no such block */
  double *values;
  size_t count;
} Block;

typedef struct {
  /* Borrowed, for one solve. */
  KSP ksp;
  Mat A;
  Vec b;
  MPI_Comm comm;
  PetscMPIInt ranks;
  size_t n; /* local rows */
  bool is_aij;
  bool plain_vectors; /* each is one array on the host; other types lend only a copy of their values
                       */
  Block blocks[2];
  const PetscInt *outer_columns; /* global numbers of the second block's columns */

  bool fused;   /* the preconditioner is `diagonal`, or if that is NULL the identity */
  Vec diagonal; /* owned, as is all below */

  /* Kept across solves, and made again when A changes. */
  Packed *packed;   /* NULL on the general path */
  double *row_sums; /* Σⱼ|aᵢⱼ|, or NULL if not AIJ or not asked for */
  Digest values;    /* this rank's, of A at the start of the solve, if AIJ and taken */
  Digest derived;   /* this rank's, of `packed` and `row_sums` when they were made */
  long generation;  /* rises whenever A or the preconditioner's matrix has changed */
  struct {
    PetscObjectId id[2];
    PetscObjectState state[2];
    RpcgPath path;
    bool row_sums;
  } made_for;
} System;

/* Takes up the KSP's system at the start of a solve. `protect` asks for row sums and `audit` for
   the digest of A. Collective. */
PetscErrorCode system_begin(System *system, KSP ksp, RpcgPath path, bool protect, bool audit);
PetscErrorCode system_reset(System *system);

/* Makes `packed` and `row_sums` from A again. Collective. */
PetscErrorCode system_derive(System *system);
/* Reads `diagonal` off the preconditioner again, using `work`. Collective. */
PetscErrorCode system_read_diagonal(System *system, Vec work);
/* This rank's digests as they are now. */
Digest system_digest_values(const System *system);
Digest system_digest_derived(const System *system);

/* y ← Ax with the caller's own matrix, and z ← M⁻¹r. Collective. */
PetscErrorCode system_multiply(const System *system, Vec x, Vec y);
PetscErrorCode system_precondition(const System *system, Vec r, Vec z);
/* Reduces `values` in place. Collective. */
PetscErrorCode system_reduce(const System *system, MPI_Op operation, double *values, int count);

#endif
