#include "pcg/checkpoints.h"

#include "kernels/memory.h"

SnapshotHeader *checkpoints_header(const Checkpoints *checkpoints, int slot) {
  return (SnapshotHeader *)(checkpoints->slots[slot].vectors +
                            checkpoints->vectors * checkpoints->n);
}

PetscErrorCode checkpoints_begin(Checkpoints *checkpoints, const Pcg *pcg,
                                 size_t attachment_bytes) {
  const size_t n = pcg->system->n, vectors = (size_t)pcg->recurrence->vectors;

  PetscFunctionBegin;
  if (n != checkpoints->n || vectors != checkpoints->vectors ||
      attachment_bytes != checkpoints->attachment_bytes)
    PetscCall(checkpoints_reset(checkpoints));
  checkpoints->n = n;
  checkpoints->vectors = vectors;
  checkpoints->attachment_bytes = attachment_bytes;
  checkpoints->used = 0;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode checkpoints_reset(Checkpoints *checkpoints) {
  PetscFunctionBegin;
  for (int slot = 0; slot < checkpoints->allocated; slot++) {
    memory_free(checkpoints->slots[slot].vectors);
    guard_clear(&checkpoints->slots[slot].guard);
  }
  PetscCall(PetscFree(checkpoints->slots));
  *checkpoints = (Checkpoints){0};
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode add_slot(Checkpoints *checkpoints) {
  const size_t count = (size_t)checkpoints->allocated;

  PetscFunctionBegin;
  PetscCall(PetscRealloc((count + 1) * sizeof(Snapshot), &checkpoints->slots));
  checkpoints->slots[count] = (Snapshot){0};
  PetscCall(memory_allocate(checkpoints->vectors * checkpoints->n * sizeof(double) +
                                sizeof(SnapshotHeader) + checkpoints->attachment_bytes,
                            &checkpoints->slots[count].vectors));
  checkpoints->allocated++;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode checkpoints_lend(Checkpoints *checkpoints, double **vectors) {
  PetscFunctionBegin;
  PetscCheck(checkpoints->used == 0, PETSC_COMM_SELF, PETSC_ERR_ORDER, "a checkpoint is in use");
  if (checkpoints->allocated == 0) PetscCall(add_slot(checkpoints));
  *vectors = checkpoints->slots[0].vectors;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The guard copies each block and records it while it is in cache. */
PetscErrorCode checkpoints_save(Checkpoints *checkpoints, int slot, const Pcg *pcg,
                                const void *attachment) {
  const size_t n = checkpoints->n, vectors = checkpoints->vectors;
  const SnapshotHeader header = {pcg->scalars, pcg->scale};
  const double *values[MAX_STATE_VECTORS];
  const void *sources[MAX_STATE_VECTORS + 2];
  Regions regions = {0};

  PetscFunctionBegin;
  while (slot >= checkpoints->allocated) PetscCall(add_slot(checkpoints));
  if (slot >= checkpoints->used) checkpoints->used = slot + 1;
  Snapshot *snapshot = &checkpoints->slots[slot];
  SnapshotHeader *stored = checkpoints_header(checkpoints, slot);
  for (size_t i = 0; i < vectors; i++) {
    PetscCall(VecGetArrayRead(pcg->state[i], &values[i]));
    sources[regions.count] = values[i];
    regions_add(&regions, "a checkpoint", CONTENT_DOUBLES, snapshot->vectors + i * n,
                n * sizeof(double));
  }
  sources[regions.count] = &header;
  regions_add(&regions, "a checkpoint", CONTENT_DOUBLES, stored, sizeof header);
  sources[regions.count] = attachment;
  regions_add(&regions, "a checkpoint", CONTENT_DOUBLES, stored + 1, checkpoints->attachment_bytes);
  const bool taken = guard_take(&snapshot->guard, &regions, sources, false);
  for (size_t i = 0; i < vectors; i++) PetscCall(VecRestoreArrayRead(pcg->state[i], &values[i]));
  PetscCheck(taken, PETSC_COMM_SELF, PETSC_ERR_MEM, "no memory for the guard of a checkpoint");
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode checkpoints_mend(Checkpoints *checkpoints, int slot, const System *system,
                                Damage *damage) {
  const char *name;
  double gravest = guard_mend(&checkpoints->slots[slot].guard, &name);

  PetscFunctionBegin;
  PetscCall(system_reduce(system, MPI_MAX, &gravest, 1));
  *damage = (Damage)gravest;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode checkpoints_restore(const Checkpoints *checkpoints, int slot, Pcg *pcg,
                                   void *attachment) {
  const Snapshot *snapshot = &checkpoints->slots[slot];

  PetscFunctionBegin;
  for (size_t i = 0; i < checkpoints->vectors; i++)
    PetscCall(vector_load(pcg->state[i], snapshot->vectors + i * checkpoints->n));
  const SnapshotHeader *header = checkpoints_header(checkpoints, slot);
  pcg->scalars = header->scalars;
  pcg->scale = header->scale;
  PetscCall(PetscMemcpy(attachment, header + 1, checkpoints->attachment_bytes));
  PetscFunctionReturn(PETSC_SUCCESS);
}
