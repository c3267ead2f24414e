/* Chen's invariants, scaled so that the recurrences conserve their defects. A fault makes a step in
   one of them that is still there at the end of the segment. */
#include "detect/builtin.h"

enum { GAP, CONJUGACY, PROJECTION, TESTS };

/* The thresholds of conjugacy and projection follow the system's own rounding level, within bounds,
   since faults that pass unseen would teach them too. */
#define MARGIN_OVER_LEVEL 30.0
#define TIGHTEST_THRESHOLD 3e-11
/* With a null space: still far below the defect of a flipped exponent, which is about 1. */
#define LOOSEST_THRESHOLD 1e-3

typedef struct {
  double alpha_min;    /* 0 before the first step */
  double level[TESTS]; /* the largest values that passed */
  bool has_level;
} Memory;

static PetscErrorCode step(const RpcgState *state, void *memory) {
  Memory *own = memory;
  if (own->alpha_min == 0 || fabs(state->alpha) < own->alpha_min)
    own->alpha_min = fabs(state->alpha);
  return PETSC_SUCCESS;
}

static double tuned_threshold(const Memory *own, int test) {
  if (!own->has_level) return ORTHOGONALITY_ROUNDING_LIMIT;
  return fmin(fmax(MARGIN_OVER_LEVEL * own->level[test], TIGHTEST_THRESHOLD),
              ORTHOGONALITY_ROUNDING_LIMIT);
}

/* Rounding leaves about u·S of r in A's null space, where no step removes it. The orthogonality
   defects grow with that part's share of r, whose norm is near that of the step αq. */
static PetscErrorCode null_space_defect(const RpcgState *state, double *expected) {
  MatNullSpace null_space;

  PetscFunctionBegin;
  PetscCall(MatGetNullSpace(state->A, &null_space));
  const double share = defect(UNIT_ROUNDOFF * state->rounding_scale, state->alpha * state->q_norm);
  *expected = null_space ? fmin(share, LOOSEST_THRESHOLD) : 0;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode verify(const RpcgState *state, void *memory, PetscReal threshold,
                             PetscReal values[], PetscReal thresholds[]) {
  Memory *own = memory;
  const bool stepped = state->steps > 0 && state->rho != 0;
  double expected = 0;

  PetscFunctionBegin;
  if (stepped) PetscCall(null_space_defect(state, &expected));
  values[GAP] = scaled_gap(state);
  values[CONJUGACY] = stepped ? own->alpha_min * defect(state->p_dot_q, state->rho_old) : 0;
  values[PROJECTION] = stepped ? defect(state->r_dot_p - state->rho, state->rho) : 0;
  thresholds[GAP] = GAP_THRESHOLD;
  for (int test = CONJUGACY; test < TESTS; test++) {
    thresholds[test] = threshold > 0 ? threshold : fmax(tuned_threshold(own, test), expected);
    if (values[test] <= thresholds[test]) own->level[test] = fmax(own->level[test], values[test]);
  }
  own->has_level = own->has_level || stepped;
  PetscFunctionReturn(PETSC_SUCCESS);
}

const RpcgDetector detector_scaled = {.name = "scaled",
                                      .tests = {{"gap", GAP_ROUNDING_LIMIT},
                                                {"conjugacy", ORTHOGONALITY_ROUNDING_LIMIT},
                                                {"projection", ORTHOGONALITY_ROUNDING_LIMIT}},
                                      .needs = RPCG_NEEDS_ROUNDING_SCALE,
                                      .memory_size = sizeof(Memory),
                                      .step = step,
                                      .verify = verify,
                                      .recall = 0.99,
                                      .latency = 2,
                                      .detected_share = 0.66};
