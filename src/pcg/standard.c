/* The recurrence of Hestenes and Stiefel, with two reductions an iteration. */
#include "pcg/recurrences.h"

/* No branch that communicates depends on this rank's scalars, since a flip could send it down
   another one than the rest. The wish to stop travels with the first reduction instead. */
static PetscErrorCode step(Pcg *pcg, const Operands *with, bool *done) {
  Scalars next = pcg->scalars;
  const Vec x = pcg->x, r = pcg->r, p = pcg->p, z = pcg->z, q = next.reason ? pcg->work : pcg->q;
  double curvature, sums[RESIDUAL_SUMS];

  PetscFunctionBegin;
  PetscCall(operator_apply_and_dot(with->A, p, q, &curvature)); /* q ← Ap */
  PetscCall(pcg_reduce(pcg, with, &curvature, 1, done));
  if (!*done) PetscFunctionReturn(PETSC_SUCCESS);
  pcg_take_curvature(&next, with, curvature); /* α ← ρ / pᵀq */

  PetscCall(
      operator_update_residual(with->M, next.alpha, q, r, z, sums)); /* r ← r − αq, z ← M⁻¹r */
  PetscCall(pcg_reduce(pcg, with, sums, RESIDUAL_SUMS, done));
  pcg_take_residual(&next, pcg, with, sums); /* ρ ← rᵀz, β ← ρ / ρ_old */

  /* x ← x + αp, p ← z + βp */
  PetscCall(operator_update_direction(with->M, next.alpha, next.beta, r, z, x, p));
  pcg->scalars = next;
  PetscCall(PetscLogFlops(14.0 * (double)pcg->system->n));
  PetscFunctionReturn(PETSC_SUCCESS);
}

const Recurrence recurrence_standard = {
    .name = "standard", .vectors = 3, .reductions = 2, .sums = 1 + RESIDUAL_SUMS, .step = step};
