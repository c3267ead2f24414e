/* xxHash compiled for AVX2: over twice the speed of the library's baseline build, with the same
   result. */
#ifndef RPCG_GUARD_DIGEST_AVX2_H
#define RPCG_GUARD_DIGEST_AVX2_H

#include <stddef.h>

#include "protect/computation.h"

/* XXH3_128bits(). On x86-64, only for a processor that has AVX2. */
Digest digest_avx2(const void *data, size_t bytes);

#endif
