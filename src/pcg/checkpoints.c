#include "pcg/checkpoints.h"

PetscErrorCode checkpoints_begin(Checkpoints *checkpoints, const Pcg *pcg,
                                 size_t attachment_bytes) {
  const Backend *backend = &pcg->system->backend;
  const size_t vectors = (size_t)pcg->recurrence->vectors;

  PetscFunctionBegin;
  if (backend->ops != checkpoints->maker || vectors != checkpoints->vectors ||
      attachment_bytes != checkpoints->attachment_bytes)
    PetscCall(checkpoints_reset(checkpoints));
  checkpoints->backend = backend;
  checkpoints->maker = backend->ops;
  checkpoints->vectors = vectors;
  checkpoints->attachment_bytes = attachment_bytes;
  checkpoints->used = 0;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode checkpoints_reset(Checkpoints *checkpoints) {
  PetscFunctionBegin;
  for (int slot = 0; slot < checkpoints->allocated; slot++) {
    Snapshot *snapshot = &checkpoints->slots[slot];
    for (size_t i = 0; i < checkpoints->vectors; i++)
      PetscCall(checkpoints->maker->destroy(&snapshot->vectors[i]));
    PetscCall(PetscFree(snapshot->header));
    guard_clear(&snapshot->guard);
  }
  PetscCall(PetscFree(checkpoints->slots));
  *checkpoints = (Checkpoints){0};
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode add_slot(Checkpoints *checkpoints, Vec model) {
  PetscFunctionBegin;
  PetscCall(
      PetscRealloc(((size_t)checkpoints->allocated + 1) * sizeof(Snapshot), &checkpoints->slots));
  Snapshot *snapshot = &checkpoints->slots[checkpoints->allocated++];
  *snapshot = (Snapshot){0};
  PetscCall(PetscMalloc(sizeof(SnapshotHeader) + checkpoints->attachment_bytes, &snapshot->header));
  for (size_t i = 0; i < checkpoints->vectors; i++)
    PetscCall(checkpoints->maker->create(model, &snapshot->vectors[i]));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static void note_written(const Checkpoints *checkpoints, const Snapshot *snapshot) {
  for (size_t i = 0; i < checkpoints->vectors; i++)
    backend_region_written(checkpoints->maker, snapshot->vectors[i]);
}

static PetscErrorCode digest_unguarded(const Checkpoints *checkpoints, const Vec vectors[],
                                       Digest *digest) {
  PetscFunctionBegin;
  *digest = (Digest){0};
  for (size_t i = 0; i < checkpoints->vectors && !checkpoints->maker->region; i++)
    PetscCall(PASS(checkpoints->backend, digest, vectors[i], digest));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The guard copies each block of a region and records it while it is in cache. */
PetscErrorCode checkpoints_save(Checkpoints *checkpoints, int slot, const Pcg *pcg,
                                const void *attachment) {
  const char *name = "a checkpoint";
  const BackendOps *ops = checkpoints->maker;
  const SnapshotHeader header = {pcg->scalars, pcg->scale};
  const void *sources[MAX_STATE_VECTORS + 2];
  Regions regions = {0};

  PetscFunctionBegin;
  while (slot >= checkpoints->allocated) PetscCall(add_slot(checkpoints, pcg->r));
  if (slot >= checkpoints->used) checkpoints->used = slot + 1;
  Snapshot *snapshot = &checkpoints->slots[slot];
  for (size_t i = 0; i < checkpoints->vectors; i++) {
    Region from = {0}, to = {0};
    if (ops->region) PetscCall(ops->region(pcg->state[i], name, &from));
    if (ops->region) PetscCall(ops->region(snapshot->vectors[i], name, &to));
    const bool guard_copies = ops->region && from.remote == to.remote;
    if (!guard_copies) PetscCall(VecCopy(pcg->state[i], snapshot->vectors[i]));
    if (!guard_copies && ops->region) PetscCall(ops->region(snapshot->vectors[i], name, &to));
    sources[regions.count] = guard_copies ? from.address : NULL;
    regions_append(&regions, to);
  }
  sources[regions.count] = &header;
  regions_add(&regions, name, CONTENT_DOUBLES, snapshot->header, sizeof header);
  sources[regions.count] = attachment;
  regions_add(&regions, name, CONTENT_DOUBLES, snapshot->header + 1, checkpoints->attachment_bytes);
  PetscCheck(guard_take(&snapshot->guard, &regions, sources, false), PETSC_COMM_SELF, PETSC_ERR_MEM,
             "no memory for the guard of a checkpoint");
  note_written(checkpoints, snapshot);
  PetscCall(digest_unguarded(checkpoints, snapshot->vectors, &snapshot->digest));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode checkpoints_mend(Checkpoints *checkpoints, int slot, const System *system,
                                Damage *damage) {
  Snapshot *snapshot = &checkpoints->slots[slot];
  const char *name;
  double gravest = guard_mend(&snapshot->guard, &name);
  Digest now;

  PetscFunctionBegin;
  if (gravest != DAMAGE_NONE) note_written(checkpoints, snapshot);
  PetscCall(digest_unguarded(checkpoints, snapshot->vectors, &now));
  if (!digest_equal(now, snapshot->digest)) gravest = DAMAGE_LASTING;
  PetscCall(system_reduce(system, MPI_MAX, &gravest, 1));
  *damage = (Damage)gravest;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode checkpoints_restore(const Checkpoints *checkpoints, int slot, Pcg *pcg,
                                   void *attachment) {
  const Snapshot *snapshot = &checkpoints->slots[slot];

  PetscFunctionBegin;
  for (size_t i = 0; i < checkpoints->vectors; i++)
    PetscCall(VecCopy(snapshot->vectors[i], pcg->state[i]));
  pcg->scalars = snapshot->header->scalars;
  pcg->scale = snapshot->header->scale;
  PetscCall(PetscMemcpy(attachment, snapshot->header + 1, checkpoints->attachment_bytes));
  PetscFunctionReturn(PETSC_SUCCESS);
}
