/* Finds and mends damage to the data that iterations only read. No invariant of PCG shows such
   damage reliably, so regions are compared with their guards, and operators with their signatures.
   All is collective. */
#ifndef RPCG_LINEAR_AUDIT_H
#define RPCG_LINEAR_AUDIT_H

#include "guard/guard.h"
#include "linear/signature.h"

/* A scope is a sum of these. */
enum {
  AUDIT_MATRIX = 1 << PART_MATRIX,
  AUDIT_RHS = 1 << PART_RHS,
  AUDIT_PRECONDITIONER = 1 << PART_PRECONDITIONER,
  AUDIT_DERIVED = 1 << PART_DERIVED,
  AUDIT_ALL = (1 << PARTS) - 1,
  /* A check against a signature has failed: compare it even where guards cover the operator. */
  AUDIT_SIGNATURES = 1 << PARTS
};

/* Between solves, a difference of up to this many bits in one entry is a fault, and anything larger
   is the caller's own change. */
enum { FEW_BITS = 4 };

typedef struct {
  bool active;
  bool spare;          /* keep a copy of A and b */
  bool between_solves; /* repair A there too */
  bool norm_needs_preconditioner;
  Vec in, out; /* work vectors */
} AuditRequest;

/* Starts as {0}, and is kept across solves. */
typedef struct {
  System *system;
  AuditRequest request;
  Guard guards[PARTS];
  Digest rhs; /* of a b that has no region */
  Signature matrix, preconditioner;
  bool preconditioner_seen; /* this solve has found it true to its signature */
  long generation;          /* rises whenever A or the preconditioner has changed */
  char loss[200];           /* what is beyond repair, or "" */
} Audit;

PetscErrorCode audit_reset(Audit *audit);
/* Records a part as it is now. */
PetscErrorCode audit_guard(Audit *audit, Part part);
/* As system_derive(), once A has its signature. It records the result. */
PetscErrorCode audit_derive(Audit *audit, bool same_pattern);
/* Makes the preconditioner, and records it. */
PetscErrorCode audit_make_preconditioner(Audit *audit, Renewal renewal);
/* Checks the parts in `scope`, and names in `mended` those that were damaged. */
PetscErrorCode audit_repair(Audit *audit, int scope, Repair *repair, int *mended);
/* Sets the loss if a bit of the operator's sign or exponent is stuck. Where there is reason to
   `suspect` that, it looks often enough to find one that sticks only now and then. */
PetscErrorCode audit_seek_stuck_bit(Audit *audit, Part part, bool suspect);
/* The first loss stands. Not collective. */
void audit_lose(Audit *audit, const char *format, ...) __attribute__((format(printf, 2, 3)));

static inline bool audit_lost(const Audit *audit) {
  return audit->loss[0] != '\0';
}

#endif
