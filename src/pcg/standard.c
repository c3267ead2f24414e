/* The recurrence of Hestenes and Stiefel, with two reductions an iteration. */
#include "pcg/recurrences.h"

/* No branch that communicates depends on this rank's scalars, since a flip could send it down
   another one than the rest. The wish to stop travels with the first reduction instead. */
static PetscErrorCode step(Pcg *pcg, const Operands *with, bool *done) {
  enum { CURVATURE, STOP, FIRST_SUMS };
  Scalars *s = &pcg->scalars;
  const Vec x = pcg->x, r = pcg->r, p = pcg->p, z = pcg->z, q = s->reason ? pcg->work : pcg->q;
  double first[FIRST_SUMS] = {[STOP] = s->reason != 0}, sums[RESIDUAL_SUMS];

  PetscFunctionBegin;
  PetscCall(operator_apply_and_dot(with->A, p, q, &first[CURVATURE])); /* q ← Ap */
  PetscCall(system_reduce(pcg->system, MPI_SUM, first, FIRST_SUMS));
  *done = first[STOP] == 0;
  if (!*done) PetscFunctionReturn(PETSC_SUCCESS);
  const double curvature = probe_scalar(with->probe, SITE_CURVATURE, first[CURVATURE]);
  s->reason = pcg_judge_curvature(s->curvature, curvature);
  s->curvature = curvature;
  s->alpha = probe_scalar(with->probe, SITE_ALPHA, s->reason ? 0 : s->rho / curvature); /* ρ/pᵀq */

  PetscCall(operator_update_residual(with->M, s->alpha, q, r, z, sums)); /* r ← r − αq, z ← M⁻¹r */
  PetscCall(pcg_reduce_sums(pcg, sums));
  s->rho_old = s->rho;
  s->rho = probe_scalar(with->probe, SITE_RHO, sums[SUM_RZ]);          /* ρ ← rᵀz       */
  s->beta = probe_scalar(with->probe, SITE_BETA, s->rho / s->rho_old); /* β ← ρ / ρ_old */
  s->norm = probe_scalar(with->probe, SITE_NORM, pcg_norm(pcg, sums));
  if (!s->reason) s->reason = pcg_judge_residual(s);

  /* x ← x + αp, p ← z + βp */
  PetscCall(operator_update_direction(with->M, s->alpha, s->beta, r, z, x, p));
  PetscCall(PetscLogFlops(14.0 * (double)pcg->system->n));
  PetscFunctionReturn(PETSC_SUCCESS);
}

const Recurrence recurrence_standard = {.name = "standard", .vectors = 3, .step = step};
