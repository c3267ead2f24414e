#include "kernels/factor_packed.h"

#include "kernels/memory.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* Keeps the terms of a group, and the places of padded values, within their types. */
static const size_t MAX_ROWS_OR_ENTRIES = (size_t)1 << 29;

static size_t count_entries(const FactorBlock *blocks, size_t count) {
  size_t entries = 0;
  for (size_t b = 0; b < count; b++) entries += (size_t)blocks[b].start[blocks[b].rows];
  return entries;
}

/* Counts each row of both triangles, in its `start`. Returns false unless the block is triangular
   with ascending columns. */
static bool count_block(const FactorBlock *block, size_t first, size_t last, Triangle *triangles,
                        size_t *distance) {
  bool lower = false, upper = false;
  size_t furthest = *distance;
  for (PetscInt i = 0; i < block->rows; i++) {
    PetscInt before = -1;
    for (PetscInt e = block->start[i]; e < block->start[i + 1]; e++) {
      const PetscInt j = block->columns[e];
      if (j == i) continue;
      if (j <= before || j >= block->rows) return false;
      const size_t low = first + (size_t)PetscMin(i, j), high = first + (size_t)PetscMax(i, j);
      triangles[FORWARD].start[high + 1]++;
      triangles[BACKWARD].start[last - low]++;
      furthest = PetscMax(furthest, high - low);
      lower |= j < i;
      upper |= j > i;
      before = j;
    }
  }
  *distance = furthest;
  return !(lower && upper);
}

/* Enters a block in both triangles, and notes where. The forward rows fill from their starts, which
   move one row up, and the backward rows from their ends. Entry 0 of each stands for the diagonal.
 */
static void enter_block(const FactorBlock *block, size_t first, size_t last, Triangle *triangles,
                        uint32_t (*places)[DIRECTIONS]) {
  for (PetscInt i = 0; i < block->rows; i++)
    for (PetscInt e = block->start[i]; e < block->start[i + 1]; e++) {
      const PetscInt j = block->columns[e];
      const size_t low = first + (size_t)PetscMin(i, j), high = first + (size_t)PetscMax(i, j);
      uint32_t forward = 0, backward = 0;
      if (j != i) {
        forward = triangles[FORWARD].start[high + 1]++;
        backward = --triangles[BACKWARD].start[last - low];
        triangles[FORWARD].columns[forward] = (uint32_t)low;
        triangles[BACKWARD].columns[backward] = (uint32_t)(last - high);
      }
      places[e][FORWARD] = forward;
      places[e][BACKWARD] = backward;
    }
}

/* Turns the counts into the positions from which enter_block() fills. */
static void accumulate(size_t rows, Triangle *triangles) {
  uint32_t forward = 1, backward = 1;
  triangles[FORWARD].start[0] = 1;
  for (size_t i = 0; i < rows; i++) {
    const uint32_t length = triangles[FORWARD].start[i + 1];
    triangles[FORWARD].start[i + 1] = forward;
    forward += length;
    triangles[BACKWARD].start[i] = backward += triangles[BACKWARD].start[i];
  }
  triangles[BACKWARD].start[rows] = backward;
}

