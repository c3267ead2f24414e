#include "multigrid/source.h"

#include <petsc/private/kspimpl.h>
#include <petsc/private/pcmgimpl.h>

#include "device/device.h"
#include "factor/factor.h"
#include "multigrid/smoother.h"
#include "operator/matrix_arrays.h"
#include "operator/pc_parts.h"

static PetscErrorCode examine_smoother(KSP ksp, const char **refusal) {
  PetscFunctionBegin;
  const bool counts = ksp->converged == KSPConvergedSkip ||
                      (ksp->converged == KSPConvergedDefault && ksp->normtype == KSP_NORM_NONE);
  const bool polynomial = HAS_TYPE(ksp, KSPCHEBYSHEV, KSPRICHARDSON);
  const bool known = HAS_TYPE(ksp->pc, PCJACOBI, PCNONE) || factor_may_copy(ksp->pc);
  *refusal = !polynomial ? "its smoother is neither Chebyshev nor Richardson"
             : !known ? "its smoother's preconditioner is not Jacobi, SOR or an incomplete factor"
             : ksp->max_it < 1                  ? "its smoother takes no step"
             : ksp->max_it > SMOOTHER_MAX_TERMS ? "its smoother takes more than six steps"
             : !counts                          ? "its smoother has a convergence test"
                                                : NULL;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode examine_matrix(Mat A, const char **refusal) {
  MatrixLayout layout = {0};
  PetscFunctionBegin;
  if (A) PetscCall(device_holds(A) ? matrix_device_layout(A, &layout) : matrix_layout(A, &layout));
  if (layout.storage == STORAGE_OTHER && !HAS_TYPE(A, MATSEQMAIJ, MATMPIMAIJ))
    *refusal = "a level's matrix is not AIJ, BAIJ or SBAIJ";
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode examine_level(const PC_MG_Levels *level, const char **refusal) {
  const Mat A = level->smoothd->pc->mat;
  PetscFunctionBegin;
  *refusal = level->restrct != level->interpolate ? "it restricts with a matrix of its own"
             : level->A && level->A != A          ? "it takes residuals with a matrix of its own"
             : level->residual != PCMGResidualDefault ? "it takes residuals in a way of its own"
             : level->smoothu->guess_zero ? "its smoother discards the coarse correction"
             : level->cr                  ? "it uses compatible relaxation"
                                          : NULL;
  if (!*refusal) PetscCall(examine_smoother(level->smoothd, refusal));
  if (!*refusal && level->smoothu != level->smoothd)
    PetscCall(examine_smoother(level->smoothu, refusal));
  if (!*refusal) PetscCall(examine_matrix(A, refusal));
  if (!*refusal) PetscCall(examine_matrix(level->interpolate, refusal));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* PETSc goes on solving the coarsest level, which must be a fixed linear map, and run none of the
   caller's code. */
static PetscErrorCode examine_coarse_part(const PcPart *part, void *context) {
  const char **refusal = context;
  const bool fixed = HAS_TYPE(part->pc, PCLU, PCCHOLESKY, PCBJACOBI, PCREDUNDANT, PCASM, PCSVD,
                              PCICC, PCILU, PCSOR, PCJACOBI, PCPBJACOBI, PCNONE);
  if (part->solver && !HAS_TYPE(part->solver, KSPPREONLY))
    *refusal = "its coarsest solver iterates";
  if (!fixed) *refusal = "its coarsest solver is of an unusual type";
  return PETSC_SUCCESS;
}

PetscErrorCode cycle_source_examine(PC pc, const char **refusal) {
  const PC_MG *mg = pc->data;
  bool watched = false;
  PetscFunctionBegin;
  *refusal = "it has only one level";
  if (!mg->levels || mg->nlevels < 2) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(pc_is_watched(pc, &watched));
  *refusal = mg->am != PC_MG_MULTIPLICATIVE ? "it is not a V- or W-cycle"
             : mg->cyclesperpcapply != 1    ? "it runs several cycles at a time"
             : watched                      ? "a level's solver is monitored or customised"
                                            : NULL;
  const KSP coarse = mg->levels[0]->smoothd;
  if (!*refusal) PetscCall(examine_coarse_part(&(PcPart){coarse, coarse->pc, false}, refusal));
  if (!*refusal) PetscCall(pc_walk(coarse->pc, examine_coarse_part, refusal));
  for (PetscInt l = mg->nlevels - 1; l > 0 && !*refusal; l--)
    PetscCall(examine_level(mg->levels[l], refusal));
  PetscFunctionReturn(PETSC_SUCCESS);
}
