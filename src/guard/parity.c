#include "guard/parity.h"

#include <string.h>

#include "guard/digest.h"

enum {
  /* Several damaged blocks of a group are told apart by trial, up to these counts. */
  MOST_BLOCKS = 16,
  MOST_WORDS = 32,
  /* A digest this near to the block's own was itself struck: chance would do that once in 1e13. */
  STRUCK_DIGEST_BITS = 4
};

typedef struct {
  size_t number;
  char *address;
  size_t bytes; /* 0 past the last block */
  const Region *region;
} Block;

static size_t blocks_in(const Region *region) {
  return region->remote ? 0 : blocks_for(region->bytes);
}

static uint64_t digest_block(const Guard *guard, const void *data, size_t bytes) {
  if (!guard->is_mirror) return digest_of(data, bytes).low;
  uint64_t words[BLOCK_WORDS] = {0}, digest = 0;
  memcpy(words, data, bytes);
  for (size_t i = 0; i < BLOCK_WORDS; i++) digest += word_digest(words[i], i);
  return digest;
}

static Block block_at(size_t number, const Region *region, size_t offset) {
  const size_t rest = region->bytes - offset;
  return (Block){number, (char *)region->address + offset, rest < BLOCK_BYTES ? rest : BLOCK_BYTES,
                 region};
}

static Block find_block(const Guard *guard, size_t number) {
  size_t first = 0;
  for (size_t i = 0; i < guard->regions.count; first += blocks_in(&guard->regions.items[i++])) {
    const Region *region = &guard->regions.items[i];
    if (number - first < blocks_in(region))
      return block_at(number, region, (number - first) * BLOCK_BYTES);
  }
  return (Block){0};
}

static Block next_block(const Guard *guard, Block block) {
  const size_t end = (size_t)(block.address - (char *)block.region->address) + block.bytes;
  if (end < block.region->bytes) return block_at(block.number + 1, block.region, end);
  return find_block(guard, block.number + 1);
}

static void add_bytes(void *restrict sum, const void *restrict data, size_t bytes) {
  for (size_t i = 0; i < bytes; i++) ((char *)sum)[i] ^= ((const char *)data)[i];
}

void parity_record(Guard *guard, const void *const *sources) {
  memset(guard->parity, 0, groups_for(guard->blocks) * BLOCK_BYTES);
  for (Block block = find_block(guard, 0); block.bytes; block = next_block(guard, block)) {
    const char *data = block.address; /* of a copy, the source, since a cell may spoil the copy */
    const char *source = sources ? sources[block.region - guard->regions.items] : NULL;
    if (source) {
      data = source + (block.address - (char *)block.region->address);
      memcpy(block.address, data, block.bytes);
    }
    guard->digests[block.number] = digest_block(guard, data, block.bytes);
    add_bytes(guard->parity + group_of(block.number) * BLOCK_WORDS, data, block.bytes);
    if (guard->spare) memcpy(guard->spare + block.number * BLOCK_BYTES, data, block.bytes);
  }
}

/* Mends the digest, if that is what was struck. */
static bool is_intact(Guard *guard, Block block) {
  const uint64_t digest = digest_block(guard, block.address, block.bytes);
  if (__builtin_popcountll(digest ^ guard->digests[block.number]) > STRUCK_DIGEST_BITS)
    return false;
  guard->digests[block.number] = digest;
  return true;
}

/* What a group's damage adds up to. */
typedef struct {
  uint64_t words[BLOCK_WORDS];
} Syndrome;

static Syndrome syndrome_of(const Guard *guard, size_t group) {
  const size_t first = group / 2 * STRETCH + group % 2;
  Syndrome syndrome;
  memcpy(syndrome.words, guard->parity + group * BLOCK_WORDS, BLOCK_BYTES);
  for (size_t number = first; number < first + STRETCH && number < guard->blocks; number += 2) {
    const Block block = find_block(guard, number);
    add_bytes(syndrome.words, block.address, block.bytes);
  }
  return syndrome;
}

