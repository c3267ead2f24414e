/* Where a lasting fault lands: in the values of A, b, the preconditioner's data or a checkpoint, or
   in the indices of an operator. */
#ifndef RPCG_INJECT_STORED_H
#define RPCG_INJECT_STORED_H

#include "inject/faults.h"
#include "pcg/checkpoints.h"

/* This rank's stretch of an array that is numbered over all ranks. */
typedef struct {
  uint64_t first, count, total;
} Share;

typedef struct {
  const System *system;
  const Checkpoints *checkpoints;
  Share rows, nonzeros, preconditioner, indices; /* the last three only if faults involve them */
} Stored;

/* Collective. */
PetscErrorCode stored_begin(Stored *stored, const System *system, const Checkpoints *checkpoints,
                            const FaultSettings *settings);
/* The number of indices that a lasting target has; 0 if its data is out of reach. */
uint64_t stored_size(const Stored *stored, Target target);
/* The eight bytes that a lasting fault names, or NULL if another rank holds them. The pointer holds
   until the next repair. */
PetscErrorCode stored_locate(const Stored *stored, const Fault *fault, void **value);

static inline bool share_holds(Share share, uint64_t index) {
  return index >= share.first && index - share.first < share.count;
}

#endif
