/* What the passes over vectors compute, on the host and on a device alike. */
#ifndef RPCG_KERNELS_PASSES_H
#define RPCG_KERNELS_PASSES_H

typedef enum { ACCESS_READ = 'r', ACCESS_WRITE = 'w', ACCESS_MODIFY = 'm' } Access;

/* A step that is tested takes zᵀq too. */
enum { SUM_RZ, SUM_RR, SUM_ZZ, RESIDUAL_SUMS, SUM_ZQ = RESIDUAL_SUMS, STEP_SUMS };

enum { GAP_SQUARE, GAP_SCALE, GAP_PQ, GAP_RP, GAP_PP, GAP_QQ, GAP_BB, GAP_RR, GAP_SUMS };

/* Squares: of a residual, of its gap to the recurrence's, of b, and of |A||x| + |b|. They are taken
   with the rows as they are, and then with each divided by its sum. */
enum { OF_RESIDUAL, OF_GAP, OF_RHS, OF_SCALE, WEIGHED, WEIGHED_SUMS = 2 * WEIGHED };

/* The map from t to α·diagonal∘(t − b) + γu + x. A NULL b, u or x stands for zeros. */
typedef struct {
  double alpha, gamma;
  const double *diagonal, *b, *u, *x;
} Combination;

#endif
