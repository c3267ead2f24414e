/* The kinds of operator, and the choice among them. All is collective. */
#ifndef RPCG_LINEAR_FORMATS_H
#define RPCG_LINEAR_FORMATS_H

#include "linear/operator.h"

OperatorCreate aij_create, petsc_matrix_create, packed_matrix_create;
OperatorCreate diagonal_create, petsc_preconditioner_create;

/* A, on the caller's own data. */
PetscErrorCode formats_make_matrix(const Source *source, Operator **matrix);
/* A copy of A that multiplies faster, or NULL. */
PetscErrorCode formats_make_copy(const Source *source, Operator **copy);
/* M⁻¹, followed by the removal of A's null space if it has one. */
PetscErrorCode formats_make_preconditioner(const Source *source, Operator **preconditioner);

#endif
