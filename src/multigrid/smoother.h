/* A level's smoother, as the polynomial that it is.

   With a preconditioner B, any number of steps of Chebyshev's or Richardson's iteration add
   q(BA)B(b − Ax) to x, for a polynomial q. PETSc does not tell its coefficients, so they are fitted
   to one application. A smoother that is anything else shows as a bad fit.

   PETSc also removes A's null space after each B. A sees nothing of that space, so the cycle leaves
   it in, and its result differs from PETSc's only by what the solver removes anyway. */
#ifndef RPCG_MULTIGRID_SMOOTHER_H
#define RPCG_MULTIGRID_SMOOTHER_H

#include "compat/petsc.h"
#include "guard/region.h"

/* Horner's rule in powers of D⁻¹A loses digits to cancellation with each further term. */
enum { SMOOTHER_MAX_TERMS = 6 };

typedef struct {
  int terms;
  double coefficients[SMOOTHER_MAX_TERMS]; /* of q, the constant first */
  bool is_diagonal;                        /* B is */
  double *diagonal; /* B, or else the inverse of A's diagonal D; the caller's */
} Smoother;

/* Fills in `smoother` from the x that `ksp` has made of b and a zero guess, or sets `*refusal` on
   all ranks. Its diagonal has room for the level's rows, in that `memory`. Collective. */
PetscErrorCode smoother_fit(KSP ksp, Vec b, Vec x, const Remote *memory, Smoother *smoother,
                            const char **refusal);

#endif
