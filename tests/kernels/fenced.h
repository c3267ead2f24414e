/* A vector next to memory that cannot be read or written, so that a stray access is a crash. */
#ifndef RPCG_TESTS_KERNELS_FENCED_H
#define RPCG_TESTS_KERNELS_FENCED_H

#include "compat/petsc.h"

#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>

enum { FENCE_BYTES = 1 << 20 }; /* more than a 16-bit offset spans */

typedef struct {
  Vec vector; /* of zeros */
  char *mapping;
  size_t bytes;
} Fenced;

/* The fence touches the vector's end, or else its start. Collective. */
static inline Fenced fenced_create(PetscInt rows, PetscInt n, bool at_end) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE), used = (size_t)rows * sizeof(double);
  const size_t open = (used + page - 1) / page * page;
  Fenced fenced = {.bytes = open + 2 * FENCE_BYTES};
  fenced.mapping = mmap(NULL, fenced.bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (fenced.mapping == MAP_FAILED) abort();
  if (mprotect(fenced.mapping + FENCE_BYTES, open, PROT_READ | PROT_WRITE)) abort();
  const double *array = (double *)(fenced.mapping + FENCE_BYTES + (at_end ? open - used : 0));
  if (VecCreateMPIWithArray(PETSC_COMM_WORLD, 1, rows, n, array, &fenced.vector)) abort();
  return fenced;
}

static inline void fenced_free(Fenced *fenced) {
  if (VecDestroy(&fenced->vector) || munmap(fenced->mapping, fenced->bytes)) abort();
}

#endif
