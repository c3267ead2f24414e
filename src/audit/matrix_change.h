/* Who has changed a matrix behind PETSc's back: a fault, or perhaps the caller, who may share its
   arrays. Only what cannot be the caller's doing may be undone. */
#ifndef RPCG_AUDIT_MATRIX_CHANGE_H
#define RPCG_AUDIT_MATRIX_CHANGE_H

#include "guard/guard.h"
#include "operator/operator.h"

typedef enum {
  CHANGE_NONE,
  /* A few bits of one word, on one rank. They are in the indices, or have parted an entry from its
     mirror image, and have not made it zero. */
  CHANGE_FAULT,
  CHANGE_CALLERS /* anything else, also arrays at other addresses */
} MatrixChange;

/* Compares A with the guard of its operator's regions, and changes neither. Collective, with the
   same result on all ranks. */
PetscErrorCode matrix_classify_change(Mat A, const Operator *of_A, Guard *guard,
                                      MatrixChange *change);

#endif
