/* A system whose sums of squares would under- or overflow, as with b near 1e-170, is solved for a
   power of two times b. That changes no mantissa, and the caller sees only its own units. */
#include "solve/steps.h"

/* Leaves room for 1/factor, and for a guess that is far from the solution. */
enum { MOST_EXPONENT = 1000 };

static PetscErrorCode scaled_copy(Vec vector, double factor, Vec *copy) {
  PetscFunctionBegin;
  PetscCall(VecDuplicate(vector, copy));
  PetscCall(VecAXPBY(*copy, factor, 0, vector));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode scaling_begin(Solve *solve, const Residual *residual, bool *rescaled) {
  Scaling *scaling = &solve->scaling;
  Audit *audit = &solve->run->audit;

  PetscFunctionBegin;
  *rescaled = residual->r_norm > 0 && residual->z_norm > 0 &&
              isfinite(residual->r_norm + residual->z_norm) && !audit_lost(audit);
  if (!*rescaled) PetscFunctionReturn(PETSC_SUCCESS);
  const int exponent = -(ilogb(residual->r_norm) + ilogb(residual->z_norm)) / 2;
  scaling->factor = ldexp(1, PetscClipInterval(exponent, -MOST_EXPONENT, MOST_EXPONENT));
  PetscCall(scaled_copy(solve->caller->b, scaling->factor, &scaling->b));
  PetscCall(scaled_copy(solve->caller->x, scaling->factor, &scaling->x));
  solve->system->b = scaling->b;
  solve->pcg.x = scaling->x;
  if (audit->request.active) PetscCall(audit_guard(audit, PART_RHS));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode scaling_show_x(const Solve *solve) {
  const Scaling *scaling = &solve->scaling;
  return scaling->x ? VecAXPBY(solve->caller->x, 1 / scaling->factor, 0, scaling->x)
                    : PETSC_SUCCESS;
}

PetscErrorCode scaling_end(Solve *solve) {
  PetscFunctionBegin;
  PetscCall(scaling_show_x(solve));
  solve->system->b = solve->caller->b;
  PetscCall(VecDestroy(&solve->scaling.b));
  PetscCall(VecDestroy(&solve->scaling.x));
  PetscFunctionReturn(PETSC_SUCCESS);
}
