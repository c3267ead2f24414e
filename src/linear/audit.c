#include "linear/audit.h"

#include <petsc/private/petscimpl.h>
#include <string.h>

#include "kernels/memory.h"

typedef PetscErrorCode (*Sign)(Audit *audit, Digest *digest);

static PetscErrorCode sign_with(const Audit *audit, Operator *signer, Digest *digest) {
  PetscFunctionBegin;
  PetscCall(vector_fill_fixed(audit->request.in));
  PetscCall(operator_apply(signer, audit->request.in, audit->request.out));
  *digest = (Digest){0};
  PetscCall(digest_add_vector(digest, audit->request.out));
  PetscCall(digest_combine(audit->system->comm, digest));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode sign_operator(Audit *audit, Digest *digest) {
  return sign_with(audit, audit->system->matrix, digest);
}

/* A preconditioner that copies PETSc's data copies it again. */
static PetscErrorCode sign_preconditioner(Audit *audit, Digest *digest) {
  Operator *preconditioner = audit->system->preconditioner;
  bool done;

  PetscFunctionBegin;
  if (preconditioner->ops->refill) {
    PetscCall(preconditioner->ops->refill(preconditioner, &audit->system->source, &done));
    PetscCall(system_digest(audit->system, PART_PRECONDITIONER, &audit->entries));
  }
  PetscCall(sign_with(audit, preconditioner, digest));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Signs until the result is `expected`, if that is given, or has come twice. */
static PetscErrorCode sign_surely(Audit *audit, Sign sign, const Digest *expected,
                                  Signature *signature) {
  Vote vote = {0};

  PetscFunctionBegin;
  do {
    PetscCall(sign(audit, &signature->digest));
    signature->known = expected && digest_equal(signature->digest, *expected);
  } while (!signature->known && vote_again(&vote, signature->digest));
  signature->known = signature->known || vote.agreed;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static bool differs(Signature now, Signature then) {
  return now.known && then.known && !digest_equal(now.digest, then.digest);
}

/* Copies the regions of A and b to the spare, or those in `scope` back from it. */
static PetscErrorCode exchange_spare(Audit *audit, int scope, bool back) {
  Regions regions[2] = {{0}};

  PetscFunctionBegin;
  for (Part part = PART_MATRIX; part <= PART_RHS; part++)
    PetscCall(system_list_regions(audit->system, part, &regions[part]));
  if (!audit->spare)
    PetscCall(
        memory_allocate(regions_bytes(&regions[0]) + regions_bytes(&regions[1]), &audit->spare));
  char *spare = audit->spare;
  for (Part part = PART_MATRIX; part <= PART_RHS; part++) {
    for (size_t i = 0; i < regions[part].count; spare += regions[part].items[i++].bytes) {
      const Region *region = &regions[part].items[i];
      if (scope >> part & 1)
        memcpy(back ? region->address : spare, back ? spare : region->address, region->bytes);
    }
    regions_clear(&regions[part]);
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* As for new values in the same pattern, which keeps all that the caller has configured. */
static PetscErrorCode rebuild_preconditioner(const Audit *audit) {
  const PC pc = audit->system->source.pc;
  Mat matrix;
  PetscBool has_block, reuse;

  PetscFunctionBegin;
  PetscCall(PCGetOperators(pc, NULL, &matrix));
  PetscCall(PetscObjectStateIncrease((PetscObject)matrix));
  PetscCall(MatHasOperation(matrix, MATOP_GET_DIAGONAL_BLOCK, &has_block));
  if (has_block) PetscCall(MatGetDiagonalBlock(matrix, &matrix)); /* block Jacobi looks at this */
  if (has_block) PetscCall(PetscObjectStateIncrease((PetscObject)matrix));
  PetscCall(PCGetReusePreconditioner(pc, &reuse));
  PetscCall(PCSetReusePreconditioner(pc, PETSC_FALSE));
  PetscCall(PCSetUp(pc));
  PetscCall(PCSetUpOnBlocks(pc));
  /* Blocks learn only when they are applied that they may not be reused. */
  PetscCall(vector_fill_fixed(audit->request.in));
  PetscCall(system_precondition(audit->system, audit->request.in, audit->request.out));
  PetscCall(PCSetReusePreconditioner(pc, reuse));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode digest_origin(const System *system, Digest *origin) {
  const PC pc = system->source.pc;
  PetscObjectId id;
  PCType type;

  PetscFunctionBegin;
  PetscCall(PetscObjectGetId((PetscObject)pc, &id));
  PetscCall(PCGetType(pc, &type));
  const int64_t facts[] = {id, system->generation, system->source.transposed};
  *origin = (Digest){0};
  digest_add(origin, facts, sizeof facts);
  digest_add(origin, type, strlen(type));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A preconditioner that waits between solves can be damaged there, and would sign its own damage.
   The caller may also have changed it on purpose, which a new set-up keeps. */
static PetscErrorCode sign_against_last_solve(Audit *audit, Signature last, Signature *now) {
  PetscFunctionBegin;
  PetscCall(sign_surely(audit, sign_preconditioner, last.known ? &last.digest : NULL, now));
  if (!differs(*now, last)) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(rebuild_preconditioner(audit));
  PetscCall(sign_surely(audit, sign_preconditioner, &last.digest, now));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode audit_begin(Audit *audit, System *system, AuditRequest request) {
  Signature last = audit->preconditioner;
  Digest origin = {0};

  PetscFunctionBegin;
  PetscCall(digest_origin(system, &origin));
  last.known = last.known && digest_equal(origin, audit->origin);
  audit_end(audit);
  *audit = (Audit){.system = system, .request = request, .origin = origin};
  if (!request.active) PetscFunctionReturn(PETSC_SUCCESS);

  PetscCall(system_digest(system, PART_RHS, &audit->rhs));
  if (request.spare) PetscCall(exchange_spare(audit, AUDIT_ALL, false));
  if (!system->matrix->ops->row_sums)
    PetscCall(sign_surely(audit, sign_operator, NULL, &audit->matrix));
  if (request.norm_needs_preconditioner) {
    PetscCall(sign_against_last_solve(audit, last, &audit->preconditioner));
  } else {
    /* The answer does not rest on it, so a flip in this signature costs a restart at worst. */
    PetscCall(sign_preconditioner(audit, &audit->preconditioner.digest));
    audit->preconditioner.known = true;
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

Digest audit_identity(const Audit *audit) {
  const Digest parts[] = {audit->origin, audit->matrix.digest, audit->preconditioner.digest};
  Digest identity = {0};
  digest_add(&identity, parts, sizeof parts);
  return identity;
}

void audit_end(Audit *audit) {
  memory_free(audit->spare);
  audit->spare = NULL;
}

/* Which of the arrays in `scope` differ from their digests on some rank. */
static PetscErrorCode find_damage(const Audit *audit, const System *system, int scope,
                                  int *damaged) {
  const Digest expected[PARTS] = {system->values, audit->rhs, audit->entries, system->derived};

  PetscFunctionBegin;
  *damaged = 0;
  for (Part part = 0; part < PARTS; part++) {
    Digest now;
    if (!(scope >> part & 1)) continue;
    PetscCall(system_digest(system, part, &now));
    if (!digest_equal(now, expected[part])) *damaged |= 1 << part;
  }
  PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, damaged, 1, MPI_INT, MPI_BOR, system->comm));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode repair_arrays(Audit *audit, System *system, int scope, int *mended) {
  PetscFunctionBegin;
  PetscCall(find_damage(audit, system, scope & ~AUDIT_PRECONDITIONER, mended));
  int lost = *mended & (AUDIT_MATRIX | AUDIT_RHS);
  if (lost && audit->spare) {
    PetscCall(exchange_spare(audit, lost, true));
    PetscCall(find_damage(audit, system, lost, &lost));
  }
  if (lost & AUDIT_MATRIX)
    audit->loss = "the values of A were damaged during the solve, and no sound copy exists "
                  "(-ksp_rpcg_spare_copy keeps one)";
  else if (lost)
    audit->loss = "b was damaged during the solve, and no sound copy exists "
                  "(-ksp_rpcg_spare_copy keeps one)";
  else if (*mended & AUDIT_DERIVED)
    PetscCall(system_derive(system));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode repair_preconditioner(Audit *audit, Repair *repair) {
  const System *system = audit->system;
  const Signature original = audit->preconditioner;
  Signature damaged, rebuilt;

  PetscFunctionBegin;
  if (system->preconditioner->ops->refill) {
    int differing;
    PetscCall(find_damage(audit, system, AUDIT_PRECONDITIONER, &differing));
    if (!differing) PetscFunctionReturn(PETSC_SUCCESS);
    *repair = REPAIR_RESTORED; /* by the signing */
  }
  PetscCall(sign_surely(audit, sign_preconditioner, &original.digest, &damaged));
  if (!differs(damaged, original)) PetscFunctionReturn(PETSC_SUCCESS);

  /* A rebuild reads A, which must be sound for it. */
  int mended;
  PetscCall(repair_arrays(audit, audit->system, AUDIT_MATRIX, &mended));
  if (audit->loss) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(rebuild_preconditioner(audit));
  PetscCall(sign_surely(audit, sign_preconditioner, &original.digest, &rebuilt));
  *repair = rebuilt.known && !differs(rebuilt, original) ? REPAIR_RESTORED : REPAIR_RENEWED;
  audit->preconditioner = rebuilt;
  /* New bits are trusted only if they replace the damage, and were made from the audited A. */
  Mat source;
  PetscCall(PCGetOperators(system->source.pc, NULL, &source));
  const bool trusted =
      *repair == REPAIR_RESTORED ||
      (source == system->source.A && (!rebuilt.known || differs(rebuilt, damaged)));
  if (!trusted && audit->request.norm_needs_preconditioner)
    audit->loss = "the preconditioner changed during the solve and setting it up again did not "
                  "mend it, so its norm cannot be trusted (the unpreconditioned norm could)";
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode audit_repair(Audit *audit, int scope, Repair *repair, int *mended) {
  PetscFunctionBegin;
  *repair = REPAIR_NEEDLESS;
  *mended = 0;
  if (audit->request.active && !audit->loss)
    PetscCall(repair_arrays(audit, audit->system, scope, mended));
  if (!audit->loss && scope & AUDIT_MATRIX && audit->matrix.known) {
    Signature now;
    PetscCall(sign_surely(audit, sign_operator, &audit->matrix.digest, &now));
    if (differs(now, audit->matrix))
      audit->loss = "the operator changed during the solve, and only an AIJ matrix can be repaired";
  }
  if (!audit->loss && scope & AUDIT_PRECONDITIONER && audit->preconditioner.known) {
    PetscCall(repair_preconditioner(audit, repair));
    if (*repair != REPAIR_NEEDLESS) *mended |= AUDIT_PRECONDITIONER;
  }
  if (audit->loss)
    *repair = REPAIR_IMPOSSIBLE;
  else if (*mended && *repair == REPAIR_NEEDLESS)
    *repair = REPAIR_RESTORED;
  PetscFunctionReturn(PETSC_SUCCESS);
}
