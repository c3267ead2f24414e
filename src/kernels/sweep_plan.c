/* Cuts a triangle into groups, each time taking the kind that costs least for what it covers.
   Rows and columns count in the order of the sweep, except where they are stored. */
#include "kernels/memory.h"
#include "kernels/sweep.h"

#include <string.h>

/* Cycles for a group and for each of its terms, fitted on Zen 4. A node's term costs more with each
   row, for the bytes that it reads. */
static const double CHAIN_CYCLES = 10, TRIANGLE_CYCLES = 16;
static const double BAND_TERM = 1.5, SLICE_TERM = 3.5, NODE_TERM = 0.5, NODE_TERM_ROW = 0.25;

typedef struct {
  GroupKind kind;
  uint32_t height, terms;
  double cycles;
} Choice;

typedef struct {
  Sweep *sweep;
  const uint32_t *start;
  uint32_t *columns;
  uint32_t first, available;   /* the next group's first row, and the most rows that it can have */
  uint32_t outer[SWEEP_LANES]; /* each of those rows' entries in earlier groups */
  bool chain; /* there are SWEEP_LANES rows, and only the subdiagonal couples them */
  /* The distinct columns, and distances from the diagonal, of those entries. */
  uint32_t *node_columns, *band_distances;
  uint32_t *marks; /* by column or distance: zero, except within one function */
} Planner;

static uint32_t *row_of(const Planner *p, uint32_t k) {
  return p->columns + p->start[p->first + k];
}

static uint32_t length_of(const Planner *p, uint32_t k) {
  return p->start[p->first + k + 1] - p->start[p->first + k];
}

/* Whether the row's last entry is on the subdiagonal. */
static bool is_linked(const Planner *p, uint32_t k) {
  return length_of(p, k) && row_of(p, k)[length_of(p, k) - 1] + 1 == p->first + k;
}

static uint32_t chain_terms(const Planner *p, uint32_t k) {
  return length_of(p, k) - is_linked(p, k);
}

static void look_at_rows(Planner *p) {
  p->available = (uint32_t)PetscMin(SWEEP_LANES, p->sweep->rows - p->first);
  p->chain = p->available == SWEEP_LANES;
  for (uint32_t k = 0; k < p->available; k++) {
    const uint32_t *row = row_of(p, k);
    uint32_t outer = length_of(p, k);
    while (outer && row[outer - 1] >= p->first) outer--;
    p->outer[k] = outer;
    if (k && outer != chain_terms(p, k)) p->chain = false;
  }
}

/* Appends a key to a list unless it is marked, and returns the list's new length. */
static uint32_t add_distinct(uint32_t *marks, uint32_t *list, uint32_t count, uint32_t key) {
  list[count] = key;
  count += !marks[key];
  marks[key] = 1;
  return count;
}

static void unmark(uint32_t *marks, const uint32_t *list, uint32_t count) {
  for (uint32_t i = 0; i < count; i++) marks[list[i]] = 0;
}

static void consider(const Planner *p, Choice other, Choice *best) {
  /* A row counts as a few entries, which keeps a run of short rows together. */
  const uint32_t *start = p->start + p->first;
  const double covered = start[other.height] - start[0] + 2.0 * other.height;
  const double best_covered = start[best->height] - start[0] + 2.0 * best->height;
  if (!best->height || other.cycles * best_covered < best->cycles * covered) *best = other;
}

static void consider_slice(const Planner *p, Choice *best) {
  uint32_t terms = p->chain ? chain_terms(p, 0) : p->outer[0];
  for (uint32_t k = 1; k < SWEEP_LANES; k++) terms = PetscMax(terms, p->outer[k]);
  const double cycles = (p->chain ? CHAIN_CYCLES : TRIANGLE_CYCLES) + SLICE_TERM * terms;
  consider(
      p, (Choice){p->chain ? GROUP_SLICE_CHAIN : GROUP_SLICE_TRIANGLE, SWEEP_LANES, terms, cycles},
      best);
}

