/* The fused passes over the local part of the vectors, and the packed products. The files
   kernels_*.inc hold their one source, which each instruction set compiles over its own
   operations on four doubles.

   Every sum is taken in one fixed order, whatever the addresses and whichever function takes it,
   so an iteration that is split up for the injector gives the bits of the fused one, but for
   the sign and payload of a NaN. A NULL `diagonal` stands for the identity. */
#ifndef RPCG_KERNELS_KERNELS_H
#define RPCG_KERNELS_KERNELS_H

#include <stddef.h>

#include "kernels/passes.h"

struct Half;
struct PackedBlock;

typedef struct {
  const char *name; /* of the instruction set */
  double (*dot)(size_t n, const double *a, const double *b);
  /* r ← r − αq */
  void (*residual)(size_t n, double alpha, const double *q, double *r);
  /* rᵀz, rᵀr and zᵀz */
  void (*sums)(size_t n, const double *r, const double *z, double sums[RESIDUAL_SUMS]);
  /* Those and zᵀq */
  void (*step_sums)(size_t n, const double *r, const double *z, const double *q,
                    double sums[STEP_SUMS]);
  /* residual() and step_sums() in one pass, with a z = diagonal∘r that is not stored. */
  void (*residual_sums)(size_t n, double alpha, const double *q, const double *diagonal, double *r,
                        double sums[STEP_SUMS]);
  /* x ← x + αp, then p ← diagonal∘z + βp */
  void (*direction)(size_t n, double alpha, double beta, const double *diagonal, const double *z,
                    double *x, double *p);
  /* Entries `first` to `end` − 1 of out ← combination(t). `out` may be t. */
  void (*combine)(const Combination *combination, size_t first, size_t end, const double *t,
                  double *out);
  /* One window's rows of q ← block·p, or of q ← q + block·p if the block adds. `q` points to the
     window's first row. Indices that lead out of bounds are clamped, or make the rows NaN. */
  void (*product)(const struct PackedBlock *block, size_t window, const double *p, double *q);
  /* Completes one window's rows of q ← half·p, after all earlier windows. It may write to later
     rows, so `q` is the whole vector. */
  void (*half_product)(const struct Half *half, size_t window, const double *p, double *q);
} Kernels;

const Kernels *kernels_portable(void);
/* NULL unless this processor has AVX2 and FMA. */
const Kernels *kernels_avx2(void);

/* The fastest that the processor can run. The sets differ in rounding. */
static inline const Kernels *kernels(void) {
  const Kernels *avx2 = kernels_avx2();
  return avx2 ? avx2 : kernels_portable();
}

#endif
