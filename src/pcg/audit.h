/* Finds and mends damage to the data that iterations only read. No invariant of PCG shows such
   damage reliably, so it is compared with digests from the start of the solve. All is collective.
 */
#ifndef RPCG_PCG_AUDIT_H
#define RPCG_PCG_AUDIT_H

#include "pcg/pcg.h"

enum {
  AUDIT_MATRIX = 1,
  AUDIT_RHS = 2,
  AUDIT_PRECONDITIONER = 4,
  AUDIT_DERIVED = 8, /* the packed copy and the row sums */
  AUDIT_ALL = 15
};

/* An operator whose data is out of reach is known by its output on a fixed vector. */
typedef struct {
  Digest digest;
  bool known; /* false if that output does not repeat */
} Signature;

/* Starts as {0}, and is kept across solves. */
typedef struct {
  bool active;
  Digest rhs; /* this rank's */
  Signature matrix, preconditioner;
  double *spare;    /* the values of A, then b; or NULL */
  const char *loss; /* what is beyond repair, or NULL */
  Digest origin;    /* of what the preconditioner was made from */
} Audit;

/* Takes the digests if `active`, and the spare copy if asked. Either way it fills the system's
   diagonal. Uses the two work vectors. */
PetscErrorCode audit_begin(Audit *audit, const Pcg *pcg, bool active, bool spare);
void audit_end(Audit *audit);
/* Changes whenever the operator or the preconditioner has, as far as the audit can tell. */
Digest audit_identity(const Audit *audit);
/* Checks the parts in `scope`, and names in `mended` those that were damaged. Uses the two work
   vectors. */
PetscErrorCode audit_repair(Audit *audit, const Pcg *pcg, int scope, Repair *repair, int *mended);

#endif
