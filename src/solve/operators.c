/* What a solve asks about its operators when a check has failed. */
#include "detect/builtin.h"
#include "solve/steps.h"

/* Looks for a stuck bit. Only one that sticks in most applications can make a wrong x pass, whereas
   one that sticks in a tenth of them can make a solve fail. */
enum { LOOKS_WITHOUT_CAUSE = 1, LOOKS_AFTER_TROUBLE = 4, LOOKS_AFTER_FAILURE = 32 };
/* Examinations of a noisy operator, any of which may explain an alarm. */
enum { MOST_EXAMINATIONS = 3 };
/* Of the first product's largest entry: a balance that confirms a signature. */
#define CONFIRMING 1e-11
/* Once ‖r‖ has been within this many roundings, its part in a null space that A may have without
   saying so can outgrow the rest. */
#define NEAR_THE_FLOOR 1e4

PetscErrorCode solve_examine_product(Solve *solve, Evaluation evaluation, Balance balance,
                                     Finding *finding) {
  Audit *audit = &solve->run->audit;
  Application product = {residual_matrix(solve->system, evaluation.product), evaluation.x, NULL,
                         balance};

  PetscFunctionBegin;
  PetscCall(audit_spare(audit, SPARE_FOR_PRODUCT, &product.y));
  PetscCall(VecWAXPY(product.y, -1, evaluation.r, solve->system->b));
  PetscCall(examine_product(audit, &product, finding));
  solve->examined = (Examined){finding->sound && finding->wide, solve->outcome->executed};
  PetscFunctionReturn(PETSC_SUCCESS);
}

bool solve_has_just_examined(const Solve *solve, bool wide) {
  return solve->examined.at == solve->outcome->executed && (solve->examined.wide || !wide);
}

static bool awaits_first_product(const Solve *solve) {
  const Audit *audit = &solve->run->audit;
  return solve->outcome->executed == 0 && audit->request.active &&
         operator_may_be_noisy(solve->system->matrix) &&
         audit->signatures[PART_MATRIX].standing == SIGNATURE_NEW &&
         solve->system->trust[PART_MATRIX].state != TRUST_NOISY;
}

