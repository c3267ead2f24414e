#include "system/formats.h"

#include "operator/kinds.h"

static const struct {
  Role role;
  OperatorCreate *create;
  const BackendOps *only; /* the back end that it needs, or NULL */
} formats[] = {
    {ROLE_MATRIX, aij_create, &backend_host},
    {ROLE_MATRIX, device_aij_create, &backend_device},
    {ROLE_MATRIX, petsc_matrix_create, NULL},
    {ROLE_MATRIX_COPY, matrix_copy_create, &backend_host},
    {ROLE_MATRIX_COPY, device_copy_create, &backend_device},
    {ROLE_PRECONDITIONER, diagonal_create, NULL},
    {ROLE_PRECONDITIONER, petsc_preconditioner_create, NULL},
    {ROLE_PRECONDITIONER_COPY, factor_create, &backend_host},
    {ROLE_PRECONDITIONER_COPY, cycle_create, NULL},
};

PetscErrorCode formats_make(Role role, const Source *source, Operator **result,
                            const char **refusal) {
  PetscFunctionBegin;
  *result = NULL;
  *refusal = NULL;
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(formats) && !*result; i++)
    if (formats[i].role == role && (!formats[i].only || formats[i].only == source->backend->ops))
      PetscCall(formats[i].create(source, result, refusal));
  if (*result) (*result)->backend = source->backend;
  PetscFunctionReturn(PETSC_SUCCESS);
}
