/* Square, nonsymmetric matrices of small whole numbers, which between them reach every part of the
   packed format. Any rank can work out any row. */
#ifndef RPCG_TESTS_KERNELS_PATTERNS_H
#define RPCG_TESTS_KERNELS_PATTERNS_H

#include "compat/petsc.h"

typedef struct {
  PetscInt count;
  PetscInt *columns; /* room for n; distinct, in any order */
  double *values;
} Row;

typedef struct {
  const char *name;
  PetscInt n;
  void (*append)(PetscInt n, PetscInt i, Row *row); /* the entries of row i */
} Pattern;

extern const Pattern constant_stencil, varying_stencil, arrow;
extern const Pattern *const patterns[]; /* ends with NULL */

/* With `empty_rank`, the first of several ranks gets no rows. Collective. */
PetscErrorCode pattern_assemble(const Pattern *pattern, PetscBool empty_rank, Mat *A);
/* Rows first to end − 1 of A·p, from the whole of p, without PETSc's product. */
PetscErrorCode pattern_multiply(const Pattern *pattern, PetscInt first, PetscInt end,
                                const double *p, double *q);

#endif