PetscErrorCode solve_before_first_product(Solve *solve) {
  Vec p;

  PetscFunctionBegin;
  if (!awaits_first_product(solve)) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(audit_spare(&solve->run->audit, SPARE_FOR_SOLVE, &p));
  PetscCall(VecCopy(solve->pcg.p, p));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode solve_after_first_product(Solve *solve) {
  Audit *audit = &solve->run->audit;
  Signature *signature = &audit->signatures[PART_MATRIX];
  const Digest before = signature->digest;
  double defect, size;
  Vec p, in;

  PetscFunctionBegin;
  if (!awaits_first_product(solve)) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(audit_spare(audit, SPARE_FOR_SOLVE, &p));
  PetscCall(signature_defect(signature, solve->system, p, solve->pcg.q, &defect));
  PetscCall(system_largest_entry(solve->system, solve->pcg.q, &size));
  if (!(defect <= CONFIRMING * size)) {
    PetscCall(audit_spare(audit, SPARE_FOR_PRODUCT, &in));
    PetscCall(signature_take(signature, solve->system, solve->system->matrix, in));
  }
  if (!digest_equal(signature->digest, before)) PetscFunctionReturn(audit_derive(audit, true));
  signature->standing = SIGNATURE_CONFIRMED;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The gap holds a product with x, whose balance costs no other. */
static PetscErrorCode examine_gap(Solve *solve) {
  const Pcg *pcg = &solve->pcg;
  const System *system = solve->system;
  Audit *audit = &solve->run->audit;
  Signature *signature = &audit->signatures[PART_MATRIX];
  Balance balance = {0};
  Finding finding;
  Vec r, y;

  PetscFunctionBegin;
  PetscCall(audit_spare(audit, SPARE_FOR_SOLVE, &r));
  PetscCall(audit_spare(audit, SPARE_FOR_PRODUCT, &y));
  if (!audit->request.active) PetscCall(signature_take(signature, system, system->matrix, r));
  PetscCall(VecWAXPY(r, 1, pcg->r, pcg->work));
  PetscCall(VecWAXPY(y, -1, r, system->b));
  PetscCall(signature_defect(signature, system, pcg->x, y, &balance.defect));
  PetscCall(check_scale(pcg, &balance.scale));
  if (!isfinite(balance.defect + balance.scale)) PetscFunctionReturn(PETSC_SUCCESS);
  /* The gap is a finer test of noise than the balance is. */
  if (!examine_balance(audit, PART_MATRIX, balance) || operator_may_be_noisy(system->matrix))
    PetscCall(solve_examine_product(solve, (Evaluation){PRODUCT_CALLERS, pcg->x, r, NULL}, balance,
                                    &finding));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The projected preconditioner is symmetric only on residuals without a part in the null space. */
static PetscErrorCode examine_null_space(Solve *solve) {
  Trust *trust = &solve->system->trust[PART_PRECONDITIONER];
  const Vec r = solve->pcg.r;
  double sums[RESIDUAL_SUMS];
  Vec part;

  PetscFunctionBegin;
  if (!solve->null_space) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(audit_spare(&solve->run->audit, SPARE_FOR_SOLVE, &part));
  PetscCall(VecCopy(r, part));
  PetscCall(MatNullSpaceRemove(solve->null_space, part));
  PetscCall(VecAXPY(part, -1, r));
  PetscCall(PASS(&solve->system->backend, sums, r, part, sums));
  PetscCall(system_reduce(solve->system, MPI_SUM, sums, RESIDUAL_SUMS));
  trust->asymmetry = fmax(trust->asymmetry, sqrt(sums[SUM_ZZ] / sums[SUM_RR]));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode examine_operators(Solve *solve) {
  System *system = solve->system;
  Trust *trust = &system->trust[PART_PRECONDITIONER];
  const bool active = solve->run->audit.request.active, first = solve->outcome->tally.alarms == 0;

  PetscFunctionBegin;
  /* Without signatures, nothing has shown that M⁻¹ is symmetric. */
  if (!active || solve->pcg.least_r < NEAR_THE_FLOOR * UNIT_ROUNDOFF * solve->pcg.scale)
    trust->asymmetry = 1;
  PetscCall(examine_null_space(solve));
  if (operator_may_be_noisy(system->matrix) || (active && first)) PetscCall(examine_gap(solve));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Whether an examination was inconclusive or found noise, so that another may find more. */
static bool may_find_more(const Solve *solve, int examinations) {
  return examinations < MOST_EXAMINATIONS && operator_may_be_noisy(solve->system->matrix) &&
         (solve->run->audit.doubted || solve->system->trust[PART_MATRIX].state != TRUST_EXACT);
}

PetscErrorCode solve_explain_alarm(Solve *solve, bool *explained) {
  RpcgState *state = verification_gap(solve);
  int examinations = 0;

  PetscFunctionBegin;
  *explained = false;
  if (!state) PetscFunctionReturn(PETSC_SUCCESS);
  /* KSPCG would not have applied M⁻¹ to its last residual. */
  PCFailedReason failure;
  PetscCall(pc_local_failure(solve->caller->pc, &failure));
  bool needs_z = !(failure && solve_reason(solve) > 0 && solve_lacks_only_z(solve));
  PetscCall(solve_agree(solve, &needs_z));
  if (!needs_z) {
    PetscCall(PCSetFailedReason(solve->caller->pc, PC_NOERROR));
    PetscFunctionReturn(solve_state_is_true(solve, explained));
  }
  do {
    const RpcgState before = *state;
    PetscCall(examine_operators(solve));
    detector_take_trust(&solve->pcg, state);
    bool same = !(state->rounding_scale > before.rounding_scale ||
                  state->asymmetry > before.asymmetry),
         alarm;
    PetscCall(solve_agree(solve, &same));
    if (same) continue;
    PetscCall(detector_verify_again(&solve->detector, state, &alarm));
    PetscCall(events_verification(&solve->events, &solve->detector, alarm));
    *explained = !alarm;
    PetscCall(solve_agree(solve, explained));
  } while (!*explained && may_find_more(solve, ++examinations));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode solve_state_is_true(Solve *solve, bool *is_true) {
  PetscFunctionBegin;
  PetscCall(verification_need_gap(solve));
  RpcgState *state = verification_gap(solve);
  for (int look = 0; look < 2 || may_find_more(solve, look - 1); look++) {
    if (look) PetscCall(examine_operators(solve));
    detector_take_trust(&solve->pcg, state);
    *is_true = scaled_gap(state) <= GAP_ROUNDING_LIMIT;
    PetscCall(solve_agree(solve, is_true));
    if (*is_true) break;
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode solve_bits_repeat(Solve *solve, bool *repeat) {
  Audit *audit = &solve->run->audit;
  const Pcg *pcg = &solve->pcg;

  PetscFunctionBegin;
  /* On a device, a product with a transpose adds up its terms in any order. */
  *repeat = !(solve->caller->transposed && solve->system->backend.ops->remote);
  for (Part part = 0; part <= PART_PRECONDITIONER && *repeat; part += PART_PRECONDITIONER) {
    Operator *B = audit_operator(audit, part);
    const Signature *signature = &audit->signatures[part];
    *repeat = !signature->varies;
    if (*repeat && B->ops->opaque && signature->w)
      PetscCall(signature_repeats(signature, solve->system, B, pcg->work, pcg->z, repeat));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A bit of the sign or the exponent that sticks can make an operator look like another, which is
   linear. The iterations then cross its range and raise alarms, unless it moves a row far out. */
static PetscErrorCode count_looks(Solve *solve, Part part, bool failed, int *looks) {
  Audit *audit = &solve->run->audit;
  const TrustState state = solve->system->trust[part].state;
  const bool troubled = solve_is_troubled(solve) || audit->doubted;
  bool outliers = false;

  PetscFunctionBegin;
  *looks = failed && troubled ? LOOKS_AFTER_FAILURE : 0;
  if (!failed && troubled && state != TRUST_EXACT)
    *looks = solve->outcome->tally.alarms > 0 || audit->doubted ? LOOKS_AFTER_TROUBLE
                                                                : LOOKS_WITHOUT_CAUSE;
  if (*looks || audit->screened[part] || state == TRUST_NOISY ||
      (part == PART_PRECONDITIONER && state == TRUST_EXACT))
    PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(examine_for_outliers(audit, part, &outliers));
  audit->screened[part] = true;
  if (outliers || (failed && solve->outcome->executed >= LONG_SOLVE)) *looks = LOOKS_WITHOUT_CAUSE;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode solve_seek_stuck_bit(Solve *solve, bool failed) {
  Audit *audit = &solve->run->audit;

  PetscFunctionBegin;
  for (Part part = 0; part <= PART_PRECONDITIONER; part += PART_PRECONDITIONER) {
    const Operator *B = audit_operator(audit, part);
    int looks = 0, bit = -1;
    if (audit->request.active && operator_may_be_noisy(B) &&
        (part == PART_MATRIX || pcg_norm_needs_preconditioner(&solve->pcg)))
      PetscCall(count_looks(solve, part, failed, &looks));
    if (looks) PetscCall(examine_for_stuck_bit(audit, part, looks, &bit));
    /* The final residual has allowed for a bit of the mantissa. */
    if (bit < (failed ? 0 : MANTISSA_BITS)) continue;
    audit->screened[part] = false;
    audit->loss[0] = '\0'; /* this is the better cause */
    audit_lose(audit, "bit %d of the %s's output is stuck", bit,
               part == PART_MATRIX ? "operator" : "preconditioner");
    break;
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}
