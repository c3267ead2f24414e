/* The digests and the parity of guard/blocks.h. A warp takes a run of blocks of one group, so that
   it adds to the group's parity once for all of them. Integers add up alike in any order. */

/* The i-th block of a thread's run. */
INLINE size_t block_of_run(size_t thread, size_t i) {
  const size_t warp = thread / WARP;
  return warp / 2 * 2 * RUN_BLOCKS + warp % 2 + 2 * i;
}

/* Bytes past the end read as zeros. Both host and device put the lowest byte first. */
INLINE uint64_t word_at(const void *data, size_t bytes, size_t word) {
  if (word < bytes / sizeof(uint64_t)) return ((const uint64_t *)data)[word];
  return 2 * word < bytes / sizeof(uint32_t) ? ((const uint32_t *)data)[2 * word] : 0;
}

INLINE void put_word(void *data, size_t bytes, size_t word, uint64_t bits) {
  if (word < bytes / sizeof(uint64_t))
    ((uint64_t *)data)[word] = bits;
  else if (2 * word < bytes / sizeof(uint32_t))
    ((uint32_t *)data)[2 * word] = (uint32_t)bits;
}

/* One thread's parts of the digests of its run. The parity starts as zeros. */
INLINE void read_run(const GuardArguments *a, bool records, size_t thread, unsigned t,
                     uint64_t shared[RUN_BLOCKS][THREADS]) {
  const RemoteGuard *guard = &a->guard;
  const size_t first = block_of_run(thread, 0);
  uint64_t digests[RUN_BLOCKS] = {0};
  ROLLED for (size_t place = t % WARP; place < BLOCK_WORDS; place += WARP) {
    const size_t at = first * BLOCK_WORDS + place;
    uint64_t words[RUN_BLOCKS], parity = 0;
    for (int i = 0; i < RUN_BLOCKS; i++)
      words[i] = word_at(a->source, guard->bytes, at + 2 * i * BLOCK_WORDS);
    for (int i = 0; i < RUN_BLOCKS; i++) {
      digests[i] += word_digest(words[i], place);
      parity ^= words[i];
      if (records && a->source != guard->data)
        put_word(guard->data, guard->bytes, at + 2 * i * BLOCK_WORDS, words[i]);
    }
    if (records && parity)
      atomic_xor(&guard->parity[group_of(first) * BLOCK_WORDS + place], parity);
  }
  for (int i = 0; i < RUN_BLOCKS; i++) shared[i][t] = digests[i];
}

/* Unless it records, `found` rises to how far the first damaged block lies from the end. */
INLINE void digest_blocks(const GuardArguments *a, bool records, double found[THREADS]) {
  SHARED uint64_t shared[RUN_BLOCKS][THREADS];
  const size_t blocks = blocks_for(a->guard.bytes);
  for (size_t start = FIRST(0); start < guard_threads(a->guard.bytes); start += STRIDE) {
    EACH_LANE(t) read_run(a, records, start + t, t, shared);
    EACH_LANE(t) {
      const size_t i = t % WARP, block = block_of_run(start + t, i);
      if (i >= RUN_BLOCKS || block >= blocks) continue;
      uint64_t digest = 0;
      for (size_t lane = 0; lane < WARP; lane++) digest += shared[i][t - i + lane];
      if (records)
        a->guard.digests[block] = digest;
      else if (block >= a->first && digest != a->guard.digests[block])
        found[t] = fmax(found[t], (double)(blocks - block));
    }
  }
}

KERNEL(record, GuardArguments) {
  digest_blocks(&a, true, NULL);
}

KERNEL(find_damage, GuardArguments) {
  SHARED double found[1][THREADS];
  EACH_LANE(t) found[0][t] = 0;
  digest_blocks(&a, false, found[0]);
  reduce(found, SUMS_find_damage, parts);
}
