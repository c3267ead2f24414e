#include "audit/changes.h"

#include "audit/matrix_change.h"
#include "audit/pc_digest.h"
#include "operator/matrix_arrays.h"
#include "operator/pc_parts.h"

/* Whether any rank's digest differs from the one kept, which it replaces. */
static PetscErrorCode renew(const System *system, int count, Digest *const kept[],
                            const Digest now[], double differs[]) {
  for (int i = 0; i < count; i++) {
    differs[i] = !digest_equal(*kept[i], now[i]);
    *kept[i] = now[i];
  }
  return system_reduce(system, MPI_MAX, differs, count);
}

/* A copy would hide the caller's changes behind PETSc's back, so it too needs A's digests. */
static bool guards_matrix(const Audit *audit) {
  return audit->request.active || audit->system->tuned;
}

static PetscErrorCode digest_matrix(const Audit *audit, Digest *digest) {
  const Source *source = &audit->system->source;
  const bool facts[] = {source->transposed, guards_matrix(audit), audit->request.active,
                        audit->request.spare};
  *digest = digest_of(facts, sizeof facts);
  digest_add(digest, &source->backend->ops, sizeof source->backend->ops);
  return matrix_digest_state(source->A, digest);
}

static PetscErrorCode digest_sources(const Audit *audit, Digest *values, Digest *source) {
  const PC pc = audit->system->source.pc;
  PetscBool reuse;
  Mat made_from;

  PetscFunctionBegin;
  /* Blocks learn of reuse only when PETSc applies them, which the refill of a copy then does. */
  PetscCall(PCGetReusePreconditioner(pc, &reuse));
  *values = *source = digest_of(&reuse, sizeof reuse);
  pc_digest_set_up(pc, values);
  PetscCall(PCGetOperators(pc, NULL, &made_from));
  PetscCall(matrix_digest_state(made_from, source));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode digest_settings(const Audit *audit, Digest *digest) {
  const Source *source = &audit->system->source;
  PetscObjectId facts[] = {0,
                           source->transposed,
                           source->insist,
                           source->keep_double,
                           audit->system->tuned,
                           (PetscObjectId)(intptr_t)source->backend->ops,
                           audit->request.active,
                           audit->request.norm_needs_preconditioner};
  MatNullSpace null_space;

  PetscFunctionBegin;
  PetscCall(source_null_space(source, &null_space));
  if (null_space) PetscCall(PetscObjectGetId((PetscObject)null_space, &facts[0]));
  *digest = digest_of(facts, sizeof facts);
  PetscCall(pc_digest_settings(source->pc, digest));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode record_matrix(Origins *origins, Audit *audit) {
  PetscFunctionBegin;
  PetscCall(system_make_matrix(audit->system));
  if (guards_matrix(audit)) PetscCall(audit_guard(audit, PART_MATRIX));
  origins->underived = true;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode record_if_new(Origins *origins, Audit *audit, bool *is_new) {
  double differs;
  Digest now;

  PetscFunctionBegin;
  PetscCall(digest_matrix(audit, &now));
  PetscCall(renew(audit->system, 1, (Digest *[]){&origins->matrix}, &now, &differs));
  *is_new = differs != 0;
  if (*is_new) PetscCall(record_matrix(origins, audit));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode changes_record(Origins *origins, Audit *audit, bool with_rhs) {
  bool is_new;

  PetscFunctionBegin;
  PetscCall(record_if_new(origins, audit, &is_new));
  origins->in_solve = is_new && with_rhs;
  if (with_rhs) PetscCall(audit_guard_rhs(audit, true));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Compares an A whose PETSc state is unchanged with its guard. */
static PetscErrorCode look_behind_petsc(Origins *origins, Audit *audit, Surprises *surprises) {
  Guard *guard = &audit->guards[PART_MATRIX];
  MatrixChange change;
  const char *name;

  PetscFunctionBegin;
  PetscCall(matrix_classify_change(audit->system->source.A, audit->system->matrix, guard, &change));
  if (change == CHANGE_NONE) PetscFunctionReturn(PETSC_SUCCESS);
  /* Then only PETSc's set-up of the preconditioner has run since. */
  if (origins->in_solve) {
    double bits = 0;
    PetscCall(audit_count_flips(audit, PART_MATRIX, &bits));
    PetscCall(system_reduce(audit->system, MPI_SUM, &bits, 1));
    if (bits <= FEW_BITS) change = CHANGE_FAULT;
  }
  surprises->repaired =
      audit->request.active && audit->request.between_solves && change == CHANGE_FAULT;
  surprises->edited = !surprises->repaired;
  if (surprises->edited) PetscFunctionReturn(record_matrix(origins, audit));
  (void)guard_mend(guard, &name);
  system_note_written(audit->system, PART_MATRIX);
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* An opaque operator is known only by its signature. One that is noisy need not give it again. */
static PetscErrorCode sign_opaque_matrix(Origins *origins, Audit *audit) {
  const System *system = audit->system;
  Signature *signature = &audit->signatures[PART_MATRIX];
  Comparison comparison;

  PetscFunctionBegin;
  if (origins->underived || !signature->w)
    PetscFunctionReturn(signature_take(signature, system, system->matrix, audit->request.in));
  if (!audit->request.active) PetscFunctionReturn(PETSC_SUCCESS);
  if (system->trust[PART_MATRIX].state == TRUST_NOISY) {
    PetscCall(signature_take(signature, system, system->matrix, audit->request.in));
    PetscFunctionReturn(audit_derive(audit, true));
  }
  PetscCall(audit_compare(audit, PART_MATRIX, &comparison));
  origins->underived = comparison.changed;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* What was learnt of one operator says nothing of another kind. */
static void forget_trust(Audit *audit, Part part) {
  const double noise = audit_operator(audit, part)->ops->noise;
  audit->system->trust[part] = (Trust){noise > 0 ? TRUST_NOISY : TRUST_EXACT, 0, noise};
  audit->screened[part] = false;
}

/* Makes again what is out of date, or everything if `anew`. Tells whether it has read A for that.
 */
static PetscErrorCode derive(Origins *origins, Audit *audit, bool anew, bool *read) {
  enum { DERIVATION, PATTERN, SETTINGS, VALUES, SOURCE, PATTERNS, COUNT };
  System *system = audit->system;
  const bool facts[] = {system->tuned, system->source.insist, system->wants_row_sums};
  Digest now[COUNT] = {[DERIVATION] = digest_of(facts, sizeof facts)};
  double differs[COUNT];
  Mat made_from;

  PetscFunctionBegin;
  PetscCall(PCGetOperators(system->source.pc, NULL, &made_from));
  PetscCall(matrix_digest_pattern(system->source.A, &now[PATTERN]));
  PetscCall(digest_settings(audit, &now[SETTINGS]));
  PetscCall(digest_sources(audit, &now[VALUES], &now[SOURCE]));
  now[PATTERNS] = now[PATTERN];
  PetscCall(matrix_digest_pattern(made_from, &now[PATTERNS]));
  PetscCall(renew(system, COUNT,
                  (Digest *[]){&origins->derivation, &origins->pattern, &origins->settings,
                               &origins->values, &origins->source, &origins->patterns},
                  now, differs));

  if (differs[PATTERN] != 0) forget_trust(audit, PART_MATRIX);
  if (system->wants_row_sums && system->matrix->ops->opaque)
    PetscCall(sign_opaque_matrix(origins, audit));
  const bool new_matrix = origins->underived || anew;
  if (new_matrix || differs[SETTINGS] != 0 || differs[VALUES] != 0 || differs[SOURCE] != 0) {
    /* A cycle reads A, whose changes PETSc may not know of. */
    const bool refill = differs[VALUES] != 0 || (new_matrix && differs[SOURCE] == 0);
    const bool other_kind = differs[SETTINGS] != 0 || differs[PATTERNS] != 0;
    PetscCall(audit_make_preconditioner(audit, anew || other_kind ? RENEW_FROM_NOTHING
                                               : refill           ? RENEW_VALUES
                                                                  : RENEW_NOTHING));
    if (other_kind) forget_trust(audit, PART_PRECONDITIONER);
    *read = true;
  }
  /* Second, since PETSc keeps what it finds in A's indices when it first applies a preconditioner,
     and no repair reaches that. */
  if (new_matrix || differs[DERIVATION] != 0) {
    if (audit->request.active && !system->matrix->ops->opaque)
      PetscCall(signature_take(&audit->signatures[PART_MATRIX], system, system->matrix,
                               audit->request.in));
    PetscCall(audit_derive(audit, !anew && differs[DERIVATION] == 0 && differs[PATTERN] == 0));
    *read = true;
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode bring_up_to_date(Origins *origins, Audit *audit, Surprises *surprises) {
  const AuditRequest *request = &audit->request;
  const PC pc = audit->system->source.pc;
  bool is_new, read = false;
  PetscBool reuse;

  PetscFunctionBegin;
  PetscCall(record_if_new(origins, audit, &is_new));
  const bool set_up_since = origins->underived;
  if (!is_new && guards_matrix(audit)) PetscCall(look_behind_petsc(origins, audit, surprises));
  PetscCall(PCSetUp(pc));
  PetscCall(PCSetUpOnBlocks(pc));
  PetscCall(PCGetReusePreconditioner(pc, &reuse));

  /* Whatever has read A since its last audit may hold the damage that the next one finds. */
  bool tainted = surprises->repaired && set_up_since;
  const bool opaque = audit->system->matrix->ops->opaque;
  for (int round = 0; round < MOST_RETRIES; round++) {
    Repair repair;
    int mended;
    if (tainted && !reuse) PetscCall(pc_set_up_again(pc, request->in, request->out));
    PetscCall(derive(origins, audit, tainted, &read));
    if (!read || opaque) PetscFunctionReturn(PETSC_SUCCESS);
    PetscCall(audit_repair(audit, AUDIT_MATRIX, &repair, &mended));
    if (repair != REPAIR_RESTORED) PetscFunctionReturn(PETSC_SUCCESS);
    surprises->repaired = tainted = origins->underived = true;
  }
  audit_lose(audit, "A is damaged again as fast as it is repaired");
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode changes_take_up(Origins *origins, Audit *audit, Surprises *surprises) {
  PetscFunctionBegin;
  *surprises = (Surprises){0};
  audit_begin(audit);
  PetscCall(audit_guard_rhs(audit, false));
  const PetscErrorCode error = bring_up_to_date(origins, audit, surprises);
  /* Nothing that is half made, or made from damage, may serve the next solve. */
  if (error || audit_lost(audit)) *origins = (Origins){0};
  PetscCall(error);
  origins->underived = origins->in_solve = false;
  audit->request.in = audit->request.out = NULL; /* the solve needs them from here on */
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode changes_note_own(Origins *origins, const Audit *audit) {
  PetscFunctionBegin;
  PetscCall(digest_matrix(audit, &origins->matrix));
  PetscCall(digest_sources(audit, &origins->values, &origins->source));
  PetscFunctionReturn(PETSC_SUCCESS);
}
