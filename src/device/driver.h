/* What rpcg needs of a device and of PETSc's types on it. cuda.c drives a GPU, and the tests bring
   a simulated one. Work is done in the order of the calls, PETSc's own included. */
#ifndef RPCG_DEVICE_DRIVER_H
#define RPCG_DEVICE_DRIVER_H

#include "compat/petsc.h"
#include "device/kernels.h"
#include "kernels/rows.h"

enum { DEVICE_NAME_SIZE = 96 };

typedef struct {
  char name[DEVICE_NAME_SIZE]; /* that tells it from the host's other devices */
  unsigned blocks;             /* that run at once; no grid has more */
} DeviceFacts;

typedef struct {
  VecType vector_type;
  /* Comes before all that follow. */
  PetscErrorCode (*start)(DeviceFacts *facts);

  /* Arrays are aligned to 256 bytes, and their contents undefined. */
  PetscErrorCode (*allocate)(size_t bytes, void **address);
  void (*release)(void *address);
  PetscErrorCode (*zero)(void *address, size_t bytes);
  /* Either side may be on the host. It returns when the copy is complete. */
  PetscErrorCode (*copy)(void *to, const void *from, size_t bytes);
  /* It need not wait for the kernel. */
  PetscErrorCode (*launch)(Kernel kernel, unsigned blocks, const void *arguments);
  /* The first `count` of the latest kernel's parts of sums, on the host until the next call. */
  PetscErrorCode (*collect)(size_t count, const double **parts);

  /* The device's array of a vector. */
  PetscErrorCode (*open)(Vec vector, Access access, double **values);
  PetscErrorCode (*close)(Vec vector, Access access, double **values);
  /* Discards the host's copy of a vector, or of a matrix's block, whose arrays on the device are up
     to date. It may be locked, and its PETSc state stays. */
  void (*discard_host_copy)(PetscObject object);
  /* Sets the three arrays of a matrix's sequential block, which has entries. `starts` may leave out
     empty rows. */
  PetscErrorCode (*arrays)(Mat block, Rows *rows);
} Driver;

/* A Vec or an AIJ Mat names the driver of its device by a function of this type and key. */
typedef const Driver *DriverOf(void);
#define DRIVER_KEY "RpcgDriver_C"

/* That of PETSc's CUDA types, unless the object is of another, or is bound to the CPU, or rpcg was
   built without CUDA: then NULL. */
const Driver *cuda_driver_for(PetscObject object);

#endif
