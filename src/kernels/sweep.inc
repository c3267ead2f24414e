/* The one source of the sweeps, which each instruction set compiles over its own operations. */

/* What is constant in one compiled copy of the loop. */
typedef struct {
  bool backward, single, wide;
} Variant;

/* A sweep under way, at the start of a group. */
typedef struct {
  const char *values, *offsets;
  size_t rows_left, values_left, offsets_left;
  size_t rows, room; /* of x */
  const double *b;
  double *x;
  Quad previous; /* the x of the row before, in all lanes */
} Cursor;

typedef enum { BAND, NODE, SLICE } Terms;

INLINE Quad values_at(Variant v, const Cursor *at, size_t i) {
  return v.single ? quad_widen((const float *)at->values + i)
                  : quad_load((const double *)at->values + i);
}

INLINE double value_at(Variant v, const Cursor *at, size_t i) {
  return v.single ? ((const float *)at->values)[i] : ((const double *)at->values)[i];
}

INLINE size_t offset_at(Variant v, Terms kind, const Cursor *at, size_t i) {
  if (!v.wide) return ((const uint16_t *)at->offsets)[i];
  const size_t column = ((const uint32_t *)at->offsets)[i];
  return PetscMin(column, at->room - (kind == BAND ? SWEEP_LANES : 1));
}

/* sum + the term's values ∘ its entries of x. Lanes beyond `height` hold nothing of use. */
INLINE Quad add_term(Variant v, Terms kind, size_t height, const Cursor *at, const double *base,
                     size_t term, Quad sum) {
  const size_t i = SWEEP_LANES * term;
  const Quad x = kind == BAND ? quad_load(base + offset_at(v, kind, at, term))
                 : kind == NODE
                     ? quad_repeat(base[offset_at(v, kind, at, term)])
                     : quad_gather(base, offset_at(v, kind, at, i), offset_at(v, kind, at, i + 1),
                                   offset_at(v, kind, at, i + 2), offset_at(v, kind, at, i + 3));
  return quad_multiply_add(values_at(v, at, height * term), x, sum);
}

INLINE Quad add_terms(Variant v, Terms kind, size_t height, const Cursor *at, size_t row,
                      size_t terms, Quad sum) {
  const double *base = v.wide ? at->x : at->x + sweep_base(v.backward, kind == BAND, at->rows, row);
  size_t t = 0;
  if (kind == NODE) { /* its terms are many and cheap, so one sum would wait for itself */
    Quad second = quad_repeat(0), third = second, fourth = second;
    for (; t < terms % 4; t++) sum = add_term(v, kind, height, at, base, t, sum);
    for (; t < terms; t += 4) {
      second = add_term(v, kind, height, at, base, t, second);
      third = add_term(v, kind, height, at, base, t + 1, third);
      fourth = add_term(v, kind, height, at, base, t + 2, fourth);
      sum = add_term(v, kind, height, at, base, t + 3, sum);
    }
    return quad_add(quad_add(second, third), quad_add(fourth, sum));
  }
  for (; t < terms; t++) sum = add_term(v, kind, height, at, base, t, sum);
  return sum;
}

INLINE void solve_chain(Variant v, Terms kind, Cursor *at, size_t row, size_t terms) {
  Quad sum = quad_load(at->b + row);
  if (v.backward) sum = quad_multiply(sum, quad_load(at->x + row));
  sum = add_terms(v, kind, SWEEP_LANES, at, row, terms, sum);
  const Quad links = values_at(v, at, SWEEP_LANES * terms);
  quad_store(at->x + row, quad_chain(v.backward, sum, links, &at->previous));
}

INLINE void solve_triangle(Variant v, Terms kind, size_t height, Cursor *at, size_t row,
                           size_t terms) {
  const Quad sums = add_terms(v, kind, height, at, row, terms, quad_repeat(0));
  double solved[SWEEP_LANES];
  size_t next = height * terms;
#pragma GCC unroll 4
  for (size_t k = 0; k < height; k++) {
    const size_t lane = v.backward ? height - 1 - k : k, i = row + lane;
    double sum = quad_lane(sums, lane) + (v.backward ? at->b[i] * at->x[i] : at->b[i]);
#pragma GCC unroll 4
    for (size_t j = 0; j < k; j++) sum = multiply_add(value_at(v, at, next++), solved[j], sum);
    at->x[i] = solved[k] = sum;
  }
  at->previous = quad_repeat(solved[height - 1]);
}

/* Returns false, and does nothing, if the group claims more than is left. */
INLINE bool solve_group(Variant v, Terms kind, bool chain, size_t height, size_t terms,
                        Cursor *at) {
  const size_t values = height * terms + (chain ? height : height * (height - 1) / 2);
  const size_t offsets = kind == SLICE ? SWEEP_LANES * terms : terms;
  if (height > at->rows_left || values > at->values_left || offsets > at->offsets_left)
    return false;
  const size_t row = v.backward ? at->rows_left - height : at->rows - at->rows_left;
  if (chain)
    solve_chain(v, kind, at, row, terms);
  else
    solve_triangle(v, kind, height, at, row, terms);
  at->rows_left -= height;
  at->values_left -= values;
  at->offsets_left -= offsets;
  at->values += values * (v.single ? sizeof(float) : sizeof(double));
  at->offsets += offsets * (v.wide ? sizeof(uint32_t) : sizeof(uint16_t));
  return true;
}

INLINE bool solve_next(Variant v, Group group, Cursor *at) {
  if (group.kind == GROUP_BAND_CHAIN) return solve_group(v, BAND, true, 4, group.terms, at);
  if (group.kind == GROUP_SLICE_CHAIN) return solve_group(v, SLICE, true, 4, group.terms, at);
  if (group.kind == GROUP_NODE_3) return solve_group(v, NODE, false, 3, group.terms, at);
  if (group.kind == GROUP_NODE_4) return solve_group(v, NODE, false, 4, group.terms, at);
  if (group.kind == GROUP_NODE_2) return solve_group(v, NODE, false, 2, group.terms, at);
  if (group.kind == GROUP_NODE_1) return solve_group(v, NODE, false, 1, group.terms, at);
  return solve_group(v, SLICE, false, 4, group.terms, at);
}

INLINE void run_variant(Variant v, const Sweep *sweep, const SweepData *data) {
  /* One vector's worth at either end of the values belongs to no group. */
  const size_t margin = SWEEP_LANES * (v.single ? sizeof(float) : sizeof(double));
  Cursor at = {.values = (const char *)data->values + margin,
               .offsets = sweep->offsets,
               .rows_left = sweep->rows,
               .values_left = sweep->value_count - 2 * SWEEP_LANES,
               .offsets_left = sweep->offset_count,
               .rows = sweep->rows,
               .room = PetscMax(sweep->rows, SWEEP_WINDOW),
               .b = data->b,
               .x = data->x,
               .previous = quad_repeat(0)};
  const Group *group = sweep->groups, *end = group + sweep->group_count;
  while (group < end && solve_next(v, *group, &at)) group++;
}

INLINE void run_direction(bool backward, const Sweep *sweep, const SweepData *data) {
  if (data->single && sweep->wide)
    run_variant((Variant){backward, true, true}, sweep, data);
  else if (data->single)
    run_variant((Variant){backward, true, false}, sweep, data);
  else if (sweep->wide)
    run_variant((Variant){backward, false, true}, sweep, data);
  else
    run_variant((Variant){backward, false, false}, sweep, data);
}

KERNEL void run(const Sweep *sweep, const SweepData *data) {
  if (sweep->backward)
    run_direction(true, sweep, data);
  else
    run_direction(false, sweep, data);
}
