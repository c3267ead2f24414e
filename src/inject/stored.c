#include "inject/stored.h"

/* Random faults fall evenly on up to eight checkpoints, and nearly so on more. */
enum { CHECKPOINT_CHOICES = 840 };

enum { WORD = sizeof(uint64_t) };

/* Counts the words of an operator's values on this rank, and finds the one at `place` modulo that
   count, or NULL if there are none. */
static PetscErrorCode find_word(const Operator *owner, uint64_t place, uint64_t *count,
                                void **word) {
  Regions regions = {0};

  PetscFunctionBegin;
  PetscCall(operator_list_regions(owner, &regions));
  *count = regions_bytes(&regions) / WORD;
  *word = NULL;
  if (*count) place %= *count;
  for (size_t i = 0; i < regions.count && !*word; i++) {
    const Region *region = &regions.items[i];
    if (place < region->bytes / WORD) *word = (char *)region->address + place * WORD;
    place -= region->bytes / WORD;
  }
  regions_clear(&regions);
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode number_over_ranks(MPI_Comm comm, const Operator *owner, Share *share) {
  void *unused;

  PetscFunctionBegin;
  PetscCall(find_word(owner, 0, &share->count, &unused));
  PetscCallMPI(MPI_Scan(&share->count, &share->first, 1, MPI_UINT64_T, MPI_SUM, comm));
  PetscCallMPI(MPI_Allreduce(&share->count, &share->total, 1, MPI_UINT64_T, MPI_SUM, comm));
  share->first -= share->count;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode stored_begin(Stored *stored, const System *system, const Checkpoints *checkpoints,
                            const FaultSettings *settings) {
  PetscInt first, total;

  PetscFunctionBegin;
  PetscCall(VecGetOwnershipRange(system->b, &first, NULL));
  PetscCall(VecGetSize(system->b, &total));
  *stored = (Stored){.system = system,
                     .checkpoints = checkpoints,
                     .rows = {(uint64_t)first, system->n, (uint64_t)total}};
  if (faults_involve(settings, TARGET_MATRIX))
    PetscCall(number_over_ranks(system->comm, system->matrix, &stored->nonzeros));
  if (faults_involve(settings, TARGET_PC))
    PetscCall(number_over_ranks(system->comm, system->preconditioner, &stored->preconditioner));
  PetscFunctionReturn(PETSC_SUCCESS);
}

uint64_t stored_size(const Stored *stored, Target target) {
  switch (target) {
  case TARGET_MATRIX:
    return stored->nonzeros.total * (stored->system->copy ? 2 : 1);
  case TARGET_PC:
    return stored->preconditioner.total;
  case TARGET_CHECKPOINT:
    return stored->checkpoints->vectors * stored->rows.total * CHECKPOINT_CHOICES;
  default: /* b */
    return stored->system->plain_vectors ? stored->rows.total : 0;
  }
}

/* An index names one entry of A on any number of ranks. Those past A name its copy. */
static PetscErrorCode locate_in_matrix(const Stored *stored, uint64_t index, void **value) {
  const Operator *owner =
      index < stored->nonzeros.total ? stored->system->matrix : stored->system->copy;
  const Share share = stored->nonzeros;
  uint64_t count;

  PetscFunctionBegin;
  if (!share_holds(share, index % share.total)) PetscFunctionReturn(PETSC_SUCCESS);
  size_t place = index % share.total - share.first;
  if (owner->ops->place_of_entry) PetscCall(owner->ops->place_of_entry(owner, place, &place));
  PetscCall(find_word(owner, place, &count, value));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static double *locate_in_checkpoint(const Stored *stored, uint64_t index) {
  const Checkpoints *checkpoints = stored->checkpoints;
  const uint64_t row = index % stored->rows.total, vector = index / stored->rows.total;
  if (checkpoints->used == 0 || !share_holds(stored->rows, row)) return NULL;
  const Snapshot *snapshot =
      &checkpoints->slots[vector / checkpoints->vectors % (uint64_t)checkpoints->used];
  return snapshot->vectors + vector % checkpoints->vectors * checkpoints->n +
         (row - stored->rows.first);
}

PetscErrorCode stored_locate(const Stored *stored, const Fault *fault, void **value) {
  const uint64_t index = fault->index;
  uint64_t count;
  Region b;

  PetscFunctionBegin;
  *value = NULL;
  if (fault->target == TARGET_MATRIX) {
    PetscCall(locate_in_matrix(stored, index, value));
  } else if (fault->target == TARGET_CHECKPOINT) {
    *value = locate_in_checkpoint(stored, index);
  } else if (fault->target == TARGET_RHS && share_holds(stored->rows, index)) {
    PetscCall(vector_region(stored->system->b, "b", &b));
    *value = (double *)b.address + (index - stored->rows.first);
  } else if (fault->target == TARGET_PC && share_holds(stored->preconditioner, index)) {
    PetscCall(find_word(stored->system->preconditioner, index - stored->preconditioner.first,
                        &count, value));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}
