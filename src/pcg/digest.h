/* 128-bit digests of distributed data, and the rule that a result counts once it has come twice. */
#ifndef RPCG_PCG_DIGEST_H
#define RPCG_PCG_DIGEST_H

#include "compat/petsc.h"
#include "protect/computation.h"

/* Extends this rank's digest, which starts as {0}, by more data. */
void digest_add(Digest *digest, const void *data, size_t bytes);
PetscErrorCode digest_add_vector(Digest *digest, Vec vector);
/* Turns each rank's digest into one of the whole. Collective. */
PetscErrorCode digest_combine(MPI_Comm comm, Digest *digest);

/* With a tenth of all evaluations hit, fewer than two of this many are clean once in a million. */
enum { VOTE_ROUNDS = 8 };

typedef struct {
  Digest digests[VOTE_ROUNDS];
  int count;
  bool agreed; /* the last digest equals an earlier one */
} Vote;

/* Adds a result to a vote, which starts as {0}. True if another is needed and allowed. */
bool vote_again(Vote *vote, Digest digest);

#endif
