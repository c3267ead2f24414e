/* The bookkeeping of checkpoints: which slot holds which iteration, and which are verified. The
   computation holds their contents. */
#ifndef RPCG_PROTECT_RING_H
#define RPCG_PROTECT_RING_H

#include <stdbool.h>

typedef struct {
  int slot;
  long position;
  bool verified;
  bool fresh; /* the recurrence began here, so no older fault is in it */
} Checkpoint;

typedef struct {
  Checkpoint *entries; /* oldest first; those past `count` hold the free slots */
  int count, capacity;
} Ring;

/* False when memory is short. */
bool ring_create(Ring *ring, int capacity);
void ring_destroy(Ring *ring);
/* Appends an unverified entry, in the slot freed last. The ring must not be full. */
Checkpoint *ring_push(Ring *ring, long position);
void ring_remove(Ring *ring, int index);
/* The entry to roll back to: the newest verified one, or failing that the oldest. */
int ring_base(const Ring *ring);
/* After a quiet verification at `position`, marks the entries whose faults would all have shown by
   then, and frees those that the newest of them supersedes. True if it marked any. */
bool ring_mature(Ring *ring, long position, int latency);

#endif
