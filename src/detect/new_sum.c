/* Checksums that are updated beside the vectors, after New-Sum (Tao et al., HPDC 2016). Each vector
   v has a number [v], which follows its updates and equals cᵀv unless something was struck:

     [q] = (Ac − dc)ᵀp + d[p]    [x] ← [x] + α[p]    [r] ← [r] − α[q]    [p] ← (M⁻¹c)ᵀr + β[p]

   The term in d hands an error in p on to q and r, where it lasts, so the comparison can wait for a
   verification. p and q are compared too, since a huge error there can make α vanish, and is then
   not handed on. All of this is linear, so each rank carries its own part until then.
   docs/detectors.md says where this departs from the paper. */
#include "detect/builtin.h"
#include "detect/weights.h"

enum { X, R, P, Q, TESTS };

/* Without faults the values stay near or below 1e-15 on real matrices. */
#define NEW_SUM_THRESHOLD 1e-14
#define NEW_SUM_ROUNDING_LIMIT 1e-9

/* A checksum's size is that of all the terms that have gone into it. */
typedef struct {
  Checksum carried[TESTS];
  Checksum next_q; /* no step leaves its own p behind */
  double d;
  PetscInt64 stepped; /* since the last verification, so that there is a q */
} Memory;

static Checksum plus(Checksum a, double factor, Checksum b) {
  return (Checksum){a.sum + factor * b.sum, a.size + fabs(factor) * b.size};
}

/* Leaves 0 for q, which is no part of the state. */
static PetscErrorCode sum_state(const RpcgState *state, Checksum sums[TESTS]) {
  const Weights *weights = state->context;

  PetscFunctionBegin;
  PetscCall(PASS(&weights->backend, checksum, weights->c, state->x, &sums[X]));
  PetscCall(PASS(&weights->backend, checksum, weights->c, state->r, &sums[R]));
  PetscCall(PASS(&weights->backend, checksum, weights->c, state->p, &sums[P]));
  sums[Q] = (Checksum){0};
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode predict_product(const RpcgState *state, Memory *own) {
  const Weights *weights = state->context;
  Checksum product, p;

  PetscFunctionBegin;
  PetscCall(PASS(&weights->backend, checksum, weights->of_A, state->p, &product));
  PetscCall(PASS(&weights->backend, checksum, weights->c, state->p, &p));
  own->next_q = plus(product, own->d, plus(own->carried[P], -1, p));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode begin(const RpcgState *state, void *memory) {
  const Weights *weights = state->context;
  Memory *own = memory;

  PetscFunctionBegin;
  PetscCall(MatMult(state->A, weights->c, weights->of_A));
  PetscCall(PCApply(state->pc, weights->c, weights->of_M));
  own->stepped = false;
  PetscCall(sum_state(state, own->carried));
  PetscCall(PASS(&weights->backend, checksum, weights->of_A, state->p, &own->next_q));
  /* With this d, the two terms of [q] round alike, and neither drowns the other. */
  double sizes[] = {own->next_q.size, own->carried[P].size};
  PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, sizes, 2, MPI_DOUBLE, MPI_SUM, comm_of(state->b)));
  own->d = defect(sizes[0], sizes[1]);
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode step(const RpcgState *state, void *memory) {
  const Weights *weights = state->context;
  Memory *own = memory;
  Checksum z;

  PetscFunctionBegin;
  own->carried[X] = plus(own->carried[X], state->alpha, own->carried[P]);
  own->stepped = true;
  own->carried[Q] = own->next_q;
  own->carried[R] = plus(own->carried[R], -state->alpha, own->carried[Q]);
  PetscCall(PASS(&weights->backend, checksum, weights->of_M, state->r, &z));
  own->carried[P] = plus(z, state->beta, own->carried[P]);
  PetscCall(predict_product(state, own));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The checksums start afresh, or the rounding of the first r would hide every later
   error in it. */
static PetscErrorCode verify(const RpcgState *state, void *memory, PetscReal threshold,
                             PetscReal values[], PetscReal thresholds[]) {
  const Weights *weights = state->context;
  Memory *own = memory;
  Checksum fresh[TESTS], errors[TESTS];

  PetscFunctionBegin;
  PetscCall(sum_state(state, fresh));
  Checksum actual[TESTS] = {fresh[X], fresh[R], fresh[P]};
  if (own->stepped) PetscCall(PASS(&weights->backend, checksum, weights->c, state->q, &actual[Q]));
  own->stepped = false;
  for (int test = 0; test < TESTS; test++) {
    errors[test] = plus(own->carried[test], -1, actual[test]);
    own->carried[test] = fresh[test];
  }
  PetscCallMPI(
      MPI_Allreduce(MPI_IN_PLACE, errors, 2 * TESTS, MPI_DOUBLE, MPI_SUM, comm_of(state->b)));
  for (int test = 0; test < TESTS; test++) {
    values[test] = defect(errors[test].sum, errors[test].size);
    thresholds[test] = threshold > 0 ? threshold : NEW_SUM_THRESHOLD;
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

const RpcgDetector detector_new_sum = {.name = "new_sum",
                                       .tests = {[X] = {"x", NEW_SUM_ROUNDING_LIMIT},
                                                 [R] = {"r", NEW_SUM_ROUNDING_LIMIT},
                                                 [P] = {"p", NEW_SUM_ROUNDING_LIMIT},
                                                 [Q] = {"q", NEW_SUM_ROUNDING_LIMIT}},
                                       .needs = RPCG_NEEDS_NO_PRODUCT,
                                       .memory_size = sizeof(Memory),
                                       .create = weights_create,
                                       .destroy = weights_destroy,
                                       .begin = begin,
                                       .step = step,
                                       .verify = verify,
                                       .on_request = PETSC_TRUE,
                                       /* From the campaign with Jacobi in docs/results.md. */
                                       .recall = 1,
                                       .latency = 1,
                                       .detected_share = 0.66};
