#include "pcg/memory.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
  CACHE_LINE = 64,
  HUGE_PAGE = 2 << 20, /* on x86-64, and on AArch64 with small pages of 4 KiB */
  /* Clearing one huge page takes about as long as faulting in this many bytes of small ones. */
  WORTH_A_HUGE_PAGE = HUGE_PAGE / 8
};

PetscErrorCode memory_allocate(size_t bytes, void *result) {
  PetscFunctionBegin;
  PetscCheck(bytes <= SIZE_MAX / 2, PETSC_COMM_SELF, PETSC_ERR_MEM, "Cannot allocate %zu bytes",
             bytes);
  const size_t huge = (bytes + HUGE_PAGE - WORTH_A_HUGE_PAGE) / HUGE_PAGE * HUGE_PAGE;
  const size_t size = PetscMax(PetscMax(bytes, huge), (size_t)CACHE_LINE);
  void *array = NULL;
  PetscCheck(posix_memalign(&array, huge ? HUGE_PAGE : CACHE_LINE, size) == 0, PETSC_COMM_SELF,
             PETSC_ERR_MEM, "Cannot allocate %zu bytes", bytes);
#ifdef MADV_HUGEPAGE
  if (huge) (void)madvise(array, huge, MADV_HUGEPAGE); /* a refusal costs only speed */
#endif
  *(void **)result = array;
  PetscFunctionReturn(PETSC_SUCCESS);
}

void memory_free(void *array) {
  free(array);
}
