/* A warning for solves whose test was met only because some rows are far heavier than the rest, as
   where boundary values are imposed by a penalty: ‖b‖ is then all theirs. */
#include "compat/mark.h"
#include "model/magnitudes.h"
#include "solve/steps.h"

/* By how much the residual may miss the tolerance once each row is divided by its size. */
#define SLACK 100.0

static PetscErrorCode find_gap(Solve *solve) {
  const System *system = solve->system;
  Magnitudes magnitudes = {{0}};

  PetscFunctionBegin;
  for (size_t i = 0; system->row_sums && i < system->n; i++)
    magnitudes_add(&magnitudes, rough_value(system->row_sums[i]));
  if (system->ranks > 1)
    PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, magnitudes.seen, BINADES, MPI_UNSIGNED_CHAR, MPI_BOR,
                               system->comm));
  solve->run->heavy_rows.present = magnitudes_have_gap(&magnitudes);
  solve->run->heavy_rows.generation = solve->run->audit.generation;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* ‖Wr‖ / ‖Wb‖, with W the inverse of the row sums. */
static PetscErrorCode weighted_residual(Solve *solve, double *relative) {
  const System *system = solve->system;
  double sums[2] = {0, 0};

  PetscFunctionBegin;
  if (system->row_sums) {
    PetscCall(vector_divided_squares(solve->pcg.r, system->row_sums, &sums[0]));
    PetscCall(vector_divided_squares(system->b, system->row_sums, &sums[1]));
  }
  PetscCall(system_reduce(system, MPI_SUM, sums, 2));
  *relative = sums[1] > 0 ? sqrt(sums[0] / sums[1]) : 0;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode heavy_rows_warn(Solve *solve) {
  static bool told; /* once a process, since a program may make many solvers */
  const Limits limits = solve_limits(solve);
  double relative = 0;

  PetscFunctionBegin;
  if (solve->outcome->reason <= 0 || solve->fixed_count || !settings_protect(solve->settings) ||
      solve->caller->norm_type == KSP_NORM_PRECONDITIONED)
    PetscFunctionReturn(PETSC_SUCCESS);
  if (solve->run->heavy_rows.generation != solve->run->audit.generation) PetscCall(find_gap(solve));
  if (!solve->run->heavy_rows.present || has_command_mark(solve->caller->ksp))
    PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(weighted_residual(solve, &relative));
  if (solve->outcome->cause[0] || !(relative * limits.reference > SLACK * limits.tolerance) ||
      limits.tolerance == 0)
    PetscFunctionReturn(PETSC_SUCCESS);
  outcome_set_cause(solve->outcome,
                    "the test was met only because some rows, such as those of a penalty, outweigh "
                    "the rest: with all rows scaled alike the relative residual is %.1e; "
                    "-ksp_norm_type preconditioned solves them all",
                    relative);
  if (!told) first_rank_says(solve->system->comm, "warning: %s", solve->outcome->cause);
  told = true;
  PetscFunctionReturn(PETSC_SUCCESS);
}
