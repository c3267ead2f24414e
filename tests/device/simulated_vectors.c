/* PETSc's plain vector, with a second copy on the device. A request for either array brings that up
   to date, and one to write leaves the other stale. PETSc's own operations compute on the host, but
   from and for the device's copy. */
#include <petsc/private/vecimpl.h>

#include "device/simulated.h"

int simulated_depth;

typedef struct {
  struct _VecOps plain;
  double *device;
  bool host_is_stale, device_is_stale;
  PetscObjectState state_as_part; /* when it was taken from another */
} Mirrored;

static Mirrored *mirrored(Vec vector) {
  PetscContainer container;
  void *pointer = NULL;
  PetscCallAbort(PETSC_COMM_SELF,
                 PetscObjectQuery((PetscObject)vector, "mirrored", (PetscObject *)&container));
  PetscCallAbort(PETSC_COMM_SELF, PetscContainerGetPointer(container, &pointer));
  return pointer;
}

static double *host_array(Vec vector) {
  return *(double **)vector->data;
}

static size_t bytes_of(Vec vector) {
  return (size_t)vector->map->n * sizeof(double);
}

PetscErrorCode simulated_open(Vec vector, Access access, double **values) {
  Mirrored *m = mirrored(vector);

  PetscFunctionBeginUser;
  if (access != ACCESS_READ) PetscCall(VecSetErrorIfLocked(vector, 1));
  if (m->device_is_stale && access != ACCESS_WRITE)
    PetscCall(simulated_copy(m->device, host_array(vector), bytes_of(vector)));
  m->device_is_stale = false;
  m->host_is_stale |= access != ACCESS_READ;
  *values = m->device;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode simulated_close(Vec vector, Access access, double **values) {
  *values = NULL;
  return access == ACCESS_READ ? PETSC_SUCCESS : PetscObjectStateIncrease((PetscObject)vector);
}

void simulated_discard_host_copy(Vec vector) {
  Mirrored *m = mirrored(vector);
  m->host_is_stale = !m->device_is_stale;
}

static PetscErrorCode get_array(Vec vector, double **values) {
  Mirrored *m = mirrored(vector);

  PetscFunctionBeginUser;
  *values = host_array(vector);
  if (m->host_is_stale || (simulated_depth && !m->device_is_stale))
    PetscCall(simulated_copy(*values, m->device, bytes_of(vector)));
  if (!simulated_depth) m->host_is_stale = false;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode get_array_read(Vec vector, const double **values) {
  return get_array(vector, (double **)values);
}

static PetscErrorCode restore_array(Vec vector, PETSC_UNUSED double **values) {
  Mirrored *m = mirrored(vector);
  m->host_is_stale = simulated_depth > 0;
  m->device_is_stale = !simulated_depth;
  return simulated_depth ? simulated_copy(m->device, host_array(vector), bytes_of(vector))
                         : PETSC_SUCCESS;
}

static PetscErrorCode place_array(Vec vector, const double *array) {
  Mirrored *m = mirrored(vector);

  PetscFunctionBeginUser;
  if (!m->device_is_stale && host_array(vector))
    PetscCall(simulated_copy(host_array(vector), m->device, bytes_of(vector)));
  m->host_is_stale = false;
  m->device_is_stale = true;
  PetscFunctionReturn(array ? m->plain.placearray(vector, array) : m->plain.resetarray(vector));
}

static PetscErrorCode reset_array(Vec vector) {
  return place_array(vector, NULL);
}

/* X(operation, parameters, arguments), whose first vector is v. */
#define OPERATIONS(X)                                                                              \
  X(dot, (Vec v, Vec y, double *sum), (v, y, sum))                                                 \
  X(tdot, (Vec v, Vec y, double *sum), (v, y, sum))                                                \
  X(dot_local, (Vec v, Vec y, double *sum), (v, y, sum))                                           \
  X(mdot, (Vec v, PetscInt n, const Vec *y, double *sums), (v, n, y, sums))                        \
  X(norm, (Vec v, NormType type, double *value), (v, type, value))                                 \
  X(norm_local, (Vec v, NormType type, double *value), (v, type, value))                           \
  X(set, (Vec v, double a), (v, a))                                                                \
  X(scale, (Vec v, double a), (v, a))                                                              \
  X(copy, (Vec v, Vec y), (v, y))                                                                  \
  X(axpy, (Vec v, double a, Vec x), (v, a, x))                                                     \
  X(aypx, (Vec v, double a, Vec x), (v, a, x))                                                     \
  X(axpby, (Vec v, double a, double b, Vec x), (v, a, b, x))                                       \
  X(axpbypcz, (Vec v, double a, double b, double c, Vec x, Vec y), (v, a, b, c, x, y))             \
  X(maxpy, (Vec v, PetscInt n, const double *a, Vec *x), (v, n, a, x))                             \
  X(waxpy, (Vec v, double a, Vec x, Vec y), (v, a, x, y))                                          \
  X(pointwisemult, (Vec v, Vec x, Vec y), (v, x, y))                                               \
  X(pointwisedivide, (Vec v, Vec x, Vec y), (v, x, y))

/* PETSc may call one vector's operation on another, which is plain. */
static struct _VecOps plain_ops[2];

#define DEFINE(name, parameters, arguments)                                                        \
  static PetscErrorCode device_##name parameters {                                                 \
    ON_DEVICE(plain_ops[ranks_in(comm_of(v)) > 1].name arguments);                                 \
  }
OPERATIONS(DEFINE)

static PetscErrorCode shift(Vec vector, double term) {
  vector->ops->shift = NULL; /* so that PETSc does it with the array */
  simulated_depth++;
  const PetscErrorCode error = VecShift(vector, term);
  simulated_depth--;
  vector->ops->shift = shift;
  return error;
}

static PetscErrorCode duplicate(Vec vector, Vec *copy) {
  PetscFunctionBeginUser;
  PetscCall(VecCreate(comm_of(vector), copy));
  PetscCall(PetscLayoutReference(vector->map, &(*copy)->map));
  PetscFunctionReturn(VecSetType(*copy, "simulated"));
}

/* PETSc's own would write through an array that it has taken to read. */
static PetscErrorCode get_part(Vec vector, IS rows, Vec *part) {
  PetscInt count, size;

  PetscFunctionBeginUser;
  PetscCall(ISGetLocalSize(rows, &count));
  PetscCall(ISGetBlockSize(rows, &size));
  PetscCall(VecCreate(comm_of(vector), part));
  PetscCall(VecSetSizes(*part, count, PETSC_DETERMINE));
  PetscCall(VecSetBlockSize(*part, size));
  PetscCall(VecSetType(*part, "simulated"));
  PetscCall(VecISCopy(vector, rows, SCATTER_REVERSE, *part));
  PetscFunctionReturn(PetscObjectStateGet((PetscObject)*part, &mirrored(*part)->state_as_part));
}

static PetscErrorCode restore_part(Vec vector, IS rows, Vec *part) {
  PetscFunctionBeginUser;
  if (((PetscObject)*part)->state != mirrored(*part)->state_as_part)
    PetscCall(VecISCopy(vector, rows, SCATTER_FORWARD, *part));
  PetscFunctionReturn(VecDestroy(part));
}

static PetscErrorCode duplicate_several(Vec vector, PetscInt count, Vec **copies) {
  PetscFunctionBeginUser;
  PetscCall(PetscMalloc1(count, copies));
  for (PetscInt i = 0; i < count; i++) PetscCall(VecDuplicate(vector, &(*copies)[i]));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode destroy(Vec vector) {
  Mirrored *m = mirrored(vector);

  PetscFunctionBeginUser;
  simulated_release(m->device);
  PetscCall(m->plain.destroy(vector));
  PetscCall(PetscObjectComposeFunction((PetscObject)vector, DRIVER_KEY, NULL));
  PetscFunctionReturn(PetscFree(m));
}

static const Driver *driver(void) {
  return &simulated_driver;
}

PetscErrorCode simulated_name_driver(void *object) {
  return PetscObjectComposeFunction((PetscObject)object, DRIVER_KEY, driver);
}

static PetscErrorCode create(Vec vector) {
  const bool parallel = ranks_in(comm_of(vector)) > 1;
  struct _VecOps *ops = vector->ops;
  PetscContainer container;
  Mirrored *m;

  PetscFunctionBeginUser;
  PetscCall(PetscObjectChangeTypeName((PetscObject)vector, NULL)); /* of one that had a type */
  PetscCall(VecSetType(vector, parallel ? VECMPI : VECSEQ));
  PetscCall(
      PetscObjectChangeTypeName((PetscObject)vector, parallel ? "mpisimulated" : "seqsimulated"));
  PetscCall(PetscNew(&m));
  *m = (Mirrored){.plain = *ops, .host_is_stale = true};
  plain_ops[parallel] = *ops;
  PetscCall(simulated_allocate(bytes_of(vector), (void **)&m->device));
  PetscCall(simulated_zero(m->device, bytes_of(vector)));
  PetscCall(PetscContainerCreate(PETSC_COMM_SELF, &container));
  PetscCall(PetscContainerSetPointer(container, m));
  PetscCall(PetscObjectCompose((PetscObject)vector, "mirrored", (PetscObject)container));
  PetscCall(PetscContainerDestroy(&container));
#define REPLACE(name, parameters, arguments)                                                       \
  if (ops->name) ops->name = device_##name;
  OPERATIONS(REPLACE)
  ops->getarray = ops->getarraywrite = get_array;
  ops->getarrayread = get_array_read;
  ops->restorearray = ops->restorearraywrite = restore_array;
  ops->shift = shift;
  ops->placearray = place_array;
  ops->resetarray = reset_array;
  ops->getsubvector = get_part;
  ops->restoresubvector = restore_part;
  ops->duplicate = duplicate;
  ops->duplicatevecs = duplicate_several;
  ops->destroy = destroy;
  PetscFunctionReturn(simulated_name_driver(vector));
}

PetscErrorCode simulated_register_vectors(void) {
  static const char *const names[] = {"simulated", "seqsimulated", "mpisimulated"};

  PetscFunctionBeginUser;
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(names); i++)
    PetscCall(VecRegister(names[i], create));
  PetscFunctionReturn(PETSC_SUCCESS);
}
