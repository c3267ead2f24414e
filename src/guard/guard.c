/* A region on a device has its digests and parity there, and kernels record and check it. Only a
   stretch with damage comes to the host, where it is mended like any other. */
#include "guard/guard.h"

#include <stdlib.h>

#include "guard/parity.h"

static size_t remote_bytes_for(const Region *region, bool spare) {
  const size_t blocks = region->remote ? blocks_for(region->bytes) : 0;
  return blocks * sizeof(uint64_t) + (groups_for(blocks) + spare * blocks) * BLOCK_BYTES;
}

static RemoteGuard remote_guard(const Guard *guard, const Region *region) {
  const size_t blocks = blocks_for(region->bytes);
  char *memory = guard->remote_memory;
  for (const Region *before = guard->regions.items; before < region; before++)
    memory += remote_bytes_for(before, guard->spare);
  uint64_t *digests = (uint64_t *)(void *)memory, *parity = digests + blocks;
  return (RemoteGuard){region->address, region->bytes, digests, parity,
                       guard->spare ? (char *)(parity + groups_for(blocks) * BLOCK_WORDS) : NULL};
}

static bool make_room(Guard *guard, const Regions *regions, bool spare) {
  const Remote *remote = NULL;
  size_t blocks = 0, remote_bytes = 0;
  for (const Region *region = regions->items; region < regions->items + regions->count; region++) {
    blocks += region->remote ? 0 : blocks_for(region->bytes);
    remote_bytes += remote_bytes_for(region, spare);
    if (region->remote) remote = region->remote;
  }
  if (guard->digests && blocks == guard->blocks && remote_bytes == guard->remote_bytes &&
      spare == (guard->spare != NULL))
    return true;
  guard_clear(guard);
  *guard = (Guard){.blocks = blocks, .remote = remote, .remote_bytes = remote_bytes};
  guard->digests = malloc((blocks + 1) * sizeof(uint64_t));
  guard->parity = malloc(groups_for(blocks) * BLOCK_BYTES + 1);
  if (spare) guard->spare = malloc(blocks * BLOCK_BYTES + 1);
  if (remote && remote->allocate(remote_bytes, &guard->remote_memory)) return false;
  return guard->digests && guard->parity && (guard->spare || !spare);
}

bool guard_take(Guard *guard, Regions *regions, const void *const *sources, bool spare) {
  bool taken = !regions->incomplete && make_room(guard, regions, spare);
  regions_clear(&guard->regions);
  guard->regions = *regions;
  guard->mended = (Region){0};
  *regions = (Regions){0};
  if (taken) parity_record(guard, sources);
  for (size_t i = 0; i < guard->regions.count && taken; i++) {
    const Region *region = &guard->regions.items[i];
    if (region->remote)
      taken = !region->remote->record(remote_guard(guard, region), sources ? sources[i] : NULL);
  }
  if (!taken) guard_clear(guard);
  return taken;
}

void guard_clear(Guard *guard) {
  regions_clear(&guard->regions);
  free(guard->digests);
  free(guard->parity);
  free(guard->spare);
  if (guard->remote) guard->remote->release(guard->remote_memory);
  *guard = (Guard){0};
}

bool guard_covers(const Guard *guard, const Regions *regions) {
  if (!guard->digests || regions->count != guard->regions.count) return false;
  for (size_t i = 0; i < regions->count; i++) {
    const Region *own = &guard->regions.items[i], *other = &regions->items[i];
    if (own->address != other->address || own->bytes != other->bytes) return false;
  }
  return true;
}

/* ---- Damage on a device ---- */

/* The host's copy of one stretch, with a guard of its own. Starts as {0}. */
typedef struct {
  const Region *origin;
  RemoteGuard there;
  size_t next; /* the block of the origin that follows it */
  Region region;
  Guard guard;
  char *memory; /* of all that */
  bool failed;
} Mirror;

static void transfer(Mirror *mirror, bool outward, void *here, void *there, size_t bytes) {
  const Remote *remote = mirror->origin->remote;
  mirror->failed |= remote->copy(outward ? there : here, outward ? here : there, bytes) != 0;
}