static PetscErrorCode plan_sweeps(const FactorBlock *blocks, size_t count, Triangle *triangles,
                                  PackedFactor *factor, bool *done) {
  const size_t last = factor->rows - 1;
  size_t distance = 0;
  PetscFunctionBegin;
  for (size_t b = 0, first = 0; b < count; first += (size_t)blocks[b++].rows)
    if (!count_block(&blocks[b], first, last, triangles, &distance))
      PetscFunctionReturn(PETSC_SUCCESS);
  accumulate(factor->rows, triangles);
  for (size_t b = 0, first = 0, entry = 0; b < count; first += (size_t)blocks[b++].rows) {
    enter_block(&blocks[b], first, last, triangles, factor->places + entry);
    entry += count_entries(&blocks[b], 1);
  }
  for (int d = 0; d < DIRECTIONS; d++) {
    Sweep *sweep = &factor->sweeps[d];
    *sweep =
        (Sweep){.backward = d == BACKWARD, .wide = !sweep_reaches(distance), .rows = factor->rows};
    PetscCall(sweep_plan(&triangles[d], sweep));
    if (sweep->value_count > UINT32_MAX) PetscFunctionReturn(PETSC_SUCCESS);
    triangles[d].columns[0] = 0;
  }
  for (size_t e = 0; e < factor->entries; e++)
    for (int d = 0; d < DIRECTIONS; d++)
      factor->places_sum += factor->places[e][d] = triangles[d].columns[factor->places[e][d]];
  *done = true;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode packed_factor_plan(const FactorBlock *blocks, size_t count, PackedFactor *factor,
                                  bool *done) {
  Triangle triangles[DIRECTIONS] = {{0}};
  PetscFunctionBegin;
  *done = false;
  *factor = (PackedFactor){.entries = count_entries(blocks, count)};
  for (size_t b = 0; b < count; b++) factor->rows += (size_t)blocks[b].rows;
  if (PetscMax(factor->rows, factor->entries) >= MAX_ROWS_OR_ENTRIES)
    PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(memory_allocate(factor->rows * sizeof(double), &factor->inverse_pivots));
  PetscCall(memory_allocate(factor->entries * sizeof *factor->places, &factor->places));
  if (factor->rows < SWEEP_WINDOW)
    PetscCall(memory_allocate(SWEEP_WINDOW * sizeof(double), &factor->work));
  for (int d = 0; d < DIRECTIONS; d++) {
    PetscCall(memory_allocate((factor->rows + 1) * sizeof(uint32_t), &triangles[d].start));
    PetscCall(memory_allocate((factor->entries + 1) * sizeof(uint32_t), &triangles[d].columns));
    memset(triangles[d].start, 0, (factor->rows + 1) * sizeof(uint32_t));
  }
  PetscCall(plan_sweeps(blocks, count, triangles, factor, done));
  for (int d = 0; d < DIRECTIONS; d++) {
    memory_free(triangles[d].start);
    memory_free(triangles[d].columns);
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

static size_t value_bytes(const PackedFactor *factor, int direction) {
  return factor->sweeps[direction].value_count * (factor->single ? sizeof(float) : sizeof(double));
}

static PetscErrorCode allocate_values(bool single, PackedFactor *factor) {
  PetscFunctionBegin;
  if (factor->values[FORWARD] && factor->single == single) PetscFunctionReturn(PETSC_SUCCESS);
  factor->single = single;
  for (int d = 0; d < DIRECTIONS; d++) {
    memory_free(factor->values[d]);
    factor->values[d] = NULL;
    PetscCall(memory_allocate(value_bytes(factor, d), &factor->values[d]));
    memset(factor->values[d], 0, value_bytes(factor, d));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Adds the places to `*sum`. Returns false at a value that the precision cannot hold. */
static bool fill_block(const FactorBlock *block, size_t first_entry, const PackedFactor *factor,
                       uint64_t *sum) {
  const size_t entries = count_entries(block, 1);
  const size_t last_forward = factor->sweeps[FORWARD].value_count - 1;
  const size_t last_backward = factor->sweeps[BACKWARD].value_count - 1;
  const double sign = block->negated ? 1 : -1;
  uint64_t places_sum = 0;
  for (size_t e = 0; e < entries; e++) {
    const uint32_t *places = factor->places[first_entry + e];
    const size_t forward = PetscMin(places[FORWARD], last_forward);
    const size_t backward = PetscMin(places[BACKWARD], last_backward);
    const double value = sign * block->values[e], size = fabs(value);
    places_sum += (uint64_t)places[FORWARD] + places[BACKWARD];
    if (!factor->single) {
      ((double *)factor->values[FORWARD])[forward] = value;
      ((double *)factor->values[BACKWARD])[backward] = value;
    } else if (size <= FLT_MAX && (size >= FLT_MIN) == (size != 0)) {
      ((float *)factor->values[FORWARD])[forward] = (float)value;
      ((float *)factor->values[BACKWARD])[backward] = (float)value;
    } else if (forward)
      return false;
  }
  *sum += places_sum;
  return true;
}

PetscErrorCode packed_factor_fill(const FactorBlock *blocks, size_t count, bool single,
                                  PackedFactor *factor, bool *done) {
  uint64_t sum = 0;
  PetscFunctionBegin;
  *done = false;
  if (count_entries(blocks, count) != factor->entries) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(allocate_values(single, factor));
  for (size_t b = 0, entry = 0; b < count; entry += count_entries(&blocks[b++], 1))
    if (!fill_block(&blocks[b], entry, factor, &sum)) {
      PetscCall(packed_factor_fill(blocks, count, false, factor, done));
      PetscFunctionReturn(PETSC_SUCCESS);
    }
  *done = sum == factor->places_sum;
  PetscFunctionReturn(PETSC_SUCCESS);
}

void packed_factor_apply(const PackedFactor *factor, const double *in, double *out) {
  double *x = factor->work ? factor->work : out;
  if (!factor->rows) return;
  sweep_run(&factor->sweeps[FORWARD], &(SweepData){factor->values[FORWARD], factor->single, in, x});
  sweep_run(&factor->sweeps[BACKWARD],
            &(SweepData){factor->values[BACKWARD], factor->single, factor->inverse_pivots, x});
  if (x != out) memcpy(out, x, factor->rows * sizeof *out);
}

void packed_factor_list_regions(const PackedFactor *factor, Regions *regions) {
  if (!factor->rows) return;
  regions_add(regions, "the factor's pivots", CONTENT_DOUBLES, factor->inverse_pivots,
              factor->rows * sizeof(double));
  for (int d = 0; d < DIRECTIONS; d++) {
    const Sweep *sweep = &factor->sweeps[d];
    regions_add(regions, "the factor's values", factor->single ? CONTENT_FLOATS : CONTENT_DOUBLES,
                factor->values[d], value_bytes(factor, d));
    regions_add(regions, "the factor's groups of rows", CONTENT_INDICES, sweep->groups,
                sweep->group_count * sizeof(Group));
    regions_add(regions, "the factor's columns", CONTENT_INDICES, sweep->offsets,
                sweep->offset_count * sweep_offset_size(sweep));
  }
}

void packed_factor_free(PackedFactor *factor) {
  for (int d = 0; d < DIRECTIONS; d++) {
    sweep_free(&factor->sweeps[d]);
    memory_free(factor->values[d]);
  }
  memory_free(factor->inverse_pivots);
  memory_free(factor->places);
  memory_free(factor->work);
}
