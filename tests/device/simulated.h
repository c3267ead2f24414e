/* A simulated device, on which rpcg's kernels run without a GPU. It runs their blocks and threads
   in loops. The host cannot touch its memory, and a kernel cannot be given the host's.

   PETSc knows it by the vector type "simulated" and the matrix type "aijsimulated", which keep a
   copy on each side as its CUDA types do. A program gets them from simulated_register(), or with
   -dll_append. */
#ifndef RPCG_TESTS_DEVICE_SIMULATED_H
#define RPCG_TESTS_DEVICE_SIMULATED_H

#include "device/driver.h"

PetscErrorCode simulated_register(void);

typedef struct {
  size_t traffic; /* bytes between host and device, but for the parts of sums */
  size_t launches;
  size_t bytes, most_bytes; /* that are allocated, and that may be if this is not 0 */
  /* If not 0, a random bit of all allocated memory flips before this launch. */
  size_t flip_at;
  uint64_t seed;
  /* A kernel whose launches do nothing, or fail; or KERNELS. */
  Kernel broken;
  bool fails;
} Simulation;

extern Simulation simulation;

/* ---- Between the simulation's files ---- */

extern const Driver simulated_driver;

PetscErrorCode simulated_allocate(size_t bytes, void **address);
void simulated_release(void *address);
PetscErrorCode simulated_zero(void *address, size_t bytes);
PetscErrorCode simulated_copy(void *to, const void *from, size_t bytes);
bool simulated_owns(const void *address);
/* Lets the calling thread touch the memory, or no longer. */
void simulated_unlock(bool unlocked);
void simulated_flip(void);

PetscErrorCode simulated_start(DeviceFacts *facts);
PetscErrorCode simulated_launch(Kernel kernel, unsigned blocks, const void *arguments);
PetscErrorCode simulated_collect(size_t count, const double **parts);

PetscErrorCode simulated_register_vectors(void);
PetscErrorCode simulated_open(Vec vector, Access access, double **values);
PetscErrorCode simulated_close(Vec vector, Access access, double **values);
void simulated_discard_host_copy(Vec vector);
PetscErrorCode simulated_name_driver(void *object);
/* How many of PETSc's operations are under way that it would run on a GPU. They move no traffic. */
extern int simulated_depth;

#define ON_DEVICE(call)                                                                            \
  simulated_depth++;                                                                               \
  const PetscErrorCode error = (call);                                                             \
  simulated_depth--;                                                                               \
  return error

#endif
