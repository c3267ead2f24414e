/* The KSP as a solve sees it. */
#include "ksp/solver.h"

static Limits limits(KSP ksp) {
  return (Limits){ksp->rnorm0, ksp->ttol, ksp->max_it};
}

static void set_reference(KSP ksp, double reference) {
  ksp->rnorm0 = reference;
  ksp->ttol = PetscMax(ksp->rtol * reference, ksp->abstol);
}

static void move_to(KSP ksp, Place place, PetscInt64 history_length) {
  ksp->its = place.iteration;
  ksp->rnorm = place.norm;
  if (ksp->res_hist)
    ksp->res_hist_len = (size_t)PetscClipInterval(history_length, 0, (PetscInt64)ksp->res_hist_max);
}

static void rewind_to(KSP ksp, Place place) {
  move_to(ksp, place, place.entry + 1);
}

static PetscErrorCode monitor(KSP ksp, Place place) {
  PetscFunctionBegin;
  move_to(ksp, place, place.entry);
  PetscCall(KSPLogResidualHistory(ksp, place.norm));
  PetscCall(KSPMonitor(ksp, place.iteration, place.norm));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* PETSc's test communicates when it meets NaN, which one rank alone may hold. */
static PetscErrorCode test(KSP ksp, PetscInt iteration, double norm, KSPConvergedReason *reason) {
  const PetscInt current = ksp->its;

  PetscFunctionBegin;
  *reason = KSP_CONVERGED_ITERATING;
  ksp->its = iteration;
  PetscCall(
      ksp->converged(ksp, iteration, isfinite(norm) ? norm : PETSC_MAX_REAL, reason, ksp->cnvP));
  ksp->its = current;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode caller_of(KSP ksp, Caller *caller) {
  static const CallerOps ops = {limits, set_reference, rewind_to, monitor, test};

  PetscFunctionBegin;
  *caller = (Caller){.ops = &ops,
                     .ksp = ksp,
                     .pc = ksp->pc,
                     .b = ksp->vec_rhs,
                     .x = ksp->vec_sol,
                     .work = ksp->work,
                     .norm_type = ksp->normtype,
                     .guess_is_zero = ksp->guess_zero,
                     .transposed = ksp->transpose_solve,
                     .skips_test = ksp->converged == KSPConvergedSkip,
                     .wants_eigenvalues = ksp->calc_sings,
                     .history_length = (PetscInt64)ksp->res_hist_len};
  PetscCall(PCGetOperators(ksp->pc, &caller->A, NULL));
  PetscFunctionReturn(PETSC_SUCCESS);
}
