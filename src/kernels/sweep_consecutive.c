/* Cuts rows into bands and nodes, each time taking what costs least for the entries it covers. */
#include "kernels/sweep_layout.h"

/* Cycles for a group and for each of its terms, fitted on Zen 4. A node's term costs more with each
   row, for the bytes that it reads. */
static const double BAND_CYCLES = 10, BAND_TERM = 1.5;
static const double NODE_CYCLES = 26, NODE_TERM = 0.5, NODE_TERM_ROW = 0.25;

/* For a group that differs from the one before, and so starts a run and is often mispredicted. */
static const double RUN_CYCLES = 20;

enum { SAMPLES = 8, GROUPS_A_SAMPLE = 4, LONG_ROW = 8 };

/* The terms of a group, ascending. A key is the column that the term has in the first row. */
typedef struct {
  int32_t *keys;
  uint32_t count;
} Keys;

typedef struct {
  uint32_t *columns;
  uint32_t length, outer; /* all its entries, and those that go into terms */
} Row;

typedef struct {
  GroupKind kind;
  uint32_t height;
  Row rows[SWEEP_LANES];
  Keys terms;
  double cycles;
} Choice;

static Row row_at(const SweepWindow *window, uint32_t i) {
  const uint32_t *start = window->triangle.start + i;
  return (Row){window->triangle.columns + start[0], start[1] - start[0], start[1] - start[0]};
}

/* With all entries but the subdiagonal's going into terms. */
static Row band_row(const SweepWindow *window, uint32_t i) {
  Row row = row_at(window, i);
  row.outer -= row.outer && row.columns[row.outer - 1] + 1 == i;
  return row;
}

/* The keys and those of a row's columns less `shift`: in `room`, unless the row adds none. */
static inline Keys unite(Keys old, Row row, int32_t shift, int32_t *room) {
  uint32_t same = 0;
  if (old.count == row.outer) {
    while (same < old.count && old.keys[same] == (int32_t)row.columns[same] - shift) same++;
    if (same == old.count) return old;
  }
  uint32_t count = 0, i = 0, j = 0;
  while (i < old.count && j < row.outer) {
    const int32_t a = old.keys[i], b = (int32_t)row.columns[j] - shift;
    room[count++] = PetscMin(a, b);
    i += a <= b;
    j += b <= a;
  }
  while (i < old.count) room[count++] = old.keys[i++];
  while (j < row.outer) room[count++] = (int32_t)row.columns[j++] - shift;
  return (Keys){room, count};
}

/* Returns false if the rows make no band. */
static inline bool try_band(const SweepWindow *window, uint32_t first, int32_t *room[2],
                            Choice *band) {
  Keys terms = {room[0], 0};

  if (first + SWEEP_LANES > window->sweep->rows) return false;
  for (uint32_t k = 0; k < SWEEP_LANES; k++) {
    const Row row = band_row(window, first + k);
    if (row.outer && row.columns[row.outer - 1] + SWEEP_LANES > first + k) return false;
    band->rows[k] = row;
  }
  for (uint32_t k = 0; k < SWEEP_LANES; k++)
    terms = unite(terms, band->rows[k], (int32_t)k, room[terms.keys == room[0]]);
  band->kind = GROUP_BAND;
  band->height = SWEEP_LANES;
  band->terms = terms;
  band->cycles = BAND_CYCLES + BAND_TERM * terms.count;
  /* Padding too must read a row. */
  return !terms.count || (terms.keys[0] >= 0 && terms.count <= MAX_BAND_TERMS);
}

static double cycles_an_entry(const SweepWindow *window, uint32_t first, uint32_t height,
                              double cycles) {
  /* A row counts as a few entries, which keeps short rows together. */
  return cycles /
         (window->triangle.start[first + height] - window->triangle.start[first] + 2 * height);
}

static void best_node(const SweepWindow *window, uint32_t first, int32_t *room[SWEEP_LANES],
                      Choice *node) {
  const uint32_t most = (uint32_t)PetscMin(SWEEP_LANES, window->sweep->rows - first);
  Keys terms = {room[0], 0};
  double least = INFINITY;
  for (uint32_t k = 0; k < most; k++) {
    Row row = row_at(window, first + k);
    while (row.outer && row.columns[row.outer - 1] >= first) row.outer--;
    node->rows[k] = row;
    /* Three equal rows are a mesh point, and a fourth that differs belongs to the next. */
    if (k == 3 && terms.count == node->rows[0].outer && terms.count > LONG_ROW &&
        (row.outer != terms.count || (int32_t)row.columns[0] != terms.keys[0]))
      break;
    terms = unite(terms, row, 0, room[k]);
    const double cycles = NODE_CYCLES + (NODE_TERM + NODE_TERM_ROW * (k + 1)) * terms.count;
    const double cost = cycles_an_entry(window, first, k + 1, cycles);
    if (cost >= least) continue;
    least = cost;
    node->kind = GROUP_NODE_1 + k;
    node->height = k + 1;
    node->terms = terms;
    node->cycles = cycles;
  }
}

/* `may_link`: the sweep holds the x of the row before in a register. */
static inline void choose(const SweepWindow *window, uint32_t first, bool may_link,
                          int32_t *scratch, Choice *choice) {
  int32_t *room[SWEEP_KEY_LISTS];
  for (size_t i = 0; i < SWEEP_KEY_LISTS; i++)
    room[i] = scratch + i * (window->sweep->rows + SWEEP_LANES);
  if (!may_link || !try_band(window, first, room + SWEEP_LANES, choice)) {
    best_node(window, first, room, choice);
  } else if (choice->cycles > NODE_CYCLES + NODE_TERM * choice->terms.count) {
    Choice node = {0};
    best_node(window, first, room, &node);
    if (cycles_an_entry(window, first, node.height, node.cycles) <
        cycles_an_entry(window, first, SWEEP_LANES, choice->cycles))
      *choice = node;
  }
}

