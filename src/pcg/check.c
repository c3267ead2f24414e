#include "pcg/check.h"

#include "pcg/probed.h"

PetscErrorCode check_scale(const Pcg *pcg, double *scale) {
  const System *system = pcg->system;
  double sum = 0;

  PetscFunctionBegin;
  PetscCall(PASS(&system->backend, scale, pcg->x, system->b, &sum));
  PetscCall(system_reduce(system, MPI_SUM, &sum, 1));
  *scale = sqrt(sum);
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* ZZ only passes through the reduction. An iteration took it. */
enum { OLD_SCALE = GAP_SUMS, OWN_SUMS, ZZ = OWN_SUMS, MEASURE_SUMS };

PetscErrorCode check_measure(Pcg *pcg, Measures *measures) {
  const Probe *probe = pcg->probe;
  const Backend *backend = &pcg->system->backend;
  const bool stepped = pcg->scalars.steps > 0;
  const GapPass pass = {
      pcg->x, pcg->system->b, pcg->r, stepped ? pcg->p : NULL, stepped ? pcg->q : NULL, pcg->work};
  bool visit = false;
  /* The old scale goes through the reduction too, so that all ranks take the same branch on it. */
  double sums[MEASURE_SUMS] = {
      [OLD_SCALE] = pcg->scale / pcg->system->ranks, [ZZ] = pcg->scalars.own_z_square};

  PetscFunctionBegin;
  if (probe)
    PetscCall(
        probe->check(probe->context, CHECK_VERIFICATION, (PetscInt)pcg->scalars.iteration, &visit));
  PetscCall(system_multiply(pcg->system, pcg->x, pcg->work));
  if (visit) PetscCall(probe_show(probe, backend, SITE_CHECK_PRODUCT, pcg->work));
  PetscCall(PASS(backend, gap, &pass, sums));
  if (probe) probe->visit(probe->context, SITE_CHECK_SUMS, sums, OWN_SUMS);
  pcg->own_gap = sums[GAP_SQUARE];
  PetscCall(system_reduce(pcg->system, MPI_SUM, sums, MEASURE_SUMS));
  *measures = (Measures){.gap = sqrt(sums[GAP_SQUARE]),
                         .p_dot_q = sums[GAP_PQ],
                         .r_dot_p = sums[GAP_RP],
                         .p_norm = sqrt(sums[GAP_PP]),
                         .q_norm = sqrt(sums[GAP_QQ]),
                         .r_norm = sqrt(sums[GAP_RR]),
                         .b_norm = sqrt(sums[GAP_BB]),
                         .z_square = sums[ZZ]};

  /* A flip that inflated the scale would blind the gap test for good. */
  double scale = sqrt(sums[GAP_SCALE]);
  if (!(scale <= 2 * sums[OLD_SCALE])) {
    double again;
    PetscCall(check_scale(pcg, &again));
    scale = fmin(scale, again);
  }
  pcg->scale = fmax(pcg->scale, scale);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode check_weigh(const Pcg *pcg, Vec residual, Weighing weighings[2]) {
  const System *system = pcg->system;
  double sums[2][WEIGHED];

  PetscFunctionBegin;
  PetscCall(PASS(&system->backend, weigh, residual, pcg->r, system->b, pcg->x, (double *)sums));
  PetscCall(system_reduce(system, MPI_SUM, (double *)sums, WEIGHED_SUMS));
  for (int i = 0; i < 2; i++)
    weighings[i] = (Weighing){sqrt(sums[i][OF_RESIDUAL]), sqrt(sums[i][OF_GAP]),
                              sqrt(sums[i][OF_RHS]), sqrt(sums[i][OF_SCALE])};
  PetscFunctionReturn(PETSC_SUCCESS);
}
