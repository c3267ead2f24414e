#include "pcg/checkpoints.h"

#include <string.h>

#include "kernels/memory.h"

/* A vector is digested in pieces of this many entries, each while its copy is still in cache. */
enum { PIECE = 8192 };

static void *attachment_of(const Checkpoints *checkpoints, const Snapshot *snapshot) {
  return snapshot->vectors + checkpoints->vectors * checkpoints->n;
}

/* Digests one stored vector, after copying it from `source` unless that is NULL. */
static void pass_vector(size_t n, const double *source, double *stored, Digest *digest) {
  for (size_t start = 0; start < n; start += PIECE) {
    const size_t bytes = (n - start < PIECE ? n - start : PIECE) * sizeof(double);
    if (source) memcpy(stored + start, source + start, bytes);
    digest_add(digest, stored + start, bytes);
  }
}

static void digest_rest(const Checkpoints *checkpoints, const Snapshot *snapshot, Digest *digest) {
  digest_add(digest, &snapshot->scalars, sizeof snapshot->scalars);
  digest_add(digest, &snapshot->scale, sizeof snapshot->scale);
  digest_add(digest, attachment_of(checkpoints, snapshot), checkpoints->attachment_bytes);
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
  for (int slot = 0; slot < checkpoints->allocated; slot++)
    memory_free(checkpoints->slots[slot].vectors);
  PetscCall(PetscFree(checkpoints->slots));
  *checkpoints = (Checkpoints){0};
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode add_slot(Checkpoints *checkpoints) {
  const size_t count = (size_t)checkpoints->allocated;

  PetscFunctionBegin;
  PetscCall(PetscRealloc((count + 1) * sizeof(Snapshot), &checkpoints->slots));
  PetscCall(memory_allocate((checkpoints->vectors * checkpoints->n + 1) * sizeof(double) +
                                checkpoints->attachment_bytes,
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

PetscErrorCode checkpoints_save(Checkpoints *checkpoints, int slot, const Pcg *pcg,
                                const void *attachment) {
  const size_t n = checkpoints->n;

  PetscFunctionBegin;
  while (slot >= checkpoints->allocated) PetscCall(add_slot(checkpoints));
  if (slot >= checkpoints->used) checkpoints->used = slot + 1;
  Snapshot *snapshot = &checkpoints->slots[slot];
  snapshot->digest = (Digest){0};
  for (size_t i = 0; i < checkpoints->vectors; i++) {
    const double *values;
    PetscCall(VecGetArrayRead(pcg->state[i], &values));
    pass_vector(n, values, snapshot->vectors + i * n, &snapshot->digest);
    PetscCall(VecRestoreArrayRead(pcg->state[i], &values));
  }
  snapshot->scalars = pcg->scalars;
  snapshot->scale = pcg->scale;
  PetscCall(
      PetscMemcpy(attachment_of(checkpoints, snapshot), attachment, checkpoints->attachment_bytes));
  digest_rest(checkpoints, snapshot, &snapshot->digest);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode checkpoints_check(const Checkpoints *checkpoints, int slot, const System *system,
                                 bool *intact) {
  const Snapshot *snapshot = &checkpoints->slots[slot];
  Digest digest = {0};

  PetscFunctionBegin;
  for (size_t i = 0; i < checkpoints->vectors; i++)
    pass_vector(checkpoints->n, NULL, snapshot->vectors + i * checkpoints->n, &digest);
  digest_rest(checkpoints, snapshot, &digest);
  double damaged = !digest_equal(digest, snapshot->digest);
  PetscCall(system_reduce(system, MPI_MAX, &damaged, 1));
  *intact = damaged == 0;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode checkpoints_restore(const Checkpoints *checkpoints, int slot, Pcg *pcg,
                                   void *attachment) {
  const Snapshot *snapshot = &checkpoints->slots[slot];

  PetscFunctionBegin;
  for (size_t i = 0; i < checkpoints->vectors; i++)
    PetscCall(vector_load(pcg->state[i], snapshot->vectors + i * checkpoints->n));
  pcg->scalars = snapshot->scalars;
  pcg->scale = snapshot->scale;
  PetscCall(
      PetscMemcpy(attachment, attachment_of(checkpoints, snapshot), checkpoints->attachment_bytes));
  PetscFunctionReturn(PETSC_SUCCESS);
}
