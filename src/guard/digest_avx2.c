#if defined(__x86_64__) && !defined(__clang__)
#pragma GCC target("avx2")
#endif

#include "guard/digest_avx2.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

Digest digest_avx2(const void *data, size_t bytes) {
  const XXH128_hash_t hash = XXH3_128bits(data, bytes);
  return (Digest){hash.low64, hash.high64};
}
