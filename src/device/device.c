#include "device/device.h"

static struct {
  const Driver *driver;
  DeviceFacts facts;
  Kernel kernel; /* the latest, and its grid */
  unsigned blocks;
} device;

static const Driver *driver_for(const void *object) {
  DriverOf *named = NULL;
  (void)PetscObjectQueryFunction((PetscObject)object, DRIVER_KEY, &named);
  return named ? named() : cuda_driver_for((PetscObject)object);
}

bool device_holds(const void *object) {
  const Driver *driver = driver_for(object);
  return driver && (!device.driver || driver == device.driver);
}

PetscErrorCode device_start(const void *object) {
  device.driver = driver_for(object);
  return device.driver->start(&device.facts);
}

const Driver *device_driver(void) {
  return device.driver;
}

const DeviceFacts *device_facts(void) {
  return &device.facts;
}

/* ---- Kernels ---- */

PetscErrorCode device_launch(Kernel kernel, size_t threads, const void *arguments) {
  device.kernel = kernel;
  device.blocks = (unsigned)PetscMin((threads + THREADS - 1) / THREADS, device.facts.blocks);
  return device.blocks ? device.driver->launch(kernel, device.blocks, arguments) : PETSC_SUCCESS;
}

/* Which of two NaNs an addition keeps is the compiler's choice, so all are made one. */
PetscErrorCode device_collect(double *sums) {
#define COUNT(name, Arguments, count) count,
  static const int counts[KERNELS] = {DEVICE_KERNELS(COUNT)};
#undef COUNT
  const bool maxima = counts[device.kernel] < 0;
  const size_t count = (size_t)abs(counts[device.kernel]), all = device.blocks * count;
  double totals[MOST_SUMS] = {0};
  const double *parts = NULL;

  PetscFunctionBegin;
  if (device.blocks) PetscCall(device.driver->collect(all, &parts));
  for (size_t block = 0; block < device.blocks; block++, parts += count)
    for (size_t k = 0; k < count; k++)
      totals[k] = maxima ? fmax(totals[k], parts[k]) : totals[k] + parts[k];
  for (size_t k = 0; k < count; k++) sums[k] = isnan(totals[k]) ? NAN : totals[k];
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode device_combine(Combination c, size_t n, const double *t, double *out) {
  const PassArguments arguments = {
      .n = n,
      .alpha = c.alpha,
      .beta = c.gamma,
      .of = {(double *)t, (double *)c.diagonal, (double *)c.b, (double *)c.u, (double *)c.x, out}};
  return device_launch(KERNEL_combine, n, &arguments);
}

/* ---- Memory ---- */

static int allocate(size_t bytes, void *result) {
  return device.driver->allocate(PetscMax(bytes, 1), result);
}

static void release(void *address) {
  if (address) device.driver->release(address);
}

static int copy(void *to, const void *from, size_t bytes) {
  return bytes ? device.driver->copy(to, from, bytes) : PETSC_SUCCESS;
}

/* It waits for the kernel, so that the scheduler learns what a checkpoint costs. */
static int record(RemoteGuard guard, const void *source) {
  const GuardArguments arguments = {guard, source ? source : guard.data, 0};
  double none[1];

  PetscFunctionBegin;
  PetscCall(device.driver->zero(guard.parity, groups_for(blocks_for(guard.bytes)) * BLOCK_BYTES));
  PetscCall(device_run(KERNEL_record, guard_threads(guard.bytes), &arguments, none));
  PetscFunctionReturn(guard.spare ? copy(guard.spare, arguments.source, guard.bytes) : 0);
}

static int find_damage(RemoteGuard guard, size_t first, size_t *block) {
  const GuardArguments arguments = {guard, guard.data, first};
  const size_t blocks = blocks_for(guard.bytes);
  double from_end = 0;

  PetscFunctionBegin;
  PetscCall(device_run(KERNEL_find_damage, guard_threads(guard.bytes), &arguments, &from_end));
  /* A fault may have struck that number too. */
  *block = blocks - (size_t)fmin(fmax(from_end, 0), (double)(blocks - first));
  PetscFunctionReturn(PETSC_SUCCESS);
}

const Remote device_memory = {allocate, release, copy, record, find_damage};

PetscErrorCode device_array(Regions *owner, Content content, const void *from, size_t bytes,
                            void *result) {
  void *array = NULL;

  PetscFunctionBegin;
  if (bytes) PetscCall(allocate(bytes, &array));
  *(void **)result = array;
  regions_append(owner, (Region){array, bytes, "", content, &device_memory});
  PetscCheck(!owner->incomplete, PETSC_COMM_SELF, PETSC_ERR_MEM, "no memory for a list of arrays");
  PetscFunctionReturn(from ? copy(array, from, bytes) : PETSC_SUCCESS);
}

void device_release_all(Regions *owner) {
  for (size_t i = 0; i < owner->count; i++) release(owner->items[i].address);
  regions_clear(owner);
}
