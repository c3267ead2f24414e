#include "multigrid/coarse.h"

#include "operator/pc_parts.h"

/* Of a right-hand side: far above any that conjugate gradients can square, and it leaves a factor
   of 1e37 for the solver's own sums. */
static const double LARGEST_ENTRY = 0x1p900;
/* A cycle moves dozens of vectors, so it can afford to check the bytes of one, and these at least.
   A larger factor is checked only every few cycles. */
enum { LEAST_ALLOWANCE = 1 << 16 };

PetscErrorCode coarse_take(Coarse *coarse, KSP solver, Vec b, Vec x, size_t fine_rows) {
  PetscFunctionBegin;
  PetscCall(PetscObjectReference((PetscObject)solver));
  PetscCall(PetscObjectReference((PetscObject)b));
  PetscCall(PetscObjectReference((PetscObject)x));
  PetscCall(coarse_release(coarse));
  *coarse = (Coarse){.solver = solver, .b = b, .x = x};
  coarse->allowance = PetscMax(fine_rows * sizeof(double), (size_t)LEAST_ALLOWANCE);
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Mends the factor if it is the recorded one. Otherwise it records it, if `may_record`. */
static PetscErrorCode tend_factor(Coarse *coarse, bool may_record, bool *recorded) {
  Regions regions = {0};
  Digest states = {0};
  const char *name = NULL;
  PC pc = NULL;
  PetscFunctionBegin;
  PetscCall(KSPGetPC(coarse->solver, &pc));
  PetscCall(pc_list_regions(pc, &regions, &states));
  *recorded = digest_equal(states, coarse->states) && guard_covers(&coarse->guard, &regions);
  if (*recorded && guard_mend(&coarse->guard, &name) != DAMAGE_NONE)
    PetscCall(PetscInfo(NULL, "rpcg found damage to the factor of the coarsest level\n"));
  if (!*recorded && may_record) {
    PetscCheck(guard_take(&coarse->guard, &regions, NULL, false), PETSC_COMM_SELF, PETSC_ERR_MEM,
               "no memory for the digests and the parity of a coarse factor");
    coarse->states = states;
  }
  regions_clear(&regions);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode coarse_solve(Coarse *coarse, const BackendOps *ops, size_t rows, const double *b,
                            double *x) {
  Entries rhs = ENTRIES(ops, "w", coarse->b), solution = ENTRIES(ops, "m", coarse->x);
  bool sound = true, recorded = true;
  PetscFunctionBegin;
  if (coarse->inverse)
    PetscFunctionReturn(
        device_matrix_run(coarse->inverse, PRODUCT_WHOLE, (Combination){0}, b, x, NULL));
  coarse->credit += coarse->allowance;
  if (coarse->credit >= regions_bytes(&coarse->guard.regions)) {
    coarse->credit = 0;
    PetscCall(tend_factor(coarse, false, &recorded));
  }
  PetscCall(entries_open(&rhs));
  PetscCall(remote_copy(ops->remote, rhs.of[0], b, rows * sizeof *b));
  for (size_t i = 0; i < rows; i++) sound &= isless(fabs(rhs.of[0][i]), LARGEST_ENTRY);
  for (size_t i = 0; i < rows && !sound; i++) rhs.of[0][i] = 0;
  PetscCall(entries_close(&rhs));
  PetscCall(VecZeroEntries(coarse->x)); /* a DM may have told the solver that it has a guess */
  PetscCall(KSPSolve(coarse->solver, coarse->b, coarse->x));
  PetscCall(entries_open(&solution));
  for (size_t i = 0; i < rows && !sound; i++) solution.of[0][i] = NAN;
  PetscCall(remote_copy(ops->remote, x, solution.of[0], rows * sizeof *x));
  PetscCall(entries_close(&solution));
  if (!recorded) PetscCall(tend_factor(coarse, true, &recorded)); /* the solve may have made it */
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode coarse_release(Coarse *coarse) {
  PetscFunctionBegin;
  guard_clear(&coarse->guard);
  PetscCall(device_matrix_destroy(&coarse->inverse));
  PetscCall(VecDestroy(&coarse->b));
  PetscCall(VecDestroy(&coarse->x));
  PetscCall(KSPDestroy(&coarse->solver));
  PetscFunctionReturn(PETSC_SUCCESS);
}
