/* The back end for vectors on a device that runs rpcg's kernels. Its passes are fused, and only
   their sums cross to the host. It also takes a vector that is elsewhere, by way of a copy. */
#include "backend/backend.h"
#include "backend/fixed.h"
#include "device/device.h"

_Static_assert((int)FIXED_PIECE == (int)PIECE && (int)FIXED_TABLE == (int)PIECE_TABLE,
               "the kernels have the host's fixed vector");
_Static_assert((int)PASS_VECTORS == (int)MOST_ENTRIES, "a pass has room for all entries");

/* ---- Arrays ---- */

static PetscErrorCode bytes_of(Vec vector, size_t *bytes) {
  PetscInt n;

  PetscFunctionBegin;
  PetscCall(VecGetLocalSize(vector, &n));
  *bytes = (size_t)n * sizeof(double);
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Between any vector and an array on either side. */
static PetscErrorCode transfer(Vec vector, Access access, double *array) {
  const BackendOps *other = backend_ops_for(vector);
  const bool held = device_holds(vector);
  double *own = NULL;
  size_t bytes = 0;

  PetscFunctionBegin;
  PetscCall(bytes_of(vector, &bytes));
  PetscCall((held ? device_driver()->open : other->open)(vector, access, &own));
  PetscCall(access == ACCESS_READ ? device_memory.copy(array, own, bytes)
                                  : device_memory.copy(own, array, bytes));
  PetscFunctionReturn((held ? device_driver()->close : other->close)(vector, access, &own));
}

static PetscErrorCode open_copy(Vec vector, Access access, double **values) {
  size_t bytes = 0;

  PetscFunctionBegin;
  PetscCall(bytes_of(vector, &bytes));
  PetscCall(PetscMalloc(bytes + 1, values));
  PetscFunctionReturn(access == ACCESS_WRITE ? PETSC_SUCCESS
                                             : transfer(vector, ACCESS_READ, *values));
}

static PetscErrorCode close_copy(Vec vector, Access access, double **values) {
  PetscFunctionBegin;
  if (access != ACCESS_READ) PetscCall(transfer(vector, ACCESS_WRITE, *values));
  PetscFunctionReturn(PetscFree(*values));
}

static PetscErrorCode open_array(Vec vector, Access access, double **values) {
  size_t bytes = 0;

  PetscFunctionBegin;
  if (device_holds(vector)) PetscFunctionReturn(device_driver()->open(vector, access, values));
  PetscCall(bytes_of(vector, &bytes));
  PetscCall(device_memory.allocate(bytes, values));
  PetscFunctionReturn(access == ACCESS_WRITE ? PETSC_SUCCESS
                                             : transfer(vector, ACCESS_READ, *values));
}

static PetscErrorCode close_array(Vec vector, Access access, double **values) {
  PetscFunctionBegin;
  if (device_holds(vector)) PetscFunctionReturn(device_driver()->close(vector, access, values));
  if (access != ACCESS_READ) PetscCall(transfer(vector, ACCESS_WRITE, *values));
  device_memory.release(*values);
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode region(Vec vector, const char *name, Region *result) {
  double *values = NULL;

  PetscFunctionBegin;
  if (!device_holds(vector)) PetscFunctionReturn(backend_host.region(vector, name, result));
  PetscCall(device_driver()->open(vector, ACCESS_READ, &values));
  *result = (Region){values, 0, name, CONTENT_DOUBLES, &device_memory};
  PetscCall(device_driver()->close(vector, ACCESS_READ, &values));
  PetscFunctionReturn(bytes_of(vector, &result->bytes));
}

static void region_written(Vec vector) {
  if (device_holds(vector)) device_driver()->discard_host_copy((PetscObject)vector);
}

/* PETSc then knows that only the device has its entries, and has cached no norm of them. */
static PetscErrorCode create(Vec model, Vec *vector) {
  double *values = NULL;

  PetscFunctionBegin;
  PetscCall(VecDuplicate(model, vector));
  PetscCall(open_array(*vector, ACCESS_WRITE, &values));
  PetscFunctionReturn(close_array(*vector, ACCESS_WRITE, &values));
}

static PetscErrorCode attach(Backend *self, PETSC_UNUSED Vec model) {
  const size_t pieces = (self->n + PIECE - 1) / PIECE;
  uint16_t *places;

  PetscFunctionBegin;
  PetscCall(PetscMalloc1(pieces, &places));
  for (size_t i = 0; i < pieces; i++) places[i] = (uint16_t)fixed_place(self->rank, i * PIECE);
  PetscCall(device_array(&self->arrays, CONTENT_DOUBLES, fixed_table(),
                         PIECE_TABLE * sizeof(double), &self->shared.fixed_table));
  PetscCall(device_array(&self->arrays, CONTENT_INDICES, places, pieces * sizeof *places,
                         &self->shared.fixed_places));
  PetscFunctionReturn(PetscFree(places));
}

/* ---- Passes ---- */

#define VECTORS(letters, ...) ((Entries)ARRAYS(&backend_device, letters, __VA_ARGS__))

/* `sums` has room for the kernel's, or is NULL. */
static PetscErrorCode run(const Backend *self, Kernel kernel, double alpha, double beta, Entries e,
                          double *sums) {
  PassArguments arguments = self->shared;

  PetscFunctionBegin;
  PetscCall(entries_open(&e));
  memcpy(arguments.of, e.of, sizeof e.of);
  arguments.n = self->n;
  arguments.alpha = alpha;
  arguments.beta = beta;
  arguments.row_sums = self->row_sums;
  PetscCall(device_run(kernel, self->n, &arguments, sums));
  PetscFunctionReturn(entries_close(&e));
}

static PetscErrorCode dot(const Backend *self, Vec a, Vec b, double *sum) {
  return run(self, KERNEL_dot, 0, 0, VECTORS("rr", a, b), sum);
}

static PetscErrorCode step_sums(const Backend *self, Vec r, Vec z, Vec q, double sums[STEP_SUMS]) {
  return run(self, KERNEL_step_sums, 0, 0, VECTORS("rrr", r, z, q), sums);
}

static PetscErrorCode three_sums(const Backend *self, Vec r, Vec z, double sums[RESIDUAL_SUMS]) {
  double all[STEP_SUMS] = {0};

  PetscFunctionBegin;
  PetscCall(step_sums(self, r, z, NULL, all));
  PetscFunctionReturn(PetscArraycpy(sums, all, RESIDUAL_SUMS));
}

static PetscErrorCode combine(const Backend *self, double alpha, Vec u, Vec v, Vec out) {
  return run(self, KERNEL_combine, 1, alpha, VECTORS("rrrrrw", v, NULL, NULL, u, NULL, out), NULL);
}

static PetscErrorCode update_residual(const Backend *self, double alpha, Vec q, Vec r) {
  return run(self, KERNEL_update_residual, alpha, 0, VECTORS("rm", q, r), NULL);
}

static PetscErrorCode scaled_residual(const Backend *self, double alpha, Vec q, Vec diagonal, Vec r,
                                      double sums[STEP_SUMS]) {
  return run(self, KERNEL_residual_sums, alpha, 0, VECTORS("rrm", q, diagonal, r), sums);
}

static PetscErrorCode scaled_direction(const Backend *self, double alpha, double beta, Vec diagonal,
                                       Vec r, Vec x, Vec p) {
  return run(self, KERNEL_update_direction, alpha, beta, VECTORS("rrmm", diagonal, r, x, p), NULL);
}

static PetscErrorCode update_direction(const Backend *self, double alpha, double beta, Vec z, Vec x,
                                       Vec p) {
  return scaled_direction(self, alpha, beta, NULL, z, x, p);
}

static PetscErrorCode scaled_square(const Backend *self, Vec diagonal, Vec r, double *square) {
  return run(self, KERNEL_scaled_square, 0, 0, VECTORS("rr", diagonal, r), square);
}

static PetscErrorCode fill_fixed(const Backend *self, Vec vector) {
  return run(self, KERNEL_fill_fixed, 0, 0, VECTORS("w", vector), NULL);
}

static PetscErrorCode balance(const Backend *self, Vec w, Vec v, Vec y, double *result) {
  double sums[TWIN_PARTS] = {0};

  PetscFunctionBegin;
  PetscCall(run(self, KERNEL_twins, 1, 0, VECTORS("rrr", v, y, w), sums));
  *result = sums[TWIN_BALANCE];
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode scale(const Backend *self, Vec x, Vec b, double *sum) {
  return run(self, KERNEL_scale, 0, 0, VECTORS("rr", x, b), sum);
}

static PetscErrorCode take_gap(const Backend *self, const GapPass *pass, double sums[GAP_SUMS]) {
  double own[GAP_SUMS] = {0};

  PetscFunctionBegin;
  PetscCall(run(self, KERNEL_gap, 0, 0,
                VECTORS("rrrrrm", pass->x, pass->b, pass->r, pass->p, pass->q, pass->gap), own));
  for (int i = 0; i < GAP_SUMS; i++) sums[i] += own[i];
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode take_residual(const Backend *self, const ResidualPass *pass,
                                    ResidualSums *sums) {
  double own[RESIDUAL_PARTS] = {0};

  PetscFunctionBegin;
  PetscCall(run(self, KERNEL_residual, pass->sign, 0,
                VECTORS("rrrrm", pass->x, pass->b, pass->base, pass->w, pass->r), own));
  *sums = (ResidualSums){own[RESIDUAL_BALANCE], own[RESIDUAL_SCALE], own[RESIDUAL_BB],
                         own[RESIDUAL_XX], -own[RESIDUAL_XBR] / 2};
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode twin_sums(const Backend *self, Vec r, Vec z, Vec w, double multiple,
                                TwinSums *sums) {
  double first[RESIDUAL_SUMS] = {0}, second[TWIN_PARTS] = {0};

  PetscFunctionBegin;
  PetscCall(three_sums(self, r, z, first));
  PetscCall(run(self, KERNEL_twins, multiple, 0, VECTORS("rrr", r, z, w), second));
  for (int i = 0; i < RESIDUAL_SUMS; i++) {
    sums->sums[i] = first[i];
    sums->twins[i] = second[i];
  }
  sums->balance = second[TWIN_BALANCE];
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode checksum(const Backend *self, Vec weights, Vec vector, Checksum *result) {
  double sums[2] = {0};

  PetscFunctionBegin;
  PetscCall(run(self, KERNEL_checksum, 0, 0, VECTORS("rr", weights, vector), sums));
  *result = (Checksum){sums[0], sums[1]};
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode largest(const Backend *self, Vec vector, double *result) {
  return run(self, KERNEL_largest, 0, 0, VECTORS("r", vector), result);
}

static PetscErrorCode digest(const Backend *self, Vec vector, Digest *result) {
  double sums[2] = {0};

  PetscFunctionBegin;
  PetscCall(run(self, KERNEL_digest, 0, 0, VECTORS("r", vector), sums));
  digest_add(result, sums, sizeof sums);
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode take_row_sums(Backend *self, Vec sums, Magnitudes *magnitudes,
                                    double *largest_sum) {
  unsigned char **binades = &self->shared.binades;
  double most = 0;

  PetscFunctionBegin;
  if (!*binades) {
    PetscCall(device_array(&self->arrays, CONTENT_INDICES, NULL, BINADES, binades));
    PetscCall(device_memory.allocate(row_sums_bytes(self), &self->row_sums));
    PetscCall(device_driver()->zero(self->row_sums, row_sums_bytes(self)));
  }
  PetscCall(device_memory.copy(*binades, magnitudes->seen, BINADES));
  PetscCall(run(self, KERNEL_take_row_sums, 0, 0, VECTORS("r", sums), &most));
  *largest_sum = rough_value((Rough)fmin(most, UINT16_MAX));
  PetscFunctionReturn(device_memory.copy(magnitudes->seen, *binades, BINADES));
}

static PetscErrorCode weigh(const Backend *self, Vec residual, Vec r, Vec b, Vec x,
                            double sums[WEIGHED_SUMS]) {
  return run(self, KERNEL_weigh, 0, 0, VECTORS("rrrr", residual, r, b, x), sums);
}

static PetscErrorCode count_differences(const Backend *self, Vec w, Vec y, double rounding,
                                        double *count) {
  return run(self, KERNEL_count_differences, rounding, 0, VECTORS("rr", w, y), count);
}

const BackendOps backend_device = {.name = "rpcg's kernels on a device",
                                   .remote = &device_memory,
                                   .attach = attach,
                                   .open = open_copy,
                                   .close = close_copy,
                                   .open_array = open_array,
                                   .close_array = close_array,
                                   .create = create,
                                   .destroy = VecDestroy,
                                   .region = region,
                                   .region_written = region_written,
                                   .dot = dot,
                                   .sums = three_sums,
                                   .step_sums = step_sums,
                                   .combine = combine,
                                   .update_residual = update_residual,
                                   .update_direction = update_direction,
                                   .scaled_residual = scaled_residual,
                                   .scaled_direction = scaled_direction,
                                   .scaled_square = scaled_square,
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
                                   .weigh = weigh,
                                   .count_differences = count_differences};