double sweep_consecutive_cycles(const SweepWindow *window, int32_t *scratch) {
  const uint32_t *start = window->triangle.start, rows = window->end - window->first;
  double cycles = 0, covered = 0;
  for (uint32_t sample = 0, i = 0; sample < SAMPLES; sample++) {
    i = PetscMax(i, window->first + rows * (2 * sample + 1) / (2 * SAMPLES));
    Choice choice = {0};
    for (int group = 0; group < GROUPS_A_SAMPLE && i < window->end; group++) {
      const GroupKind kind = choice.kind;
      const uint32_t terms = choice.terms.count;
      choose(window, i, true, scratch, &choice);
      cycles += choice.cycles +
                (group && (choice.kind != kind || choice.terms.count != terms) ? RUN_CYCLES : 0);
      covered += start[i + choice.height] - start[i] + 2 * choice.height;
      i += choice.height;
    }
  }
  return cycles / covered * (start[window->end] - start[window->first] + 2 * rows);
}

/* Replaces the outer columns of a row by their places, which are `stride` apart by term. */
static inline void place_terms(Keys terms, Row row, int32_t shift, uint32_t place,
                               uint32_t stride) {
  if (row.outer == terms.count)
    for (uint32_t j = 0; j < row.outer; j++) row.columns[j] = place + stride * j;
  else
    for (uint32_t j = 0, t = 0; j < row.outer; j++) {
      while (terms.keys[t] != (int32_t)row.columns[j] - shift) t++;
      row.columns[j] = place + stride * t++;
    }
}

static void add_node(Sweep *sweep, uint32_t first, const Choice *node) {
  const Keys terms = node->terms;
  const uint32_t height = node->height, start = (uint32_t)sweep->value_count;
  const OffsetWriter writer = offset_writer(sweep, first);
  for (uint32_t t = 0; t < terms.count; t++) write_offset(writer, t, (uint32_t)terms.keys[t]);
  for (uint32_t k = 0; k < height; k++) {
    const Row row = node->rows[k];
    place_terms(terms, row, 0, start + (sweep->backward ? height - 1 - k : k), height);
    for (uint32_t j = row.outer; j < row.length; j++)
      row.columns[j] += start + height * terms.count + k * (k - 1) / 2 - first;
  }
  sweep_append(sweep, node->kind, terms.count, false);
  sweep->cycles += node->cycles;
}

/* Whether all outer columns of a row, less `shift`, are among the keys. */
static inline bool covers(Keys terms, Row row, int32_t shift) {
  uint32_t j = 0;
  for (uint32_t t = 0; t < terms.count && j < row.outer; t++)
    j += terms.keys[t] == (int32_t)row.columns[j] - shift;
  return j == row.outer;
}

/* Whether the band `shift` rows further on has the same diagonals. If so, it takes its rows. */
static inline bool continues(const SweepWindow *window, uint32_t first, uint32_t shift,
                             Choice *band) {
  bool full = false;
  if (first + shift + SWEEP_LANES > window->end || shift > SWEEP_LANES * MAX_REPEATS) return false;
  for (uint32_t k = 0; k < SWEEP_LANES; k++) {
    const Row row = band->rows[k] = band_row(window, first + shift + k);
    if (!covers(band->terms, row, (int32_t)(shift + k))) return false;
    full |= row.outer == band->terms.count;
  }
  return full;
}

/* Adds the band and all that continue it. Returns their rows. */
static uint32_t add_bands(const SweepWindow *window, uint32_t first, Choice band) {
  Sweep *sweep = window->sweep;
  const Keys terms = band.terms;
  const OffsetWriter writer = offset_writer(sweep, first);
  /* The offset is that of the row that is lowest in memory. */
  const uint32_t lowest = sweep->backward ? SWEEP_LANES - 1 : 0;
  uint32_t shift = 0;
  for (uint32_t t = 0; t < terms.count; t++)
    write_offset(writer, t, (uint32_t)terms.keys[t] + lowest);
  do {
    for (uint32_t k = 0; k < SWEEP_LANES; k++) {
      const Row row = band.rows[k];
      const uint32_t place = (uint32_t)sweep->value_count + (sweep->backward ? lowest - k : k);
      place_terms(terms, row, (int32_t)(shift + k), place, SWEEP_LANES);
      if (row.outer < row.length) row.columns[row.outer] = place + SWEEP_LANES * terms.count;
    }
    sweep_append(sweep, GROUP_BAND, terms.count, shift > 0);
    sweep->cycles += band.cycles;
    shift += SWEEP_LANES;
  } while (continues(window, first, shift, &band));
  return shift;
}

uint32_t sweep_lay_out_consecutive(const SweepWindow *window, int32_t *scratch) {
  Sweep *sweep = window->sweep;
  bool may_link = !sweep->run_count || sweep->runs[sweep->run_count - 1].kind < GROUP_WINDOW;
  uint32_t first = window->first;
  for (Choice choice = {0}; first < window->end; may_link = true) {
    choose(window, first, may_link, scratch, &choice);
    if (choice.kind == GROUP_BAND)
      first += add_bands(window, first, choice);
    else {
      add_node(sweep, first, &choice);
      first += choice.height;
    }
  }
  return first;
}
