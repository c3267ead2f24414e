/* Finds and mends damage to the data that iterations only read. No invariant of PCG shows such
   damage reliably, so it is compared with digests from the start of the solve. All is collective.
 */
#ifndef RPCG_LINEAR_AUDIT_H
#define RPCG_LINEAR_AUDIT_H

#include "linear/system.h"

enum {
  AUDIT_MATRIX = 1 << PART_MATRIX,
  AUDIT_RHS = 1 << PART_RHS,
  AUDIT_PRECONDITIONER = 1 << PART_PRECONDITIONER,
  AUDIT_DERIVED = 1 << PART_DERIVED,
  AUDIT_ALL = (1 << PARTS) - 1
};

/* An operator whose data is out of reach is known by its output on a fixed vector. */
typedef struct {
  Digest digest;
  bool known; /* false if that output does not repeat */
} Signature;

typedef struct {
  bool active, spare;
  bool norm_needs_preconditioner;
  Vec in, out; /* work vectors */
} AuditRequest;

/* Starts as {0}, and is kept across solves. */
typedef struct {
  System *system;
  AuditRequest request;
  Digest rhs, entries; /* this rank's, of b and of a preconditioner that can be refilled */
  Signature matrix, preconditioner;
  char *spare;      /* the regions of A, then b; or NULL */
  const char *loss; /* what is beyond repair, or NULL */
  Digest origin;    /* of what the preconditioner was made from */
} Audit;

PetscErrorCode audit_begin(Audit *audit, System *system, AuditRequest request);
void audit_end(Audit *audit);
/* Changes whenever the operator or the preconditioner has, as far as the audit can tell. */
Digest audit_identity(const Audit *audit);
/* Checks the parts in `scope`, and names in `mended` those that were damaged. */
PetscErrorCode audit_repair(Audit *audit, int scope, Repair *repair, int *mended);

#endif