static bool restores(const Guard *guard, Block block, const Syndrome *change) {
  Syndrome trial = *change;
  add_bytes(trial.words, block.address, block.bytes);
  return digest_block(guard, trial.words, block.bytes) == guard->digests[block.number];
}

/* Finds this block's part of the syndrome: one word, two words, or all of it. */
static bool find_change(const Guard *guard, Block block, const Syndrome *syndrome,
                        Syndrome *change) {
  int places[BLOCK_WORDS], count = 0;
  for (int word = 0; word < BLOCK_WORDS; word++)
    if (syndrome->words[word] && (size_t)word * sizeof(uint64_t) < block.bytes)
      places[count++] = word;
  for (int i = 0; i < count && count <= MOST_WORDS; i++) {
    for (int j = i; j >= 0; j--) {
      *change = (Syndrome){0};
      change->words[places[i]] = syndrome->words[places[i]];
      change->words[places[j]] = syndrome->words[places[j]];
      if (restores(guard, block, change)) return true;
    }
  }
  *change = (Syndrome){0};
  memcpy(change->words, syndrome->words, block.bytes);
  return restores(guard, block, change);
}

static bool mend_from_spare(const Guard *guard, Block block) {
  if (!guard->spare) return false;
  const char *copy = guard->spare + block.number * BLOCK_BYTES;
  if (digest_block(guard, copy, block.bytes) != guard->digests[block.number]) return false;
  memcpy(block.address, copy, block.bytes);
  return true;
}

/* Mends the group of a damaged block, from that block on. */
static bool mend_group(Guard *guard, Block first) {
  const size_t group = group_of(first.number);
  Block damaged[MOST_BLOCKS];
  int count = 0;
  for (size_t number = first.number; number < guard->blocks && group_of(number) == group;
       number += 2) {
    const Block block = find_block(guard, number);
    if (!block.bytes || is_intact(guard, block) || mend_from_spare(guard, block)) continue;
    if (count == MOST_BLOCKS) return false;
    damaged[count++] = block;
  }

  Syndrome syndrome = syndrome_of(guard, group), change;
  for (int i = 0; i < count; i++) {
    if (!find_change(guard, damaged[i], &syndrome, &change)) continue;
    add_bytes(damaged[i].address, change.words, damaged[i].bytes);
    add_bytes(syndrome.words, change.words, BLOCK_BYTES);
    damaged[i] = damaged[--count];
    i = -1; /* the others may yield to what is left */
  }
  /* With every block sound, the rest is damage to the parity itself. */
  if (count == 0) add_bytes(guard->parity + group * BLOCK_WORDS, syndrome.words, BLOCK_BYTES);
  return count == 0;
}

Damage parity_mend(Guard *guard, const char **name) {
  Damage damage = DAMAGE_NONE;
  guard->mended = (Region){0};
  for (Block block = find_block(guard, 0); block.bytes; block = next_block(guard, block)) {
    if (is_intact(guard, block)) continue;
    *name = block.region->name;
    if (!mend_group(guard, block)) return DAMAGE_LASTING;
    if (!damage)
      guard->mended = (Region){block.address, block.bytes, *name, block.region->content, NULL};
    damage = DAMAGE_MENDED;
  }
  return damage;
}

Flip parity_find_flip(Guard *guard) {
  const Flip many = {.bits = MANY_BITS};
  Block damaged = {0};
  for (Block block = find_block(guard, 0); block.bytes; block = next_block(guard, block)) {
    if (is_intact(guard, block)) continue;
    if (damaged.bytes) return many;
    damaged = block;
  }
  Flip flip = {0};
  if (!damaged.bytes) return flip;

  const Syndrome syndrome = syndrome_of(guard, group_of(damaged.number));
  Syndrome change;
  if (!find_change(guard, damaged, &syndrome, &change)) return many;
  for (size_t word = 0; word < BLOCK_WORDS; word++) {
    if (!change.words[word]) continue;
    if (flip.bits) return many;
    flip = (Flip){__builtin_popcountll(change.words[word]), damaged.region,
                  damaged.address + word * sizeof(uint64_t), change.words[word]};
  }
  return flip;
}
