#include "pcg/memory.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
  CACHE_LINE = 64,
  HUGE_PAGE = 2 << 20 /* on x86-64, and on AArch64 with small pages of 4 KiB */
};

PetscErrorCode memory_allocate(size_t bytes, void *result) {
  PetscFunctionBegin;
  /* Whole ones only: rounding up would cost a mid-sized solve dozens of vectors' worth. */
  const size_t huge = bytes / HUGE_PAGE * HUGE_PAGE, size = PetscMax(bytes, (size_t)1);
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
