/* The back end for any PETSc vector. It uses the vector's own operations and never asks for an
   array, so vectors on a device stay there. It has no regions, and its digests are of sums. */
#include <petsc/private/vecimpl.h>

#include "backend/fixed.h"
#include "backend/rows.h"

enum { FIXED, ROW_SUMS, SCRATCH }; /* its own vectors */

/* ---- What a nested vector can do only part by part ---- */

/* `count` is 0 for a vector that is not nested. */
static PetscErrorCode parts_of(Vec vector, PetscInt *count, Vec **parts) {
  PetscBool nested;

  PetscFunctionBegin;
  *count = 0;
  PetscCall(PetscObjectTypeCompare((PetscObject)vector, VECNEST, &nested));
  if (nested) PetscCall(VecNestGetSubVecs(vector, count, parts));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Moves `*values` on to the end of the vector's entries. */
static PetscErrorCode copy_entries(Vec vector, bool writing, double **values) {
  PetscInt count, first, end, *rows;
  Vec *parts = NULL;

  PetscFunctionBegin;
  PetscCall(parts_of(vector, &count, &parts));
  for (PetscInt i = 0; i < count; i++) PetscCall(copy_entries(parts[i], writing, values));
  if (writing) PetscCall(PetscObjectStateIncrease((PetscObject)vector));
  if (count) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(VecGetOwnershipRange(vector, &first, &end));
  PetscCall(PetscMalloc1(end - first, &rows));
  for (PetscInt row = first; row < end; row++) rows[row - first] = row;
  PetscCall(writing ? VecSetValues(vector, end - first, rows, *values, INSERT_VALUES)
                    : VecGetValues(vector, end - first, rows, *values));
  PetscCall(PetscFree(rows));
  if (writing) PetscCall(VecAssemblyBegin(vector));
  if (writing) PetscCall(VecAssemblyEnd(vector));
  *values += end - first;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* This rank's part of aᵀb or, without a b, of a norm. Both are what VecDotBegin() and
   VecNormBegin() compute before they communicate. Only the first rank counts what a type can give
   only whole. */
static PetscErrorCode own_sum(const Backend *self, Vec a, Vec b, NormType norm, double *sum) {
  PetscInt count, others = 0;
  Vec *parts = NULL, *other_parts = NULL;

  PetscFunctionBegin;
  *sum = 0;
  PetscCall(parts_of(a, &count, &parts));
  if (b) PetscCall(parts_of(b, &others, &other_parts));
  PetscCheck(!b || others == count, PETSC_COMM_SELF, PETSC_ERR_ARG_NOTSAMETYPE,
             "the vectors of a solve must be nested alike");
  for (PetscInt i = 0; i < count; i++) {
    double part = 0;
    PetscCall(own_sum(self, parts[i], b ? other_parts[i] : NULL, norm, &part));
    *sum = !b && norm == NORM_INFINITY ? fmax(*sum, part) : *sum + part;
  }
  if (count) PetscFunctionReturn(PETSC_SUCCESS);
  if (b && a->ops->dot_local) PetscFunctionReturn(a->ops->dot_local(a, b, sum));
  if (!b && a->ops->norm_local) PetscFunctionReturn(a->ops->norm_local(a, norm, sum));
  PetscCall(b ? VecDot(a, b, sum) : VecNorm(a, norm, sum));
  if (self->rank != 0) *sum = 0;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* ---- The table ---- */

static PetscErrorCode open_copy(Vec vector, Access access, double **values) {
  PetscInt n;

  PetscFunctionBegin;
  PetscCall(VecGetLocalSize(vector, &n));
  PetscCall(PetscMalloc1(n + 1, values));
  if (access != ACCESS_WRITE) PetscCall(copy_entries(vector, false, &(double *){*values}));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode close_copy(Vec vector, Access access, double **values) {
  PetscFunctionBegin;
  if (access != ACCESS_READ) PetscCall(copy_entries(vector, true, &(double *){*values}));
  PetscCall(PetscFree(*values));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode attach(Backend *self, Vec model) {
  PetscFunctionBegin;
  for (int i = 0; i < BACKEND_VECTORS; i++) PetscCall(VecDuplicate(model, &self->own[i]));
  Entries fixed = ENTRIES(self->ops, "w", self->own[FIXED]);
  PetscCall(entries_open(&fixed));
  fixed_fill(self->rank, self->n, fixed.of[0]);
  PetscFunctionReturn(entries_close(&fixed));
}

static PetscErrorCode take_row_sums(Backend *self, Vec sums, Magnitudes *magnitudes,
                                    double *largest) {
  PetscFunctionBegin;
  PetscCall(rows_take_sums(self, sums, magnitudes, largest));
  PetscFunctionReturn(VecCopy(sums, self->own[ROW_SUMS]));
}

static PetscErrorCode dot(const Backend *self, Vec a, Vec b, double *sum) {
  return own_sum(self, a, b, NORM_2, sum);
}

static PetscErrorCode three_sums(const Backend *self, Vec r, Vec z, double sums[RESIDUAL_SUMS]) {
  PetscFunctionBegin;
  PetscCall(dot(self, r, z, &sums[SUM_RZ]));
  PetscCall(dot(self, r, r, &sums[SUM_RR]));
  PetscCall(dot(self, z, z, &sums[SUM_ZZ]));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode step_sums(const Backend *self, Vec r, Vec z, Vec q, double sums[STEP_SUMS]) {
  PetscFunctionBegin;
  PetscCall(three_sums(self, r, z, sums));
  PetscCall(dot(self, z, q, &sums[SUM_ZQ]));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode combine(PETSC_UNUSED const Backend *self, double alpha, Vec u, Vec v,
                              Vec out) {
  return VecWAXPY(out, alpha, u, v);
}

static PetscErrorCode update_residual(PETSC_UNUSED const Backend *self, double alpha, Vec q,
                                      Vec r) {
  return VecAXPY(r, -alpha, q);
}

static PetscErrorCode update_direction(PETSC_UNUSED const Backend *self, double alpha, double beta,
                                       Vec z, Vec x, Vec p) {
  PetscFunctionBegin;
  PetscCall(VecAXPY(x, alpha, p));
  PetscCall(VecAYPX(p, beta, z));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode fill_fixed(const Backend *self, Vec vector) {
  return VecCopy(self->own[FIXED], vector);
}

static PetscErrorCode balance(const Backend *self, Vec w, Vec v, Vec y, double *result) {
  double of_input = 0;

  PetscFunctionBegin;
  PetscCall(dot(self, self->own[FIXED], y, result));
  PetscCall(dot(self, w, v, &of_input));
  *result -= of_input;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* By the triangle inequality, since not every type has VecAbs(). */
static PetscErrorCode scale(const Backend *self, Vec x, Vec b, double *sum) {
  const Vec scaled = self->own[SCRATCH];
  double of_x = 0, of_b = 0;

  PetscFunctionBegin;
  *sum = 0;
  if (!self->row_sums) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(VecPointwiseMult(scaled, self->own[ROW_SUMS], x));
  PetscCall(dot(self, scaled, scaled, &of_x));
  PetscCall(dot(self, b, b, &of_b));
  *sum = PetscSqr(sqrt(of_x) + sqrt(of_b));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode take_gap(const Backend *self, const GapPass *pass, double sums[GAP_SUMS]) {
  const Vec r = pass->r, p = pass->p, q = pass->q;
  const Vec pairs[GAP_SUMS][2] = {[GAP_SQUARE] = {pass->gap, pass->gap},
                                  [GAP_BB] = {pass->b, pass->b},
                                  [GAP_PQ] = {p, q},
                                  [GAP_RP] = {p, r},
                                  [GAP_PP] = {p, p},
                                  [GAP_QQ] = {q, q},
                                  [GAP_RR] = {p ? r : NULL, r}};

  PetscFunctionBegin;
  PetscCall(VecAYPX(pass->gap, -1, pass->b));
  PetscCall(VecAXPY(pass->gap, -1, r));
  for (int i = 0; i < GAP_SUMS; i++) {
    double sum = 0;
    if (i == GAP_SCALE) PetscCall(scale(self, pass->x, pass->b, &sum));
    if (pairs[i][0]) PetscCall(dot(self, pairs[i][0], pairs[i][1], &sum));
    sums[i] += sum;
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode take_residual(const Backend *self, const ResidualPass *pass,
                                    ResidualSums *sums) {
  enum { UB, UR, WX, BB, XX, XB, XR, COUNT };
  const Vec x = pass->x, b = pass->b, r = pass->r, u = !x || pass->w ? self->own[FIXED] : NULL;
  const Vec pairs[COUNT][2] = {{u, b}, {u, r}, {x, pass->w}, {x ? b : NULL, b},
                               {x, x}, {x, b}, {x, r}};
  double dots[COUNT] = {0}, size = 0;

  PetscFunctionBegin;
  PetscCall(VecAYPX(r, pass->sign, pass->base));
  for (int i = 0; i < COUNT; i++)
    if (pairs[i][0] && pairs[i][1]) PetscCall(dot(self, pairs[i][0], pairs[i][1], &dots[i]));
  if (x) PetscCall(scale(self, x, b, &size));
  *sums = (ResidualSums){dots[UB] - dots[UR] - dots[WX], size, dots[BB], dots[XX],
                         -(dots[XB] + dots[XR]) / 2};
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode twin_sums(const Backend *self, Vec r, Vec z, Vec w, double multiple,
                                TwinSums *sums) {
  double first[RESIDUAL_SUMS] = {0}, second[RESIDUAL_SUMS] = {0}, defect = 0;

  PetscFunctionBegin;
  PetscCall(three_sums(self, r, z, first));
  PetscCall(three_sums(self, r, z, second));
  if (w) PetscCall(balance(self, w, r, z, &defect));
  for (int i = 0; i < RESIDUAL_SUMS; i++) {
    sums->sums[i] = first[i];
    sums->twins[i] = multiple * second[i];
  }
  sums->balance = defect;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode checksum(const Backend *self, Vec weights, Vec vector, Checksum *result) {
  PetscFunctionBegin;
  PetscCall(dot(self, weights, vector, &result->sum));
  PetscCall(VecPointwiseMult(self->own[SCRATCH], weights, vector));
  PetscCall(own_sum(self, self->own[SCRATCH], NULL, NORM_1, &result->size));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode largest(const Backend *self, Vec vector, double *result) {
  PetscFunctionBegin;
  PetscCall(own_sum(self, vector, NULL, NORM_INFINITY, result));
  *result = fmax(*result, 0);
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode digest(const Backend *self, Vec vector, Digest *result) {
  double sums[2] = {0};

  PetscFunctionBegin;
  PetscCall(dot(self, self->own[FIXED], vector, &sums[0]));
  PetscCall(dot(self, vector, vector, &sums[1]));
  digest_add(result, sums, sizeof sums);
  PetscFunctionReturn(PETSC_SUCCESS);
}

const BackendOps backend_any = {.name = "any PETSc vector",
                                .attach = attach,
                                .open = open_copy,
                                .close = close_copy,
                                .create = VecDuplicate,
                                .destroy = VecDestroy,
                                .dot = dot,
                                .sums = three_sums,
                                .step_sums = step_sums,
                                .combine = combine,
                                .update_residual = update_residual,
                                .update_direction = update_direction,
                                .fill_fixed = fill_fixed,
                                .balance = balance,
                                .scale = scale,
                                .gap = take_gap,
                                .residual = take_residual,
                                .twin_sums = twin_sums,
                                .checksum = checksum,
                                .largest = largest,
                                .digest = digest,
                                .take_row_sums = take_row_sums,
                                .weigh = rows_weigh,
                                .count_differences = rows_count_differences};
