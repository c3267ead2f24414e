/* A chain of products with packed matrices, each of which multiplies the result of the one before.

   The products advance together: a window of one is taken as soon as the windows that it reads of
   the one before are complete. Unless the bandwidth is large, it then finds them in cache, and so
   too its matrix if an earlier product had the same. The order changes no bit of the result. */
#ifndef RPCG_PACKED_CHAIN_H
#define RPCG_PACKED_CHAIN_H

#include "kernels/kernels.h"
#include "packed/packed.h"

enum { CHAIN_MAX_PASSES = 8 };

/* out ← combination(matrix·p), where p is the last pass's `out`, or else the chain's input. */
typedef struct {
  Packed *matrix; /* packed with slack; NULL for the identity */
  /* If its α is 0, out ← matrix·p. Its vectors are complete before the chain starts, or are results
     of earlier passes that only square matrices have followed. */
  Combination combination;
  double *out; /* no other pass writes it, and no earlier one reads it */
} Pass;

typedef struct {
  const double *input;
  size_t rows; /* of the input */
  int count;
  Pass passes[CHAIN_MAX_PASSES];
} Chain;

static inline void chain_append(Chain *chain, Packed *matrix, Combination combination,
                                double *out) {
  chain->passes[chain->count++] = (Pass){matrix, combination, out};
}

/* The bytes of work space for a chain whose vectors have at most `rows` entries on this rank. */
size_t chain_work_bytes(size_t rows);
/* Collective. */
PetscErrorCode chain_run(const Chain *chain, unsigned char *work);
/* Likewise, for matrices and vectors on a device, whose passes run one after the other. */
PetscErrorCode chain_run_on_device(const Chain *chain);

#endif