static void consider_band(Planner *p, Choice *best) {
  uint32_t terms = 0;
  bool valid = true;
  for (uint32_t k = 0; k < SWEEP_LANES; k++) {
    const uint32_t *row = row_of(p, k), count = chain_terms(p, k);
    for (uint32_t j = 0; j < count; j++)
      terms = add_distinct(p->marks, p->band_distances, terms, p->first + k - row[j]);
  }
  unmark(p->marks, p->band_distances, terms);
  /* Every lane, padded or not, must read a row of an earlier group. */
  for (uint32_t t = 0; t < terms; t++)
    valid &= p->band_distances[t] >= SWEEP_LANES && p->band_distances[t] <= p->first;
  if (valid)
    consider(p, (Choice){GROUP_BAND_CHAIN, SWEEP_LANES, terms, CHAIN_CYCLES + BAND_TERM * terms},
             best);
}

static void consider_nodes(Planner *p, Choice *best) {
  uint32_t terms = 0;
  for (uint32_t k = 0; k < p->available; k++) {
    const uint32_t *row = row_of(p, k), height = k + 1;
    for (uint32_t j = 0; j < p->outer[k]; j++)
      terms = add_distinct(p->marks, p->node_columns, terms, row[j]);
    const double cycles = TRIANGLE_CYCLES + (NODE_TERM + NODE_TERM_ROW * height) * terms;
    consider(p, (Choice){GROUP_NODE_1 + k, height, terms, cycles}, best);
  }
  unmark(p->marks, p->node_columns, terms);
}

static Choice choose(Planner *p) {
  Choice best = {0};
  look_at_rows(p);
  if (p->available == SWEEP_LANES) consider_slice(p, &best);
  if (p->chain) consider_band(p, &best);
  if (!best.height || best.kind != GROUP_BAND_CHAIN) consider_nodes(p, &best);
  return best;
}

static uint32_t lane_of(const Planner *p, uint32_t height, uint32_t k) {
  return p->sweep->backward ? height - 1 - k : k;
}

/* The offset that is stored for a column. */
static void set_offset(const Planner *p, bool band, uint32_t height, size_t index,
                       uint32_t column) {
  const Sweep *sweep = p->sweep;
  const size_t row = sweep->backward ? sweep->rows - p->first - height : p->first;
  const size_t stored = sweep->backward ? sweep->rows - 1 - column : column;
  index += sweep->offset_count;
  if (sweep->wide)
    ((uint32_t *)sweep->offsets)[index] = (uint32_t)stored;
  else
    ((uint16_t *)sweep->offsets)[index] =
        (uint16_t)(stored - sweep_base(sweep->backward, band, sweep->rows, row));
}

static uint32_t place(const Planner *p, uint32_t height, uint32_t term, uint32_t k) {
  return (uint32_t)p->sweep->value_count + height * term + lane_of(p, height, k);
}

/* By insertion, since the list is one row's keys and a few more. Terms that wait for the latest
   rows then come last. */
static void sort(uint32_t *keys, uint32_t count, bool descending) {
  for (uint32_t i = 1; i < count; i++) {
    const uint32_t key = keys[i];
    uint32_t j = i;
    for (; j && (keys[j - 1] < key) == descending; j--) keys[j] = keys[j - 1];
    keys[j] = key;
  }
}

static void place_band(Planner *p, uint32_t terms) {
  const uint32_t lowest = lane_of(p, SWEEP_LANES, 0);
  sort(p->band_distances, terms, true);
  for (uint32_t t = 0; t < terms; t++) {
    set_offset(p, true, SWEEP_LANES, t, p->first + lowest - p->band_distances[t]);
    p->marks[p->band_distances[t]] = t;
  }
  for (uint32_t k = 0; k < SWEEP_LANES; k++) {
    uint32_t *row = row_of(p, k);
    const uint32_t count = chain_terms(p, k);
    if (count < length_of(p, k)) row[count] = place(p, SWEEP_LANES, terms, k);
    for (uint32_t j = 0; j < count; j++)
      row[j] = place(p, SWEEP_LANES, p->marks[p->first + k - row[j]], k);
  }
  unmark(p->marks, p->band_distances, terms);
}

static void place_triangle(const Planner *p, uint32_t height, uint32_t terms) {
  const uint32_t start = (uint32_t)p->sweep->value_count + height * terms;
  for (uint32_t k = 1; k < height; k++) {
    uint32_t *row = row_of(p, k);
    for (uint32_t j = p->outer[k]; j < length_of(p, k); j++)
      row[j] = start + k * (k - 1) / 2 + row[j] - p->first;
  }
}

