#include "audit/audit.h"

#include <petsc/private/petscimpl.h>
#include <stdarg.h>

#include "operator/pc_parts.h"
#include "system/row_sizes.h"

PetscErrorCode audit_reset(Audit *audit) {
  PetscFunctionBegin;
  for (Part part = 0; part < PARTS; part++) {
    guard_clear(&audit->guards[part]);
    PetscCall(signature_destroy(&audit->signatures[part]));
  }
  PetscCall(audit_end(audit));
  PetscCall(VecDestroy(&audit->rhs_copy));
  *audit = (Audit){.generation = audit->generation + 1};
  PetscFunctionReturn(PETSC_SUCCESS);
}

void audit_begin(Audit *audit) {
  audit->loss[0] = '\0';
  audit->probes = 0;
  audit->doubted = audit->matrix_mended = false;
  for (Part part = 0; part < PARTS; part++) audit->signatures[part].standing = SIGNATURE_OLD;
}

PetscErrorCode audit_end(Audit *audit) {
  PetscFunctionBegin;
  audit->request.in = audit->request.out = NULL;
  for (int i = 0; i < SPARE_VECTORS; i++) PetscCall(VecDestroy(&audit->spare[i]));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode audit_spare(Audit *audit, int index, Vec *vector) {
  PetscFunctionBegin;
  if (!audit->spare[index]) PetscCall(VecDuplicate(audit->system->b, &audit->spare[index]));
  *vector = audit->spare[index];
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode provide_work(Audit *audit) {
  PetscFunctionBegin;
  if (!audit->request.in) PetscCall(audit_spare(audit, 0, &audit->request.in));
  if (!audit->request.out) PetscCall(audit_spare(audit, 1, &audit->request.out));
  PetscFunctionReturn(PETSC_SUCCESS);
}

void audit_lose(Audit *audit, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  if (!audit_lost(audit)) vsnprintf(audit->loss, sizeof audit->loss, format, arguments);
  va_end(arguments);
}

PetscErrorCode audit_guard(Audit *audit, Part part) {
  const bool spare = audit->request.spare && (part == PART_MATRIX || part == PART_RHS);
  Regions regions = {0};

  PetscFunctionBegin;
  PetscCall(system_list_regions(audit->system, part, &regions));
  PetscCheck(guard_take(&audit->guards[part], &regions, NULL, spare), PETSC_COMM_SELF,
             PETSC_ERR_MEM, "no memory for the digests and the parity of stored data");
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode audit_count_flips(Audit *audit, Part part, double *bits) {
  Guard *guard = &audit->guards[part];
  Regions regions = {0};

  PetscFunctionBegin;
  PetscCall(system_list_regions(audit->system, part, &regions));
  *bits = guard_covers(guard, &regions) ? guard_flipped_bits(guard) : MANY_BITS;
  regions_clear(&regions);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode audit_guard_rhs(Audit *audit, bool ahead) {
  const System *system = audit->system;
  PetscObjectState facts[2];
  double bits = MANY_BITS;

  PetscFunctionBegin;
  if (!audit->request.active) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(PetscObjectGetId((PetscObject)system->b, &facts[0]));
  PetscCall(PetscObjectStateGet((PetscObject)system->b, &facts[1]));
  const Digest state = digest_of(facts, sizeof facts);
  if (!ahead && digest_equal(state, audit->rhs_state) && audit->request.between_solves &&
      system->backend.ops->region)
    PetscCall(audit_count_flips(audit, PART_RHS, &bits));
  audit->rhs_state = ahead ? state : (Digest){0};
  if (bits > FEW_BITS) PetscCall(audit_guard(audit, PART_RHS));
  if (system->backend.ops->region) PetscFunctionReturn(PETSC_SUCCESS);
  if (!audit->rhs_copy) PetscCall(VecDuplicate(system->b, &audit->rhs_copy));
  PetscCall(VecCopy(system->b, audit->rhs_copy));
  audit->rhs = (Digest){0};
  PetscCall(PASS(&system->backend, digest, system->b, &audit->rhs));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The digest shows NaN, and the difference shows a light row that the digest's sums round away. */
static PetscErrorCode check_loose_rhs(Audit *audit, double *damage) {
  const System *system = audit->system;
  double distance = 0;
  Digest now = {0};

  PetscFunctionBegin;
  if (system->backend.ops->region) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(PASS(&system->backend, digest, system->b, &now));
  PetscCall(VecAXPY(audit->rhs_copy, -1, system->b));
  PetscCall(PASS(&system->backend, largest, audit->rhs_copy, &distance));
  PetscCall(VecCopy(system->b, audit->rhs_copy));
  if (distance > 0 || !digest_equal(now, audit->rhs)) *damage = DAMAGE_LASTING;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A flip may strike the copy while it is made, and its guard would then keep the damage. */
PetscErrorCode audit_derive(Audit *audit, bool same_pattern) {
  const AuditRequest *request = &audit->request;
  Signature *signature = &audit->signatures[PART_MATRIX];
  System *system = audit->system;

  PetscFunctionBegin;
  PetscCall(provide_work(audit));
  for (int attempt = 0; attempt < 2; attempt++) {
    bool matches = true;
    if (system->wants_row_sums) PetscCall(row_sizes_take(system, signature->w, request->in));
    PetscCall(system_make_copy(system, same_pattern && attempt == 0));
    if (!request->active) PetscFunctionReturn(PETSC_SUCCESS);
    PetscCall(audit_guard(audit, PART_DERIVED));
    if (system->copy)
      PetscCall(signature_matches_copy(signature, system, request->in, request->out, &matches));
    if (matches) PetscFunctionReturn(PETSC_SUCCESS);
    PetscCall(signature_take(signature, system, system->matrix, request->in));
  }
  PetscCall(operator_destroy(&system->copy));
  PetscCall(audit_guard(audit, PART_DERIVED));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode note_variation(Audit *audit) {
  const System *system = audit->system;
  bool factor = false, cycle = false;

  PetscFunctionBegin;
  PetscCall(pc_has_parallel_factor(system->source.pc, &factor));
  if (system->preconditioner->ops->opaque)
    PetscCall(pc_has_device_cycle(system->source.pc, &cycle));
  double varies = factor || cycle;
  PetscCall(system_reduce(system, MPI_MAX, &varies, 1));
  audit->signatures[PART_PRECONDITIONER].varies = varies > 0;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A diagonal is cheaper to audit than to check, so it has a signature only if the norm needs it. */
PetscErrorCode audit_make_preconditioner(Audit *audit, Renewal renewal) {
  const AuditRequest *request = &audit->request;
  System *system = audit->system;

  PetscFunctionBegin;
  /* A refill keeps part of a copy, so that has to be sound. */
  if (request->active && system->preconditioner_copy && renewal != RENEW_FROM_NOTHING) {
    const char *name;
    double damage = guard_mend(&audit->guards[PART_PRECONDITIONER], &name);
    PetscCall(system_reduce(system, MPI_MAX, &damage, 1));
    if (damage == DAMAGE_LASTING) renewal = RENEW_FROM_NOTHING;
  }
  PetscCall(system_make_preconditioner(system, renewal));
  audit->generation++;
  if (!request->active) PetscFunctionReturn(note_variation(audit));
  Signature *signature = &audit->signatures[PART_PRECONDITIONER];
  Operator *preconditioner = system->preconditioner;
  /* PETSc sets up some of its parts only when they are first applied. */
  if (!preconditioner->ops->opaque) PetscCall(audit_guard(audit, PART_PRECONDITIONER));
  if (request->norm_needs_preconditioner || !preconditioner->ops->update_residual)
    PetscCall(signature_take(signature, system, preconditioner, request->in));
  else
    PetscCall(signature_destroy(signature));
  if (preconditioner->ops->opaque) PetscCall(audit_guard(audit, PART_PRECONDITIONER));
  PetscFunctionReturn(signature->w ? note_variation(audit) : PETSC_SUCCESS);
}

/* Whether this solve has used the preconditioner that the signature stands for. */
static bool preconditioner_is_current(const Audit *audit) {
  return audit->signatures[PART_PRECONDITIONER].standing != SIGNATURE_OLD;
}

/* PETSc's own data may have been moved or changed on purpose since the last solve. */
static PetscErrorCode may_mend_preconditioner(Audit *audit, bool *may) {
  Guard *guard = &audit->guards[PART_PRECONDITIONER];
  Regions regions = {0};

  PetscFunctionBegin;
  *may = !audit->system->preconditioner->ops->opaque;
  if (*may) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(system_list_regions(audit->system, PART_PRECONDITIONER, &regions));
  *may = guard_covers(guard, &regions) &&
         (preconditioner_is_current(audit) || guard_flipped_bits(guard) <= FEW_BITS);
  regions_clear(&regions);
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Each rank mends its own, and all learn the gravest Damage to each part. */
static PetscErrorCode mend_regions(Audit *audit, int scope, double damage[PARTS]) {
  PetscFunctionBegin;
  for (Part part = 0; part < PARTS; part++) {
    bool may = scope >> part & 1;
    const char *name = NULL;
    if (may && part == PART_PRECONDITIONER) PetscCall(may_mend_preconditioner(audit, &may));
    damage[part] = may ? guard_mend(&audit->guards[part], &name) : DAMAGE_NONE;
    if (damage[part] != DAMAGE_NONE) system_note_written(audit->system, part);
    if (name) PetscCall(PetscInfo(NULL, "rpcg found damage to %s\n", name));
  }
  if (scope & AUDIT_RHS) PetscCall(check_loose_rhs(audit, &damage[PART_RHS]));
  PetscCall(system_reduce(audit->system, MPI_MAX, damage, PARTS));

  audit->matrix_mended |= damage[PART_MATRIX] == DAMAGE_MENDED;
  const char *remedy = audit->request.spare ? "and so was the spare copy"
                                            : "too widely for the parity to mend "
                                              "(-ksp_rpcg_spare_copy keeps a whole copy)";
  if (damage[PART_MATRIX] == DAMAGE_LASTING)
    audit_lose(audit, "the entries of A were damaged during the solve, %s", remedy);
  if (damage[PART_RHS] == DAMAGE_LASTING)
    audit_lose(audit, "b was damaged during the solve, %s", remedy);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode audit_compare(Audit *audit, Part part, Comparison *comparison) {
  Vec last = NULL;

  PetscFunctionBegin;
  PetscCall(provide_work(audit));
  PetscCall(audit_spare(audit, 2, &last));
  PetscCall(signature_compare(&audit->signatures[part], audit->system, audit_operator(audit, part),
                              audit->request.in, audit->request.out, last, comparison));
  Trust *trust = &audit->system->trust[part];
  if (part == PART_PRECONDITIONER && comparison->variation > 0)
    *trust = (Trust){TRUST_NOISY, trust->asymmetry, comparison->variation};
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A spurious change is for the checks of each product to judge. */
static PetscErrorCode check_matrix(Audit *audit, int scope) {
  Comparison comparison;

  PetscFunctionBegin;
  PetscCall(audit_compare(audit, PART_MATRIX, &comparison));
  if (!comparison.changed || !audit->system->matrix->ops->opaque)
    PetscFunctionReturn(PETSC_SUCCESS);
  if (comparison.spuriously || scope & AUDIT_BEFORE_ITERATING)
    PetscFunctionReturn(audit_derive(audit, true));
  audit_lose(audit, "the operator changed during the solve, and only a matrix in one of PETSc's "
                    "sparse formats can be repaired");
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Has PETSc set it up again, from an A that is sound. `original` and `damaged` are its signature's
   digests before the damage and since. */
static PetscErrorCode rebuild_preconditioner(Audit *audit, bool in_this_solve, bool mild,
                                             Digest original, Digest damaged, Repair *repair) {
  const AuditRequest *request = &audit->request;
  const Source *source = &audit->system->source;
  Signature *signature = &audit->signatures[PART_PRECONDITIONER];
  Comparison unused;
  Mat made_from;

  PetscFunctionBegin;
  PetscCall(pc_set_up_again(source->pc, request->in, request->out));
  PetscCall(audit_make_preconditioner(audit, RENEW_FROM_NOTHING));
  if (signature->w) PetscCall(audit_compare(audit, PART_PRECONDITIONER, &unused));
  const bool restored = signature->w && digest_equal(signature->digest, original);
  *repair = restored ? REPAIR_RESTORED : REPAIR_RENEWED;

  /* The caller may have changed it on purpose, between solves or mildly, which a new set-up keeps.
     Else, new bits are trusted only if they replace the damage, and were made from the audited A.
     If A has been mended, the old bits may have been the damage. */
  PetscCall(PCGetOperators(source->pc, NULL, &made_from));
  const bool unchanged = digest_equal(signature->digest, damaged);
  if ((!in_this_solve || mild) && unchanged) *repair = REPAIR_NEEDLESS;
  const bool trusted = restored || !in_this_solve || *repair == REPAIR_NEEDLESS ||
                       (made_from == source->A && (!unchanged || audit->matrix_mended));
  if (!trusted && request->norm_needs_preconditioner)
    audit_lose(audit, "the preconditioner changed during the solve and setting it up again did not "
                      "mend it, so its norm cannot be trusted (-ksp_norm_type unpreconditioned "
                      "could)");
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* One that the caller has written or wants kept may change between solves, with no sign of that. */
static PetscErrorCode is_callers_own(const Audit *audit, bool *own) {
  const PC pc = audit->system->source.pc;
  PetscBool reuse;

  PetscFunctionBegin;
  PetscCall(PCGetReusePreconditioner(pc, &reuse));
  *own = audit->system->preconditioner->ops->opaque &&
         (reuse || HAS_TYPE(pc, PCSHELL, PCPYTHON, PCMAT));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode check_preconditioner(Audit *audit, bool beyond_parity, int *mended,
                                           Repair *repair) {
  Signature *signature = &audit->signatures[PART_PRECONDITIONER];
  const Digest original = signature->digest, unknown = {0};
  const SignatureStanding standing = signature->standing;
  Operator *preconditioner = audit->system->preconditioner;
  Comparison comparison = {0};
  double damage[PARTS];
  bool callers = false;

  PetscFunctionBegin;
  PetscCall(provide_work(audit));
  if (standing == SIGNATURE_OLD) PetscCall(is_callers_own(audit, &callers));
  if (callers)
    PetscCall(signature_take(signature, audit->system, preconditioner, audit->request.in));
  else if (signature->w)
    PetscCall(audit_compare(audit, PART_PRECONDITIONER, &comparison));
  if (callers && digest_equal(signature->digest, original))
    signature->standing = SIGNATURE_CONFIRMED;
  /* Damage to our own copy has to go even if the fixed vector does not show it. */
  if ((beyond_parity && !preconditioner->ops->opaque) || comparison.changed) {
    PetscCall(mend_regions(audit, AUDIT_MATRIX, damage));
    if (damage[PART_MATRIX] == DAMAGE_MENDED) *mended |= AUDIT_MATRIX;
    if (audit_lost(audit)) PetscFunctionReturn(PETSC_SUCCESS);
    PetscCall(rebuild_preconditioner(audit, standing != SIGNATURE_OLD, comparison.mildly, original,
                                     comparison.changed ? signature->digest : unknown, repair));
    /* New bits between solves may follow from the caller's edit of a matrix that has no guard. */
    const bool edited = *repair == REPAIR_RENEWED && standing == SIGNATURE_OLD &&
                        audit->system->matrix->ops->opaque;
    if (*repair != REPAIR_NEEDLESS && !edited) *mended |= AUDIT_PRECONDITIONER;
  } else if (beyond_parity || !digest_equal(signature->digest, original)) {
    audit->generation++;
    PetscCall(audit_guard(audit, PART_PRECONDITIONER));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode derive_again(Audit *audit, int *mended) {
  double damage[PARTS];

  PetscFunctionBegin;
  PetscCall(mend_regions(audit, AUDIT_MATRIX, damage));
  *mended |= AUDIT_DERIVED | (damage[PART_MATRIX] == DAMAGE_MENDED ? AUDIT_MATRIX : 0);
  if (audit_lost(audit)) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(audit_derive(audit, false));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static bool needs_signature(int scope, int part, const Operator *B) {
  return scope & part && !(scope & AUDIT_GUARDS_ONLY) &&
         (scope & AUDIT_SIGNATURES || B->ops->opaque);
}

PetscErrorCode audit_repair(Audit *audit, int scope, Repair *repair, int *mended) {
  const System *system = audit->system;
  double damage[PARTS];

  PetscFunctionBegin;
  *repair = audit_lost(audit) ? REPAIR_IMPOSSIBLE : REPAIR_NEEDLESS;
  *mended = 0;
  if (!audit->request.active || audit_lost(audit)) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(mend_regions(audit, scope, damage));
  for (Part part = 0; part < PARTS; part++) *mended |= (damage[part] == DAMAGE_MENDED) << part;

  if (!audit_lost(audit) && damage[PART_DERIVED] == DAMAGE_LASTING)
    PetscCall(derive_again(audit, mended));
  if (!audit_lost(audit) && needs_signature(scope, AUDIT_MATRIX, system->matrix))
    PetscCall(check_matrix(audit, scope));
  const bool beyond_parity = damage[PART_PRECONDITIONER] == DAMAGE_LASTING;
  if (!audit_lost(audit) &&
      (beyond_parity || needs_signature(scope, AUDIT_PRECONDITIONER, system->preconditioner)))
    PetscCall(check_preconditioner(audit, beyond_parity, mended, repair));

  if (audit_lost(audit))
    *repair = REPAIR_IMPOSSIBLE;
  else if (*mended && *repair == REPAIR_NEEDLESS)
    *repair = REPAIR_RESTORED;
  PetscFunctionReturn(PETSC_SUCCESS);
}
