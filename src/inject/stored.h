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

/* A target's indices: `layers` such arrays, one after the other. */
typedef struct {
  Share share;
  uint64_t layers;
} Extent;

typedef struct {
  const System *system;
  const Checkpoints *checkpoints;
  Share rows, nonzeros, preconditioner, indices; /* the last three only if faults involve them */
} Stored;

/* Both are collective. */
PetscErrorCode share_of(MPI_Comm comm, uint64_t count, Share *share);
PetscErrorCode stored_begin(Stored *stored, const System *system, const Checkpoints *checkpoints,
                            const FaultSettings *settings);
/* Of a lasting target; empty if its data is out of reach. */
Extent stored_extent(const Stored *stored, Target target);
/* Eight bytes, in any memory. */
typedef struct {
  void *address;
  const Remote *remote;
} Word;

/* The word that a lasting fault names, at NULL if another rank holds it. The address holds until
   the next repair. */
PetscErrorCode stored_locate(const Stored *stored, const Fault *fault, Word *value);

static inline bool share_holds(Share share, uint64_t index) {
  return index >= share.first && index - share.first < share.count;
}

#endif