static void transfer_record(Mirror *mirror, bool outward) {
  const Guard *guard = &mirror->guard;
  transfer(mirror, outward, guard->digests, mirror->there.digests,
           guard->blocks * sizeof(uint64_t));
  transfer(mirror, outward, guard->parity, mirror->there.parity,
           groups_for(guard->blocks) * BLOCK_BYTES);
}

static void fetch_stretch(Mirror *mirror, RemoteGuard whole, size_t first) {
  enum { STRETCH_BYTES = STRETCH * BLOCK_BYTES };
  const size_t offset = first * BLOCK_BYTES, rest = whole.bytes - offset;
  const size_t bytes = rest < STRETCH_BYTES ? rest : STRETCH_BYTES, blocks = blocks_for(bytes);

  if (!mirror->memory) mirror->memory = malloc(2 * STRETCH_BYTES + 3 * BLOCK_BYTES);
  mirror->failed |= !mirror->memory;
  if (mirror->failed) return;
  uint64_t *words = (uint64_t *)(void *)(mirror->memory + 2 * STRETCH_BYTES);
  mirror->next = first + STRETCH;
  mirror->there = (RemoteGuard){whole.data + offset, bytes, whole.digests + first,
                                whole.parity + group_of(first) * BLOCK_WORDS, NULL};
  mirror->region =
      (Region){mirror->memory, bytes, mirror->origin->name, mirror->origin->content, NULL};
  mirror->guard = (Guard){.regions = {&mirror->region, 1, false},
                          .blocks = blocks,
                          .digests = words,
                          .parity = words + STRETCH,
                          .spare = whole.spare ? mirror->memory + STRETCH_BYTES : NULL,
                          .is_mirror = true};
  transfer(mirror, false, mirror->memory, mirror->there.data, bytes);
  transfer_record(mirror, false);
  if (whole.spare) transfer(mirror, false, mirror->guard.spare, whole.spare + offset, bytes);
}

/* Moves on to the next stretch whose digests do not match. False if none is left, or on failure. */
static bool next_damage(const Guard *guard, Mirror *mirror) {
  if (!guard->remote) return false;
  if (!mirror->origin) mirror->origin = guard->regions.items;
  for (; mirror->origin < guard->regions.items + guard->regions.count; mirror->origin++) {
    const size_t blocks = mirror->origin->remote ? blocks_for(mirror->origin->bytes) : 0;
    size_t block = blocks;
    const RemoteGuard whole = remote_guard(guard, mirror->origin);
    if (mirror->next < blocks)
      mirror->failed |= guard->remote->find_damage(whole, mirror->next, &block) != 0;
    if (block < blocks) fetch_stretch(mirror, whole, block - block % STRETCH);
    if (block < blocks || mirror->failed) return !mirror->failed;
    mirror->next = 0;
  }
  return false;
}

static char *address_there(const Mirror *mirror, const void *here) {
  return mirror->there.data + ((const char *)here - mirror->memory);
}

Damage guard_mend(Guard *guard, const char **name) {
  Damage damage = parity_mend(guard, name);
  Mirror mirror = {0};

  while (damage != DAMAGE_LASTING && next_damage(guard, &mirror)) {
    const Damage found = parity_mend(&mirror.guard, name);
    if (found) transfer(&mirror, true, mirror.memory, mirror.there.data, mirror.there.bytes);
    transfer_record(&mirror, true);
    if (found > damage) damage = found;
  }
  free(mirror.memory);
  return mirror.failed ? DAMAGE_LASTING : damage;
}

Flip guard_find_flip(Guard *guard) {
  const Flip many = {.bits = MANY_BITS};
  Flip flip = parity_find_flip(guard);
  Mirror mirror = {0};

  while (flip.bits != MANY_BITS && next_damage(guard, &mirror)) {
    const Flip found = parity_find_flip(&mirror.guard);
    transfer_record(&mirror, true);
    if (!found.bits) continue;
    flip = flip.bits || !found.region ? many
                                      : (Flip){found.bits, mirror.origin,
                                               address_there(&mirror, found.address), found.mask};
  }
  free(mirror.memory);
  return mirror.failed ? many : flip;
}
