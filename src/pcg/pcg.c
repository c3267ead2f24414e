#include "pcg/pcg.h"

#include <float.h>

PetscErrorCode pcg_show(const Pcg *pcg, Site site, Vec vector) {
  double *values;

  PetscFunctionBegin;
  if (!pcg->probe) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(VecGetArray(vector, &values));
  pcg->probe->visit(pcg->probe->context, site, values, pcg->system->n);
  PetscCall(VecRestoreArray(vector, &values));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static double shown(const Pcg *pcg, bool visit, Site site, double value) {
  if (visit) pcg->probe->visit(pcg->probe->context, site, &value, 1);
  return value;
}

static PetscErrorCode local_dot(const Pcg *pcg, Vec a, Vec b, double *dot) {
  const double *left, *right;

  PetscFunctionBegin;
  PetscCall(VecGetArrayRead(a, &left));
  PetscCall(VecGetArrayRead(b, &right));
  *dot = kernel_dot(pcg->system->n, left, right);
  PetscCall(VecRestoreArrayRead(a, &left));
  PetscCall(VecRestoreArrayRead(b, &right));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode pcg_local_sums(const Pcg *pcg, Vec r, Vec z, double sums[RESIDUAL_SUMS]) {
  const double *r_values, *z_values;

  PetscFunctionBegin;
  PetscCall(VecGetArrayRead(r, &r_values));
  PetscCall(VecGetArrayRead(z, &z_values));
  kernel_sums(pcg->system->n, r_values, z_values, sums);
  PetscCall(VecRestoreArrayRead(r, &r_values));
  PetscCall(VecRestoreArrayRead(z, &z_values));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* q ← Ap, and this rank's part of pᵀq. */
static PetscErrorCode multiply(const Pcg *pcg, bool visit, Vec q, double *curvature) {
  Packed *packed = pcg->system->packed;

  PetscFunctionBegin;
  if (visit) PetscCall(pcg_show(pcg, SITE_PRODUCT_INPUT, pcg->p));
  if (packed)
    PetscCall(packed_multiply(packed, pcg->p, q, curvature));
  else
    PetscCall(system_multiply(pcg->system, pcg->p, q));
  if (visit) {
    PetscCall(pcg_show(pcg, SITE_PRODUCT_INPUT_DONE, pcg->p));
    PetscCall(pcg_show(pcg, SITE_PRODUCT_OUTPUT, q));
  }
  if (!packed)
    PetscCall(local_dot(pcg, pcg->p, q, curvature));
  else if (visit)
    PetscCall(packed_dot(packed, pcg->p, q, curvature));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* r ← r − αq, z ← M⁻¹r, and this rank's sums of them. If `fused`, z is not stored. */
static PetscErrorCode update_residual(const Pcg *pcg, bool visit, bool fused, double *sums) {
  const System *system = pcg->system;
  const double *q, *diagonal = NULL;
  double *r;

  PetscFunctionBegin;
  PetscCall(VecGetArrayRead(pcg->q, &q));
  PetscCall(VecGetArray(pcg->r, &r));
  if (fused && system->diagonal) PetscCall(VecGetArrayRead(system->diagonal, &diagonal));
  if (fused)
    kernel_residual_sums(system->n, pcg->scalars.alpha, q, diagonal, r, sums);
  else
    kernel_residual(system->n, pcg->scalars.alpha, q, r);
  if (fused && system->diagonal) PetscCall(VecRestoreArrayRead(system->diagonal, &diagonal));
  PetscCall(VecRestoreArray(pcg->r, &r));
  PetscCall(VecRestoreArrayRead(pcg->q, &q));
  if (fused) PetscFunctionReturn(PETSC_SUCCESS);

  PetscCall(system_precondition(system, pcg->r, pcg->z));
  if (visit) PetscCall(pcg_show(pcg, SITE_Z, pcg->z));
  PetscCall(pcg_local_sums(pcg, pcg->r, pcg->z, sums));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* x ← x + αp, p ← z + βp */
static PetscErrorCode update_direction(const Pcg *pcg, bool fused) {
  const Vec source = fused ? pcg->r : pcg->z, scaling = fused ? pcg->system->diagonal : NULL;
  const double *z, *diagonal = NULL;
  double *x, *p;

  PetscFunctionBegin;
  PetscCall(VecGetArrayRead(source, &z));
  if (scaling) PetscCall(VecGetArrayRead(scaling, &diagonal));
  PetscCall(VecGetArray(pcg->x, &x));
  PetscCall(VecGetArray(pcg->p, &p));
  kernel_direction(pcg->system->n, pcg->scalars.alpha, pcg->scalars.beta, diagonal, z, x, p);
  PetscCall(VecRestoreArray(pcg->p, &p));
  PetscCall(VecRestoreArray(pcg->x, &x));
  if (scaling) PetscCall(VecRestoreArrayRead(scaling, &diagonal));
  PetscCall(VecRestoreArrayRead(source, &z));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static bool changes_sign(double old, double value) {
  return (old < 0 && value > 0) || (old > 0 && value < 0);
}

/* As in KSPCG, a definite system may have either sign. */
static KSPConvergedReason judge_curvature(double old, double curvature) {
  if (!isfinite(curvature)) return KSP_DIVERGED_NANORINF;
  if (curvature == 0 || changes_sign(old, curvature)) return KSP_DIVERGED_INDEFINITE_MAT;
  return KSP_CONVERGED_ITERATING;
}

static KSPConvergedReason judge_residual(const Scalars *scalars) {
  if (!isfinite(scalars->rho) || !isfinite(scalars->norm)) return KSP_DIVERGED_NANORINF;
  /* A solve without a norm runs on until ρ underflows, and its last digits would break it down. */
  if (fabs(scalars->rho) < DBL_MIN) return KSP_CONVERGED_ATOL;
  if (changes_sign(scalars->rho_old, scalars->rho)) return KSP_DIVERGED_INDEFINITE_PC;
  return KSP_CONVERGED_ITERATING;
}

/* No branch that communicates depends on this rank's scalars, since a flip could send it down
   another one than the rest. The wish to stop travels with the first reduction instead. */
PetscErrorCode pcg_iterate(Pcg *pcg, bool *done) {
  Scalars *s = &pcg->scalars;
  const bool stopping = s->reason != KSP_CONVERGED_ITERATING;
  bool visit = false;
  double first[2] = {0, stopping}, sums[RESIDUAL_SUMS];

  PetscFunctionBegin;
  *done = false;
  if (stopping && pcg->system->ranks == 1) PetscFunctionReturn(PETSC_SUCCESS);
  if (pcg->probe && !stopping)
    PetscCall(pcg->probe->iteration(pcg->probe->context, (PetscInt)s->iteration + 1,
                                    pcg->executed + 1, &visit));
  const bool fused = pcg->system->fused && !visit;

  PetscCall(multiply(pcg, visit, stopping ? pcg->work : pcg->q, &first[0])); /* q ← Ap        */
  PetscCall(system_reduce(pcg->system, MPI_SUM, first, 2));
  if (first[1] != 0) PetscFunctionReturn(PETSC_SUCCESS);
  const double curvature = shown(pcg, visit, SITE_CURVATURE, first[0]);
  s->reason = judge_curvature(s->curvature, curvature);
  s->curvature = curvature;
  s->alpha = shown(pcg, visit, SITE_ALPHA, s->reason ? 0 : s->rho / curvature); /* α ← ρ / pᵀq   */

  PetscCall(update_residual(pcg, visit, fused, sums)); /* r ← r − αq, z ← M⁻¹r */
  PetscCall(system_reduce(pcg->system, MPI_SUM, sums, RESIDUAL_SUMS));
  s->rho_old = s->rho;
  s->rho = shown(pcg, visit, SITE_RHO, sums[SUM_RZ]);          /* ρ ← rᵀz       */
  s->beta = shown(pcg, visit, SITE_BETA, s->rho / s->rho_old); /* β ← ρ / ρ_old */
  s->norm = shown(pcg, visit, SITE_NORM, pcg_norm(pcg, sums));
  if (!s->reason) s->reason = judge_residual(s);

  PetscCall(update_direction(pcg, fused)); /* x ← x + αp, p ← z + βp */
  if (visit) {
    PetscCall(pcg_show(pcg, SITE_X, pcg->x));
    PetscCall(pcg_show(pcg, SITE_R, pcg->r));
    PetscCall(pcg_show(pcg, SITE_P, pcg->p));
  }
  PetscCall(PetscLogFlops(14.0 * (double)pcg->system->n));
  s->iteration++;
  s->steps++;
  pcg->executed++;
  *done = true;
  PetscFunctionReturn(PETSC_SUCCESS);
}

void pcg_begin(Pcg *pcg, const double sums[RESIDUAL_SUMS]) {
  pcg->scalars = (Scalars){
      .iteration = pcg->scalars.iteration, .rho = sums[SUM_RZ], .norm = pcg_norm(pcg, sums)};
  pcg->scalars.reason = judge_residual(&pcg->scalars);
}

double pcg_norm(const Pcg *pcg, const double sums[RESIDUAL_SUMS]) {
  switch (pcg->norm_type) {
  case KSP_NORM_UNPRECONDITIONED:
    return sqrt(sums[SUM_RR]);
  case KSP_NORM_PRECONDITIONED:
    return sqrt(sums[SUM_ZZ]);
  case KSP_NORM_NATURAL:
    return sqrt(fabs(sums[SUM_RZ]));
  default:
    return 0;
  }
}
