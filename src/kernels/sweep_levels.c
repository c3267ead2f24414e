/* Level scheduling within a window: cuts its rows into slices of rows that are independent. */
#include "kernels/sweep_layout.h"

#include <string.h>

/* Cycles, fitted on Zen 4. The first slice of a level waits for the level before. */
static const double ROW_CYCLES = 0.5, SLICE_CYCLES = 10, SLICE_TERM = 3.5, LEVEL_CYCLES = 25;

/* Rows count from the window's first. A row without entries is in no slice. */
typedef struct {
  uint32_t levels;
  uint16_t level[SWEEP_WINDOW]; /* 0 for a row without entries, and else above those it reads */
  uint16_t order[SWEEP_WINDOW]; /* by level, and within it by length */
  uint16_t level_end[SWEEP_WINDOW + 1];
} Schedule;

static uint32_t length_of(const SweepWindow *window, uint32_t row) {
  const uint32_t *start = window->triangle.start + window->first + row;
  return start[1] - start[0];
}

static void find_levels(const SweepWindow *window, Schedule *schedule) {
  const uint32_t *start = window->triangle.start, *columns = window->triangle.columns;
  const uint32_t first = window->first;
  uint32_t levels = 0;
  for (uint32_t i = first; i < window->end; i++) {
    uint32_t highest = 0;
    for (uint32_t e = start[i + 1]; e > start[i] && columns[e - 1] >= first; e--)
      highest = PetscMax(highest, schedule->level[columns[e - 1] - first]);
    highest += start[i + 1] > start[i];
    schedule->level[i - first] = (uint16_t)highest;
    levels = PetscMax(levels, highest);
  }
  schedule->levels = levels;
}

/* A stable counting sort of `rows` by their keys, up to `top`. Leaves the end of each key's. */
static void sort_by(const uint16_t *keys, uint32_t top, uint32_t count, const uint16_t *rows,
                    uint16_t *sorted, uint16_t *ends) {
  memset(ends, 0, (top + 1) * sizeof *ends);
  for (uint32_t i = 0; i < count; i++) ends[keys[i]]++;
  for (uint32_t key = 0, start = 0; key <= top; key++) {
    const uint32_t size = ends[key];
    ends[key] = (uint16_t)start;
    start += size;
  }
  for (uint32_t i = 0; i < count; i++) sorted[ends[keys[rows[i]]]++] = rows[i];
}

static void sort_rows(const SweepWindow *window, Schedule *schedule) {
  enum { LONG_ROW = 255 }; /* longer rows stay in their order */
  const uint32_t count = window->end - window->first;
  uint16_t lengths[SWEEP_WINDOW] = {0}, by_length[SWEEP_WINDOW], ends[LONG_ROW + 1];
  for (uint32_t i = 0; i < count; i++) {
    lengths[i] = (uint16_t)PetscMin(length_of(window, i), LONG_ROW);
    schedule->order[i] = (uint16_t)i;
  }
  sort_by(lengths, LONG_ROW, count, schedule->order, by_length, ends);
  sort_by(schedule->level, schedule->levels, count, by_length, schedule->order,
          schedule->level_end);
}

static uint32_t longest(const SweepWindow *window, const uint16_t *rows, uint32_t height) {
  uint32_t terms = 0;
  for (uint32_t k = 0; k < height; k++) terms = PetscMax(terms, length_of(window, rows[k]));
  return terms;
}

/* Padding reads a row's first column, for which the row must wait anyway. */
static void add_slice(const SweepWindow *window, const uint16_t *rows, uint32_t height,
                      uint32_t terms) {
  Sweep *sweep = window->sweep;
  const OffsetWriter writer = offset_writer(sweep, window->end);
  const uint32_t spare = SWEEP_LANES - height;
  for (uint32_t lane = 0; lane < SWEEP_LANES; lane++) {
    const uint32_t row = rows[lane < spare ? 0 : lane - spare];
    uint32_t *columns = window->triangle.columns + window->triangle.start[window->first + row];
    const uint32_t skip = lane < spare ? terms : terms - length_of(window, row);
    const uint32_t place = (uint32_t)sweep->value_count + lane;
    write_offset(writer, SWEEP_LANES * terms + lane, window->first + row);
    for (uint32_t t = 0; t < skip; t++) write_offset(writer, SWEEP_LANES * t + lane, columns[0]);
    for (uint32_t t = skip; t < terms; t++) {
      write_offset(writer, SWEEP_LANES * t + lane, columns[t - skip]);
      columns[t - skip] = place + SWEEP_LANES * t;
    }
  }
  sweep_append(sweep, GROUP_SLICE, terms, false);
}

/* Returns the cycles of all slices, and lays them out if `add`. A level's shortest rows get the
   slice that is not full. */
static double visit_slices(const SweepWindow *window, const Schedule *schedule, bool add) {
  double cycles = ROW_CYCLES * (window->end - window->first) + LEVEL_CYCLES * schedule->levels;
  for (uint32_t level = 1; level <= schedule->levels; level++)
    for (uint32_t i = schedule->level_end[level - 1], end = schedule->level_end[level]; i < end;) {
      const uint32_t height = (end - i - 1) % SWEEP_LANES + 1;
      const uint32_t terms = longest(window, schedule->order + i, height);
      if (add) add_slice(window, schedule->order + i, height, terms);
      cycles += SLICE_CYCLES + SLICE_TERM * terms;
      i += height;
    }
  return cycles;
}

bool sweep_lay_out_levels(const SweepWindow *window, double rival) {
  const uint32_t *start = window->triangle.start, rows = window->end - window->first;
  const double entries = start[window->end] - start[window->first];
  if (ROW_CYCLES * rows +
          (SLICE_CYCLES * PetscMin(rows, entries) + SLICE_TERM * entries) / SWEEP_LANES >=
      rival)
    return false;
  Schedule schedule = {0};
  find_levels(window, &schedule);
  sort_rows(window, &schedule);
  if (visit_slices(window, &schedule, false) >= rival) return false;
  sweep_append(window->sweep, GROUP_WINDOW, rows, false);
  window->sweep->cycles += visit_slices(window, &schedule, true);
  return true;
}
