#include "pcg/pcg.h"

#include <float.h>

#include "pcg/probed.h"

void pcg_place_vectors(Pcg *pcg, Vec x, const Vec *others) {
  pcg->x = x;
  for (int i = 1; i < pcg->recurrence->vectors; i++) pcg->state[i] = *others++;
  pcg->q = others[0];
  pcg->z = others[1];
  pcg->work = others[2];
}

PetscErrorCode pcg_begin(Pcg *pcg, const double sums[RESIDUAL_SUMS]) {
  pcg->scalars = (Scalars){
      .iteration = pcg->scalars.iteration, .rho = sums[SUM_RZ], .norm = pcg_norm(pcg, sums)};
  pcg->scalars.reason = pcg_judge_residual(&pcg->scalars);
  return pcg->recurrence->begin ? pcg->recurrence->begin(pcg) : PETSC_SUCCESS;
}

static PetscErrorCode step_under_probe(Pcg *pcg, const Operands *plain, bool *done) {
  Probed A = probed_matrix(plain->A, pcg->probe), M = probed_preconditioner(plain->M, pcg->probe);

  PetscFunctionBegin;
  PetscCall(pcg->recurrence->step(pcg, &(Operands){&A.base, &M.base, pcg->probe}, done));
  if (!*done) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(probe_show(pcg->probe, SITE_X, pcg->x));
  PetscCall(probe_show(pcg->probe, SITE_R, pcg->r));
  PetscCall(probe_show(pcg->probe, SITE_P, pcg->p));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode pcg_iterate(Pcg *pcg, PetscInt64 executed, bool *done) {
  const System *system = pcg->system;
  const Operands plain = {system->copy ? system->copy : system->matrix, system->preconditioner,
                          NULL};
  Scalars *scalars = &pcg->scalars;
  bool probed = false;

  PetscFunctionBegin;
  *done = false;
  /* Otherwise the wish to stop travels with the step's first reduction, after a product. */
  if (system->ranks == 1 || pcg->likely_to_stop) {
    double stop = scalars->reason != 0;
    PetscCall(system_reduce(system, MPI_MAX, &stop, 1));
    if (stop != 0) PetscFunctionReturn(PETSC_SUCCESS);
  }
  if (pcg->probe && !scalars->reason)
    PetscCall(pcg->probe->iteration(pcg->probe->context, (PetscInt)scalars->iteration + 1, executed,
                                    &probed));
  PetscCall(probed ? step_under_probe(pcg, &plain, done)
                   : pcg->recurrence->step(pcg, &plain, done));
  scalars->iteration += *done;
  scalars->steps += *done;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode pcg_digest(const Pcg *pcg, Digest *digest) {
  PetscFunctionBegin;
  digest_add(digest, &pcg->scalars, sizeof pcg->scalars);
  for (int i = 0; i < pcg->recurrence->vectors; i++)
    PetscCall(digest_add_vector(digest, pcg->state[i]));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode pcg_reduce_sums(Pcg *pcg, double sums[RESIDUAL_SUMS]) {
  double all[] = {sums[SUM_RZ], sums[SUM_RR], sums[SUM_ZZ], pcg->stop_norm / pcg->system->ranks};

  PetscFunctionBegin;
  PetscCall(system_reduce(pcg->system, MPI_SUM, all, RESIDUAL_SUMS + 1));
  memcpy(sums, all, RESIDUAL_SUMS * sizeof *sums);
  pcg->likely_to_stop = pcg_norm(pcg, all) < all[RESIDUAL_SUMS];
  PetscFunctionReturn(PETSC_SUCCESS);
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

static bool changes_sign(double old, double value) {
  return (old < 0 && value > 0) || (old > 0 && value < 0);
}

/* A definite system may have either sign. */
KSPConvergedReason pcg_judge_curvature(double old, double curvature) {
  if (!isfinite(curvature)) return KSP_DIVERGED_NANORINF;
  if (curvature == 0 || changes_sign(old, curvature)) return KSP_DIVERGED_INDEFINITE_MAT;
  return KSP_CONVERGED_ITERATING;
}

KSPConvergedReason pcg_judge_residual(const Scalars *scalars) {
  if (!isfinite(scalars->rho) || !isfinite(scalars->norm)) return KSP_DIVERGED_NANORINF;
  /* A solve without a norm runs on until ρ underflows, and its last digits would break it down. */
  if (fabs(scalars->rho) < DBL_MIN) return KSP_CONVERGED_ATOL;
  if (changes_sign(scalars->rho_old, scalars->rho)) return KSP_DIVERGED_INDEFINITE_PC;
  return KSP_CONVERGED_ITERATING;
}
