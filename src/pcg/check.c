#include "pcg/check.h"

#include "pcg/probed.h"

static PetscErrorCode multiply_x(const Pcg *pcg, Check check, bool x_is_zero, Vec product) {
  PetscFunctionBegin;
  if (pcg->probe)
    PetscCall(pcg->probe->check(pcg->probe->context, check, (PetscInt)pcg->scalars.iteration));
  if (x_is_zero)
    PetscCall(VecSet(product, 0));
  else
    PetscCall(system_multiply(pcg->system, pcg->x, product));
  PetscCall(probe_show(pcg->probe, SITE_CHECK_PRODUCT, product));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode reduce_sums(const Pcg *pcg, double *sums, int count) {
  if (pcg->probe) pcg->probe->visit(pcg->probe->context, SITE_CHECK_SUMS, sums, (size_t)count);
  return system_reduce(pcg->system, MPI_SUM, sums, count);
}

static PetscErrorCode evaluate_residual(const Pcg *pcg, bool x_is_zero, Vec r, Vec z,
                                        Residual *residual) {
  PetscFunctionBegin;
  PetscCall(multiply_x(pcg, CHECK_RESIDUAL, x_is_zero, r));
  PetscCall(VecAYPX(r, -1, pcg->system->b));
  if (z) PetscCall(system_precondition(pcg->system, r, z));
  PetscCall(vector_sums(r, z ? z : r, residual->sums));
  PetscCall(reduce_sums(pcg, residual->sums, RESIDUAL_SUMS));
  residual->norm = pcg_norm(pcg, residual->sums);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode check_residual(const Pcg *pcg, ResidualRequest request, Vec r, Vec z,
                              Residual *residual) {
  Vote vote = {0};
  Digest digest;
  double norms[VOTE_ROUNDS];

  PetscFunctionBegin;
  do {
    PetscCall(evaluate_residual(pcg, request.x_is_zero, r, z, residual));
    if (!request.twice) PetscFunctionReturn(PETSC_SUCCESS);
    norms[vote.count] = isnan(residual->norm) ? INFINITY : residual->norm;
    digest = (Digest){0};
    digest_add(&digest, residual->sums, sizeof residual->sums);
    PetscCall(digest_add_vector(&digest, r));
    if (z) PetscCall(digest_add_vector(&digest, z));
    PetscCall(digest_combine(pcg->system->comm, &digest));
  } while (vote_again(&vote, digest));

  if (!vote.agreed) {
    PetscCall(PetscSortReal(VOTE_ROUNDS, norms));
    residual->norm = norms[VOTE_ROUNDS / 2];
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The passes below go in pieces that stay in the first-level cache, so each vector is read once. */
enum { PIECE = 256 };

static size_t piece_at(size_t start, size_t n) {
  return n - start < PIECE ? n - start : PIECE;
}

static double scale_of_piece(const System *system, size_t start, const double *x, const double *b) {
  const size_t n = piece_at(start, system->n);
  double sizes[PIECE];
  if (!system->row_sums) return kernel_dot(n, x + start, x + start);
  for (size_t i = 0; i < n; i++)
    sizes[i] = system->row_sums[start + i] * fabs(x[start + i]) + fabs(b[start + i]);
  return kernel_dot(n, sizes, sizes);
}

PetscErrorCode check_scale(const Pcg *pcg, double *scale) {
  const System *system = pcg->system;
  const double *x, *b;
  double sum = 0;

  PetscFunctionBegin;
  PetscCall(VecGetArrayRead(pcg->x, &x));
  PetscCall(VecGetArrayRead(system->b, &b));
  for (size_t start = 0; start < system->n; start += PIECE)
    sum += scale_of_piece(system, start, x, b);
  PetscCall(VecRestoreArrayRead(system->b, &b));
  PetscCall(VecRestoreArrayRead(pcg->x, &x));
  PetscCall(system_reduce(system, MPI_SUM, &sum, 1));
  *scale = sqrt(sum);
  PetscFunctionReturn(PETSC_SUCCESS);
}

enum { GAP, SCALE, PQ, RP, PP, QQ, BB, OLD_SCALE, MEASURE_SUMS };

/* Turns the product in `work` into the gap. */
static PetscErrorCode sum_measures(const Pcg *pcg, double sums[MEASURE_SUMS]) {
  const System *system = pcg->system;
  const Vec vectors[] = {pcg->x, system->b, pcg->r, pcg->p, pcg->q};
  const double *arrays[PETSC_STATIC_ARRAY_LENGTH(vectors)];
  double *gap;

  PetscFunctionBegin;
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(vectors); i++)
    PetscCall(VecGetArrayRead(vectors[i], &arrays[i]));
  PetscCall(VecGetArray(pcg->work, &gap));
  const double *x = arrays[0], *b = arrays[1], *r = arrays[2], *p = arrays[3], *q = arrays[4];
  for (size_t start = 0; start < system->n; start += PIECE) {
    const size_t n = piece_at(start, system->n);
    double three[RESIDUAL_SUMS];
    for (size_t i = start; i < start + n; i++) gap[i] = b[i] - gap[i] - r[i];
    sums[GAP] += kernel_dot(n, gap + start, gap + start);
    sums[SCALE] += scale_of_piece(system, start, x, b);
    sums[BB] += kernel_dot(n, b + start, b + start);
    if (pcg->scalars.steps == 0) continue;
    sums[RP] += kernel_dot(n, r + start, p + start);
    kernel_sums(n, p + start, q + start, three);
    sums[PQ] += three[SUM_RZ];
    sums[PP] += three[SUM_RR];
    sums[QQ] += three[SUM_ZZ];
  }
  PetscCall(VecRestoreArray(pcg->work, &gap));
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(vectors); i++)
    PetscCall(VecRestoreArrayRead(vectors[i], &arrays[i]));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode check_measure(Pcg *pcg, Measures *measures) {
  /* The old scale goes through the reduction too, so that all ranks take the same branch on it. */
  double sums[MEASURE_SUMS] = {[OLD_SCALE] = pcg->scale / pcg->system->ranks};

  PetscFunctionBegin;
  PetscCall(multiply_x(pcg, CHECK_VERIFICATION, false, pcg->work));
  PetscCall(sum_measures(pcg, sums));
  PetscCall(reduce_sums(pcg, sums, MEASURE_SUMS));
  *measures = (Measures){.gap = sqrt(sums[GAP]),
                         .p_dot_q = sums[PQ],
                         .r_dot_p = sums[RP],
                         .p_norm = sqrt(sums[PP]),
                         .q_norm = sqrt(sums[QQ]),
                         .b_norm = sqrt(sums[BB])};

  /* A flip that inflated the scale would blind the gap test for good. */
  double scale = sqrt(sums[SCALE]);
  if (!(scale <= 2 * sums[OLD_SCALE])) {
    double again;
    PetscCall(check_scale(pcg, &again));
    scale = fmin(scale, again);
  }
  pcg->scale = fmax(pcg->scale, scale);
  PetscFunctionReturn(PETSC_SUCCESS);
}
