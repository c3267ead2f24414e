/* Any preconditioner, applied by PETSc. Little of its data is within reach. */
#include "linear/formats.h"

typedef struct {
  Operator base;
  PC pc; /* borrowed */
  bool transposed;
} PetscPreconditioner;

static PetscErrorCode apply(Operator *self, Vec in, Vec out) {
  const PetscPreconditioner *own = (PetscPreconditioner *)self;
  return own->transposed ? PCApplyTranspose(own->pc, in, out) : PCApply(own->pc, in, out);
}

static PetscErrorCode list_values(Mat matrix, Regions *regions) {
  PetscBool parallel, aij, sbaij;
  double *values;
  MatInfo info;

  PetscFunctionBegin;
  PetscCall(PetscObjectTypeCompare((PetscObject)matrix, MATMPIAIJ, &parallel));
  if (parallel) PetscCall(MatGetDiagonalBlock(matrix, &matrix));
  PetscCall(PetscObjectTypeCompare((PetscObject)matrix, MATSEQAIJ, &aij));
  PetscCall(PetscObjectTypeCompare((PetscObject)matrix, MATSEQSBAIJ, &sbaij));
  if (!aij && !sbaij) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(MatGetInfo(matrix, MAT_LOCAL, &info));
  PetscCall(aij ? MatSeqAIJGetArrayRead(matrix, (const double **)&values)
                : MatSeqSBAIJGetArray(matrix, &values));
  regions_add(regions, "the preconditioner's values", CONTENT_DOUBLES, values,
              (size_t)info.nz_used * sizeof *values);
  PetscCall(aij ? MatSeqAIJRestoreArrayRead(matrix, (const double **)&values)
                : MatSeqSBAIJRestoreArray(matrix, &values));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A factor, that of the first local block, or the first coarse matrix. */
static PetscErrorCode list_regions(const Operator *self, Regions *regions) {
  PC pc = ((const PetscPreconditioner *)self)->pc;
  PetscBool blocks, schwarz, factor, multigrid;
  PetscInt count = 0;
  KSP *parts, smoother;
  Mat matrix = NULL;

  PetscFunctionBegin;
  PetscCall(PetscObjectTypeCompare((PetscObject)pc, PCBJACOBI, &blocks));
  PetscCall(PetscObjectTypeCompare((PetscObject)pc, PCASM, &schwarz));
  if (blocks) PetscCall(PCBJacobiGetSubKSP(pc, &count, NULL, &parts));
  if (schwarz) PetscCall(PCASMGetSubKSP(pc, &count, NULL, &parts));
  if (count > 0) PetscCall(KSPGetPC(parts[0], &pc));

  PetscCall(
      PetscObjectTypeCompareAny((PetscObject)pc, &factor, PCICC, PCILU, PCCHOLESKY, PCLU, ""));
  if (factor) PetscCall(PCFactorGetMatrix(pc, &matrix));
  PetscCall(PetscObjectTypeCompare((PetscObject)pc, PCGAMG, &multigrid));
  if (multigrid) PetscCall(PCMGGetLevels(pc, &count));
  if (multigrid && count > 1) {
    PetscCall(PCMGGetSmoother(pc, count - 2, &smoother));
    PetscCall(KSPGetOperators(smoother, &matrix, NULL));
  }
  if (matrix) PetscCall(list_values(matrix, regions));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode destroy(Operator *self) {
  return PetscFree(self);
}

PetscErrorCode petsc_preconditioner_create(const Source *source, Operator **result,
                                           PETSC_UNUSED const char **refusal) {
  static const OperatorOps ops = {.apply = apply, .list_regions = list_regions, .destroy = destroy};
  PetscPreconditioner *own;

  PetscFunctionBegin;
  PetscCall(PetscNew(&own));
  *own = (PetscPreconditioner){{&ops, "PETSc's", 0}, source->pc, source->transposed};
  *result = &own->base;
  PetscFunctionReturn(PETSC_SUCCESS);
}