static void place_node(Planner *p, uint32_t height, uint32_t terms) {
  sort(p->node_columns, terms, false);
  for (uint32_t t = 0; t < terms; t++) {
    set_offset(p, false, height, t, p->node_columns[t]);
    p->marks[p->node_columns[t]] = t;
  }
  for (uint32_t k = 0; k < height; k++) {
    uint32_t *row = row_of(p, k);
    for (uint32_t j = 0; j < p->outer[k]; j++) row[j] = place(p, height, p->marks[row[j]], k);
  }
  unmark(p->marks, p->node_columns, terms);
  place_triangle(p, height, terms);
}

static void place_slice(Planner *p, uint32_t terms) {
  /* Padding reads the oldest column of the group, for which nothing waits. */
  uint32_t padding = p->first;
  for (uint32_t k = 0; k < SWEEP_LANES; k++)
    if (p->outer[k]) padding = PetscMin(padding, row_of(p, k)[0]);
  for (uint32_t k = 0; k < SWEEP_LANES; k++) {
    uint32_t *row = row_of(p, k);
    const uint32_t count = p->chain ? chain_terms(p, k) : p->outer[k], skip = terms - count;
    const uint32_t lane = lane_of(p, SWEEP_LANES, k);
    if (p->chain && count < length_of(p, k)) row[count] = place(p, SWEEP_LANES, terms, k);
    for (uint32_t t = 0; t < terms; t++) {
      set_offset(p, false, SWEEP_LANES, SWEEP_LANES * t + lane, t < skip ? padding : row[t - skip]);
      if (t >= skip) row[t - skip] = place(p, SWEEP_LANES, t, k);
    }
  }
  if (!p->chain) place_triangle(p, SWEEP_LANES, terms);
}

static void add_group(Planner *p, Choice choice) {
  Sweep *sweep = p->sweep;
  const size_t height = choice.height, terms = choice.terms;
  const bool slice = choice.kind == GROUP_SLICE_CHAIN || choice.kind == GROUP_SLICE_TRIANGLE;
  const bool chain = choice.kind == GROUP_SLICE_CHAIN || choice.kind == GROUP_BAND_CHAIN;
  if (slice)
    place_slice(p, choice.terms);
  else if (chain)
    place_band(p, choice.terms);
  else
    place_node(p, choice.height, choice.terms);
  sweep->groups[sweep->group_count++] = (Group){choice.kind, choice.terms};
  sweep->offset_count += slice ? SWEEP_LANES * terms : terms;
  sweep->value_count += height * terms + (chain ? height : height * (height - 1) / 2);
  sweep->cycles += choice.cycles;
  p->first += choice.height;
}

/* Moves the first bytes of an array to one of just that size. `array` is the address of a pointer.
 */
static PetscErrorCode trim(size_t bytes, void *array) {
  void *roomy = *(void **)array;
  PetscFunctionBegin;
  PetscCall(memory_allocate(bytes, array));
  memcpy(*(void **)array, roomy, bytes);
  memory_free(roomy);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode sweep_plan(Triangle *triangle, Sweep *sweep) {
  const size_t rows = sweep->rows, entries = triangle->start[rows];
  Planner p = {.sweep = sweep, .start = triangle->start, .columns = triangle->columns};
  PetscFunctionBegin;
  /* Room for the worst case. */
  PetscCall(memory_allocate(rows * sizeof(Group), &sweep->groups));
  PetscCall(memory_allocate(SWEEP_LANES * entries * sweep_offset_size(sweep), &sweep->offsets));
  PetscCall(PetscMalloc3(rows + 1, &p.node_columns, rows + 1, &p.band_distances, rows, &p.marks));
  PetscCall(PetscArrayzero(p.marks, rows));
  sweep->value_count = SWEEP_LANES;
  while (p.first < rows) add_group(&p, choose(&p));
  sweep->value_count += SWEEP_LANES;
  PetscCall(PetscFree3(p.node_columns, p.band_distances, p.marks));
  PetscCall(trim(sweep->group_count * sizeof(Group), &sweep->groups));
  PetscCall(trim(sweep->offset_count * sweep_offset_size(sweep), &sweep->offsets));
  PetscFunctionReturn(PETSC_SUCCESS);
}

void sweep_free(Sweep *sweep) {
  memory_free(sweep->groups);
  memory_free(sweep->offsets);
}
