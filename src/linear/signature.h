/* An operator's signature is w = Bᵀu, for the fixed vector u. Any later y = Bv must then give
   uᵀy = wᵀv to rounding, which checks the application and B's stored data for two dot products. Its
   bits also tell whether an operator has changed whose data is out of reach. All is collective, and
   `in` and `out` are work vectors. */
#ifndef RPCG_LINEAR_SIGNATURE_H
#define RPCG_LINEAR_SIGNATURE_H

#include "linear/system.h"

/* Starts as {0}. */
typedef struct {
  Vec w;          /* NULL until it is taken */
  Digest digest;  /* of w */
  double largest; /* of its entries */
  bool voted;     /* two applications gave these bits */
  bool erratic;   /* no two did, so they tell nothing */
  bool refuted;   /* without any fault, uᵀy ≠ wᵀv: B is inexact, variable or not symmetric */
} Signature;

/* With one application. It stays refuted if it was. */
PetscErrorCode signature_take(Signature *signature, const System *system, Operator *B, Vec in);
PetscErrorCode signature_destroy(Signature *signature);

typedef struct {
  bool changed;
  int bit; /* if every entry that changed did so in this bit alone; else -1 */
} Comparison;

/* Applies B until the signature comes again or another result has come twice, and keeps that. */
PetscErrorCode signature_compare(Signature *signature, const System *system, Operator *B, Vec in,
                                 Vec out, Comparison *comparison);
/* Whether the system's copy of A gives A's signature in every row, to rounding. */
PetscErrorCode signature_matches_copy(const Signature *signature, const System *system, Vec in,
                                      Vec out, bool *matches);
/* Refutes the signature if |uᵀBv − wᵀv| is finite and above `allowed`, many times in a row. */
PetscErrorCode signature_try(Signature *signature, const System *system, Operator *B, Vec v,
                             double allowed, Vec out);
/* Looks for a bit of the sign or the exponent that is stuck in B's output in two of so many
   `looks`; -1 if there is none. */
PetscErrorCode signature_find_stuck_bit(const Signature *signature, const System *system,
                                        Operator *B, int looks, Vec in, Vec out, int *bit);
/* Whether a few rows of B's output, and no others, fail to scale with its input, as where a bit of
   their mantissa is stuck. */
PetscErrorCode signature_has_unscaled_rows(const Signature *signature, const System *system,
                                           Operator *B, Vec in, Vec out, bool *found);

static inline bool signature_checks(const Signature *signature) {
  return signature->w && !signature->refuted;
}

#endif
