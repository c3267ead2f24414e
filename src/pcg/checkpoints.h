/* The contents of checkpoints: x, r, p, the scalars and a caller's attachment, under a digest. */
#ifndef RPCG_PCG_CHECKPOINTS_H
#define RPCG_PCG_CHECKPOINTS_H

#include "pcg/pcg.h"

enum { CHECKPOINT_VECTORS = 3 };

/* This rank's part of a state. */
typedef struct {
  double *vectors; /* x, r and p, one after the other */
  Scalars scalars;
  double scale;
  Digest digest;
} Snapshot;

/* Starts as {0}. Memory is taken when a slot is first used, and kept across solves. */
typedef struct {
  Snapshot *slots;
  int allocated, used;
  size_t n, attachment_bytes;
} Checkpoints;

/* Starts a solve with no slot in use. */
PetscErrorCode checkpoints_begin(Checkpoints *checkpoints, size_t n, size_t attachment_bytes);
PetscErrorCode checkpoints_reset(Checkpoints *checkpoints);
/* Room for x, r and p until the solve's first save, which then finds the pages in place. */
PetscErrorCode checkpoints_lend(Checkpoints *checkpoints, double **vectors);
PetscErrorCode checkpoints_save(Checkpoints *checkpoints, int slot, const Pcg *pcg,
                                const void *attachment);
/* Whether the slot still matches its digest on every rank. Collective. */
PetscErrorCode checkpoints_check(const Checkpoints *checkpoints, int slot, const System *system,
                                 bool *intact);
PetscErrorCode checkpoints_restore(const Checkpoints *checkpoints, int slot, Pcg *pcg,
                                   void *attachment);

#endif
