/* A level's smoother, as the polynomial that it is.

   With Jacobi's diagonal D⁻¹, any number of steps of Chebyshev's or Richardson's iteration add
   q(D⁻¹A)D⁻¹(b − Ax) to x, for a polynomial q. PETSc does not tell its coefficients, so they are
   fitted to one application. A smoother that is anything else shows as a bad fit. */
#ifndef RPCG_LINEAR_CYCLE_SMOOTHER_H
#define RPCG_LINEAR_CYCLE_SMOOTHER_H

#include "compat/petsc.h"

enum {
  /* Horner's rule in powers of D⁻¹A loses digits to cancellation with each further term. */
  SMOOTHER_MAX_TERMS = 6,
  SMOOTHER_WORK_VECTORS = 3
};

typedef struct {
  int terms;
  double coefficients[SMOOTHER_MAX_TERMS]; /* of q, the constant first */
  double *diagonal;                        /* D⁻¹; the caller's */
} Smoother;

/* Sets `*refusal` to a clause, or to NULL if the smoother is of a type worth fitting. */
PetscErrorCode smoother_examine(KSP ksp, const char **refusal);
/* Fills in `smoother`, whose diagonal has room for the rows of A, or sets `*refusal` on all ranks.
   `down` and `up` may be one object. The work arrays have as many entries. Collective. */
PetscErrorCode smoother_fit(KSP down, KSP up, Mat A, double *const work[SMOOTHER_WORK_VECTORS],
                            Smoother *smoother, const char **refusal);

#endif
