/* The passes that solve for one right-hand side. */
#include <float.h>
#include <rpcg.h>

#include "cli/options/survival.h"
#include "cli/output/notes.h"
#include "cli/solve/column.h"
#include "cli/solve/totals.h"

/* A correction aims this far below what is needed, and reduces its residual by at least as much. */
static const double MARGIN = 0.25;
/* A penalty is worked off at a factor of -ksp_rtol in each pass. */
enum { MOST_PASSES = 50, MOST_STALLS = 3 };

static PetscErrorCode set_tolerances(const Refinement *refinement, const Pass *pass, PetscReal rtol,
                                     PetscInt iterations) {
  const PetscReal atol = refinement->atol > DBL_MIN
                             ? fmin(ldexp(refinement->atol, pass->shift), DBL_MAX)
                             : refinement->atol;
  return KSPSetTolerances(refinement->ksp, rtol, atol, refinement->growth, iterations);
}

PetscErrorCode column_begin(Refinement *refinement, PetscInt index, Pass *pass) {
  SolveSystem *system = &refinement->system;
  const Vec x = system->solutions.items[index];
  PetscBool guessed = PETSC_FALSE;
  PetscFunctionBeginUser;
  PetscCall(pass_destroy(pass));
  PetscCall(pass_create(system, system->rhs.items[index], pass));
  if (system->guessed) {
    PetscCall(pass_start_from(system, pass, x, refinement->divergence, &guessed));
    PetscCall(KSPSetInitialGuessNonzero(refinement->ksp, guessed));
  }
  if (system->guessed && !guessed)
    notes_add(system->notes, "the guess is passed over, since x = 0 is far better");
  if (pass->boundary && system->matrix.eliminated == ROW_KINDS)
    notes_add(
        system->notes,
        "b is mostly the boundary values of penalty or unit rows, so these are imposed first, "
        "and the tolerance applies to what remains");
  PetscCall(VecSet(x, 0));
  PetscCall(set_tolerances(refinement, pass, refinement->rtol, refinement->max_iterations));
  PetscCall(lows_begin(&refinement->lows, pass->d));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode column_end_pass(Refinement *refinement, const Pass *pass, Column *column) {
  const KSP ksp = refinement->ksp;
  Answer *answer = column->answer;
  const char *cause = "";
  PetscInt iterations;
  PetscFunctionBeginUser;
  PetscCall(KSPGetConvergedReason(ksp, &answer->reason));
  PetscCall(KSPGetIterationNumber(ksp, &iterations));
  column->before_at = answer->iterations;
  answer->written = answer->iterations += iterations;
  answer->passes++;
  if (refinement->is_rpcg) {
    PetscCall(KSPRpcgGetCause(ksp, &cause));
    PetscCall(totals_add(ksp, &refinement->totals));
  }
  PetscCall(PetscStrncpy(answer->cause, cause, sizeof answer->cause));
  column->pass = pass;
  PetscCall(VecCopy(column->x, column->before));
  PetscCall(pass_step(&refinement->system, pass, pass->d, column->step));
  PetscCall(VecAXPY(column->x, 1, column->step));
  if (answer->reason > 0 && refinement->system.matrix.rows.counts[ROW_UNIT])
    PetscCall(prepared_impose(&refinement->system.matrix, column->b, column->x));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode column_run_later_pass(Refinement *refinement, Column *column) {
  PetscFunctionBeginUser;
  PetscCall(survival_release_files(refinement->ksp));
  PetscCall(KSPSolve(refinement->ksp, refinement->later.rhs, refinement->later.d));
  PetscCall(column_end_pass(refinement, &refinement->later, column));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode column_measure(const SolveSystem *system, Column *column, PetscReal *norm) {
  const PetscReal unit = column->norm > 0 ? column->norm : 1;
  PetscFunctionBeginUser;
  PetscCall(MatResidual(system->matrix.given, column->b, column->x, column->residual));
  PetscCall(vector_norm(column->residual, norm));
  column->answer->residual = *norm / unit;
  if (system->null_space) {
    PetscCall(MatNullSpaceRemove(system->null_space, column->residual));
    PetscCall(vector_norm(column->residual, norm));
  }
  column->answer->judged = *norm / unit;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode column_correct(Refinement *refinement, Column *column, PetscReal defect,
                              PetscReal goal, PetscReal fall, bool *tried) {
  const PetscInt left = refinement->max_iterations - column->answer->iterations;
  Pass *pass = &refinement->later;
  PetscFunctionBeginUser;
  column->stalls = defect < column->least / 2 ? 0 : column->stalls + 1;
  column->least = fmin(column->least, defect);
  *tried = isfinite(defect) && left > 0 && column->stalls < MOST_STALLS &&
           column->answer->passes < MOST_PASSES;
  if (!*tried) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(pass_destroy(pass));
  PetscCall(pass_create(&refinement->system, column->residual, pass));
  const PetscReal rtol = MARGIN * (pass->norm > goal ? fmin(fall, goal / pass->norm) : fall);
  PetscCall(set_tolerances(refinement, pass, fmax(rtol, fmin(refinement->rtol, MARGIN)), left));
  PetscCall(KSPSetInitialGuessNonzero(refinement->ksp, PETSC_FALSE));
  PetscCall(lows_begin(&refinement->lows, pass->d));
  PetscCall(column_run_later_pass(refinement, column));
  /* A correction that fell short of its own tolerance may still have been enough. */
  if (column->answer->reason == KSP_DIVERGED_ITS) column->answer->reason = KSP_CONVERGED_RTOL;
  column->answer->cause[0] = '\0';
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode column_measure_null_part(const SolveSystem *system, Column *column) {
  PetscReal norm;
  PetscFunctionBeginUser;
  if (!system->null_space || column->norm == 0) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(VecCopy(column->b, column->residual));
  PetscCall(MatNullSpaceRemove(system->null_space, column->residual));
  PetscCall(VecAYPX(column->residual, -1, column->b));
  PetscCall(vector_norm(column->residual, &norm));
  column->answer->null_part = norm / column->norm;
  PetscFunctionReturn(PETSC_SUCCESS);
}
