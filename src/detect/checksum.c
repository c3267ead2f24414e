/* A checksum of every product, after Huang and Abraham, IEEE Trans. Comput. 1984: with w = Ac for
   fixed weights c, q = Ap must give cᵀq = wᵀp. */
#include "detect/builtin.h"
#include "detect/weights.h"

/* Without faults the value stays below 1e-15 on real matrices. */
#define CHECKSUM_THRESHOLD 1e-14
#define CHECKSUM_ROUNDING_LIMIT 1e-10

typedef struct {
  Checksum of_input; /* wᵀp, for the next product: no step leaves its own p behind */
  double largest;    /* defect since the last verification */
} Memory;

static PetscErrorCode begin(const RpcgState *state, void *memory) {
  const Weights *weights = state->context;
  Memory *own = memory;

  PetscFunctionBegin;
  own->largest = 0;
  PetscCall(MatMult(state->A, weights->c, weights->of_A));
  PetscCall(PASS(&weights->backend, checksum, weights->of_A, state->p, &own->of_input));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode step(const RpcgState *state, void *memory) {
  const Weights *weights = state->context;
  Memory *own = memory;
  Checksum of_output = {0};

  PetscFunctionBegin;
  PetscCall(PASS(&weights->backend, checksum, weights->c, state->q, &of_output));
  double both[] = {of_output.sum - own->of_input.sum, of_output.size + own->of_input.size};
  PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, both, 2, MPI_DOUBLE, MPI_SUM, comm_of(state->q)));
  own->largest = worse(own->largest, defect(both[0], both[1]));
  PetscCall(PASS(&weights->backend, checksum, weights->of_A, state->p, &own->of_input));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode verify(PETSC_UNUSED const RpcgState *state, void *memory, PetscReal threshold,
                             PetscReal values[], PetscReal thresholds[]) {
  Memory *own = memory;
  values[0] = own->largest;
  thresholds[0] = threshold > 0 ? threshold : CHECKSUM_THRESHOLD;
  own->largest = 0;
  return PETSC_SUCCESS;
}

const RpcgDetector detector_checksum = {.name = "checksum",
                                        .tests = {{"product", CHECKSUM_ROUNDING_LIMIT}},
                                        .needs = RPCG_NEEDS_NO_PRODUCT,
                                        .memory_size = sizeof(Memory),
                                        .create = weights_create,
                                        .destroy = weights_destroy,
                                        .begin = begin,
                                        .step = step,
                                        .verify = verify,
                                        /* From the campaign with Jacobi in docs/results.md. */
                                        .recall = 0.98,
                                        .latency = 2,
                                        .detected_share = 0.14};
