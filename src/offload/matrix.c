#include "offload/matrix.h"

#include "offload/layout.h"

/* The steps that a lane may take, and the entries of all rows for which it may take one more. A
   longer row would keep the whole device waiting, whereas PETSc's product shares it out. */
enum { LANE_STEPS = 128, ENTRIES_FOR_A_STEP = 1 << 15 };

/* A's blocks, with their indices on the host. */
typedef struct {
  MatrixLayout layout;
  Rows blocks[MATRIX_BLOCKS];
  Digest digest;
} Pattern;

static PetscErrorCode read_pattern(Mat A, Pattern *pattern, bool *on_device) {
  const MatrixLayout *layout = &pattern->layout;

  PetscFunctionBegin;
  *pattern = (Pattern){0};
  PetscCall(matrix_device_layout(A, &pattern->layout));
  *on_device = layout->on_device;
  PetscCall(ranks_agree(comm_of(A), on_device));
  for (int b = 0; b < MATRIX_BLOCKS && layout->blocks[b] && *on_device; b++) {
    Rows *rows = &pattern->blocks[b];
    PetscCall(matrix_read_rows(layout, b, rows));
    digest_add(&pattern->digest, (size_t[]){rows->width, rows->count}, sizeof(size_t[2]));
    digest_add(&pattern->digest, rows->starts, (rows->rows + 1) * sizeof(PetscInt));
    if (b == BLOCK_OUTER)
      digest_add(&pattern->digest, layout->outer_columns, rows->width * sizeof(PetscInt));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The arrays are asked for each time, which also brings the device up to date with the host. */
static PetscErrorCode view_given(const DeviceMatrix *matrix, Mat A, int b, DeviceBlock *block) {
  MatrixLayout layout;
  Rows arrays = {0};

  PetscFunctionBegin;
  *block = matrix->given[b];
  if (!block->count) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(matrix_stored_layout(A, &layout));
  PetscCall(device_driver()->arrays(layout.blocks[b], &arrays));
  if (!block->heads) block->heads = (void *)arrays.starts;
  block->columns = (void *)arrays.columns;
  block->values = (void *)arrays.values;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* ---- Making one ---- */

static PetscInt length_of(const Rows *rows, size_t row) {
  return rows->count ? rows->starts[row + 1] - rows->starts[row] : 0;
}

static DeviceBlock block_without_arrays(size_t rows, const Rows *given) {
  return (DeviceBlock){.shift = layout_shift_of_rows(rows, given->count),
                       .rows = rows,
                       .width = given->width,
                       .count = given->count};
}

/* PETSc's starts on the device may leave out empty rows. */
static PetscErrorCode take_own_block(const Pattern *pattern, DeviceMatrix *matrix) {
  const Rows *own = &pattern->blocks[BLOCK_OWN], *outer = &pattern->blocks[BLOCK_OUTER];
  DeviceBlock *block = &matrix->given[BLOCK_OWN];
  bool has_empty_rows = false;

  *block = block_without_arrays(own->rows, own);
  matrix->rows = own->rows;
  matrix->nonzeros = (PetscCount)(own->count + outer->count);
  for (size_t row = 0; row < own->rows; row++) {
    has_empty_rows |= length_of(own, row) == 0;
    matrix->longest = PetscMax(matrix->longest, length_of(own, row) + length_of(outer, row));
  }
  if (!has_empty_rows || !own->count) return PETSC_SUCCESS;
  return device_array(&matrix->arrays, CONTENT_INDICES, own->starts,
                      (own->rows + 1) * sizeof(PetscInt), &block->heads);
}

static PetscErrorCode take_outer_block(Mat A, const Pattern *pattern, DeviceMatrix *matrix) {
  const Rows *outer = &pattern->blocks[BLOCK_OUTER];
  const size_t words = (outer->rows + 31) / 32, most = PetscMin(outer->rows, outer->count);
  DeviceBlock *block = &matrix->given[BLOCK_OUTER];
  Regions *owner = &matrix->arrays;
  int32_t *list, *starts;
  uint32_t *bits;
  size_t rows = 0;

  PetscFunctionBegin;
  PetscCall(
      exchange_create(A, outer->width, pattern->layout.outer_columns, owner, &matrix->exchange));
  if (!outer->count) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(PetscCalloc3(most, &list, most + 1, &starts, words, &bits));
  for (size_t row = 0; row < outer->rows && rows < most; row++) {
    if (!length_of(outer, row)) continue;
    bits[row / 32] |= 1U << row % 32;
    list[rows++] = (int32_t)row;
    starts[rows] = (int32_t)outer->starts[row + 1];
  }
  *block = block_without_arrays(rows, outer);
  PetscCall(
      device_array(owner, CONTENT_INDICES, starts, (rows + 1) * sizeof *starts, &block->heads));
  PetscCall(device_array(owner, CONTENT_INDICES, list, rows * sizeof *list, &matrix->list));
  PetscCall(device_array(owner, CONTENT_INDICES, bits, words * sizeof *bits, &matrix->boundary));
  PetscFunctionReturn(PetscFree3(list, starts, bits));
}

static PetscErrorCode copy_blocks(Mat A, const Pattern *pattern, bool single,
                                  DeviceMatrix *matrix) {
  PetscFunctionBegin;
  for (int b = 0; b < MATRIX_BLOCKS; b++) {
    DeviceBlock from;
    PetscCall(view_given(matrix, A, b, &from));
    PetscCall(layout_create(&from, b == BLOCK_OWN ? &pattern->blocks[b] : NULL, single,
                            &matrix->arrays, &matrix->copies[b]));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A copy that the solve can do without does not fail for lack of memory. */
static PetscErrorCode copy_if_it_pays(Mat A, const Pattern *pattern, bool single,
                                      DeviceMatrix *matrix, bool *pays) {
  PetscFunctionBegin;
  PetscCall(PetscPushErrorHandler(PetscReturnErrorHandler, NULL));
  const PetscErrorCode error = copy_blocks(A, pattern, single, matrix);
  PetscCall(PetscPopErrorHandler());
  if (error != PETSC_ERR_MEM) PetscCall(error);
  *pays = !error;
  bool only_rows = matrix->copies[BLOCK_OWN].layout == LAYOUT_ROWS;
  PetscCall(ranks_agree(comm_of(A), &only_rows));
  if (only_rows) *pays = false;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode device_matrix_create(Mat A, Offloading how, bool insist, DeviceMatrix **result) {
  const bool single = how == OFFLOAD_COPY_IN_SINGLE;
  DeviceMatrix *matrix;
  Pattern pattern;
  bool pays;

  PetscFunctionBegin;
  *result = NULL;
  PetscCall(read_pattern(A, &pattern, &pays));
  if (!pays) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(PetscNew(&matrix));
  *matrix =
      (DeviceMatrix){.borrowed = how == OFFLOAD_IN_PLACE ? A : NULL, .pattern = pattern.digest};
  *result = matrix;
  PetscCall(take_own_block(&pattern, matrix));
  if (pattern.layout.blocks[BLOCK_OUTER]) PetscCall(take_outer_block(A, &pattern, matrix));
  if (!matrix->borrowed)
    PetscCall(insist ? copy_blocks(A, &pattern, single, matrix)
                     : copy_if_it_pays(A, &pattern, single, matrix, &pays));
  if (insist) PetscFunctionReturn(PETSC_SUCCESS);
  const DeviceBlock *own = matrix->borrowed ? matrix->given : matrix->copies;
  pays =
      pays && matrix->longest >> own->shift <= LANE_STEPS + matrix->nonzeros / ENTRIES_FOR_A_STEP;
  PetscCall(ranks_agree(comm_of(A), &pays));
  PetscFunctionReturn(pays ? PETSC_SUCCESS : device_matrix_destroy(result));
}

PetscErrorCode device_matrix_refill(DeviceMatrix *matrix, Mat A, bool *done) {
  Pattern pattern;

  PetscFunctionBegin;
  PetscCall(read_pattern(A, &pattern, done));
  *done = *done && digest_equal(pattern.digest, matrix->pattern);
  if (matrix->borrowed) matrix->borrowed = A;
  for (int b = 0; b < MATRIX_BLOCKS && *done && !matrix->borrowed; b++) {
    DeviceBlock from;
    PetscCall(view_given(matrix, A, b, &from));
    PetscCall(layout_fill(&from, &matrix->copies[b], done));
  }
  PetscFunctionReturn(ranks_agree(comm_of(A), done));
}

PetscErrorCode device_matrix_destroy(DeviceMatrix **matrix) {
  PetscFunctionBegin;
  if (!*matrix) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(exchange_destroy(&(*matrix)->exchange));
  device_release_all(&(*matrix)->arrays);
  PetscFunctionReturn(PetscFree(*matrix));
}

/* ---- Using one ---- */

static PetscErrorCode launch(const DeviceMatrix *matrix, int b, ProductArguments arguments) {
  DeviceBlock *block = &arguments.block;

  PetscFunctionBegin;
  *block = matrix->copies[b];
  if (matrix->borrowed) PetscCall(view_given(matrix, matrix->borrowed, b, block));
  arguments.list = b == BLOCK_OUTER ? matrix->list : NULL;
  arguments.boundary = b == BLOCK_OWN ? matrix->boundary : NULL;
  arguments.read = b == BLOCK_OUTER ? matrix->exchange.values : arguments.in;
  PetscFunctionReturn(device_launch(KERNEL_product, block->rows << block->shift, &arguments));
}

/* The device multiplies the own block while the hosts exchange the halo. */
PetscErrorCode device_matrix_run(const DeviceMatrix *matrix, ProductTask task,
                                 Combination combination, const double *in, double *out,
                                 double *dot) {
  const ProductArguments arguments = {.task = task,
                                      .dots = dot != NULL,
                                      .n = matrix->rows,
                                      .combination = combination,
                                      .in = in,
                                      .out = out};
  double of_outer = 0;

  PetscFunctionBegin;
  if (task == PRODUCT_WHOLE) PetscCall(exchange_begin(&matrix->exchange, in));
  PetscCall(launch(matrix, BLOCK_OWN, arguments));
  if (task == PRODUCT_WHOLE) PetscCall(exchange_end(&matrix->exchange));
  if (dot) PetscCall(device_collect(dot));
  PetscCall(launch(matrix, BLOCK_OUTER, arguments));
  if (dot) PetscCall(device_collect(&of_outer));
  if (dot) *dot += of_outer;
  PetscFunctionReturn(PetscLogFlops(task == PRODUCT_WHOLE ? 2.0 * (double)matrix->nonzeros : 0));
}

PetscErrorCode device_matrix_list_regions(const DeviceMatrix *matrix, const char *values_name,
                                          const char *indices_name, Regions *regions) {
  const size_t first = regions->count;

  PetscFunctionBegin;
  for (int b = 0; b < MATRIX_BLOCKS && matrix->borrowed; b++) {
    DeviceBlock block;
    PetscCall(view_given(matrix, matrix->borrowed, b, &block));
    const size_t starts = block.heads == matrix->given[b].heads ? 0 : block.rows + 1;
    regions_add(regions, NULL, CONTENT_DOUBLES, block.values, block.count * sizeof(double));
    regions_add(regions, NULL, CONTENT_INDICES, block.heads, starts * sizeof(int32_t));
    regions_add(regions, NULL, CONTENT_INDICES, block.columns, block.count * sizeof(int32_t));
  }
  for (size_t i = 0; i < matrix->arrays.count; i++)
    regions_append(regions, matrix->arrays.items[i]);
  for (size_t i = first; i < regions->count; i++) {
    Region *region = &regions->items[i];
    region->name = region->content == CONTENT_INDICES ? indices_name : values_name;
    region->remote = &device_memory;
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}
