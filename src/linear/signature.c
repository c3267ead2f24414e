#include "linear/signature.h"

#include "kernels/memory.h"

enum { MANTISSA_BITS = 52 };

/* A signature that was taken once may hold a small fault, which the checks since have let pass. An
   entry that moves by less than this part of itself is not held against the operator. */
#define UNSEEN_FAULT 1e-5

static PetscErrorCode sign(const System *system, Operator *B, Vec in, Vec out, Digest *digest) {
  PetscFunctionBegin;
  PetscCall(vector_fill_fixed(in));
  PetscCall(operator_apply_transpose(B, in, out));
  *digest = (Digest){0};
  PetscCall(digest_add_vector(digest, out));
  PetscCall(digest_combine(system->comm, digest));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode signature_take(Signature *signature, const System *system, Operator *B, Vec in) {
  PetscFunctionBegin;
  if (!signature->w) {
    PetscCall(VecDuplicate(in, &signature->w));
    PetscCall(memory_move_to_huge_pages(signature->w));
  }
  PetscCall(sign(system, B, in, signature->w, &signature->digest));
  PetscCall(VecNorm(signature->w, NORM_INFINITY, &signature->largest));
  signature->voted = signature->erratic = false;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode signature_destroy(Signature *signature) {
  PetscFunctionBegin;
  PetscCall(VecDestroy(&signature->w));
  *signature = (Signature){0};
  PetscFunctionReturn(PETSC_SUCCESS);
}

static uint64_t bits_of(double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static PetscErrorCode merge_bits(const System *system, uint64_t *words, int count) {
  PetscFunctionBegin;
  PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, words, count, MPI_UINT64_T, MPI_BOR, system->comm));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode describe_change(const Signature *signature, const System *system, Vec result,
                                      Comparison *comparison) {
  enum { BITS, MOVED, COUNT };
  uint64_t found[COUNT] = {0};
  const double *old, *now;

  PetscFunctionBegin;
  PetscCall(VecGetArrayRead(signature->w, &old));
  PetscCall(VecGetArrayRead(result, &now));
  for (size_t i = 0; i < system->n; i++) {
    found[BITS] |= bits_of(old[i]) ^ bits_of(now[i]);
    found[MOVED] |= !(fabs(now[i] - old[i]) <= UNSEEN_FAULT * fabs(old[i]));
  }
  PetscCall(VecRestoreArrayRead(result, &now));
  PetscCall(VecRestoreArrayRead(signature->w, &old));
  PetscCall(merge_bits(system, found, COUNT));
  comparison->changed = signature->voted || found[MOVED];
  if (__builtin_popcountll(found[BITS]) == 1) comparison->bit = __builtin_ctzll(found[BITS]);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode signature_compare(Signature *signature, const System *system, Operator *B, Vec in,
                                 Vec out, Comparison *comparison) {
  Vote vote = {0};
  Digest digest;
  bool same;

  PetscFunctionBegin;
  *comparison = (Comparison){.bit = -1};
  if (signature->erratic) PetscFunctionReturn(PETSC_SUCCESS);
  do {
    PetscCall(sign(system, B, in, out, &digest));
    same = digest_equal(digest, signature->digest);
  } while (!same && vote_again(&vote, digest));
  if (!same && vote.agreed) PetscCall(describe_change(signature, system, out, comparison));
  signature->voted = same || vote.agreed;
  signature->erratic = !signature->voted;
  signature->digest = digest;
  /* Also if it is the same, since w itself may have been struck. */
  PetscCall(VecCopy(out, signature->w));
  if (!same) PetscCall(VecNorm(signature->w, NORM_INFINITY, &signature->largest));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode signature_matches_copy(const Signature *signature, const System *system, Vec in,
                                      Vec out, bool *matches) {
  /* Of a row's sum. Sums of 10,000 terms in another order stay below it. */
  const double rounding = 1e-13, *w, *y;
  uint64_t differs = 0;

  PetscFunctionBegin;
  PetscCall(vector_fill_fixed(in));
  PetscCall(operator_apply(system->copy, in, out));
  PetscCall(VecGetArrayRead(signature->w, &w));
  PetscCall(VecGetArrayRead(out, &y));
  for (size_t i = 0; i < system->n; i++)
    differs |= !(fabs(y[i] - w[i]) <= rounding * (rough_value(system->row_sums[i]) + fabs(w[i])));
  PetscCall(VecRestoreArrayRead(out, &y));
  PetscCall(VecRestoreArrayRead(signature->w, &w));
  PetscCall(merge_bits(system, &differs, 1));
  *matches = !differs;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode measure_defect(const Signature *signature, const System *system, Vec v, Vec y,
                                     double *defect) {
  const double *w, *input, *output;
  long double sum = 0;

  PetscFunctionBegin;
  PetscCall(VecGetArrayRead(signature->w, &w));
  PetscCall(VecGetArrayRead(v, &input));
  PetscCall(VecGetArrayRead(y, &output));
  for (size_t start = 0; start < system->n; start += PIECE) {
    const size_t n = piece_at(start, system->n);
    sum += kernel_dot(n, fixed_piece(system->rank, start), output + start) -
           kernel_dot(n, w + start, input + start);
  }
  PetscCall(VecRestoreArrayRead(y, &output));
  PetscCall(VecRestoreArrayRead(v, &input));
  PetscCall(VecRestoreArrayRead(signature->w, &w));
  *defect = (double)sum;
  PetscCall(system_reduce(system, MPI_SUM, defect, 1));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode signature_try(Signature *signature, const System *system, Operator *B, Vec v,
                             double allowed, Vec out) {
  PetscFunctionBegin;
  for (int attempt = 0; attempt < VOTE_ROUNDS; attempt++) {
    double defect;
    PetscCall(operator_apply(B, v, out));
    PetscCall(measure_defect(signature, system, v, out, &defect));
    if (fabs(defect) <= allowed || !isfinite(defect)) PetscFunctionReturn(PETSC_SUCCESS);
  }
  signature->refuted = true;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The bits that this rank's entries lack, of those that have w's mantissa but not the sign and
   exponent of w times the factor. Even an inexact operator gives none such. */
static PetscErrorCode find_misscaled(const Signature *signature, size_t n, Vec scaled,
                                     double factor, uint64_t *bits) {
  const uint64_t mantissa = (UINT64_C(1) << MANTISSA_BITS) - 1;
  /* Short mantissas, as of integers or of single precision, can agree by chance. */
  const uint64_t tail = (UINT64_C(1) << MANTISSA_BITS / 2) - 1;
  const uint64_t shift = bits_of(factor) - bits_of(1);
  const double *w, *y;

  PetscFunctionBegin;
  PetscCall(VecGetArrayRead(signature->w, &w));
  PetscCall(VecGetArrayRead(scaled, &y));
  for (size_t i = 0; i < n; i++) {
    const uint64_t old = bits_of(w[i]), now = bits_of(y[i]);
    if ((old ^ now) & mantissa || !(old & tail)) continue;
    /* Either of the two may be the wrong one. */
    const uint64_t forward = (old + shift) ^ now, backward = (now - shift) ^ old;
    *bits |= __builtin_popcountll(forward) <= 1 ? forward : backward;
  }
  PetscCall(VecRestoreArrayRead(scaled, &y));
  PetscCall(VecRestoreArrayRead(signature->w, &w));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A power of two scales a linear operator's output exactly. Of three exponents that lie 85 apart,
   binary 1010101, each bit is set in one and clear in another. */
PetscErrorCode signature_find_stuck_bit(const Signature *signature, const System *system,
                                        Operator *B, int looks, Vec in, Vec out, int *bit) {
  static const double factors[] = {-0x1p85, 0x1p-85};
  uint64_t seen = 0, stuck = 0;

  PetscFunctionBegin;
  /* A transient fault shows once, and so is not enough. */
  for (int look = 0; look < looks && !stuck && (seen || look + 1 < looks); look++) {
    uint64_t bits = 0;
    for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(factors); i++) {
      PetscCall(vector_fill_fixed(in));
      PetscCall(VecScale(in, factors[i]));
      PetscCall(operator_apply_transpose(B, in, out));
      PetscCall(find_misscaled(signature, system->n, out, factors[i], &bits));
    }
    PetscCall(merge_bits(system, &bits, 1));
    stuck = seen & bits;
    seen |= bits;
  }
  *bit = stuck ? __builtin_ctzll(stuck) : -1;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode signature_has_unscaled_rows(const Signature *signature, const System *system,
                                           Operator *B, Vec in, Vec out, bool *found) {
  /* A stuck bit has the right value in both of two outputs once in four times. */
  enum { TRIALS = 8, FEW = 4 /* one row in so many */ };
  const double visible = 1e-10;
  PetscInt rows;

  PetscFunctionBegin;
  *found = false;
  PetscCall(VecGetSize(in, &rows));
  for (int trial = 0; trial < TRIALS && !*found; trial++) {
    const double factor = sqrt(trial + 1.5) * pow(-5, trial % 4 - 2), *w, *y;
    double count = 0;
    PetscCall(vector_fill_fixed(in));
    PetscCall(VecScale(in, factor));
    PetscCall(operator_apply_transpose(B, in, out));
    PetscCall(VecGetArrayRead(signature->w, &w));
    PetscCall(VecGetArrayRead(out, &y));
    for (size_t i = 0; i < system->n; i++)
      count += fabs(y[i] / factor - w[i]) > visible * signature->largest;
    PetscCall(VecRestoreArrayRead(out, &y));
    PetscCall(VecRestoreArrayRead(signature->w, &w));
    PetscCall(system_reduce(system, MPI_SUM, &count, 1));
    if (FEW * count > (double)rows) break;
    *found = count > 0;
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}
