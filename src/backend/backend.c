#include "backend/backend.h"

#include "device/device.h"
#include "kernels/memory.h"

const BackendOps *backend_ops_for(Vec vector) {
  return HAS_TYPE(vector, VECSEQ, VECMPI) ? &backend_host : &backend_any;
}

PetscErrorCode backend_attach(Backend *backend, const BackendOps *ops, Vec model) {
  PetscInt n;

  PetscFunctionBegin;
  if (ops == backend->ops) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(backend_reset(backend));
  PetscCall(VecGetLocalSize(model, &n));
  *backend = (Backend){.ops = ops, .n = (size_t)n, .rank = rank_in(comm_of(model))};
  PetscFunctionReturn(ops->attach ? ops->attach(backend, model) : PETSC_SUCCESS);
}

PetscErrorCode backend_reset(Backend *backend) {
  PetscFunctionBegin;
  for (int i = 0; i < BACKEND_VECTORS; i++) PetscCall(VecDestroy(&backend->own[i]));
  if (backend->ops) backend_free(backend->ops, backend->row_sums);
  device_release_all(&backend->arrays);
  *backend = (Backend){0};
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode backend_allocate(const BackendOps *ops, size_t bytes, void *result) {
  return ops->remote ? ops->remote->allocate(bytes, result) : memory_allocate(bytes, result);
}

void backend_free(const BackendOps *ops, void *array) {
  (ops->remote ? ops->remote->release : memory_free)(array);
}
