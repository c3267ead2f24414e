/* The state of a preconditioned conjugate gradient solve, and one iteration of it. */
#ifndef RPCG_PCG_PCG_H
#define RPCG_PCG_PCG_H

#include "kernels/kernels.h"
#include "pcg/probe.h"
#include "pcg/system.h"

/* Each rank has its own copy. Every field has eight bytes, so there is no padding to digest. */
typedef struct {
  PetscInt64 iteration;
  PetscInt64 steps;  /* iterations since the recurrence began */
  PetscInt64 reason; /* a KSPConvergedReason: this rank wants to stop unless it is 0 */
  double rho, rho_old, curvature, alpha, beta; /* ρ = rᵀz; curvature = pᵀAp */
  double norm;                                 /* of the residual, in the KSP's norm */
} Scalars;

typedef struct {
  System *system;
  const Probe *probe; /* optional */
  KSPNormType norm_type;
  Vec x, r, p; /* with `scalars` and `scale`, the state. All vectors are borrowed. */
  Scalars scalars;
  double scale; /* the largest Measures.scale since the recurrence began */
  Vec q;        /* A times the direction before p, after an iteration */
  Vec z, work;  /* hold nothing between calls */
  int64_t executed;
} Pcg;

/* Runs one iteration, unless some rank wants to stop: then no rank does, and `done` is false. A
   breakdown leaves x as it was and sets the reason. Two reductions. Collective. */
PetscErrorCode pcg_iterate(Pcg *pcg, bool *done);
/* Begins the recurrence from x, with r = b − Ax and p = M⁻¹r in place and `sums` taken of them. */
void pcg_begin(Pcg *pcg, const double sums[RESIDUAL_SUMS]);
double pcg_norm(const Pcg *pcg, const double sums[RESIDUAL_SUMS]);
static inline bool pcg_norm_needs_preconditioner(const Pcg *pcg) {
  return pcg->norm_type == KSP_NORM_PRECONDITIONED || pcg->norm_type == KSP_NORM_NATURAL;
}
/* This rank's rᵀz, rᵀr and zᵀz. */
PetscErrorCode pcg_local_sums(const Pcg *pcg, Vec r, Vec z, double sums[RESIDUAL_SUMS]);
/* Shows a vector to the probe, if there is one. */
PetscErrorCode pcg_show(const Pcg *pcg, Site site, Vec vector);

#endif
