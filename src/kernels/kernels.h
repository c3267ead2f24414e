/* The fused passes over the local part of the vectors.

   Every sum is taken in one fixed order, whatever the addresses and whichever function takes it,
   so an iteration that is split up for the injector gives the bits of the fused one, but for
   the sign and payload of a NaN. A NULL `diagonal` stands for the identity. */
#ifndef RPCG_KERNELS_KERNELS_H
#define RPCG_KERNELS_KERNELS_H

#include <stddef.h>

enum { SUM_RZ, SUM_RR, SUM_ZZ, RESIDUAL_SUMS };

/* The map from t to α·diagonal∘(t − b) + γu + x. A NULL b, u or x stands for zeros. */
typedef struct {
  double alpha, gamma;
  const double *diagonal, *b, *u, *x;
} Combination;

double kernel_dot(size_t n, const double *a, const double *b);
/* r ← r − αq */
void kernel_residual(size_t n, double alpha, const double *q, double *r);
/* rᵀz, rᵀr and zᵀz */
void kernel_sums(size_t n, const double *r, const double *z, double sums[RESIDUAL_SUMS]);
/* The two above in one pass, with a z = diagonal∘r that is not stored. */
void kernel_residual_sums(size_t n, double alpha, const double *q, const double *diagonal,
                          double *r, double sums[RESIDUAL_SUMS]);
/* x ← x + αp, then p ← diagonal∘z + βp */
void kernel_direction(size_t n, double alpha, double beta, const double *diagonal, const double *z,
                      double *x, double *p);
/* Entries `first` to `end` − 1 of out ← combination(t). `out` may be t. */
void kernel_combine(const Combination *combination, size_t first, size_t end, const double *t,
                    double *out);

#endif
