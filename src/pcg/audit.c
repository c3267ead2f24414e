#include "pcg/audit.h"

#include <petsc/private/kspimpl.h>
#include <string.h>

#include "kernels/memory.h"

typedef PetscErrorCode (*Sign)(const Pcg *pcg, Digest *digest);

/* A Weyl sequence in ±[1, 2): no entry is small, and no pattern suits a particular matrix. */
static PetscErrorCode fill_fixed_vector(Vec vector) {
  PetscInt first, end;
  double *values;

  PetscFunctionBegin;
  PetscCall(VecGetOwnershipRange(vector, &first, &end));
  PetscCall(VecGetArrayWrite(vector, &values));
  for (PetscInt i = first; i < end; i++) {
    const uint32_t turn = (uint32_t)i * UINT32_C(0x9E3779B9); /* 2³² over the golden ratio */
    const double centred = (double)turn * 0x1p-31 - 1;
    values[i - first] = centred + copysign(1, centred);
  }
  PetscCall(VecRestoreArrayWrite(vector, &values));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode digest_whole(const Pcg *pcg, Vec vector, Digest *digest) {
  PetscFunctionBegin;
  *digest = (Digest){0};
  PetscCall(digest_add_vector(digest, vector));
  PetscCall(digest_combine(pcg->system->comm, digest));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode sign_operator(const Pcg *pcg, Digest *digest) {
  PetscFunctionBegin;
  PetscCall(fill_fixed_vector(pcg->work));
  PetscCall(system_multiply(pcg->system, pcg->work, pcg->z));
  PetscCall(digest_whole(pcg, pcg->z, digest));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* For Jacobi this also renews the system's diagonal. */
static PetscErrorCode sign_preconditioner(const Pcg *pcg, Digest *digest) {
  System *system = pcg->system;

  PetscFunctionBegin;
  if (system->diagonal) {
    PetscCall(system_read_diagonal(system, pcg->work));
  } else {
    PetscCall(fill_fixed_vector(pcg->work));
    PetscCall(system_precondition(system, pcg->work, pcg->z));
  }
  PetscCall(digest_whole(pcg, system->diagonal ? system->diagonal : pcg->z, digest));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Signs until the result is `expected`, if that is given, or has come twice. */
static PetscErrorCode sign_surely(const Pcg *pcg, Sign sign, const Digest *expected,
                                  Signature *signature) {
  Vote vote = {0};

  PetscFunctionBegin;
  do {
    PetscCall(sign(pcg, &signature->digest));
    signature->known = expected && digest_equal(signature->digest, *expected);
  } while (!signature->known && vote_again(&vote, signature->digest));
  signature->known = signature->known || vote.agreed;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static bool differs(Signature now, Signature then) {
  return now.known && then.known && !digest_equal(now.digest, then.digest);
}

/* Copies the values of A and b to the spare, or those in `scope` back from it. */
static PetscErrorCode exchange_spare(const Audit *audit, const System *system, int scope,
                                     bool back) {
  const double *b;
  double *spare = audit->spare;

  PetscFunctionBegin;
  PetscCall(VecGetArrayRead(system->b, &b));
  const Block parts[] = {system->blocks[0], system->blocks[1], {NULL, (double *)b, system->n}};
  for (int i = 0; i < 3; i++) {
    if (scope & (i < 2 ? AUDIT_MATRIX : AUDIT_RHS))
      PetscCall(PetscArraycpy(back ? parts[i].values : spare, back ? spare : parts[i].values,
                              parts[i].count));
    spare += parts[i].count;
  }
  PetscCall(VecRestoreArrayRead(system->b, &b));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* As for new values in the same pattern, which keeps all that the caller has configured. */
static PetscErrorCode rebuild_preconditioner(const Pcg *pcg) {
  const PC pc = pcg->system->ksp->pc;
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
  PetscCall(fill_fixed_vector(pcg->work));
  PetscCall(system_precondition(pcg->system, pcg->work, pcg->z));
  PetscCall(PCSetReusePreconditioner(pc, reuse));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode digest_origin(const System *system, Digest *origin) {
  const PC pc = system->ksp->pc;
  PetscObjectId id;
  PCType type;

  PetscFunctionBegin;
  PetscCall(PetscObjectGetId((PetscObject)pc, &id));
  PetscCall(PCGetType(pc, &type));
  const int64_t facts[] = {id, system->generation, system->ksp->transpose_solve};
  *origin = (Digest){0};
  digest_add(origin, facts, sizeof facts);
  digest_add(origin, type, strlen(type));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A preconditioner that waits between solves can be damaged there, and would sign its own damage.
   The caller may also have changed it on purpose, which a new set-up keeps. */
static PetscErrorCode sign_against_last_solve(const Pcg *pcg, Signature last, Signature *now) {
  PetscFunctionBegin;
  PetscCall(sign_surely(pcg, sign_preconditioner, last.known ? &last.digest : NULL, now));
  if (!differs(*now, last)) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(rebuild_preconditioner(pcg));
  PetscCall(sign_surely(pcg, sign_preconditioner, &last.digest, now));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode audit_begin(Audit *audit, const Pcg *pcg, bool active, bool spare) {
  System *system = pcg->system;
  Signature last = audit->preconditioner;
  Digest origin = {0};

  PetscFunctionBegin;
  PetscCall(digest_origin(system, &origin));
  last.known = last.known && digest_equal(origin, audit->origin);
  audit_end(audit);
  *audit = (Audit){.active = active, .origin = origin};
  if (!active) {
    if (system->diagonal) PetscCall(system_read_diagonal(system, pcg->work));
    PetscFunctionReturn(PETSC_SUCCESS);
  }

  PetscCall(digest_add_vector(&audit->rhs, system->b));
  if (spare) {
    const size_t count = system->blocks[0].count + system->blocks[1].count + system->n;
    PetscCall(memory_allocate((count + 1) * sizeof(double), &audit->spare));
    PetscCall(exchange_spare(audit, system, AUDIT_ALL, false));
  }
  if (!system->is_aij) PetscCall(sign_surely(pcg, sign_operator, NULL, &audit->matrix));
  if (system->fused && !system->diagonal) PetscFunctionReturn(PETSC_SUCCESS);
  if (pcg_norm_needs_preconditioner(pcg)) {
    PetscCall(sign_against_last_solve(pcg, last, &audit->preconditioner));
  } else {
    /* The answer does not rest on it, so a flip in this signature costs a restart at worst. */
    PetscCall(sign_preconditioner(pcg, &audit->preconditioner.digest));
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
  Digest rhs = {0};

  PetscFunctionBegin;
  *damaged = 0;
  if (scope & AUDIT_MATRIX && system->is_aij &&
      !digest_equal(system_digest_values(system), system->values))
    *damaged |= AUDIT_MATRIX;
  if (scope & AUDIT_DERIVED && !digest_equal(system_digest_derived(system), system->derived))
    *damaged |= AUDIT_DERIVED;
  if (scope & AUDIT_RHS) PetscCall(digest_add_vector(&rhs, system->b));
  if (scope & AUDIT_RHS && !digest_equal(rhs, audit->rhs)) *damaged |= AUDIT_RHS;
  PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, damaged, 1, MPI_INT, MPI_BOR, system->comm));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode repair_arrays(Audit *audit, System *system, int scope, int *mended) {
  PetscFunctionBegin;
  PetscCall(find_damage(audit, system, scope, mended));
  int lost = *mended & (AUDIT_MATRIX | AUDIT_RHS);
  if (lost && audit->spare) {
    PetscCall(exchange_spare(audit, system, lost, true));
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

static PetscErrorCode repair_preconditioner(Audit *audit, const Pcg *pcg, Repair *repair) {
  const System *system = pcg->system;
  const Signature original = audit->preconditioner;
  Signature damaged, rebuilt;

  PetscFunctionBegin;
  if (system->diagonal) {
    PetscCall(digest_whole(pcg, system->diagonal, &damaged.digest));
    if (digest_equal(damaged.digest, original.digest)) PetscFunctionReturn(PETSC_SUCCESS);
    *repair = REPAIR_RESTORED; /* by the signing */
  }
  PetscCall(sign_surely(pcg, sign_preconditioner, &original.digest, &damaged));
  if (!differs(damaged, original)) PetscFunctionReturn(PETSC_SUCCESS);

  /* A rebuild reads A, which must be sound for it. */
  int mended;
  PetscCall(repair_arrays(audit, pcg->system, AUDIT_MATRIX, &mended));
  if (audit->loss) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(rebuild_preconditioner(pcg));
  PetscCall(sign_surely(pcg, sign_preconditioner, &original.digest, &rebuilt));
  *repair = rebuilt.known && !differs(rebuilt, original) ? REPAIR_RESTORED : REPAIR_RENEWED;
  audit->preconditioner = rebuilt;
  /* New bits are trusted only if they replace the damage, and were made from the audited A. */
  Mat source;
  PetscCall(PCGetOperators(system->ksp->pc, NULL, &source));
  const bool trusted = *repair == REPAIR_RESTORED ||
                       (source == system->A && (!rebuilt.known || differs(rebuilt, damaged)));
  if (!trusted && pcg_norm_needs_preconditioner(pcg))
    audit->loss = "the preconditioner changed during the solve and setting it up again did not "
                  "mend it, so its norm cannot be trusted (the unpreconditioned norm could)";
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode audit_repair(Audit *audit, const Pcg *pcg, int scope, Repair *repair, int *mended) {
  PetscFunctionBegin;
  *repair = REPAIR_NEEDLESS;
  *mended = 0;
  if (audit->active && !audit->loss) PetscCall(repair_arrays(audit, pcg->system, scope, mended));
  if (!audit->loss && scope & AUDIT_MATRIX && audit->matrix.known) {
    Signature now;
    PetscCall(sign_surely(pcg, sign_operator, &audit->matrix.digest, &now));
    if (differs(now, audit->matrix))
      audit->loss = "the operator changed during the solve, and only an AIJ matrix can be repaired";
  }
  if (!audit->loss && scope & AUDIT_PRECONDITIONER && audit->preconditioner.known) {
    PetscCall(repair_preconditioner(audit, pcg, repair));
    if (*repair != REPAIR_NEEDLESS) *mended |= AUDIT_PRECONDITIONER;
  }
  if (audit->loss)
    *repair = REPAIR_IMPOSSIBLE;
  else if (*mended && *repair == REPAIR_NEEDLESS)
    *repair = REPAIR_RESTORED;
  PetscFunctionReturn(PETSC_SUCCESS);
}
