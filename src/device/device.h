/* This process's device: its memory, and the running of its kernels. As in PETSc, a process has
   one. Nothing here is collective. */
#ifndef RPCG_DEVICE_DEVICE_H
#define RPCG_DEVICE_DEVICE_H

#include "device/driver.h"
#include "guard/region.h"

/* Whether a Vec or an AIJ Mat lives on a device that rpcg has a driver for. */
bool device_holds(const void *object);
/* Starts the device that holds the object. That comes once, before all that follows. */
PetscErrorCode device_start(const void *object);
const Driver *device_driver(void);
const DeviceFacts *device_facts(void);

extern const Remote device_memory;

/* Starts a kernel with work for so many threads. */
PetscErrorCode device_launch(Kernel kernel, size_t threads, const void *arguments);
/* Waits for the latest kernel, and gives its sums. */
PetscErrorCode device_collect(double *sums);

/* Both, unless `sums` is NULL. */
static inline PetscErrorCode device_run(Kernel kernel, size_t threads, const void *arguments,
                                        double *sums) {
  PetscFunctionBegin;
  PetscCall(device_launch(kernel, threads, arguments));
  PetscFunctionReturn(sums ? device_collect(sums) : PETSC_SUCCESS);
}

/* out ← combination(t), for arrays on the device. `out` may be t. */
PetscErrorCode device_combine(Combination combination, size_t n, const double *t, double *out);

/* A new array, with the contents of one on either side unless `from` is NULL. It joins the regions
   that `owner` lists, as one without a name. `result` is the address of a pointer. */
PetscErrorCode device_array(Regions *owner, Content content, const void *from, size_t bytes,
                            void *result);
/* Releases all those of an owner. */
void device_release_all(Regions *owner);

#endif
