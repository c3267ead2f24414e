/* What has changed since the last solve: by PETSc's account, behind its back, or by a fault.
   Whatever rests on a change is made again, and all else is kept. All is collective. */
#ifndef RPCG_LINEAR_CHANGES_H
#define RPCG_LINEAR_CHANGES_H

#include "linear/audit.h"

/* Digests of this rank's objects as they last were. Starts as {0}. */
typedef struct {
  Digest matrix;              /* A's state, when it was last recorded */
  Digest rhs;                 /* b's state, if it was recorded ahead of its solve */
  Digest derivation, pattern; /* what the copy of A was made for, and A's pattern then */
  Digest settings, source,
      patterns;   /* the preconditioner's, and its matrices' states and patterns */
  bool underived; /* A has been recorded anew, and nothing derived from it yet */
  bool stuck_bits_sought;
} Origins;

/* Before the preconditioner is set up: records A if PETSc says that it is new, and b if that is
   known. It needs no work vectors. */
PetscErrorCode changes_record(Origins *origins, Audit *audit, bool with_rhs);
/* Brings the attached system and its audit up to date for a solve. `repaired` tells that a flip in
   A was mended. */
PetscErrorCode changes_take_up(Origins *origins, Audit *audit, bool *repaired);
/* Notes the changes to PETSc's states that a repair has made. Not collective. */
PetscErrorCode changes_note_own(Origins *origins, const Audit *audit);

#endif
