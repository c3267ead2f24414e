/* The back end for vectors that are one array on the host. Its passes are fused. */
#include "backend/fixed.h"
#include "backend/rows.h"
#include "kernels/memory.h"

static PetscErrorCode open_array(Vec vector, Access access, double **values) {
  if (access == ACCESS_READ) return VecGetArrayRead(vector, (const double **)values);
  return access == ACCESS_WRITE ? VecGetArrayWrite(vector, values) : VecGetArray(vector, values);
}

static PetscErrorCode close_array(Vec vector, Access access, double **values) {
  if (access == ACCESS_READ) return VecRestoreArrayRead(vector, (const double **)values);
  return access == ACCESS_WRITE ? VecRestoreArrayWrite(vector, values)
                                : VecRestoreArray(vector, values);
}

static PetscErrorCode region(Vec vector, const char *name, Region *result) {
  const double *values;
  PetscInt n;

  PetscFunctionBegin;
  PetscCall(VecGetLocalSize(vector, &n));
  PetscCall(VecGetArrayRead(vector, &values));
  *result = (Region){(void *)values, (size_t)n * sizeof *values, name, CONTENT_DOUBLES, NULL};
  PetscCall(VecRestoreArrayRead(vector, &values));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* PETSc would touch all its pages, and small ones. */
static PetscErrorCode create(Vec model, Vec *vector) {
  PetscInt n, rows;
  double *values;

  PetscFunctionBegin;
  PetscCall(VecGetLocalSize(model, &n));
  PetscCall(VecGetSize(model, &rows));
  PetscCall(memory_allocate((size_t)n * sizeof *values, &values));
  PetscCall(VecCreateMPIWithArray(PetscObjectComm((PetscObject)model), 1, n, rows, values, vector));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode destroy(Vec *vector) {
  Region memory = {0};

  PetscFunctionBegin;
  if (*vector) PetscCall(region(*vector, "", &memory));
  memory_free(memory.address);
  PetscCall(VecDestroy(vector));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode dot(const Backend *self, Vec a, Vec b, double *sum) {
  Entries e = ENTRIES(self->ops, "rr", a, b);

  PetscFunctionBegin;
  PetscCall(entries_open(&e));
  *sum = kernels()->dot(self->n, e.of[0], e.of[1]);
  PetscFunctionReturn(entries_close(&e));
}

static PetscErrorCode three_sums(const Backend *self, Vec r, Vec z, double sums[RESIDUAL_SUMS]) {
  Entries e = ENTRIES(self->ops, "rr", r, z);

  PetscFunctionBegin;
  PetscCall(entries_open(&e));
  kernels()->sums(self->n, e.of[0], e.of[1], sums);
  PetscFunctionReturn(entries_close(&e));
}

static PetscErrorCode step_sums(const Backend *self, Vec r, Vec z, Vec q, double sums[STEP_SUMS]) {
  Entries e = ENTRIES(self->ops, "rrr", r, z, q);

  PetscFunctionBegin;
  PetscCall(entries_open(&e));
  kernels()->step_sums(self->n, e.of[0], e.of[1], e.of[2], sums);
  PetscFunctionReturn(entries_close(&e));
}

static PetscErrorCode combine(const Backend *self, double alpha, Vec u, Vec v, Vec out) {
  Entries e = ENTRIES(self->ops, "rrw", u, v, out);

  PetscFunctionBegin;
  PetscCall(entries_open(&e));
  kernels()->combine(&(Combination){.alpha = 1, .gamma = alpha, .u = e.of[0]}, 0, self->n, e.of[1],
                     e.of[2]);
  PetscFunctionReturn(entries_close(&e));
}

static PetscErrorCode update_residual(const Backend *self, double alpha, Vec q, Vec r) {
  Entries e = ENTRIES(self->ops, "rm", q, r);

  PetscFunctionBegin;
  PetscCall(entries_open(&e));
  kernels()->residual(self->n, alpha, e.of[0], e.of[1]);
  PetscFunctionReturn(entries_close(&e));
}

static PetscErrorCode scaled_residual(const Backend *self, double alpha, Vec q, Vec diagonal, Vec r,
                                      double sums[STEP_SUMS]) {
  Entries e = ENTRIES(self->ops, "rrm", q, diagonal, r);

  PetscFunctionBegin;
  PetscCall(entries_open(&e));
  kernels()->residual_sums(self->n, alpha, e.of[0], e.of[1], e.of[2], sums);
  PetscFunctionReturn(entries_close(&e));
}

static PetscErrorCode scaled_direction(const Backend *self, double alpha, double beta, Vec diagonal,
                                       Vec r, Vec x, Vec p) {
  Entries e = ENTRIES(self->ops, "rrmm", diagonal, r, x, p);

  PetscFunctionBegin;
  PetscCall(entries_open(&e));
  kernels()->direction(self->n, alpha, beta, e.of[0], e.of[1], e.of[2], e.of[3]);
  PetscFunctionReturn(entries_close(&e));
}

static PetscErrorCode update_direction(const Backend *self, double alpha, double beta, Vec z, Vec x,
                                       Vec p) {
  return scaled_direction(self, alpha, beta, NULL, z, x, p);
}

static PetscErrorCode scaled_square(const Backend *self, Vec diagonal, Vec r, double *square) {
  Entries e = ENTRIES(self->ops, "rr", diagonal, r);

  PetscFunctionBegin;
  if (!diagonal) PetscFunctionReturn(dot(self, r, r, square));
  PetscCall(entries_open(&e));
  *square = 0;
  for (size_t start = 0; start < self->n; start += PIECE) {
    const size_t length = piece_at(start, self->n);
    double z[PIECE];
    for (size_t i = 0; i < length; i++) z[i] = e.of[0][start + i] * e.of[1][start + i];
    *square += kernels()->dot(length, z, z);
  }
  PetscFunctionReturn(entries_close(&e));
}

static PetscErrorCode fill_fixed(const Backend *self, Vec vector) {
  Entries e = ENTRIES(self->ops, "w", vector);

  PetscFunctionBegin;
  PetscCall(entries_open(&e));
  fixed_fill(self->rank, self->n, e.of[0]);
  PetscFunctionReturn(entries_close(&e));
}

static double balance_of_piece(const Backend *self, size_t start, const double *w, const double *v,
                               const double *y) {
  const size_t n = piece_at(start, self->n);
  return kernels()->dot(n, fixed_piece(self->rank, start), y + start) -
         kernels()->dot(n, w + start, v + start);
}

static PetscErrorCode balance(const Backend *self, Vec w, Vec v, Vec y, double *result) {
  Entries e = ENTRIES(self->ops, "rrr", w, v, y);
  long double sum = 0;

  PetscFunctionBegin;
  PetscCall(entries_open(&e));
  for (size_t start = 0; start < self->n; start += PIECE)
    sum += balance_of_piece(self, start, e.of[0], e.of[1], e.of[2]);
  *result = (double)sum;
  PetscFunctionReturn(entries_close(&e));
}

static double scale_of_piece(const Backend *self, size_t start, const double *x, const double *b) {
  const size_t n = piece_at(start, self->n);
  double sizes[PIECE];
  if (!self->row_sums) return 0;
  for (size_t i = 0; i < n; i++)
    sizes[i] = rough_value(self->row_sums[start + i]) * fabs(x[start + i]) + fabs(b[start + i]);
  return kernels()->dot(n, sizes, sizes);
}

static PetscErrorCode scale(const Backend *self, Vec x, Vec b, double *sum) {
  Entries e = ENTRIES(self->ops, "rr", x, b);

  PetscFunctionBegin;
  PetscCall(entries_open(&e));
  *sum = 0;
  for (size_t start = 0; start < self->n; start += PIECE)
    *sum += scale_of_piece(self, start, e.of[0], e.of[1]);
  PetscFunctionReturn(entries_close(&e));
}

static PetscErrorCode take_gap(const Backend *self, const GapPass *pass, double sums[GAP_SUMS]) {
  Entries e = ENTRIES(self->ops, "rrrrrm", pass->x, pass->b, pass->r, pass->p, pass->q, pass->gap);

  PetscFunctionBegin;
  PetscCall(entries_open(&e));
  const double *x = e.of[0], *b = e.of[1], *r = e.of[2], *p = e.of[3], *q = e.of[4];
  double *gap = e.of[5];
  for (size_t start = 0; start < self->n; start += PIECE) {
    const size_t n = piece_at(start, self->n);
    double three[RESIDUAL_SUMS];
    for (size_t i = start; i < start + n; i++) gap[i] = b[i] - gap[i] - r[i];
    sums[GAP_SQUARE] += kernels()->dot(n, gap + start, gap + start);
    sums[GAP_SCALE] += scale_of_piece(self, start, x, b);
    sums[GAP_BB] += kernels()->dot(n, b + start, b + start);
    if (!p) continue;
    kernels()->sums(n, r + start, p + start, three);
    sums[GAP_RP] += three[SUM_RZ];
    sums[GAP_RR] += three[SUM_RR];
    kernels()->sums(n, p + start, q + start, three);
    sums[GAP_PQ] += three[SUM_RZ];
    sums[GAP_PP] += three[SUM_RR];
    sums[GAP_QQ] += three[SUM_ZZ];
  }
  PetscFunctionReturn(entries_close(&e));
}

static PetscErrorCode take_residual(const Backend *self, const ResidualPass *pass,
                                    ResidualSums *sums) {
  Entries e = ENTRIES(self->ops, "rrrrm", pass->x, pass->b, pass->base, pass->w, pass->r);

  PetscFunctionBegin;
  PetscCall(entries_open(&e));
  const double *x = e.of[0], *b = e.of[1], *base = e.of[2], *w = e.of[3], sign = pass->sign;
  double *r = e.of[4];
  *sums = (ResidualSums){0};
  for (size_t start = 0; start < self->n; start += PIECE) {
    const size_t n = piece_at(start, self->n);
    const double *u = fixed_piece(self->rank, start);
    for (size_t i = start; i < start + n; i++) r[i] = base[i] + sign * r[i];
    if (!x || w) sums->balance += kernels()->dot(n, u, b + start) - kernels()->dot(n, u, r + start);
    if (!x) continue;
    if (w) sums->balance -= kernels()->dot(n, w + start, x + start);
    sums->scale += scale_of_piece(self, start, x, b);
    sums->b_square += kernels()->dot(n, b + start, b + start);
    sums->x_square += kernels()->dot(n, x + start, x + start);
    sums->objective -=
        (kernels()->dot(n, x + start, b + start) + kernels()->dot(n, x + start, r + start)) / 2;
  }
  PetscFunctionReturn(entries_close(&e));
}

static PetscErrorCode twin_sums(const Backend *self, Vec r, Vec z, Vec w, double multiple,
                                TwinSums *sums) {
  Entries e = ENTRIES(self->ops, "rrr", r, z, w);
  double part[RESIDUAL_SUMS];

  PetscFunctionBegin;
  PetscCall(entries_open(&e));
  *sums = (TwinSums){0};
  kernels()->sums(self->n, e.of[0], e.of[1], part);
  for (int i = 0; i < RESIDUAL_SUMS; i++) sums->sums[i] = part[i];
  for (size_t start = 0; start < self->n; start += PIECE) {
    kernels()->sums(piece_at(start, self->n), e.of[0] + start, e.of[1] + start, part);
    for (int i = 0; i < RESIDUAL_SUMS; i++) sums->twins[i] += multiple * part[i];
    if (w) sums->balance += balance_of_piece(self, start, e.of[2], e.of[0], e.of[1]);
  }
  PetscFunctionReturn(entries_close(&e));
}

/* In lanes, which the compiler turns into vector instructions. */
static Checksum add_up(size_t n, const double *weights, const double *values) {
  enum { LANES = 8 };
  double sums[LANES] = {0}, sizes[LANES] = {0};
  Checksum total = {0};
  size_t i = 0;

  for (; i + LANES <= n; i += LANES)
    for (size_t lane = 0; lane < LANES; lane++) {
      const double term = weights[i + lane] * values[i + lane];
      sums[lane] += term;
      sizes[lane] += fabs(term);
    }
  for (; i < n; i++) {
    total.sum += weights[i] * values[i];
    total.size += fabs(weights[i] * values[i]);
  }
  for (size_t lane = 0; lane < LANES; lane++) {
    total.sum += sums[lane];
    total.size += sizes[lane];
  }
  return total;
}

static PetscErrorCode checksum(const Backend *self, Vec weights, Vec vector, Checksum *result) {
  Entries e = ENTRIES(self->ops, "rr", weights, vector);

  PetscFunctionBegin;
  PetscCall(entries_open(&e));
  *result = add_up(self->n, e.of[0], e.of[1]);
  PetscFunctionReturn(entries_close(&e));
}

static PetscErrorCode largest(const Backend *self, Vec vector, double *result) {
  Entries e = ENTRIES(self->ops, "r", vector);
  double most = 0;

  PetscFunctionBegin;
  PetscCall(entries_open(&e));
  for (size_t i = 0; i < self->n; i++)
    if (fabs(e.of[0][i]) > most) most = fabs(e.of[0][i]);
  *result = most;
  PetscFunctionReturn(entries_close(&e));
}

static PetscErrorCode digest(const Backend *self, Vec vector, Digest *result) {
  Entries e = ENTRIES(self->ops, "r", vector);

  PetscFunctionBegin;
  PetscCall(entries_open(&e));
  digest_add(result, e.of[0], self->n * sizeof(double));
  PetscFunctionReturn(entries_close(&e));
}

const BackendOps backend_host = {.name = "the host",
                                 .open = open_array,
                                 .close = close_array,
                                 .open_array = open_array,
                                 .close_array = close_array,
                                 .create = create,
                                 .destroy = destroy,
                                 .region = region,
                                 .dot = dot,
                                 .sums = three_sums,
                                 .step_sums = step_sums,
                                 .combine = combine,
                                 .update_residual = update_residual,
                                 .update_direction = update_direction,
                                 .scaled_residual = scaled_residual,
                                 .scaled_direction = scaled_direction,
                                 .scaled_square = scaled_square,
                                 .fill_fixed = fill_fixed,
                                 .balance = balance,
                                 .scale = scale,
                                 .gap = take_gap,
                                 .residual = take_residual,
                                 .twin_sums = twin_sums,
                                 .checksum = checksum,
                                 .largest = largest,
                                 .digest = digest,
                                 .take_row_sums = rows_take_sums,
                                 .weigh = rows_weigh,
                                 .count_differences = rows_count_differences};
