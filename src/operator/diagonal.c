/* Jacobi, and no preconditioner at all. Both are fused into the passes before and after them, so
   that z is never stored. */
#include "kernels/memory.h"
#include "operator/kinds.h"

typedef struct {
  Operator base;
  Vec entries; /* NULL for the identity */
} Diagonal;

static Vec entries_of(const Operator *self) {
  return ((const Diagonal *)self)->entries;
}

static PetscErrorCode apply(Operator *self, Vec in, Vec out) {
  return entries_of(self) ? VecPointwiseMult(out, entries_of(self), in) : VecCopy(in, out);
}

static PetscErrorCode update_residual(Operator *self, double alpha, Vec q, Vec r,
                                      double sums[STEP_SUMS]) {
  return PASS(self->backend, scaled_residual, alpha, q, entries_of(self), r, sums);
}

static PetscErrorCode update_direction(Operator *self, double alpha, double beta, Vec r, Vec x,
                                       Vec p) {
  return PASS(self->backend, scaled_direction, alpha, beta, entries_of(self), r, x, p);
}

static PetscErrorCode z_square(const Operator *self, Vec r, double *square) {
  return PASS(self->backend, scaled_square, entries_of(self), r, square);
}

static PetscErrorCode list_regions(const Operator *self, Regions *regions) {
  Region region;

  PetscFunctionBegin;
  if (!entries_of(self)) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(self->backend->ops->region(entries_of(self), "the preconditioner's diagonal", &region));
  regions_append(regions, region);
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode release(Operator *self) {
  return VecDestroy(&((Diagonal *)self)->entries);
}

PetscErrorCode diagonal_create(const Source *source, Operator **result,
                               PETSC_UNUSED const char **refusal) {
  static const OperatorOps ops = {.apply = apply,
                                  .list_regions = list_regions,
                                  .release = release,
                                  .update_residual = update_residual,
                                  .update_direction = update_direction,
                                  .z_square = z_square};
  Diagonal *diagonal;

  PetscFunctionBegin;
  *result = NULL;
  const bool jacobi = HAS_TYPE(source->pc, PCJACOBI), none = HAS_TYPE(source->pc, PCNONE);
  if ((!jacobi && !none) || !source->backend->ops->scaled_residual)
    PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(PetscNew(&diagonal));
  diagonal->base = (Operator){.ops = &ops, .name = jacobi ? "a diagonal" : "the identity"};
  *result = &diagonal->base;
  if (none) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(VecDuplicate(source->model, &diagonal->entries));
  PetscCall(memory_move_to_huge_pages(diagonal->entries));
  /* Applying it to ones serves every variant of Jacobi, in every version of PETSc. */
  PetscCall(VecSet(source->work, 1));
  PetscCall(PCApply(source->pc, source->work, diagonal->entries));
  PetscFunctionReturn(PETSC_SUCCESS);
}
