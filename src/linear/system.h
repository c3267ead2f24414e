/* What iterations only read: A, b, the preconditioner, and what is derived from them. All is
   collective, unless it says otherwise. */
#ifndef RPCG_LINEAR_SYSTEM_H
#define RPCG_LINEAR_SYSTEM_H

#include <rpcg.h>

#include "linear/operator.h"
#include "linear/reduction.h"
#include "linear/vectors.h"

/* What a solve asks of its system. */
typedef struct {
  RpcgPath path;
  PetscInt max_iterations;
  bool row_sums;
} SystemRequest;

typedef enum { PART_MATRIX, PART_RHS, PART_PRECONDITIONER, PART_DERIVED, PARTS } Part;

/* Starts as {0}. */
typedef struct {
  /* Borrowed, for one solve. */
  Source source;
  Vec b;
  MPI_Comm comm;
  PetscMPIInt rank, ranks;
  size_t n;           /* local rows */
  bool plain_vectors; /* see vector_is_plain() */
  bool tuned;         /* copies of A and M⁻¹ are to be made, where a format takes them */
  bool wants_row_sums;

  /* Kept across solves, and made again when their source changes. */
  Reduction reduction;
  Operator *matrix; /* on the caller's own data */
  Operator *copy;   /* of A, for the iterations; or NULL */
  Rough *row_sums;  /* Σⱼ|aᵢⱼ|, or NULL if out of reach or not wanted */
  Operator *preconditioner;
  Operator *preconditioner_copy; /* the same, before any projection, if it is one; else NULL */
  const char *refusal;           /* why it is none, or NULL */
} System;

/* Takes up the source, whose model vector is b, and makes no operator. */
PetscErrorCode system_attach(System *system, const Source *source, SystemRequest request);
PetscErrorCode system_reset(System *system);

PetscErrorCode system_make_matrix(System *system);
/* Makes `copy` and `row_sums`. The copy is refilled if A has the `same_pattern` as it had. Uses the
   two vectors, as does the next. */
PetscErrorCode system_derive(System *system, bool same_pattern, Vec in, Vec out);

typedef enum {
  RENEW_FROM_NOTHING,
  RENEW_VALUES,    /* the patterns and the settings are as they were */
  RENEW_IF_CHANGED /* likewise, and PETSc may have kept the values too */
} Renewal;

/* From a PC that is set up. */
PetscErrorCode system_make_preconditioner(System *system, Renewal renewal, Vec in, Vec out);

/* Appends this rank's regions of one part. Not collective. */
PetscErrorCode system_list_regions(const System *system, Part part, Regions *regions);

/* The operator that iterations multiply with. */
static inline Operator *system_fastest_matrix(const System *system) {
  return system->copy ? system->copy : system->matrix;
}
/* y ← Ax with the caller's own matrix, and z ← M⁻¹r. */
PetscErrorCode system_multiply(const System *system, Vec x, Vec y);
PetscErrorCode system_precondition(const System *system, Vec r, Vec z);
/* Reduces `values` in place, by vote. */
PetscErrorCode system_reduce(const System *system, MPI_Op operation, double *values, int count);

#endif
