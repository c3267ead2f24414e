#include "pcg/digest.h"

#include <xxhash.h>

#include "kernels/kernels_table.h"
#include "pcg/digest_avx2.h"

static Digest hash(const void *data, size_t bytes) {
  if (kernel_table() == kernel_table_avx2()) return digest_avx2(data, bytes);
  const XXH128_hash_t result = XXH3_128bits(data, bytes);
  return (Digest){result.low64, result.high64};
}

void digest_add(Digest *digest, const void *data, size_t bytes) {
  const Digest part = hash(data, bytes);
  const uint64_t words[] = {digest->low, digest->high, part.low, part.high};
  *digest = hash(words, sizeof words);
}

PetscErrorCode digest_add_vector(Digest *digest, Vec vector) {
  const double *values;
  PetscInt n;

  PetscFunctionBegin;
  PetscCall(VecGetLocalSize(vector, &n));
  PetscCall(VecGetArrayRead(vector, &values));
  digest_add(digest, values, (size_t)n * sizeof *values);
  PetscCall(VecRestoreArrayRead(vector, &values));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode digest_combine(MPI_Comm comm, Digest *digest) {
  PetscMPIInt rank;

  PetscFunctionBegin;
  /* Without the rank, equal parts would cancel. */
  PetscCallMPI(MPI_Comm_rank(comm, &rank));
  digest_add(digest, &rank, sizeof rank);
  uint64_t words[] = {digest->low, digest->high};
  PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, words, 2, MPI_UINT64_T, MPI_BXOR, comm));
  *digest = (Digest){words[0], words[1]};
  PetscFunctionReturn(PETSC_SUCCESS);
}

bool vote_again(Vote *vote, Digest digest) {
  for (int i = 0; i < vote->count; i++)
    if (digest_equal(vote->digests[i], digest)) vote->agreed = true;
  vote->digests[vote->count++] = digest;
  return !vote->agreed && vote->count < VOTE_ROUNDS;
}
