#include "system/system.h"

#include "backend/choice.h"
#include "backend/vote.h"
#include "operator/projected.h"
#include "system/formats.h"

/* Packing costs about as much as this many iterations gain from it. */
enum { ITERATIONS_TO_REPAY_PACKING = 20 };

/* The choice rests on types and limits alone, never on timings, so that a solve repeats its bits.
 */
static PetscErrorCode choose_path(System *system, SystemRequest request) {
  PetscFunctionBegin;
  const bool possible = system->backend.ops->region && !system->source.transposed;
  const bool repays = !HAS_TYPE(system->source.pc, PCLU, PCCHOLESKY) &&
                      request.max_iterations >= ITERATIONS_TO_REPAY_PACKING;
  system->source.insist = request.path == RPCG_PATH_TUNED;
  system->tuned = possible && (system->source.insist || (request.path == RPCG_PATH_AUTO && repays));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode system_attach(System *system, const Source *source, SystemRequest request) {
  PetscInt n;

  PetscFunctionBegin;
  system->source = *source;
  system->b = source->model;
  system->comm = comm_of(source->pc);
  system->wants_row_sums = request.row_sums;
  system->rank = rank_in(system->comm);
  system->ranks = ranks_in(system->comm);
  if (!system->reduction.chosen) PetscCall(reduction_choose(system->comm, &system->reduction));
  PetscCall(VecGetLocalSize(system->b, &n));
  system->n = (size_t)n;
  PetscCall(VecGetSize(system->b, &system->rows_in_all));
  PetscCall(VecGetOwnershipRange(system->b, &system->first_row, NULL));
  PetscCall(backend_choose(&system->backend, system->b, request.path != RPCG_PATH_GENERAL));
  system->source.backend = &system->backend;
  PetscCall(choose_path(system, request));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode system_reset(System *system) {
  PetscFunctionBegin;
  PetscCall(operator_destroy(&system->matrix));
  PetscCall(operator_destroy(&system->copy));
  PetscCall(operator_destroy(&system->preconditioner));
  PetscCall(backend_reset(&system->backend));
  *system = (System){0};
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Refills an operator that there is, if it can, and else makes one. */
static PetscErrorCode renew(const System *system, Role role, Operator **copy,
                            const char **refusal) {
  bool refilled = false;

  PetscFunctionBegin;
  if (*copy && (*copy)->ops->refill)
    PetscCall((*copy)->ops->refill(*copy, &system->source, &refilled));
  if (!refilled) PetscCall(operator_destroy(copy));
  if (!refilled) PetscCall(formats_make(role, &system->source, copy, refusal));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode system_make_matrix(System *system) {
  const char *unused;
  return renew(system, ROLE_MATRIX, &system->matrix, &unused);
}

PetscErrorCode system_make_copy(System *system, bool same_pattern) {
  const char *unused;

  PetscFunctionBegin;
  if (!same_pattern || !system->tuned) PetscCall(operator_destroy(&system->copy));
  if (system->tuned) PetscCall(renew(system, ROLE_MATRIX_COPY, &system->copy, &unused));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode system_make_preconditioner(System *system, Renewal renewal) {
  Operator *copy = NULL;
  const char *unused;

  PetscFunctionBegin;
  if (system->preconditioner_copy && renewal != RENEW_FROM_NOTHING) {
    PetscCall(projected_unwrap(&system->preconditioner));
    copy = system->preconditioner;
    system->preconditioner = NULL;
  }
  system->preconditioner_copy = NULL;
  /* New values seldom lift a refusal, so only the 1st, 2nd, 4th and so on are tried. */
  system->refusals = system->refusal && renewal != RENEW_FROM_NOTHING ? system->refusals + 1 : 0;
  const bool tries = !(system->refusals & (system->refusals - 1));
  if (tries) system->refusal = NULL;
  PetscCall(operator_destroy(&system->preconditioner));
  if (system->tuned && tries && (!copy || renewal == RENEW_VALUES))
    PetscCall(renew(system, ROLE_PRECONDITIONER_COPY, &copy, &system->refusal));
  system->preconditioner = system->preconditioner_copy = copy;
  if (!copy)
    PetscCall(formats_make(ROLE_PRECONDITIONER, &system->source, &system->preconditioner, &unused));
  PetscCall(projected_wrap(&system->source, &system->preconditioner));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode system_list_regions(const System *system, Part part, Regions *regions) {
  const Operator *const operators[PARTS] = {[PART_MATRIX] = system->matrix,
                                            [PART_PRECONDITIONER] = system->preconditioner,
                                            [PART_DERIVED] = system->copy};
  const Backend *backend = &system->backend;
  Region b;

  PetscFunctionBegin;
  if (part == PART_RHS && backend->ops->region) {
    PetscCall(backend->ops->region(system->b, "b", &b));
    regions_append(regions, b);
  }
  if (part == PART_DERIVED && backend->row_sums)
    regions_append(regions, (Region){backend->row_sums, row_sums_bytes(backend),
                                     "the row sums of A", CONTENT_FLOATS, backend->ops->remote});
  PetscCall(operator_list_regions(operators[part], regions));
  PetscFunctionReturn(PETSC_SUCCESS);
}

void system_note_written(const System *system, Part part) {
  const Operator *A = system->matrix;
  if (part == PART_RHS) backend_region_written(system->backend.ops, system->b);
  if (part == PART_MATRIX && A->ops->regions_written) A->ops->regions_written(A);
}

PetscErrorCode system_multiply(const System *system, Vec x, Vec y) {
  return operator_apply(system->matrix, x, y);
}

PetscErrorCode system_precondition(const System *system, Vec r, Vec z) {
  return operator_apply(system->preconditioner, r, z);
}

PetscErrorCode system_reduce(const System *system, MPI_Op operation, double *values, int count) {
  PetscFunctionBegin;
  if (system->ranks > 1)
    PetscCall(reduce_by_vote(system->reduction, system->comm, operation, values, count, NULL));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode system_largest_entry(const System *system, Vec vector, double *largest) {
  PetscFunctionBegin;
  PetscCall(PASS(&system->backend, largest, vector, largest));
  PetscCall(system_reduce(system, MPI_MAX, largest, 1));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* In pieces of 32 bits, whose sums a double holds exactly. */
PetscErrorCode system_combine_digest(const System *system, Digest *digest) {
  PetscFunctionBegin;
  /* Without the rank, parts could change places unseen. */
  digest_add(digest, &system->rank, sizeof system->rank);
  double pieces[] = {(uint32_t)digest->low, (uint32_t)(digest->low >> 32), (uint32_t)digest->high,
                     (uint32_t)(digest->high >> 32)};
  PetscCall(system_reduce(system, MPI_SUM, pieces, PETSC_STATIC_ARRAY_LENGTH(pieces)));
  *digest = digest_of(pieces, sizeof pieces);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode system_digest_vector(const System *system, Vec vector, Digest *digest) {
  PetscFunctionBegin;
  *digest = (Digest){0};
  PetscCall(PASS(&system->backend, digest, vector, digest));
  PetscFunctionReturn(system_combine_digest(system, digest));
}

PetscErrorCode system_find_gap(const System *system, Magnitudes *magnitudes, bool *gap) {
  PetscFunctionBegin;
  if (system->ranks > 1)
    PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, magnitudes->seen, BINADES, MPI_UNSIGNED_CHAR, MPI_BOR,
                               system->comm));
  double found = magnitudes_have_gap(magnitudes);
  PetscCall(system_reduce(system, MPI_MAX, &found, 1)); /* since that message had no vote */
  *gap = found != 0;
  PetscFunctionReturn(PETSC_SUCCESS);
}
