#include "audit/signature.h"

#include "kernels/memory.h"

/* If so many applications all differ, the operator varies by itself. */
enum { MOST_APPLICATIONS = 3 };
/* Single precision can still square a number with the first exponent, and hold one with the second.
 */
enum { MOST_EXPONENT = 40, FLOAT_EXPONENT = 120 };
/* Two results are alike if they lie this much nearer to each other than to the signature. */
#define ALIKE 1e3
/* A change by less than this part of the signature's largest entry is rounding. */
#define ROUNDING 1e-13
/* One by less than this multiple leaves a norm about as it was. */
#define MILD 10.0
/* A multiple that shares neither sign nor mantissa. */
#define ANOTHER (-0.7)

/* A large b may come from a large operator, whose output must not overflow single precision. */
static PetscErrorCode choose_unit(Signature *signature, const System *system, const Operator *B) {
  double size = 1;

  PetscFunctionBegin;
  if (B->ops->opaque) PetscCall(system_largest_entry(system, system->b, &size));
  const int exponent = isnormal(size) ? ilogb(size) : 0;
  const int most = PetscClipInterval(FLOAT_EXPONENT - exponent, 0, MOST_EXPONENT);
  signature->unit = ldexp(1, PetscClipInterval(exponent, -MOST_EXPONENT, most));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode signature_apply(const Signature *signature, Operator *B, double factor, Vec in,
                               Vec out) {
  PetscFunctionBegin;
  PetscCall(PASS(B->backend, fill_fixed, in));
  PetscCall(VecScale(in, factor * signature->unit));
  PetscCall(operator_apply_transpose(B, in, out));
  PetscCall(VecScale(out, 1 / signature->unit));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode sign(const Signature *signature, const System *system, Operator *B, Vec in,
                           Vec out, Digest *digest) {
  PetscFunctionBegin;
  PetscCall(signature_apply(signature, B, 1, in, out));
  PetscCall(system_digest_vector(system, out, digest));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode take_norm(Signature *signature, const System *system, const Operator *B) {
  PetscFunctionBegin;
  if (B != system->preconditioner) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(PASS(&system->backend, dot, signature->w, signature->w, &signature->norm));
  PetscCall(system_reduce(system, MPI_SUM, &signature->norm, 1));
  signature->norm = isnormal(signature->norm) ? sqrt(signature->norm) : INFINITY;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode signature_take(Signature *signature, const System *system, Operator *B, Vec in) {
  PetscFunctionBegin;
  if (!signature->w) {
    PetscCall(VecDuplicate(in, &signature->w));
    PetscCall(memory_move_to_huge_pages(signature->w));
  }
  PetscCall(choose_unit(signature, system, B));
  PetscCall(sign(signature, system, B, in, signature->w, &signature->digest));
  signature->standing = SIGNATURE_NEW;
  PetscFunctionReturn(take_norm(signature, system, B));
}

PetscErrorCode signature_destroy(Signature *signature) {
  PetscFunctionBegin;
  PetscCall(VecDestroy(&signature->w));
  *signature = (Signature){0};
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode signature_defect(const Signature *signature, const System *system, Vec v, Vec y,
                                double *defect) {
  PetscFunctionBegin;
  PetscCall(PASS(&system->backend, balance, signature->w, v, y, defect));
  PetscCall(system_reduce(system, MPI_SUM, defect, 1));
  *defect = fabs(*defect);
  PetscFunctionReturn(PETSC_SUCCESS);
}

typedef struct {
  double distance, size; /* the largest difference in a row, and the largest entry of the first */
  bool one_bit, wide, faded;
} Difference;

static PetscErrorCode differ(const System *system, double unit, Vec one, Vec other,
                             Difference *difference) {
  enum { DISTANCE, SIZE, HIGHEST_BIT, LOWEST_BIT, SAME_ROWS, FADED_ROWS, COUNT };
  double found[COUNT] = {0};
  Entries e = ENTRIES(system->backend.ops, "rr", one, other);
  uint64_t bits = 0;

  PetscFunctionBegin;
  PetscCall(entries_open(&e));
  const double *a = e.of[0], *b = e.of[1];
  for (size_t i = 0; i < system->n; i++) {
    if (bits_of(a[i]) != bits_of(b[i]))
      found[DISTANCE] = isnan(a[i] - b[i]) ? INFINITY : fmax(found[DISTANCE], fabs(a[i] - b[i]));
    if (isfinite(a[i])) found[SIZE] = fmax(found[SIZE], fabs(a[i]));
    found[SAME_ROWS] += (a[i] == b[i]) / (double)system->n;
    found[FADED_ROWS] += (MILD * fabs(b[i]) < fabs(a[i])) / (double)system->n;
    bits |= bits_of(unit * a[i]) ^ bits_of(unit * b[i]);
  }
  PetscCall(entries_close(&e));
  found[HIGHEST_BIT] = bits ? 64 - __builtin_clzll(bits) : 0;
  found[LOWEST_BIT] = bits ? -1 - __builtin_ctzll(bits) : -64;
  PetscCall(system_reduce(system, MPI_MAX, found, COUNT));
  *difference = (Difference){found[DISTANCE], found[SIZE], found[HIGHEST_BIT] == -found[LOWEST_BIT],
                             found[SAME_ROWS]<0.5, found[FADED_ROWS]> 0.25};
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode signature_compare(Signature *signature, const System *system, Operator *B, Vec in,
                                 Vec out, Vec last, Comparison *comparison) {
  Difference change = {0}, variation = {0};
  Digest digest;

  PetscFunctionBegin;
  *comparison = (Comparison){0};
  if (signature->standing == SIGNATURE_OLD) PetscCall(choose_unit(signature, system, B));
  for (int count = 0;; count++) {
    PetscCall(sign(signature, system, B, in, out, &digest));
    if (digest_equal(digest, signature->digest)) break;
    PetscCall(differ(system, signature->unit, signature->w, out, &change));
    if (change.distance <= ROUNDING * change.size) break;
    const bool slight = change.distance <= SLIGHT_NOISE * change.size;
    const bool mild = change.wide && !change.faded && change.distance <= MILD * change.size;
    if (signature->varies && (slight || mild)) {
      signature->standing = SIGNATURE_CONFIRMED;
      PetscFunctionReturn(PETSC_SUCCESS);
    }
    if (count > 0) PetscCall(differ(system, signature->unit, last, out, &variation));
    if (count > 0 && ALIKE * variation.distance < change.distance) {
      *comparison = (Comparison){true, change.one_bit || (slight && change.wide), mild, 0};
      break;
    }
    if (count + 1 == MOST_APPLICATIONS) {
      comparison->variation = fmin(fmin(variation.distance, change.distance) / change.size, 1);
      PetscFunctionReturn(PETSC_SUCCESS);
    }
    PetscCall(VecCopy(out, last));
    /* Within a solve a change is grave, and a warm start gives any result twice in a row. */
    if (signature->standing != SIGNATURE_OLD)
      PetscCall(signature_apply(signature, B, ANOTHER / (count + 1), in, out));
  }
  /* Also if it is the same, since w itself may have been struck. */
  PetscCall(VecCopy(out, signature->w));
  signature->digest = digest;
  signature->standing = SIGNATURE_CONFIRMED;
  PetscFunctionReturn(take_norm(signature, system, B));
}

PetscErrorCode signature_repeats(const Signature *signature, const System *system, Operator *B,
                                 Vec in, Vec out, bool *repeats) {
  Retries retries = {0};
  Digest digest;

  PetscFunctionBegin;
  do {
    if (retries.count > 0)
      PetscCall(signature_apply(signature, B, ANOTHER / retries.count, in, out));
    PetscCall(sign(signature, system, B, in, out, &digest));
  } while (retries_need_another(&retries, digest) && retries.count <= MOST_APPLICATIONS);
  *repeats = retries.agreed;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode signature_matches_copy(const Signature *signature, const System *system, Vec in,
                                      Vec out, bool *matches) {
  /* Of a row's sum. Sums of 10,000 terms in another order stay below it. */
  const double rounding = 1e-13;
  double differs = 0;

  PetscFunctionBegin;
  PetscCall(signature_apply(signature, system->copy, 1, in, out));
  PetscCall(PASS(&system->backend, count_differences, signature->w, out, rounding, &differs));
  PetscCall(system_reduce(system, MPI_MAX, &differs, 1));
  *matches = differs == 0;
  PetscFunctionReturn(PETSC_SUCCESS);
}
