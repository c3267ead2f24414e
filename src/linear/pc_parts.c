#include "linear/pc_parts.h"

#include <petsc/private/pcmgimpl.h>
#include <string.h>

#include "linear/matrix_arrays.h"

/* `solver` is the one that the part preconditions, or NULL at the top. */
typedef PetscErrorCode (*Visit)(KSP solver, PC part, void *context);

#define IS(pc, result, ...) PetscObjectTypeCompareAny((PetscObject)(pc), result, __VA_ARGS__, "")

static PetscErrorCode walk(KSP solver, PC pc, Visit visit, void *context) {
  PetscBool blocks, schwarz, multigrid;
  PetscInt count = 0;
  KSP *parts = NULL, inner;

  PetscFunctionBegin;
  PetscCall(visit(solver, pc, context));
  PetscCall(IS(pc, &blocks, PCBJACOBI));
  PetscCall(IS(pc, &schwarz, PCASM));
  PetscCall(IS(pc, &multigrid, PCMG, PCGAMG));
  /* Inner ones set up their blocks only when they are first applied. */
  if (blocks && !solver) PetscCall(PCBJacobiGetSubKSP(pc, &count, NULL, &parts));
  if (schwarz && !solver) PetscCall(PCASMGetSubKSP(pc, &count, NULL, &parts));
  if (multigrid && !solver) PetscCall(PCMGGetLevels(pc, &count));
  for (PetscInt i = 0; i < count; i++) {
    PC part;
    if (multigrid) PetscCall(PCMGGetSmoother(pc, count - 1 - i, &inner));
    PetscCall(KSPGetPC(multigrid ? inner : parts[i], &part));
    PetscCall(walk(multigrid ? inner : parts[i], part, visit, context));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode digest_object(void *object, Digest *digest) {
  PetscObjectId id;
  const char *type;

  PetscFunctionBegin;
  PetscCall(PetscObjectGetId(object, &id));
  PetscCall(PetscObjectGetType(object, &type));
  digest_add(digest, &id, sizeof id);
  if (type) digest_add(digest, type, strlen(type));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* No public function tells these. */
static PetscErrorCode digest_cycle(PC pc, Digest *digest) {
  const PC_MG *multigrid = pc->data;
  const PetscInt facts[] = {(PetscInt)multigrid->am, multigrid->cyclesperpcapply};

  PetscFunctionBegin;
  digest_add(digest, facts, sizeof facts);
  for (PetscInt i = 0; multigrid->levels && i < multigrid->nlevels; i++) {
    const PC_MG_Levels *level = multigrid->levels[i];
    const PetscInt own[] = {level->cycles, level->smoothu == level->smoothd};
    digest_add(digest, own, sizeof own);
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode digest_part(KSP solver, PC part, void *digest) {
  PetscBool jacobi, incomplete, multigrid, absolute = PETSC_FALSE;
  PetscInt iterations = 0, levels = 0;
  PCJacobiType variant = PC_JACOBI_DIAGONAL;

  PetscFunctionBegin;
  PetscCall(digest_object(part, digest));
  if (solver) PetscCall(digest_object(solver, digest));
  if (solver) PetscCall(KSPGetTolerances(solver, NULL, NULL, NULL, &iterations));
  PetscCall(IS(part, &jacobi, PCJACOBI));
  PetscCall(IS(part, &incomplete, PCICC, PCILU));
  if (jacobi) PetscCall(PCJacobiGetType(part, &variant));
  if (jacobi) PetscCall(PCJacobiGetUseAbs(part, &absolute));
  if (incomplete) PetscCall(PCFactorGetLevels(part, &levels));
  if (incomplete && part->setupcalled) {
    Mat factor; /* a new one after PCReset(), or with another ordering */
    PetscCall(PCFactorGetMatrix(part, &factor));
    PetscCall(digest_object(factor, digest));
  }
  PetscCall(IS(part, &multigrid, PCMG, PCGAMG));
  if (multigrid) PetscCall(digest_cycle(part, digest));
  const PetscInt facts[] = {iterations, levels, (PetscInt)variant, absolute};
  digest_add(digest, facts, sizeof facts);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode pc_digest_settings(PC pc, Digest *digest) {
  return walk(NULL, pc, digest_part, digest);
}

void pc_digest_set_up(PC pc, Digest *digest) {
  digest_add(digest, &pc->matstate, sizeof pc->matstate);
}

typedef struct {
  Regions *regions;
  Mat A, P; /* the caller's */
} Listing;

static PetscErrorCode list_matrix(const Listing *listing, Mat matrix) {
  if (matrix == listing->A || matrix == listing->P) return PETSC_SUCCESS;
  return matrix_list_regions(matrix, "the preconditioner's values", "the preconditioner's indices",
                             listing->regions);
}

/* A factor, or all the coarse matrices and then the interpolations. */
static PetscErrorCode list_part(KSP solver, PC part, void *context) {
  PetscBool factor, multigrid, in_place = PETSC_FALSE;
  PetscInt levels = 0;
  Mat matrix;

  PetscFunctionBegin;
  PetscCall(IS(part, &factor, PCICC, PCILU, PCCHOLESKY, PCLU));
  PetscCall(IS(part, &multigrid, PCGAMG));
  if (factor) PetscCall(PCFactorGetUseInPlace(part, &in_place));
  if (factor && !in_place) {
    PetscCall(PCFactorGetMatrix(part, &matrix));
    PetscCall(list_matrix(context, matrix));
  }
  if (multigrid && !solver) PetscCall(PCMGGetLevels(part, &levels));
  for (PetscInt level = levels - 2; level >= 0; level--) {
    KSP smoother;
    PetscCall(PCMGGetSmoother(part, level, &smoother));
    PetscCall(KSPGetOperators(smoother, &matrix, NULL));
    PetscCall(list_matrix(context, matrix));
  }
  for (PetscInt level = levels - 1; level > 0; level--) {
    PetscCall(PCMGGetInterpolation(part, level, &matrix));
    PetscCall(list_matrix(context, matrix));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode pc_list_regions(PC pc, Regions *regions) {
  Listing listing = {.regions = regions};

  PetscFunctionBegin;
  PetscCall(PCGetOperators(pc, &listing.A, &listing.P));
  PetscCall(walk(NULL, pc, list_part, &listing));
  PetscFunctionReturn(PETSC_SUCCESS);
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
