/* A on a device, from the caller's arrays and from a copy. Both products also give pᵀq. */
#include <float.h>

#include "offload/matrix.h"
#include "operator/kinds.h"

/* Of a row's sum: by how much PETSc's product may differ. */
#define AGREEMENT 1e-12

typedef struct {
  Operator base;
  DeviceMatrix *matrix;
} Offloaded;

static DeviceMatrix *matrix_of(const Operator *self) {
  return ((const Offloaded *)self)->matrix;
}

static PetscErrorCode run(const Operator *self, ProductTask task, Vec in, Vec out, double *sum) {
  Entries e = ARRAYS(&backend_device, task == PRODUCT_DOT ? "rr" : "rw", in, out);

  PetscFunctionBegin;
  PetscCall(entries_open(&e));
  PetscCall(device_matrix_run(matrix_of(self), task, (Combination){0}, e.of[0], e.of[1], sum));
  PetscFunctionReturn(entries_close(&e));
}

static PetscErrorCode apply(Operator *self, Vec in, Vec out) {
  return run(self, PRODUCT_WHOLE, in, out, NULL);
}

static PetscErrorCode apply_and_dot(Operator *self, Vec in, Vec out, double *sum) {
  return run(self, PRODUCT_WHOLE, in, out, sum);
}

static PetscErrorCode dot(const Operator *self, Vec in, Vec out, double *sum) {
  return run(self, PRODUCT_DOT, in, out, sum);
}

static PetscErrorCode row_sums(const Operator *self, Vec sums, PetscInt *longest) {
  *longest = matrix_of(self)->longest;
  return run(self, PRODUCT_SIZES, NULL, sums, NULL);
}

static PetscErrorCode list_regions(const Operator *self, Regions *regions) {
  const DeviceMatrix *matrix = matrix_of(self);
  return device_matrix_list_regions(
      matrix, matrix->borrowed ? "the values of A" : "the values of A's packed copy",
      matrix->borrowed ? "the indices of A" : "the indices of A's packed copy", regions);
}

static void regions_written(const Operator *self) {
  const DeviceMatrix *matrix = matrix_of(self);
  MatrixLayout layout;
  if (!matrix->borrowed || matrix_stored_layout(matrix->borrowed, &layout)) return;
  for (int b = 0; b < MATRIX_BLOCKS; b++)
    if (matrix->given[b].count) device_driver()->discard_host_copy((PetscObject)layout.blocks[b]);
}

static PetscErrorCode release(Operator *self) {
  return device_matrix_destroy(&((Offloaded *)self)->matrix);
}

/* Compares every row of a product with PETSc's. */
static PetscErrorCode try_product(Operator *self, const Source *source, bool *agrees) {
  enum { IN, OURS, THEIRS, VECTORS };
  const Backend *backend = source->backend;
  DeviceMatrix in_place = *matrix_of(self);
  double largest = 0, square = 0;
  PetscInt longest = 0;
  Vec v[VECTORS];

  PetscFunctionBegin;
  for (int i = 0; i < VECTORS; i++) PetscCall(VecDuplicate(source->model, &v[i]));
  PetscCall(PASS(backend, fill_fixed, v[IN]));
  PetscCall(apply(self, v[IN], v[OURS]));
  PetscCall(MatMult(source->A, v[IN], v[THEIRS]));
  PetscCall(VecAXPY(v[OURS], -1, v[THEIRS]));
  in_place.borrowed = source->A;
  PetscCall(row_sums(&(Offloaded){*self, &in_place}.base, v[IN], &longest));
  PetscCall(VecShift(v[IN], DBL_MIN));
  PetscCall(VecPointwiseDivide(v[THEIRS], v[OURS], v[IN]));
  PetscCall(PASS(backend, largest, v[THEIRS], &largest));
  PetscCall(PASS(backend, dot, v[THEIRS], v[THEIRS], &square));
  for (int i = 0; i < VECTORS; i++) PetscCall(VecDestroy(&v[i]));
  *agrees = isfinite(square) && largest <= AGREEMENT;
  PetscFunctionReturn(ranks_agree(comm_of(source->A), agrees));
}

/* The trial also shows damage to what is kept, which a new guard would take for sound. The audit
   does that for a copy. */
static PetscErrorCode refill(Operator *self, const Source *source, bool *done) {
  PetscFunctionBegin;
  *done = source->backend->ops == &backend_device && !source->transposed;
  if (*done) PetscCall(device_matrix_refill(matrix_of(self), source->A, done));
  if (*done && matrix_of(self)->borrowed) PetscCall(try_product(self, source, done));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode create(const Source *source, Offloading how, Operator **result) {
  static const OperatorOps ops = {.reads_device = true,
                                  .apply = apply,
                                  .list_regions = list_regions,
                                  .release = release,
                                  .regions_written = regions_written,
                                  .refill = refill,
                                  .apply_and_dot = apply_and_dot,
                                  .dot = dot,
                                  .row_sums = row_sums};
  static const char *const names[] = {[LAYOUT_ROWS] = "compressed rows, on the device",
                                      [LAYOUT_DIAGONALS] = "diagonals, on the device",
                                      [LAYOUT_TRIANGLE] =
                                          "one triangle of diagonals, on the device",
                                      [LAYOUT_SLICES] = "slices, on the device"};
  DeviceMatrix *matrix = NULL;
  Offloaded *offloaded;
  bool agrees = false;

  PetscFunctionBegin;
  *result = NULL;
  if (!source->transposed) PetscCall(device_matrix_create(source->A, how, source->insist, &matrix));
  if (!matrix) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(PetscNew(&offloaded));
  const char *name =
      matrix->borrowed ? "the caller's arrays, on the device" : names[matrix->copies[0].layout];
  *offloaded = (Offloaded){{.ops = &ops, .name = name, .halo = &matrix->exchange.halo}, matrix};
  *result = &offloaded->base;
  PetscCall(try_product(*result, source, &agrees));
  PetscFunctionReturn(agrees ? PETSC_SUCCESS : operator_destroy(result));
}

PetscErrorCode device_aij_create(const Source *source, Operator **result,
                                 PETSC_UNUSED const char **refusal) {
  return create(source, OFFLOAD_IN_PLACE, result);
}

PetscErrorCode device_copy_create(const Source *source, Operator **result,
                                  PETSC_UNUSED const char **refusal) {
  return create(source, OFFLOAD_COPY, result);
}
