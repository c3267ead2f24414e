/* What iterations only read: A, b, the preconditioner, and what is derived from them. All is
   collective, unless it says otherwise. */
#ifndef RPCG_SYSTEM_SYSTEM_H
#define RPCG_SYSTEM_SYSTEM_H

#include <rpcg.h>

#include "backend/reduction.h"
#include "model/magnitudes.h"
#include "operator/operator.h"
#include "system/trust.h"

/* What a solve asks of its system. */
typedef struct {
  RpcgPath path;
  PetscInt max_iterations;
  bool row_sums;
} SystemRequest;

typedef enum { PART_MATRIX, PART_RHS, PART_PRECONDITIONER, PART_DERIVED, PARTS } Part;

/* See row_sizes.h. */
typedef struct {
  double largest;      /* of the sums Σⱼ|aᵢⱼ| on any rank, which the back end keeps */
  double rounding;     /* how many times more than usual a product rounds; at least 1 */
  bool some_are_heavy; /* sorted by size they jump, as where a penalty imposes boundary values */
} RowSizes;

/* Starts as {0}. */
typedef struct {
  /* Borrowed, for one solve. */
  Source source;
  Vec b;
  MPI_Comm comm;
  PetscMPIInt rank, ranks;
  size_t n; /* local rows */
  PetscInt first_row, rows_in_all;
  bool tuned; /* copies of A and M⁻¹ are to be made, where a format takes them */
  bool wants_row_sums;

  /* Kept across solves, and made again when their source changes. */
  Backend backend;
  Reduction reduction;
  Operator *matrix; /* on the caller's own data */
  Operator *copy;   /* of A, for the iterations; or NULL */
  RowSizes rows;
  Operator *preconditioner;
  Operator *preconditioner_copy; /* the same, before any projection, if it is one; else NULL */
  const char *refusal;           /* why it is none, or NULL */
  long refusals;                 /* renewals in a row that have left it so */
  Trust trust[PARTS];            /* of A and of M⁻¹ */
} System;

/* Takes up the source, whose model vector is b, and makes no operator. */
PetscErrorCode system_attach(System *system, const Source *source, SystemRequest request);
PetscErrorCode system_reset(System *system);

/* Makes `matrix`, unless it can follow its source. */
PetscErrorCode system_make_matrix(System *system);
/* Makes `copy`, which is refilled if A has the `same_pattern` as it had. */
PetscErrorCode system_make_copy(System *system, bool same_pattern);

typedef enum {
  RENEW_FROM_NOTHING,
  RENEW_VALUES, /* the patterns and the settings are as they were */
  RENEW_NOTHING /* and so is all that gives a copy its values */
} Renewal;

/* From a PC that is set up. */
PetscErrorCode system_make_preconditioner(System *system, Renewal renewal);

/* Appends this rank's regions of one part. Not collective. */
PetscErrorCode system_list_regions(const System *system, Part part, Regions *regions);

/* After a write to the regions of a part. Not collective. */
void system_note_written(const System *system, Part part);

/* The operator that iterations multiply with. */
static inline Operator *system_fastest_matrix(const System *system) {
  return system->copy ? system->copy : system->matrix;
}
/* y ← Ax with the caller's own matrix, and z ← M⁻¹r. */
PetscErrorCode system_multiply(const System *system, Vec x, Vec y);
PetscErrorCode system_precondition(const System *system, Vec r, Vec z);
/* Reduces `values` in place, by vote. */
PetscErrorCode system_reduce(const System *system, MPI_Op operation, double *values, int count);
/* The largest magnitude of an entry. VecNorm() would leave it in PETSc's cache, after which a
   vector that was never written to has every other norm cached as 0. */
PetscErrorCode system_largest_entry(const System *system, Vec vector, double *largest);
/* Of all ranks' parts of a vector. */
PetscErrorCode system_digest_vector(const System *system, Vec vector, Digest *digest);
/* Turns each rank's digest into one of the whole, likewise by vote. */
PetscErrorCode system_combine_digest(const System *system, Digest *digest);
/* Whether the magnitudes of all ranks together have a gap. */
PetscErrorCode system_find_gap(const System *system, Magnitudes *magnitudes, bool *gap);

#endif
