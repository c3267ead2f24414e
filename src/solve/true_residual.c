/* The true residual, which no replay can check. It is evaluated until its own checks pass, and the
   data that they do not cover is audited after it. */
#include "solve/steps.h"

enum {
  /* With half of all evaluations hit, none of this many is clean once in 65,000. */
  MOST_EVALUATIONS = 16,
  /* Evaluations in a row that give NaN, or bounds far apart, before that is the system's doing. */
  PATIENCE = 4
};
/* Bounds are close if they differ by less than this part. So is a check precise, if it allows less
   than this part of the residual. */
#define CLOSE 0.01

/* A balance has failed again although the data is sound. If it does so without any fault, the
   signature cannot check this operator. A stuck bit looks the same at first. */
static PetscErrorCode try_signature(Solve *solve, Evaluation evaluation, const Residual *residual) {
  Audit *audit = &solve->run->audit;
  const System *system = solve->system;
  /* Less is allowed than before, so that a balance on the edge does not fail for ever. */
  const double part = 0.25;

  PetscFunctionBegin;
  if (balance_holds(residual->product)) {
    if (!evaluation.z || !signature_checks(&audit->preconditioner))
      PetscFunctionReturn(PETSC_SUCCESS);
    PetscCall(signature_try(&audit->preconditioner, system, system->preconditioner, evaluation.r,
                            part * residual->preconditioning.allowed, evaluation.z));
    if (audit->preconditioner.refuted && pcg_norm_needs_preconditioner(&solve->pcg))
      PetscCall(audit_seek_stuck_bit(audit, PART_PRECONDITIONER, false));
  } else if (evaluation.product != PRODUCT_ZERO && signature_checks(&audit->matrix)) {
    PetscCall(signature_try(&audit->matrix, system, residual_matrix(system, evaluation.product),
                            evaluation.x, part * residual->product.allowed, evaluation.r));
    if (audit->matrix.refuted) PetscCall(audit_seek_stuck_bit(audit, PART_MATRIX, true));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode answer_imbalance(Solve *solve, Evaluation evaluation,
                                       const Residual *residual, int *sound_scope) {
  const int scope =
      AUDIT_RHS | AUDIT_SIGNATURES |
      (balance_holds(residual->product) ? AUDIT_PRECONDITIONER : AUDIT_MATRIX | AUDIT_DERIVED);
  Repair repair;

  PetscFunctionBegin;
  if (*sound_scope == scope) {
    *sound_scope = 0;
    PetscFunctionReturn(try_signature(solve, evaluation, residual));
  }
  PetscCall(solve_repair(solve, scope, &repair));
  *sound_scope = repair == REPAIR_NEEDLESS ? scope : 0;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The stored data that an evaluation has read and its balances do not answer for. With a copy, the
   recurrence and the final residual rest on different arrays, so damage to one cannot make a wrong
   x pass. */
static int unchecked_data(const Solve *solve, Evaluation evaluation, const Residual *residual) {
  const Audit *audit = &solve->run->audit;
  const bool precise = residual->product.allowed <= CLOSE * residual->r_norm;
  int scope = AUDIT_RHS;

  if (evaluation.product != PRODUCT_ZERO) {
    if (audit->matrix.refuted) scope |= AUDIT_MATRIX | AUDIT_DERIVED;
    if (solve->system->matrix->ops->opaque ? !precise : !solve->system->copy) scope |= AUDIT_MATRIX;
  }
  if (audit->preconditioner.refuted && pcg_norm_needs_preconditioner(&solve->pcg))
    scope |= AUDIT_PRECONDITIONER;
  return scope;
}

static const Signature *if_it_checks(const Signature *signature) {
  return signature_checks(signature) ? signature : NULL;
}

/* Adds to `scope` what has to be audited afterwards. */
static PetscErrorCode evaluate(Solve *solve, Evaluation evaluation, int *scope,
                               Residual *residual) {
  Audit *audit = &solve->run->audit;
  const Pcg *pcg = &solve->pcg;
  const bool checked = audit->request.active;
  const long generation = audit->generation;
  int sound_scope = 0; /* what the last audit found sound */
  int poor = 0;

  PetscFunctionBegin;
  for (int count = 0; count < MOST_EVALUATIONS; count++) {
    if (count > 0 && evaluation.product == PRODUCT_IN_GAP) evaluation.product = PRODUCT_CALLERS;
    PetscCall(residual_evaluate(pcg, evaluation, checked ? if_it_checks(&audit->matrix) : NULL,
                                checked ? if_it_checks(&audit->preconditioner) : NULL, residual));
    PetscCall(events_faults(solve));
    if (!checked || audit_lost(audit)) PetscFunctionReturn(PETSC_SUCCESS);
    if (residual->sums_differ) continue;
    const bool finite = isfinite(residual->r_norm + residual->z_norm);
    if (!finite && ++poor >= PATIENCE) PetscFunctionReturn(PETSC_SUCCESS);
    if (!finite || !balance_holds(residual->product) || !balance_holds(residual->preconditioning)) {
      PetscCall(answer_imbalance(solve, evaluation, residual, &sound_scope));
      /* A preconditioner that changes again and again has a memory, such as a warm start. */
      if (audit->generation >= generation + PATIENCE)
        audit->preconditioner.refuted = audit->preconditioner.erratic = true;
      continue;
    }

    if (evaluation.z && signature_checks(&audit->preconditioner)) audit->preconditioner_seen = true;
    PetscCall(residual_repeat(
        pcg, evaluation, audit->matrix.refuted && evaluation.product != PRODUCT_ZERO,
        audit->preconditioner.refuted && pcg_norm_needs_preconditioner(pcg), residual));
    *scope |= unchecked_data(solve, evaluation, residual);
    if (residual->most <= (1 + CLOSE) * residual->least || ++poor >= PATIENCE)
      PetscFunctionReturn(PETSC_SUCCESS);
  }
  audit_lose(audit,
             "faults are too frequent: none of %d computations of the residual passed its "
             "checks",
             MOST_EVALUATIONS);
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* With the KSP's norm of b too, unless `b_norm` is NULL. */
static PetscErrorCode evaluate_and_audit(Solve *solve, Evaluation evaluation, Residual *residual,
                                         double *b_norm) {
  const Pcg *pcg = &solve->pcg;
  const Evaluation of_b = {PRODUCT_ZERO, evaluation.x, solve->system->b,
                           pcg_norm_needs_preconditioner(pcg) ? pcg->z : NULL};
  Audit *audit = &solve->run->audit;

  PetscFunctionBegin;
  for (int round = 0; round < VOTE_ROUNDS; round++) {
    const int64_t repairs = solve->outcome->repairs;
    const long generation = audit->generation;
    int scope = AUDIT_RHS;
    Repair repair;
    Residual b;
    PetscCall(evaluate(solve, evaluation, &scope, residual));
    if (b_norm) PetscCall(evaluate(solve, of_b, &scope, &b));
    if (b_norm) *b_norm = b.least;
    PetscCall(solve_repair(solve, scope, &repair));
    if (audit_lost(audit) ||
        (repairs == solve->outcome->repairs && generation == audit->generation))
      PetscFunctionReturn(PETSC_SUCCESS);
    if (evaluation.product == PRODUCT_IN_GAP) evaluation.product = PRODUCT_CALLERS;
  }
  audit_lose(audit, "stored data is damaged again as fast as it is repaired");
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode solve_residual_of_guess(Solve *solve, Vec x, Vec r, Vec z, Residual *residual) {
  const Caller *caller = solve->caller;
  const Evaluation evaluation = {caller->guess_is_zero ? PRODUCT_ZERO : PRODUCT_FASTEST, x, r, z};
  const bool needs_b = !caller->guess_is_zero && !solve->fixed_count;

  PetscFunctionBegin;
  solve->reference.b_norm = NAN;
  PetscCall(
      evaluate_and_audit(solve, evaluation, residual, needs_b ? &solve->reference.b_norm : NULL));
  solve->reference.generation = solve->run->audit.generation;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A preconditioner with new bits defines a new norm. If it had been lagging behind its matrix, the
   old reference could be off by any factor. */
static PetscErrorCode renew_reference(Solve *solve) {
  const Pcg *pcg = &solve->pcg;
  const Vec guess = solve->caller->guess_is_zero ? pcg->x : solve->run->guess;
  Residual residual = {0};

  PetscFunctionBegin;
  PetscCall(solve_residual_of_guess(solve, guess, pcg->work, pcg->z, &residual));
  PetscCall(convergence_take_reference(solve, residual.least));
  solve->refinement.best_norm = INFINITY;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode solve_true_residual(Solve *solve, Evaluation evaluation, Residual *residual) {
  const Audit *audit = &solve->run->audit;

  PetscFunctionBegin;
  solve->gap_is_current = false;
  PetscCall(evaluate_and_audit(solve, evaluation, residual, NULL));
  if (pcg_norm_needs_preconditioner(&solve->pcg) && !audit_lost(audit) &&
      solve->reference.generation != audit->generation)
    PetscCall(renew_reference(solve));
  PetscFunctionReturn(PETSC_SUCCESS);
}
