#include "offload/layout.h"

#include "model/random.h"

/* Enough for three unknowns at each point of a grid, coupled to 27 points. */
enum { MOST_DIAGONALS = 128, SAMPLED_ROWS = 1024 };
/* Places on all diagonals for each entry, up to which a triangle gains. Cache has its limits too.
 */
static const double MAX_TRIANGLE_FILL = 1.5;
/* Compressed rows count as this many bytes an entry: they have 12, which warps read less evenly. */
static const double BYTES_IN_ROWS = 15;

/* The most lanes of a warp, as a power of two, that each have `least` entries of a usual row, but
   no more than it takes to give the device `threads`. */
static size_t shift_for(size_t rows, size_t entries, size_t least, size_t threads) {
  size_t shift = 0;
  while (1U << shift < WARP && rows << shift < threads && entries >= (2 * least * rows) << shift)
    shift++;
  return shift;
}

/* Lanes make the loads of a row neighbours, so it has them however many rows there are. */
size_t layout_shift_of_rows(size_t rows, size_t entries) {
  return shift_for(rows, entries, 3, SIZE_MAX);
}

static size_t value_bytes(const DeviceBlock *block) {
  return block->single ? sizeof(float) : sizeof(double);
}

PetscErrorCode layout_fill(const DeviceBlock *from, const DeviceBlock *to, bool *fit) {
  const PackArguments arguments = {*from, *to};
  const bool sliced = to->layout == LAYOUT_SLICES;
  double placed = 0, mirrored = 0;

  PetscFunctionBegin;
  if (to->layout == LAYOUT_ROWS) {
    *fit = from->count == to->count;
    if (!*fit || !to->count) PetscFunctionReturn(PETSC_SUCCESS);
    PetscCall(device_memory.copy(to->heads, from->heads, (to->rows + 1) * sizeof(int32_t)));
    PetscCall(device_memory.copy(to->columns, from->columns, to->count * sizeof(int32_t)));
    PetscFunctionReturn(device_memory.copy(to->values, from->values, to->count * sizeof(double)));
  }
  PetscCall(device_run(sliced ? KERNEL_fill_slices : KERNEL_fill_diagonals,
                       to->rows << (sliced ? to->shift : 0), &arguments, &placed));
  if (to->layout == LAYOUT_TRIANGLE)
    PetscCall(device_run(KERNEL_match_mirror_images, to->rows, &arguments, &mirrored));
  *fit = placed + mirrored == (double)from->count;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static void release_from(Regions *owner, size_t first) {
  while (owner->count > first) device_memory.release(owner->items[--owner->count].address);
}

/* Makes the arrays of a layout and fills them. They join `owner` only if the entries fit. */
static PetscErrorCode try_layout(const DeviceBlock *from, const void *heads, size_t head_bytes,
                                 Regions *owner, DeviceBlock *to, bool *fit) {
  const bool rows = to->layout == LAYOUT_ROWS, sliced = to->layout == LAYOUT_SLICES;
  const size_t values = to->count * (rows ? 1 : sliced ? WARP : to->stride);
  const size_t column_bytes = rows     ? to->count * sizeof(int32_t)
                              : sliced ? to->stride * WARP * sizeof(uint16_t)
                                       : 0;
  const size_t before = owner->count;

  PetscFunctionBegin;
  PetscCall(device_array(owner, to->single ? CONTENT_FLOATS : CONTENT_DOUBLES, NULL,
                         values * value_bytes(to), &to->values));
  if (values) PetscCall(device_driver()->zero(to->values, values * value_bytes(to)));
  PetscCall(device_array(owner, CONTENT_INDICES, heads, head_bytes, &to->heads));
  PetscCall(device_array(owner, CONTENT_INDICES, NULL, column_bytes, &to->columns));
  PetscCall(layout_fill(from, to, fit));
  if (!*fit) release_from(owner, before);
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* ---- Diagonals ---- */

/* The distances from the main diagonal that some rows have, to either side. Returns how many, or 0
   if they are too many. */
static size_t sample_diagonals(const Rows *pattern, int32_t distances[MOST_DIAGONALS]) {
  const size_t samples = PetscMin(pattern->rows, (size_t)SAMPLED_ROWS);
  size_t count = 1;
  distances[0] = 0;
  for (size_t sample = 0; sample < samples; sample++) {
    const size_t row =
        samples == pattern->rows ? sample : random_bits(0, 0, sample) % pattern->rows;
    const size_t end = PetscMin((size_t)pattern->starts[row + 1], pattern->count);
    for (size_t e = (size_t)pattern->starts[row]; e < end; e++) {
      const int32_t distance = (int32_t)llabs((long long)pattern->columns[e] - (long long)row);
      size_t k = 0;
      while (k < count && distances[k] < distance) k++;
      if (k < count && distances[k] == distance) continue;
      if (2 * count > MOST_DIAGONALS) return 0;
      memmove(distances + k + 1, distances + k, (count++ - k) * sizeof *distances);
      distances[k] = distance;
    }
  }
  return count;
}

static PetscErrorCode try_diagonals(const DeviceBlock *from, const Rows *pattern, Regions *owner,
                                    DeviceBlock *to, bool *fit) {
  int32_t both[2 * MOST_DIAGONALS], *distances = both + MOST_DIAGONALS;
  const size_t upper = from->rows == from->width ? sample_diagonals(pattern, distances) : 0;

  PetscFunctionBegin;
  if (!upper) PetscFunctionReturn(PETSC_SUCCESS);
  const double fill = (double)((2 * upper - 1) * from->rows) / (double)from->count;
  to->stride = (from->rows + WARP - 1) / WARP * WARP;
  to->layout = LAYOUT_TRIANGLE;
  to->count = upper;
  if (fill <= MAX_TRIANGLE_FILL)
    PetscCall(try_layout(from, distances, upper * sizeof *both, owner, to, fit));
  /* Slices would have a 16-bit offset for each value. */
  if (*fit || fill > 1 + 2.0 / (double)value_bytes(to)) PetscFunctionReturn(PETSC_SUCCESS);
  for (size_t k = 1; k < upper; k++) *(distances - k) = -distances[k];
  to->layout = LAYOUT_DIAGONALS;
  to->count = 2 * upper - 1;
  PetscFunctionReturn(
      try_layout(from, distances - (upper - 1), to->count * sizeof *both, owner, to, fit));
}

/* ---- Slices ---- */

/* Leaves each slice's number of steps in place of its first. */
static PetscErrorCode survey_slices(const DeviceBlock *from, DeviceBlock to, size_t slices,
                                    SliceHead *heads) {
  PetscFunctionBegin;
  PetscCall(device_memory.allocate(slices * sizeof *heads, &to.heads));
  PetscCall(device_launch(KERNEL_survey_slices, slices, &(PackArguments){*from, to}));
  PetscCall(device_memory.copy(heads, to.heads, slices * sizeof *heads));
  device_memory.release(to.heads);
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode try_slices(const DeviceBlock *from, Regions *owner, DeviceBlock *to,
                                 bool *fit) {
  const size_t slices = ((to->rows << to->shift) + WARP - 1) / WARP;
  const size_t order_bytes = (to->rows + 3) / 4 * 4, before = owner->count;
  SliceHead *heads;

  PetscFunctionBegin;
  PetscCall(device_array(owner, CONTENT_INDICES, NULL, order_bytes, &to->order));
  PetscCall(device_driver()->zero(to->order, order_bytes));
  PetscCall(device_launch(KERNEL_sort_rows, to->rows, &(PackArguments){*from, *to}));
  PetscCall(PetscCalloc1(slices + 1, &heads));
  PetscCall(survey_slices(from, *to, slices, heads));
  to->layout = LAYOUT_SLICES;
  to->count = to->stride = 0;
  for (SliceHead *head = heads; head <= heads + slices; head++) {
    const size_t steps = head->step;
    head->step = (uint32_t)to->count;
    head->offset_step = (uint32_t)to->stride;
    to->count += steps;
    to->stride += head->wide ? 2 * steps : steps;
  }
  const size_t bytes = WARP * (to->count * value_bytes(to) + to->stride * sizeof(uint16_t));
  if ((double)bytes <= BYTES_IN_ROWS * (double)from->count)
    PetscCall(try_layout(from, heads, (slices + 1) * sizeof *heads, owner, to, fit));
  if (!*fit) release_from(owner, before);
  PetscFunctionReturn(PetscFree(heads));
}

PetscErrorCode layout_create(const DeviceBlock *from, const Rows *pattern, bool single,
                             Regions *owner, DeviceBlock *to) {
  const size_t resident = (size_t)device_facts()->blocks * THREADS;
  bool fit = false;

  PetscFunctionBegin;
  *to = (DeviceBlock){.single = single,
                      .shift = shift_for(from->rows, from->count, 2, resident),
                      .rows = from->rows,
                      .width = from->width};
  if (pattern && from->count) PetscCall(try_diagonals(from, pattern, owner, to, &fit));
  if (pattern && from->count && !fit) PetscCall(try_slices(from, owner, to, &fit));
  if (fit) PetscFunctionReturn(PETSC_SUCCESS);
  *to = *from;
  const size_t head_bytes = from->count ? (from->rows + 1) * sizeof(int32_t) : 0;
  PetscFunctionReturn(try_layout(from, NULL, head_bytes, owner, to, &fit));
}
