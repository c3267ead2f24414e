#include "inject/stored.h"

/* Random faults fall evenly on up to eight checkpoints, and nearly so on more. */
enum { CHECKPOINT_CHOICES = 840 };

enum { WORD = sizeof(uint64_t), MOST_OWNERS = 3 };

typedef struct {
  const Operator *operators[MOST_OWNERS]; /* or NULL */
  bool indices;
} Owners;

/* Counts this rank's words of some operators' values, or else of their indices, and finds the one
   at `place` modulo that count, or NULL if there are none. */
static PetscErrorCode find_word(Owners owners, uint64_t place, uint64_t *count, Word *word) {
  Regions regions = {0};

  PetscFunctionBegin;
  for (int i = 0; i < MOST_OWNERS; i++)
    PetscCall(operator_list_regions(owners.operators[i], &regions));
  for (size_t i = 0; i < regions.count; i++) {
    Region *region = &regions.items[i];
    const bool wanted = (region->content == CONTENT_INDICES) == owners.indices;
    region->bytes = wanted ? region->bytes / WORD * WORD : 0;
  }
  *count = regions_bytes(&regions) / WORD;
  *word = (Word){0};
  if (*count) place %= *count;
  for (size_t i = 0; i < regions.count && !word->address; i++) {
    const Region *region = &regions.items[i];
    if (place < region->bytes / WORD)
      *word = (Word){(char *)region->address + place * WORD, region->remote};
    place -= region->bytes / WORD;
  }
  regions_clear(&regions);
  PetscFunctionReturn(PETSC_SUCCESS);
}

static Owners values_of(const Operator *owner) {
  return (Owners){{owner}, false};
}

/* Those that PETSc's kernels read are left alone: a flip there would only end the experiment. */
static Owners bounded_indices(const System *system) {
  Owners owners = {{system->matrix, system->copy, system->preconditioner}, true};
  for (int i = 0; i < MOST_OWNERS; i++)
    if (owners.operators[i] && owners.operators[i]->ops->trusts_indices) owners.operators[i] = NULL;
  /* PETSc's preconditioner may read those of A too, as SOR does. */
  if (!owners.operators[2]) owners.operators[0] = NULL;
  return owners;
}

PetscErrorCode share_of(MPI_Comm comm, uint64_t count, Share *share) {
  PetscFunctionBegin;
  share->count = count;
  PetscCallMPI(MPI_Scan(&count, &share->first, 1, MPI_UINT64_T, MPI_SUM, comm));
  PetscCallMPI(MPI_Allreduce(&count, &share->total, 1, MPI_UINT64_T, MPI_SUM, comm));
  share->first -= count;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode number_over_ranks(MPI_Comm comm, Owners owners, Share *share) {
  uint64_t count;
  Word unused;

  PetscFunctionBegin;
  PetscCall(find_word(owners, 0, &count, &unused));
  PetscCall(share_of(comm, count, share));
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
    PetscCall(number_over_ranks(system->comm, values_of(system->matrix), &stored->nonzeros));
  if (faults_involve(settings, TARGET_PC))
    PetscCall(number_over_ranks(system->comm, values_of(system->preconditioner),
                                &stored->preconditioner));
  if (faults_involve(settings, TARGET_INDEX))
    PetscCall(number_over_ranks(system->comm, bounded_indices(system), &stored->indices));
  PetscFunctionReturn(PETSC_SUCCESS);
}

Extent stored_extent(const Stored *stored, Target target) {
  const bool reaches_vectors = stored->system->backend.ops->region != NULL;
  switch (target) {
  case TARGET_MATRIX:
    return (Extent){stored->nonzeros, stored->system->copy ? 2 : 1};
  case TARGET_PC:
    return (Extent){stored->preconditioner, 1};
  case TARGET_INDEX:
    return (Extent){stored->indices, 1};
  case TARGET_CHECKPOINT:
    return (Extent){stored->rows,
                    reaches_vectors ? stored->checkpoints->vectors * CHECKPOINT_CHOICES : 0};
  default: /* b */
    return (Extent){stored->rows, reaches_vectors};
  }
}

/* An index names one entry of A on any number of ranks. Those past A name its copy. */
static PetscErrorCode locate_in_matrix(const Stored *stored, uint64_t index, Word *value) {
  const Operator *owner =
      index < stored->nonzeros.total ? stored->system->matrix : stored->system->copy;
  const Share share = stored->nonzeros;
  uint64_t count;

  PetscFunctionBegin;
  if (!share_holds(share, index % share.total)) PetscFunctionReturn(PETSC_SUCCESS);
  size_t place = index % share.total - share.first;
  if (owner && owner->ops->place_of_entry)
    PetscCall(owner->ops->place_of_entry(owner, place, &place));
  PetscCall(find_word(values_of(owner), place, &count, value));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode locate_in_vector(const Stored *stored, Vec vector, uint64_t row,
                                       Word *value) {
  Region region;

  PetscFunctionBegin;
  if (!share_holds(stored->rows, row)) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(stored->system->backend.ops->region(vector, "", &region));
  *value = (Word){(double *)region.address + (row - stored->rows.first), region.remote};
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode locate_in_checkpoint(const Stored *stored, uint64_t index, Word *value) {
  const Checkpoints *checkpoints = stored->checkpoints;
  const uint64_t vector = index / stored->rows.total;
  if (checkpoints->used == 0) return PETSC_SUCCESS;
  const Snapshot *snapshot =
      &checkpoints->slots[vector / checkpoints->vectors % (uint64_t)checkpoints->used];
  return locate_in_vector(stored, snapshot->vectors[vector % checkpoints->vectors],
                          index % stored->rows.total, value);
}

PetscErrorCode stored_locate(const Stored *stored, const Fault *fault, Word *value) {
  const uint64_t index = fault->index;
  uint64_t count;

  PetscFunctionBegin;
  *value = (Word){0};
  if (fault->target == TARGET_MATRIX) {
    PetscCall(locate_in_matrix(stored, index, value));
  } else if (fault->target == TARGET_CHECKPOINT) {
    PetscCall(locate_in_checkpoint(stored, index, value));
  } else if (fault->target == TARGET_RHS) {
    PetscCall(locate_in_vector(stored, stored->system->b, index, value));
  } else if (fault->target == TARGET_INDEX && share_holds(stored->indices, index)) {
    PetscCall(
        find_word(bounded_indices(stored->system), index - stored->indices.first, &count, value));
  } else if (fault->target == TARGET_PC && share_holds(stored->preconditioner, index)) {
    PetscCall(find_word(values_of(stored->system->preconditioner),
                        index - stored->preconditioner.first, &count, value));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}
