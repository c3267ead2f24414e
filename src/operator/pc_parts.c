#include "operator/pc_parts.h"

#include <petsc/private/kspimpl.h>
#include <petsc/private/pcmgimpl.h>

#include "operator/matrix_arrays.h"

static PetscErrorCode walk(KSP solver, PC pc, bool reused, PcVisit *visit, void *context);

static PetscErrorCode walk_solver(KSP solver, PcVisit *visit, void *context) {
  if (!solver || !solver->pc) return PETSC_SUCCESS;
  return walk(solver, solver->pc, solver->pc->reusepreconditioner, visit, context);
}

static PetscErrorCode walk(KSP solver, PC pc, bool reused, PcVisit *visit, void *context) {
  PetscObjectState state = PC_MATRIX_STATE(pc);
  PetscInt count = 0;
  KSP *solvers = NULL, inner = NULL;

  PetscFunctionBegin;
  if (pc->pmat && !reused) PetscCall(PetscObjectStateGet((PetscObject)pc->pmat, &state));
  PetscCall(
      visit(&(PcPart){solver, pc, !pc->setupcalled || state != PC_MATRIX_STATE(pc)}, context));
  if (!pc->setupcalled) PetscFunctionReturn(PETSC_SUCCESS);
  const bool blocks = HAS_TYPE(pc, PCBJACOBI);
  if (blocks) PetscCall(PCBJacobiGetSubKSP(pc, &count, NULL, &solvers));
  if (HAS_TYPE(pc, PCASM)) PetscCall(PCASMGetSubKSP(pc, &count, NULL, &solvers));
  if (HAS_TYPE(pc, PCREDUNDANT)) PetscCall(PCRedundantGetKSP(pc, &inner));
  /* A rank's only block learns whether it is reused when it is applied. */
  if (blocks && count == 1 && solvers[0]->pc)
    PetscFunctionReturn(walk(solvers[0], solvers[0]->pc, reused, visit, context));
  for (PetscInt i = 0; i < count; i++) PetscCall(walk_solver(solvers[i], visit, context));
  PetscCall(walk_solver(inner, visit, context));
  const PC_MG *cycle = HAS_TYPE(pc, PCMG, PCGAMG) ? pc->data : NULL;
  for (PetscInt l = cycle && cycle->levels ? cycle->nlevels : 0; l--;) {
    const PC_MG_Levels *level = cycle->levels[l];
    PetscCall(walk_solver(level->smoothd, visit, context));
    if (level->smoothu != level->smoothd) PetscCall(walk_solver(level->smoothu, visit, context));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode pc_walk(PC pc, PcVisit *visit, void *context) {
  return walk(NULL, pc, pc->reusepreconditioner, visit, context);
}

static PetscErrorCode note_watchers(const PcPart *part, void *watched) {
  const KSP ksp = part->solver;
  PetscBool tells_reason;

  PetscFunctionBegin;
  if (!ksp) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(KSP_VIEWS_ITS_REASON(ksp, &tells_reason));
  const bool views = ksp->view || ksp->viewPre || ksp->viewRate || ksp->viewMat || ksp->viewPMat ||
                     ksp->viewRhs || ksp->viewSol || ksp->viewMatExp || ksp->viewEV ||
                     ksp->viewSV || ksp->viewEVExp || ksp->viewFinalRes || ksp->viewPOpExp;
  *(bool *)watched |= views || tells_reason || ksp->numberreasonviews || ksp->numbermonitors ||
                      ksp->res_hist || ksp->err_hist || ksp->presolve || ksp->postsolve ||
                      ksp->guess || ksp->guess_knoll;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode pc_is_watched(PC pc, bool *watched) {
  *watched = false;
  return pc_walk(pc, note_watchers, watched);
}

static PetscErrorCode note_parallel_factor(const PcPart *part, void *has) {
  *(bool *)has |=
      HAS_TYPE(part->pc, PCICC, PCILU, PCCHOLESKY, PCLU) && ranks_in(comm_of(part->pc)) > 1;
  return PETSC_SUCCESS;
}

PetscErrorCode pc_has_parallel_factor(PC pc, bool *has) {
  *has = false;
  return pc_walk(pc, note_parallel_factor, has);
}

static PetscErrorCode note_device_cycle(const PcPart *part, void *has) {
  VecType type = VECSTANDARD;

  PetscFunctionBegin;
  if (part->pc->pmat && HAS_TYPE(part->pc, PCMG, PCGAMG, PCHYPRE))
    PetscCall(MatGetVecType(part->pc->pmat, &type));
  *(bool *)has |=
      strcmp(type, VECSTANDARD) != 0 && strcmp(type, VECSEQ) != 0 && strcmp(type, VECMPI) != 0;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode pc_has_device_cycle(PC pc, bool *has) {
  *has = false;
  return pc_walk(pc, note_device_cycle, has);
}

typedef struct {
  Regions *regions;
  Digest *states;
  Mat A, P; /* the caller's */
} Listing;

static PetscErrorCode list_matrix(const Listing *listing, Mat matrix) {
  PetscFunctionBegin;
  if (matrix == listing->A || matrix == listing->P) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(matrix_digest_state(matrix, listing->states));
  PetscCall(matrix_list_regions(matrix, "the preconditioner's values",
                                "the preconditioner's indices", listing->regions));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A factor, or all the coarse matrices and then the interpolations. */
static PetscErrorCode list_part(const PcPart *part, void *context) {
  PetscBool in_place = PETSC_FALSE;
  PetscInt levels = 0;
  Mat matrix;

  PetscFunctionBegin;
  if (part->pending) PetscFunctionReturn(PETSC_SUCCESS);
  const bool factor = HAS_TYPE(part->pc, PCICC, PCILU, PCCHOLESKY, PCLU);
  if (factor) PetscCall(PCFactorGetUseInPlace(part->pc, &in_place));
  if (factor && !in_place) {
    PetscCall(PCFactorGetMatrix(part->pc, &matrix));
    PetscCall(list_matrix(context, matrix));
  }
  if (HAS_TYPE(part->pc, PCGAMG) && !part->solver) PetscCall(PCMGGetLevels(part->pc, &levels));
  for (PetscInt level = levels - 2; level >= 0; level--) {
    KSP smoother;
    PetscCall(PCMGGetSmoother(part->pc, level, &smoother));
    PetscCall(KSPGetOperators(smoother, &matrix, NULL));
    PetscCall(list_matrix(context, matrix));
  }
  for (PetscInt level = levels - 1; level > 0; level--) {
    PetscCall(PCMGGetInterpolation(part->pc, level, &matrix));
    PetscCall(list_matrix(context, matrix));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode pc_list_regions(PC pc, Regions *regions, Digest *states) {
  return pc_walk(pc, list_part, &(Listing){regions, states, pc->mat, pc->pmat});
}

PetscErrorCode pc_set_up_again(PC pc, Vec in, Vec out) {
  Mat matrix;
  PetscBool has_block, reuse;

  PetscFunctionBegin;
  PetscCall(PCGetOperators(pc, NULL, &matrix));
  PetscCall(PetscObjectStateIncrease((PetscObject)matrix));
  PetscCall(MatHasOperation(matrix, MATOP_GET_DIAGONAL_BLOCK, &has_block));
  if (has_block) PetscCall(MatGetDiagonalBlock(matrix, &matrix)); /* block Jacobi looks at this */
  if (has_block) PetscCall(PetscObjectStateIncrease((PetscObject)matrix));
  PetscCall(PCGetReusePreconditioner(pc, &reuse));
  PetscCall(PCSetReusePreconditioner(pc, PETSC_FALSE));
  PetscCall(PCSetUp(pc));
  PetscCall(PCSetUpOnBlocks(pc));
  /* Blocks learn only when they are applied that they may not be reused. */
  PetscCall(VecSet(in, 1));
  PetscCall(PCApply(pc, in, out));
  PetscCall(PCSetReusePreconditioner(pc, reuse));
  PetscFunctionReturn(PETSC_SUCCESS);
}
