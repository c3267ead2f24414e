/* A breakdown says something about the system, such as that A is not definite. Replay cannot prove
   that where faults are frequent and alike, so the numbers behind it are computed once more. */
#include <float.h>

#include "solve/steps.h"

/* A quadratic form below this part of the norms behind it may have either sign. */
#define SIGN_ROUNDING (32 * DBL_EPSILON)

/* Sums of v and Bv. */
static PetscErrorCode form(const Solve *solve, Operator *B, Vec v, double sums[RESIDUAL_SUMS]) {
  PetscFunctionBegin;
  PetscCall(operator_apply(B, v, solve->pcg.z));
  PetscCall(vector_sums(v, solve->pcg.z, sums));
  PetscCall(system_reduce(solve->system, MPI_SUM, sums, RESIDUAL_SUMS));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The direction that broke down is a multiple of p − M⁻¹r. The way from the guess to x has the
   curvature of those before it. */
static PetscErrorCode curvature_changes_sign(Solve *solve, bool *changes) {
  const Pcg *pcg = &solve->pcg;
  Spectrum *spectrum = &solve->run->spectrum;
  double now[RESIDUAL_SUMS], before[RESIDUAL_SUMS];

  PetscFunctionBegin;
  PetscCall(spectrum_require(spectrum, solve->system, RPCG_NEEDS_OPERATOR_NORM));
  solve->gap_is_current = false;
  PetscCall(system_precondition(solve->system, pcg->r, pcg->work));
  PetscCall(VecAYPX(pcg->work, -1, pcg->p));
  PetscCall(form(solve, solve->system->matrix, pcg->work, now));
  PetscCall(VecCopy(pcg->x, pcg->work));
  if (!solve->caller->guess_is_zero) PetscCall(VecAXPY(pcg->work, -1, solve->run->guess));
  PetscCall(form(solve, solve->system->matrix, pcg->work, before));
  *changes = pcg_judge_curvature(before[SUM_RZ], now[SUM_RZ]) == KSP_DIVERGED_INDEFINITE_MAT ||
             fabs(now[SUM_RZ]) <= SIGN_ROUNDING * spectrum->operator_norm * now[SUM_RR];
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode breakdown_is_real(Solve *solve, bool *real) {
  const Pcg *pcg = &solve->pcg;
  const Audit *audit = &solve->run->audit;
  const PetscInt64 reason = pcg->scalars.reason;
  double sums[RESIDUAL_SUMS];
  KSPConvergedReason tested;

  PetscFunctionBegin;
  /* An inexact operator need not give its numbers again. */
  *real = true;
  if (audit_lost(audit) || audit->matrix.refuted || audit->preconditioner.refuted)
    PetscFunctionReturn(PETSC_SUCCESS);
  if (reason == KSP_DIVERGED_INDEFINITE_MAT)
    PetscFunctionReturn(curvature_changes_sign(solve, real));
  if (reason != KSP_DIVERGED_INDEFINITE_PC && reason != KSP_DIVERGED_DTOL)
    PetscFunctionReturn(PETSC_SUCCESS);

  PetscCall(form(solve, solve->system->preconditioner, pcg->r, sums));
  if (reason == KSP_DIVERGED_DTOL) {
    PetscCall(
        convergence_test(solve, ldexp(pcg_norm(pcg, sums), solve->refinement.stalls), &tested));
    *real = tested < 0;
  } else {
    *real = copysign(1, solve->first_rho) * sums[SUM_RZ] <=
            SIGN_ROUNDING * sqrt(sums[SUM_RR]) * sqrt(sums[SUM_ZZ]);
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}
