#include "linear/system.h"

#include <petsc/private/petscimpl.h>

#include "kernels/memory.h"
#include "linear/formats.h"

/* Packing costs about as much as this many iterations gain from it. */
enum { ITERATIONS_TO_REPAY_PACKING = 20 };

static PetscErrorCode drop_derived(System *system) {
  PetscFunctionBegin;
  PetscCall(operator_destroy(&system->copy));
  memory_free(system->row_sums);
  system->row_sums = NULL;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode system_derive(System *system) {
  PetscFunctionBegin;
  PetscCall(drop_derived(system));
  if (system->made_for.path != RPCG_PATH_GENERAL)
    PetscCall(formats_make_copy(&system->source, &system->copy));
  if (system->made_for.row_sums) {
    PetscCall(memory_allocate((system->n + 1) * sizeof(double), &system->row_sums));
    PetscCall(system->matrix->ops->row_sums(system->matrix, system->row_sums));
  }
  PetscCall(system_digest(system, PART_DERIVED, &system->derived));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The choice rests on types and limits alone, never on timings, so that a solve repeats its bits.
 */
static PetscErrorCode choose_path(const System *system, SystemRequest *request) {
  PetscBool few_products;

  PetscFunctionBegin;
  PetscCall(PetscObjectTypeCompareAny((PetscObject)system->source.pc, &few_products, PCMG, PCGAMG,
                                      PCHYPRE, PCML, PCLU, PCCHOLESKY, ""));
  const bool possible = system->plain_vectors && !system->source.transposed;
  const bool too_short = few_products || request->max_iterations < ITERATIONS_TO_REPAY_PACKING;
  if (!possible || (request->path == RPCG_PATH_AUTO && too_short))
    request->path = RPCG_PATH_GENERAL;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* PETSc's state does not show values that were changed in the caller's own arrays; a digest does.
 */
static PetscErrorCode note_changes(System *system, bool digest, bool *changed) {
  Mat matrices[2];
  double differs = 0;

  PetscFunctionBegin;
  PetscCall(PCGetOperators(system->source.pc, &matrices[0], &matrices[1]));
  for (int i = 0; i < 2; i++) {
    PetscObjectId id;
    PetscObjectState state;
    PetscCall(PetscObjectGetId((PetscObject)matrices[i], &id));
    PetscCall(PetscObjectStateGet((PetscObject)matrices[i], &state));
    if (id != system->made_for.id[i] || state != system->made_for.state[i]) differs = 1;
    system->made_for.id[i] = id;
    system->made_for.state[i] = state;
  }
  if (digest) {
    const Digest old = system->values;
    PetscCall(system_digest(system, PART_MATRIX, &system->values));
    if (!digest_equal(old, system->values)) differs = 1;
  }
  PetscCall(system_reduce(system, MPI_MAX, &differs, 1));
  *changed = differs != 0;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode system_begin(System *system, const Source *source, SystemRequest request) {
  PetscInt n;
  PetscBool plain;
  bool changed = true;

  PetscFunctionBegin;
  system->source = *source;
  system->b = source->model;
  system->comm = PetscObjectComm((PetscObject)source->pc);
  PetscCallMPI(MPI_Comm_size(system->comm, &system->ranks));
  PetscCall(VecGetLocalSize(system->b, &n));
  system->n = (size_t)n;
  PetscCall(PetscObjectTypeCompareAny((PetscObject)system->b, &plain, VECSEQ, VECMPI, ""));
  system->plain_vectors = plain;
  PetscCall(choose_path(system, &request));
  system->source.insist = request.path == RPCG_PATH_TUNED;
  PetscCall(operator_destroy(&system->matrix));
  PetscCall(formats_make_matrix(source, &system->matrix));
  PetscCall(operator_destroy(&system->preconditioner));
  PetscCall(formats_make_preconditioner(source, &system->preconditioner));

  const bool row_sums = request.row_sums && system->matrix->ops->row_sums;
  PetscCall(note_changes(system, request.digest || request.path != RPCG_PATH_GENERAL, &changed));
  if (changed) system->generation++;
  if (changed || request.path != system->made_for.path || (row_sums && !system->row_sums)) {
    system->made_for.path = request.path;
    system->made_for.row_sums = row_sums;
    PetscCall(system_derive(system));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode system_reset(System *system) {
  PetscFunctionBegin;
  PetscCall(drop_derived(system));
  PetscCall(operator_destroy(&system->matrix));
  PetscCall(operator_destroy(&system->preconditioner));
  *system = (System){.generation = system->generation + 1};
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode system_list_regions(const System *system, Part part, Regions *regions) {
  const Operator *const operators[PARTS] = {[PART_MATRIX] = system->matrix,
                                            [PART_PRECONDITIONER] = system->preconditioner,
                                            [PART_DERIVED] = system->copy};
  Region b;

  PetscFunctionBegin;
  if (part == PART_RHS) {
    PetscCall(vector_region(system->b, "b", &b));
    regions_add(regions, b.name, b.content, b.address, b.bytes);
  }
  if (part == PART_DERIVED && system->row_sums)
    regions_add(regions, "the row sums of A", CONTENT_DOUBLES, system->row_sums,
                system->n * sizeof(double));
  PetscCall(operator_list_regions(operators[part], regions));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode system_digest(const System *system, Part part, Digest *digest) {
  Regions regions = {0};

  PetscFunctionBegin;
  *digest = (Digest){0};
  if (part == PART_RHS) PetscFunctionReturn(digest_add_vector(digest, system->b));
  PetscCall(system_list_regions(system, part, &regions));
  for (size_t i = 0; i < regions.count; i++)
    digest_add(digest, regions.items[i].address, regions.items[i].bytes);
  regions_clear(&regions);
  PetscFunctionReturn(PETSC_SUCCESS);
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
    PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, operation, system->comm));
  PetscFunctionReturn(PETSC_SUCCESS);
}
