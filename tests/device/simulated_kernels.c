/* The kernels, with blocks and threads in loops. Every other launch runs both backwards, so a
   result that rests on their order shows as bits that do not repeat. */
#include "device/simulated.h"

/* So few that small inputs make the grid stride. */
enum { GRID_BLOCKS = 3 };

static unsigned this_block, all_blocks, backwards;

#define KERNEL(name, Arguments)                                                                    \
  static void name##_kernel(const Arguments a, PETSC_UNUSED double *parts)
#define INLINE static inline __attribute__((always_inline))
#define SHARED
#define BLOCK this_block
#define BLOCKS all_blocks
#define EACH_LANE(t)                                                                               \
  for (unsigned step = backwards ? -1U : 1, (t) = backwards ? THREADS - 1 : 0; (t) < THREADS;      \
       (t) += step)
#define BARRIER() (void)0
#define UNROLL
#define ROLLED

INLINE void atomic_xor(uint64_t *word, uint64_t bits) {
  *word ^= bits;
}

INLINE double double_of(uint64_t bits) {
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

INLINE uint64_t bits_in(double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

#include "device/kernels.inc"

static double parts_of_sums[GRID_BLOCKS * MOST_SUMS];

PetscErrorCode simulated_start(DeviceFacts *facts) {
  *facts = (DeviceFacts){"simulated", GRID_BLOCKS};
  return PETSC_SUCCESS;
}

/* Each field of the arguments has eight bytes. No size or number that a test gives lies between
   these bounds, and all addresses do. */
static bool names_the_host(const void *arguments, size_t bytes) {
  for (size_t at = 0; at < bytes; at += sizeof(void *)) {
    const void *address;
    memcpy(&address, (const char *)arguments + at, sizeof address);
    if ((uintptr_t)address >> 44 > 0 && (uintptr_t)address >> 48 == 0 && !simulated_owns(address))
      return true;
  }
  return false;
}

PetscErrorCode simulated_launch(Kernel kernel, unsigned blocks, const void *arguments) {
#define SIZE(name, Arguments, sums) sizeof(Arguments),
  static const size_t sizes[KERNELS] = {DEVICE_KERNELS(SIZE)};
#define RUN(name, Arguments, sums)                                                                 \
  if (kernel == KERNEL_##name) name##_kernel(*(const Arguments *)arguments, parts_of_sums);

  PetscFunctionBeginUser;
  PetscCheck(blocks >= 1 && blocks <= GRID_BLOCKS &&
                 !(kernel == simulation.broken && simulation.fails),
             PETSC_COMM_SELF, PETSC_ERR_LIB, "kernel %d cannot be launched", (int)kernel);
  PetscCheck(!names_the_host(arguments, sizes[kernel]), PETSC_COMM_SELF, PETSC_ERR_PLIB,
             "kernel %d was given an address of the host", (int)kernel);
  if (++simulation.launches == simulation.flip_at) simulated_flip();

  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(parts_of_sums); i++) parts_of_sums[i] = NAN;
  if (kernel == simulation.broken) PetscFunctionReturn(PETSC_SUCCESS);
  backwards = !backwards;
  all_blocks = blocks;
  simulated_unlock(true);
  for (unsigned i = 0; i < blocks; i++) {
    this_block = backwards ? blocks - 1 - i : i;
    DEVICE_KERNELS(RUN)
  }
  simulated_unlock(false);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode simulated_collect(PETSC_UNUSED size_t count, const double **parts) {
  *parts = parts_of_sums;
  return PETSC_SUCCESS;
}
