#include "linear/system.h"

#include "kernels/memory.h"
#include "linear/formats.h"
#include "linear/projected.h"
#include "linear/vote.h"

/* Packing costs about as much as this many iterations gain from it. */
enum { ITERATIONS_TO_REPAY_PACKING = 20 };

/* The choice rests on types and limits alone, never on timings, so that a solve repeats its bits.
 */
static PetscErrorCode choose_path(System *system, SystemRequest request) {
  PetscBool direct;

  PetscFunctionBegin;
  PetscCall(
      PetscObjectTypeCompareAny((PetscObject)system->source.pc, &direct, PCLU, PCCHOLESKY, ""));
  const bool possible = system->plain_vectors && !system->source.transposed;
  const bool repays = !direct && request.max_iterations >= ITERATIONS_TO_REPAY_PACKING;
  system->source.insist = request.path == RPCG_PATH_TUNED;
  system->tuned = possible && (system->source.insist || (request.path == RPCG_PATH_AUTO && repays));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode system_attach(System *system, const Source *source, SystemRequest request) {
  PetscInt n;

  PetscFunctionBegin;
  system->source = *source;
  system->b = source->model;
  system->comm = PetscObjectComm((PetscObject)source->pc);
  system->wants_row_sums = request.row_sums;
  PetscCallMPI(MPI_Comm_rank(system->comm, &system->rank));
  PetscCallMPI(MPI_Comm_size(system->comm, &system->ranks));
  if (!system->reduction.chosen) PetscCall(reduction_choose(system->comm, &system->reduction));
  PetscCall(VecGetLocalSize(system->b, &n));
  system->n = (size_t)n;
  PetscCall(vector_is_plain(system->b, &system->plain_vectors));
  PetscCall(choose_path(system, request));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode system_reset(System *system) {
  PetscFunctionBegin;
  PetscCall(operator_destroy(&system->matrix));
  PetscCall(operator_destroy(&system->copy));
  PetscCall(operator_destroy(&system->preconditioner));
  memory_free(system->row_sums);
  *system = (System){0};
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode system_make_matrix(System *system) {
  const char *unused;

  PetscFunctionBegin;
  PetscCall(operator_destroy(&system->matrix));
  PetscCall(formats_make(ROLE_MATRIX, &system->source, &system->matrix, &unused));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Destroys a copy whose output is further than `tolerance` from that of the original. */
static PetscErrorCode probe(Operator **copy, Operator *original, double tolerance, Vec in,
                            Vec out) {
  double size, distance;
  Vec expected;

  PetscFunctionBegin;
  if (tolerance == 0) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(VecDuplicate(out, &expected));
  PetscCall(vector_fill_fixed(in));
  PetscCall(operator_apply(original, in, expected));
  PetscCall(operator_apply(*copy, in, out));
  PetscCall(VecAXPY(out, -1, expected));
  PetscCall(VecNorm(out, NORM_2, &distance));
  PetscCall(VecNorm(expected, NORM_2, &size));
  PetscCall(VecDestroy(&expected));
  if (!(distance <= tolerance * size && isnormal(size))) PetscCall(operator_destroy(copy));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Refills a copy that there is, if it can, and else makes one; then probes it. */
static PetscErrorCode renew_copy(const System *system, Role role, Operator *original,
                                 Operator **copy, const char **refusal, Vec in, Vec out) {
  bool refilled = false;

  PetscFunctionBegin;
  if (*copy && (*copy)->ops->refill)
    PetscCall((*copy)->ops->refill(*copy, &system->source, &refilled));
  if (!refilled) PetscCall(operator_destroy(copy));
  if (!refilled) PetscCall(formats_make(role, &system->source, copy, refusal));
  if (!*copy) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(probe(copy, original, (*copy)->tolerance, in, out));
  *refusal = *copy ? NULL : "a probe found that a copy would be another operator";
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode take_row_sums(System *system, Vec work) {
  double *sums;

  PetscFunctionBegin;
  if (!system->row_sums) PetscCall(memory_allocate(system->n * sizeof(Rough), &system->row_sums));
  PetscCall(VecGetArrayWrite(work, &sums));
  PetscCall(system->matrix->ops->row_sums(system->matrix, sums));
  for (size_t i = 0; i < system->n; i++) {
    uint64_t bits;
    memcpy(&bits, &sums[i], sizeof bits);
    system->row_sums[i] = (Rough)((bits + (UINT64_C(1) << 47)) >> 48); /* to the nearest */
  }
  PetscCall(VecRestoreArrayWrite(work, &sums));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode system_derive(System *system, bool same_pattern, Vec in, Vec out) {
  const char *unused;

  PetscFunctionBegin;
  if (!same_pattern || !system->tuned) PetscCall(operator_destroy(&system->copy));
  if (system->tuned)
    PetscCall(
        renew_copy(system, ROLE_MATRIX_COPY, system->matrix, &system->copy, &unused, in, out));
  if (system->wants_row_sums && system->matrix->ops->row_sums) {
    PetscCall(take_row_sums(system, in));
  } else {
    memory_free(system->row_sums);
    system->row_sums = NULL;
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A copy that is as old as PETSc's own values is as near to them as rounding to single precision.
 */
#define UNCHANGED_TOLERANCE 1e-5

PetscErrorCode system_make_preconditioner(System *system, Renewal renewal, Vec in, Vec out) {
  Operator *copy = NULL, *original;
  const char *unused;

  PetscFunctionBegin;
  if (system->preconditioner_copy && renewal != RENEW_FROM_NOTHING) {
    PetscCall(projected_unwrap(&system->preconditioner));
    copy = system->preconditioner;
    system->preconditioner = NULL;
  }
  system->preconditioner_copy = NULL;
  system->refusal = NULL;
  PetscCall(operator_destroy(&system->preconditioner));
  PetscCall(formats_make(ROLE_PRECONDITIONER, &system->source, &original, &unused));

  if (copy && renewal == RENEW_IF_CHANGED)
    PetscCall(probe(&copy, original, fmax(copy->tolerance, UNCHANGED_TOLERANCE), in, out));
  if (system->tuned && (!copy || renewal == RENEW_VALUES))
    PetscCall(
        renew_copy(system, ROLE_PRECONDITIONER_COPY, original, &copy, &system->refusal, in, out));
  if (copy) PetscCall(operator_destroy(&original));
  system->preconditioner_copy = copy;
  system->preconditioner = copy ? copy : original;
  PetscCall(projected_wrap(&system->source, &system->preconditioner));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode system_list_regions(const System *system, Part part, Regions *regions) {
  const Operator *const operators[PARTS] = {[PART_MATRIX] = system->matrix,
                                            [PART_PRECONDITIONER] = system->preconditioner,
                                            [PART_DERIVED] = system->copy};
  Region b;

  PetscFunctionBegin;
  if (part == PART_RHS && system->plain_vectors) {
    PetscCall(vector_region(system->b, "b", &b));
    regions_add(regions, b.name, b.content, b.address, b.bytes);
  }
  if (part == PART_DERIVED && system->row_sums)
    regions_add(regions, "the row sums of A", CONTENT_FLOATS, system->row_sums,
                system->n * sizeof(Rough));
  PetscCall(operator_list_regions(operators[part], regions));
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
    PetscCall(reduce_by_vote(system->reduction, system->comm, operation, values, count, NULL));
  PetscFunctionReturn(PETSC_SUCCESS);
}
