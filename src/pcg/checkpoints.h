/* The contents of checkpoints: the recurrence's state and a caller's attachment, under a digest. */
#ifndef RPCG_PCG_CHECKPOINTS_H
#define RPCG_PCG_CHECKPOINTS_H

#include "pcg/pcg.h"

/* This rank's part of a state. */
typedef struct {
  double *vectors; /* one after the other */
  Scalars scalars;
  double scale;
  Digest digest;
} Snapshot;

/* Starts as {0}. Memory is taken when a slot is first used, and kept across solves. */
typedef struct {
  Snapshot *slots;
  int allocated, used;
  size_t n, vectors, attachment_bytes; /* n is the length of a vector */
} Checkpoints;

/* Starts a solve with no slot in use. */
PetscErrorCode checkpoints_begin(Checkpoints *checkpoints, const Pcg *pcg, size_t attachment_bytes);
PetscErrorCode checkpoints_reset(Checkpoints *checkpoints);
/* Room for the state's vectors until the solve's first save, which then finds the pages in place.
 */
PetscErrorCode checkpoints_lend(Checkpoints *checkpoints, double **vectors);
PetscErrorCode checkpoints_save(Checkpoints *checkpoints, int slot, const Pcg *pcg,
                                const void *attachment);
/* Whether the slot still matches its digest on every rank. Collective. */
PetscErrorCode checkpoints_check(const Checkpoints *checkpoints, int slot, const System *system,
                                 bool *intact);
PetscErrorCode checkpoints_restore(const Checkpoints *checkpoints, int slot, Pcg *pcg,
                                   void *attachment);

#endif
