#include "linear/factor.h"

#include "linear/factor_source.h"
#include "model/random.h"

#include <math.h>

/* The largest relative distance from PETSc's output at which a copy is kept. */
static const double SINGLE_DISTANCE = 1e-6, DOUBLE_DISTANCE = 1e-5;
/* For the solver's probe, whose vector and norm are not scaled as they are here. */
static const double TOLERANCE = 1e-4;

static const char *const REFUSALS[] = {
    [FACTOR_NO_GAIN] = "its factor would be no faster packed",
    [FACTOR_DIFFERS] = "its factor is reordered or not symmetric",
    [FACTOR_UNREADABLE] = "its factor is stored in a form that cannot be packed",
    [FACTOR_FOREIGN] = "its factor belongs to another package",
    [FACTOR_IN_PLACE] = "it was factored in place",
    [FACTOR_ITERATED] = "its blocks are solved by iteration",
    [FACTOR_FAILED] = "its factorisation failed"};

typedef struct {
  Operator base;
  PackedFactor packed;
} Factor;

static PetscErrorCode apply(Operator *self, Vec in, Vec out) {
  const double *r = NULL;
  double *z = NULL;
  PetscFunctionBegin;
  PetscCall(VecGetArrayRead(in, &r));
  PetscCall(VecGetArrayWrite(out, &z));
  packed_factor_apply(&((Factor *)self)->packed, r, z);
  PetscCall(VecRestoreArrayWrite(out, &z));
  PetscCall(VecRestoreArrayRead(in, &r));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode list_regions(const Operator *self, Regions *regions) {
  PetscFunctionBegin;
  packed_factor_list_regions(&((const Factor *)self)->packed, regions);
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode destroy(Operator *self) {
  PetscFunctionBegin;
  packed_factor_free(&((Factor *)self)->packed);
  PetscCall(PetscFree(self));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode agree(PC pc, FactorVerdict *verdict) {
  int last = (int)*verdict;
  PetscFunctionBegin;
  PetscCallMPI(
      MPI_Allreduce(MPI_IN_PLACE, &last, 1, MPI_INT, MPI_MAX, PetscObjectComm((PetscObject)pc)));
  *verdict = (FactorVerdict)last;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* PETSc's M⁻¹ and ours, applied to one vector. With S = |D|^½ it is S times a random one, and the
   outputs are compared after scaling by S, so that the units of the unknowns do not matter. */
typedef struct {
  Vec in, theirs, ours;
} Probe;

static PetscErrorCode probe_create(const Source *source, const PackedFactor *packed, Probe *probe) {
  double *in = NULL;
  PetscFunctionBegin;
  PetscCall(VecDuplicate(source->model, &probe->in));
  PetscCall(VecDuplicate(source->model, &probe->theirs));
  PetscCall(VecDuplicate(source->model, &probe->ours));
  PetscCall(VecGetArrayWrite(probe->in, &in));
  for (size_t i = 0; i < packed->rows; i++)
    in[i] = (random_uniform(0, 0, i) - 0.5) / sqrt(fabs(packed->inverse_pivots[i]));
  PetscCall(VecRestoreArrayWrite(probe->in, &in));
  PetscCall(PCApply(source->pc, probe->in, probe->theirs));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Whether the outputs lie within a relative distance on this rank. */
static PetscErrorCode probe_agrees(const Probe *probe, Factor *factor, double distance,
                                   bool *result) {
  const double *theirs = NULL, *ours = NULL;
  double error = 0, size = 0;
  PetscFunctionBegin;
  PetscCall(apply(&factor->base, probe->in, probe->ours));
  PetscCall(VecGetArrayRead(probe->theirs, &theirs));
  PetscCall(VecGetArrayRead(probe->ours, &ours));
  for (size_t i = 0; i < factor->packed.rows; i++) {
    const double pivot = 1 / fabs(factor->packed.inverse_pivots[i]), gap = ours[i] - theirs[i];
    error += gap * pivot * gap;
    size += theirs[i] * pivot * theirs[i];
  }
  PetscCall(VecRestoreArrayRead(probe->ours, &ours));
  PetscCall(VecRestoreArrayRead(probe->theirs, &theirs));
  *result = isfinite(size) && islessequal(error, distance * distance * size);
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode probe_destroy(Probe *probe) {
  PetscFunctionBegin;
  PetscCall(VecDestroy(&probe->in));
  PetscCall(VecDestroy(&probe->theirs));
  PetscCall(VecDestroy(&probe->ours));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Takes the values in the lowest precision that gives PETSc's operator on this rank. */
static PetscErrorCode take_values(const Source *source, const FactorSource *factors, Factor *factor,
                                  FactorVerdict *verdict) {
  PackedFactor *packed = &factor->packed;
  Probe probe = {0};
  bool single = !source->keep_double, same = false;
  PetscFunctionBegin;
  PetscCall(factor_source_inverse_pivots(factors, packed->inverse_pivots));
  PetscCall(probe_create(source, packed, &probe));
  for (bool again = true; again; single = false) {
    bool filled = false;
    PetscCall(packed_factor_fill(factors->blocks, factors->count, single, packed, &filled));
    if (filled)
      PetscCall(
          probe_agrees(&probe, factor, packed->single ? SINGLE_DISTANCE : DOUBLE_DISTANCE, &same));
    again = filled && !same && packed->single;
  }
  PetscCall(probe_destroy(&probe));
  factor->base.name =
      packed->single ? "packed factor, single precision" : "packed factor, double precision";
  *verdict = same ? FACTOR_ACCEPTED : FACTOR_DIFFERS;
  PetscCall(agree(source->pc, verdict));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Whether the factors have just the rows of this rank. */
static PetscErrorCode check_rows(const Source *source, const FactorSource *factors,
                                 FactorVerdict *verdict) {
  PetscInt rows = 0;
  PetscFunctionBegin;
  PetscCall(VecGetLocalSize(source->model, &rows));
  for (size_t b = 0; b < factors->count; b++) rows -= factors->blocks[b].rows;
  if (rows && *verdict == FACTOR_ACCEPTED) *verdict = FACTOR_UNREADABLE;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Packs PETSc's factors, in the layout that `factor` has unless `plan`. */
static PetscErrorCode pack(const Source *source, bool plan, Factor *factor,
                           FactorVerdict *verdict) {
  FactorSource factors = {0};
  bool planned = true;
  PetscFunctionBegin;
  PetscCall(factor_source_open(source->pc, &factors, verdict));
  PetscCall(check_rows(source, &factors, verdict));
  if (plan && *verdict == FACTOR_ACCEPTED)
    PetscCall(packed_factor_plan(factors.blocks, factors.count, &factor->packed, &planned));
  if (!planned) *verdict = FACTOR_UNREADABLE;
  PetscCall(agree(source->pc, verdict));
  if (*verdict == FACTOR_ACCEPTED) PetscCall(take_values(source, &factors, factor, verdict));
  PetscCall(factor_source_close(&factors));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode refill(Operator *self, const Source *source, bool *done) {
  FactorVerdict verdict = FACTOR_ACCEPTED;
  PetscFunctionBegin;
  PetscCall(pack(source, false, (Factor *)self, &verdict));
  *done = verdict == FACTOR_ACCEPTED;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode factor_create(const Source *source, Operator **result, const char **refusal) {
  static const OperatorOps ops = {
      .apply = apply, .list_regions = list_regions, .destroy = destroy, .refill = refill};
  FactorVerdict verdict = FACTOR_ACCEPTED;
  Factor *factor = NULL;
  bool recognised = false;
  PetscFunctionBegin;
  *result = NULL;
  PetscCall(factor_source_recognises(source->pc, &recognised));
  if (!recognised) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(PetscNew(&factor));
  factor->base = (Operator){.ops = &ops, .tolerance = TOLERANCE};
  PetscCall(pack(source, true, factor, &verdict));
  if (verdict == FACTOR_ACCEPTED)
    *result = &factor->base;
  else
    PetscCall(destroy(&factor->base));
  if (REFUSALS[verdict]) *refusal = REFUSALS[verdict];
  PetscFunctionReturn(PETSC_SUCCESS);
}
