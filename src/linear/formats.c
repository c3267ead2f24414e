#include "linear/formats.h"

#include "linear/projected.h"

/* In each table, the first that takes the source makes the operator. */
static OperatorCreate *const matrices[] = {aij_create, petsc_matrix_create, NULL};
static OperatorCreate *const copies[] = {packed_matrix_create, NULL};
static OperatorCreate *const preconditioners[] = {diagonal_create, petsc_preconditioner_create,
                                                  NULL};

static PetscErrorCode make(OperatorCreate *const *table, const Source *source, Operator **result) {
  const char *refusal = NULL;

  PetscFunctionBegin;
  for (*result = NULL; *table && !*result; table++) PetscCall((*table)(source, result, &refusal));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode formats_make_matrix(const Source *source, Operator **matrix) {
  return make(matrices, source, matrix);
}

PetscErrorCode formats_make_copy(const Source *source, Operator **copy) {
  return make(copies, source, copy);
}

PetscErrorCode formats_make_preconditioner(const Source *source, Operator **preconditioner) {
  PetscFunctionBegin;
  PetscCall(make(preconditioners, source, preconditioner));
  PetscCall(projected_wrap(source, preconditioner));
  PetscFunctionReturn(PETSC_SUCCESS);
}
