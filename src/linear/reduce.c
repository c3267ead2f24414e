#include "linear/reduce.h"

#include <stdint.h>
#include <string.h>

enum { MOST_IN_A_MESSAGE = 32 };

/* If MPI sums the copies in different orders, the vote lies among them, to rounding. */
static void vote(const double *copies, size_t count, char *values) {
  for (size_t i = 0; i < count; i++) {
    uint64_t bits[REDUCE_COPIES];
    for (size_t k = 0; k < REDUCE_COPIES; k++)
      memcpy(&bits[k], &copies[k * count + i], sizeof *bits);
    const uint64_t majority = (bits[0] & bits[1]) | (bits[0] & bits[2]) | (bits[1] & bits[2]);
    memcpy(values + i * sizeof majority, &majority, sizeof majority);
  }
}

PetscErrorCode reduce_by_vote(MPI_Comm comm, MPI_Datatype type, MPI_Op operation, void *values,
                              int count, const Tap *tap) {
  double copies[REDUCE_COPIES * MOST_IN_A_MESSAGE];

  PetscFunctionBegin;
  for (int done = 0; done < count; done += MOST_IN_A_MESSAGE) {
    const size_t n = (size_t)PetscMin(count - done, MOST_IN_A_MESSAGE);
    char *part = (char *)values + (size_t)done * sizeof *copies;
    for (size_t k = 0; k < REDUCE_COPIES; k++) memcpy(copies + k * n, part, n * sizeof *copies);
    PetscCallMPI(
        MPI_Allreduce(MPI_IN_PLACE, copies, (int)(REDUCE_COPIES * n), type, operation, comm));
    tap_show(tap, copies, REDUCE_COPIES * n);
    vote(copies, n, part);
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}
