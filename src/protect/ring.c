#include "protect/ring.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

bool ring_create(Ring *ring, int capacity) {
  *ring = (Ring){.entries = calloc((size_t)capacity, sizeof(Checkpoint)), .capacity = capacity};
  if (!ring->entries) return false;
  for (int slot = 0; slot < capacity; slot++) ring->entries[slot].slot = slot;
  return true;
}

void ring_destroy(Ring *ring) {
  free(ring->entries);
  *ring = (Ring){0};
}

Checkpoint *ring_push(Ring *ring, long position) {
  assert(ring->count < ring->capacity);
  Checkpoint *entry = &ring->entries[ring->count++];
  *entry = (Checkpoint){.slot = entry->slot, .position = position};
  return entry;
}

void ring_remove(Ring *ring, int index) {
  assert(0 <= index && index < ring->count);
  const Checkpoint freed = ring->entries[index];
  ring->count--;
  memmove(&ring->entries[index], &ring->entries[index + 1],
          (size_t)(ring->count - index) * sizeof freed);
  ring->entries[ring->count] = freed;
}

void ring_clear(Ring *ring) {
  ring->count = 0;
}

const Checkpoint *ring_newest(const Ring *ring) {
  assert(ring->count > 0);
  return &ring->entries[ring->count - 1];
}

int ring_base(const Ring *ring) {
  int index = ring->count - 1;
  while (index > 0 && !ring->entries[index].verified) index--;
  return index;
}

const Checkpoint *ring_base_entry(const Ring *ring) {
  assert(ring->count > 0);
  return &ring->entries[ring_base(ring)];
}

/* With a latency of D, a fault in a checkpoint's own iteration c shows by iteration c − 1 + D. */
bool ring_mark_verified(Ring *ring, long position, int latency) {
  bool marked = false;
  for (int index = 0; index < ring->count; index++) {
    Checkpoint *entry = &ring->entries[index];
    if (entry->verified || position < entry->position - 1 + latency) continue;
    entry->verified = marked = true;
  }
  while (ring_base(ring) > 0) ring_remove(ring, 0);
  return marked;
}
