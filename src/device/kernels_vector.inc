/* The passes of backend/backend.h. Each first names its vectors, in their order. One that may be
   NULL stands for zeros, or for ones if it is a diagonal. A row is read before any of it is
   written, so that its loads overlap. */

#define PASS_KERNEL(name) FOR_EACH_PLACE(name, PassArguments, a.n)

INLINE double entry_or(const double *vector, size_t i, double otherwise) {
  return vector ? vector[i] : otherwise;
}

INLINE double fixed_entry(const PassArguments *a, size_t i) {
  return a->fixed_table[(a->fixed_places[i / FIXED_PIECE] + i % FIXED_PIECE) % FIXED_TABLE];
}

INLINE double row_sum(const PassArguments *a, size_t i) {
  return double_of((uint64_t)a->row_sums[i] << 48);
}

INLINE void add_product(double *sum, double one, double other) {
  *sum = fma(one, other, *sum);
}

INLINE void add_scale(const PassArguments *a, size_t i, double x, double b, double *sum) {
  const double size = a->row_sums ? row_sum(a, i) * fabs(x) + fabs(b) : 0;
  add_product(sum, size, size);
}

INLINE void add_step_sums(double r, double z, double q, double *sum) {
  add_product(&sum[SUM_RZ], r, z);
  add_product(&sum[SUM_RR], r, r);
  add_product(&sum[SUM_ZZ], z, z);
  add_product(&sum[SUM_ZQ], z, q);
}

INLINE double combined(const Combination *c, size_t i, double t) {
  const double scaled = c->alpha * (entry_or(c->diagonal, i, 1) * (t - entry_or(c->b, i, 0)));
  return fma(c->gamma, entry_or(c->u, i, 0), scaled) + entry_or(c->x, i, 0);
}

PASS_KERNEL(dot) {
  add_product(sum, a->of[0][i], a->of[1][i]);
}

PASS_KERNEL(step_sums) {
  const double *r = a->of[0], *z = a->of[1], *q = a->of[2];
  add_step_sums(r[i], z[i], entry_or(q, i, 0), sum);
}

PASS_KERNEL(update_residual) {
  double *q = a->of[0], *r = a->of[1];
  r[i] = fma(-a->alpha, q[i], r[i]);
}

PASS_KERNEL(residual_sums) {
  const double q = a->of[0][i], d = entry_or(a->of[1], i, 1), r = fma(-a->alpha, q, a->of[2][i]);
  a->of[2][i] = r;
  add_step_sums(r, d * r, q, sum);
}

PASS_KERNEL(update_direction) {
  const double d = entry_or(a->of[0], i, 1), z = a->of[1][i], x = a->of[2][i], p = a->of[3][i];
  a->of[2][i] = fma(a->alpha, p, x);
  a->of[3][i] = fma(a->beta, p, d * z);
}

PASS_KERNEL(scaled_square) {
  const double d = entry_or(a->of[0], i, 1), z = d * a->of[1][i];
  add_product(sum, z, z);
}

/* β is the combination's γ. */
PASS_KERNEL(combine) {
  double *t = a->of[0], *diagonal = a->of[1], *b = a->of[2], *u = a->of[3], *x = a->of[4];
  const Combination combination = {a->alpha, a->beta, diagonal, b, u, x};
  a->of[5][i] = combined(&combination, i, t[i]);
}

PASS_KERNEL(fill_fixed) {
  a->of[0][i] = fixed_entry(a, i);
}

PASS_KERNEL(scale) {
  const double x = a->of[0][i], b = a->of[1][i];
  add_scale(a, i, x, b, sum);
}

PASS_KERNEL(gap) {
  const double x = a->of[0][i], b = a->of[1][i], r = a->of[2][i];
  const double p = entry_or(a->of[3], i, 0), q = entry_or(a->of[4], i, 0), g = b - a->of[5][i] - r;
  add_scale(a, i, x, b, &sum[GAP_SCALE]);
  a->of[5][i] = g;
  add_product(&sum[GAP_SQUARE], g, g);
  add_product(&sum[GAP_BB], b, b);
  if (!a->of[3]) return;
  add_product(&sum[GAP_PQ], p, q);
  add_product(&sum[GAP_RP], r, p);
  add_product(&sum[GAP_PP], p, p);
  add_product(&sum[GAP_QQ], q, q);
  add_product(&sum[GAP_RR], r, r);
}

/* α is the sign. */
PASS_KERNEL(residual) {
  const double x = entry_or(a->of[0], i, 0), b = a->of[1][i], base = a->of[2][i];
  const double w = entry_or(a->of[3], i, 0), r = base + a->alpha * a->of[4][i];
  if (!a->of[0] || a->of[3]) sum[RESIDUAL_BALANCE] += fma(fixed_entry(a, i), b - r, -(w * x));
  if (a->of[0]) add_scale(a, i, x, b, &sum[RESIDUAL_SCALE]);
  a->of[4][i] = r;
  if (!a->of[0]) return;
  add_product(&sum[RESIDUAL_BB], b, b);
  add_product(&sum[RESIDUAL_XX], x, x);
  add_product(&sum[RESIDUAL_XBR], x, b + r);
}

/* α times the sums of r and z, and their balance with w. */
PASS_KERNEL(twins) {
  const double r = a->of[0][i], z = a->of[1][i];
  add_product(&sum[SUM_RZ], a->alpha * r, z);
  add_product(&sum[SUM_RR], a->alpha * r, r);
  add_product(&sum[SUM_ZZ], a->alpha * z, z);
  if (a->of[2]) sum[TWIN_BALANCE] += fma(fixed_entry(a, i), z, -(a->of[2][i] * r));
}

PASS_KERNEL(checksum) {
  const double term = a->of[0][i] * a->of[1][i];
  sum[0] += term;
  sum[1] += fabs(term);
}

PASS_KERNEL(largest) {
  *sum = fmax(*sum, fabs(a->of[0][i]));
}

/* The leading bits of each half, so few that the sums of 2³¹ of them are exact. */
PASS_KERNEL(digest) {
  const uint64_t bits = word_digest(bits_in(a->of[0][i]), i);
  sum[0] += (double)(uint32_t)(bits >> 42);
  sum[1] += (double)((uint32_t)bits >> 10);
}

/* Gives the largest as its leading bits. Threads that mark the same binade write the same. */
PASS_KERNEL(take_row_sums) {
  const uint64_t bits = bits_in(a->of[0][i]), binade = bits >> 52 & 0x7ff;
  const uint16_t rough = (uint16_t)((bits + ((uint64_t)1 << 47)) >> 48);
  a->row_sums[i] = rough;
  if (!a->binades[binade]) a->binades[binade] = 1;
  *sum = fmax(*sum, (double)rough);
}

PASS_KERNEL(weigh) {
  const double true_r = a->of[0][i], r = a->of[1][i], b = a->of[2][i], x = a->of[3][i];
  const double size = row_sum(a, i), weight = size > 0 ? 1 / size : 0;
  const double terms[WEIGHED] = {true_r, true_r - r, b, size * fabs(x) + fabs(b)};
  for (int k = 0; k < WEIGHED; k++) {
    add_product(&sum[k], terms[k], terms[k]);
    add_product(&sum[WEIGHED + k], weight * terms[k], weight * terms[k]);
  }
}

/* α is the rounding. */
PASS_KERNEL(count_differences) {
  const double w = a->of[0][i], y = a->of[1][i];
  *sum += !(fabs(y - w) <= a->alpha * (row_sum(a, i) + fabs(w)));
}
