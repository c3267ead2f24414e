#include "audit/examine.h"

#include <float.h>

#include "audit/residue.h"
#include "model/magnitudes.h"

/* Rounding leaves a few units of u·S in the balance of a product. */
#define PRODUCT_ROUNDING (32 * DBL_EPSILON)
/* Of ‖z‖. An error below it cannot matter to a norm, and rounding mostly stays below the second. */
#define PRECONDITIONING_ROUNDING 1e-7
#define LEAST_ASYMMETRY 1e-13
/* The residue of a linear operator is about one unit of rounding. */
#define LINEAR (4 * DBL_EPSILON)
/* A balance is one sample, so it restores trust only if it is this far below what was found. */
#define CLEARLY 1e3
/* Noise is sound if what looks like a fault raises its level by no more than this factor. */
#define MOSTLY_NOISE 3.0
/* No solve gets anywhere with more noise than this. */
#define LOUDEST 0.1
/* A bit that sticks in both of two products makes errors that differ by at least a sixth. */
#define RESIDUE_TO_ERROR 8.0

enum { FURTHER_APPLICATIONS = 4 };

enum { IN, OUT, SIGNED_AGAIN }; /* the audit's spare vectors */

static double rounding_of_balance(const System *system, Part part) {
  return part == PART_MATRIX ? PRODUCT_ROUNDING * system->rows.rounding : PRECONDITIONING_ROUNDING;
}

static double asymmetry_of(Balance balance) {
  const double asymmetry = fmin(balance.defect / balance.scale, 1);
  return balance.defect > 0 && asymmetry > LEAST_ASYMMETRY ? asymmetry : 0;
}

bool examine_balance(Audit *audit, Part part, Balance balance) {
  Trust *trust = &audit->system->trust[part];
  const double rounding = rounding_of_balance(audit->system, part);
  const double noise = part == PART_MATRIX ? NOISE_MARGIN * trust->noise : 0;

  if (part == PART_PRECONDITIONER && balance.scale != 0) trust->asymmetry = asymmetry_of(balance);
  if (!(balance.defect <= fmax(rounding, noise) * balance.scale)) return false;
  if (balance.scale > 0) audit->signatures[part].standing = SIGNATURE_CONFIRMED;
  if (balance.defect == 0)
    return true; /* as for a vector of zeros, which any operator maps exactly */
  const double found = part == PART_MATRIX ? fmax(trust->noise, trust->asymmetry) : rounding;
  if (balance.defect <= fmin(rounding, found / CLEARLY) * balance.scale &&
      audit_operator(audit, part)->ops->noise == 0)
    *trust = (Trust){.asymmetry = part == PART_MATRIX ? 0 : trust->asymmetry};
  return true;
}

/* A(cv + su) = c·Av + s·w. The multiple shares neither sign nor mantissa with v, so that a stuck
   bit does not pass for agreement, and is another each time. The fixed vector shows an inner solve,
   which scales with its input, and damage since the signature. */
static PetscErrorCode probe(Audit *audit, const Application *application, Relation *relation) {
  const Signature *signature = &audit->signatures[PART_MATRIX];
  const Vec w = signature->w;
  const double turn = (double)(audit->probes++ % 5), c = -0.7 + 0.07 * turn;
  double y_norm = 0, w_norm = 0;
  Vec in, out;

  PetscFunctionBegin;
  PetscCall(audit_spare(audit, IN, &in));
  PetscCall(audit_spare(audit, OUT, &out));
  PetscCall(VecNorm(application->y, NORM_2, &y_norm));
  PetscCall(VecNorm(w, NORM_2, &w_norm));
  const double s = isnormal(y_norm / w_norm) ? (-0.7 - 0.13 * turn) * y_norm / w_norm : 0;
  PetscCall(PASS(&audit->system->backend, fill_fixed, in));
  PetscCall(VecAXPBY(in, c, s, application->v));
  PetscCall(operator_apply(application->A, in, out));
  *relation = (Relation){.outputs = {application->y, w, out},
                         .factors = {c, s, -1},
                         .units = {1, signature->unit, 1},
                         .input = application->v,
                         .least_noise = NOISE_MARGIN * application->A->ops->noise};
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* An operator that has changed since its signature leaves a residue too, but not with a new one. */
static PetscErrorCode remains_with_new_signature(Audit *audit, Operator *B, Relation relation,
                                                 const Residue *residue, bool *remains) {
  Residue again;
  Vec in;

  PetscFunctionBegin;
  PetscCall(audit_spare(audit, IN, &in));
  PetscCall(audit_spare(audit, SIGNED_AGAIN, &relation.outputs[1]));
  PetscCall(signature_apply(&audit->signatures[PART_MATRIX], B, 1, in, relation.outputs[1]));
  PetscCall(residue_of(audit->system, &relation, 0, &again));
  *remains = NOISE_MARGIN * again.noise >= residue->noise;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode examine_product(Audit *audit, const Application *application, Finding *finding) {
  const Balance balance = application->balance;
  System *system = audit->system;
  Trust *trust = &system->trust[PART_MATRIX];
  const double allowed = rounding_of_balance(system, PART_MATRIX) * balance.scale;
  const bool may_be_noisy = operator_may_be_noisy(application->A);
  Relation relation = {0};
  Residue residue;

  PetscFunctionBegin;
  PetscCall(probe(audit, application, &relation));
  PetscCall(residue_of(system, &relation, LINEAR, &residue));
  const bool linear = may_be_noisy ? residue.level <= LINEAR : residue.norm <= allowed;
  bool noisy = may_be_noisy && !linear && residue.level <= LOUDEST &&
               residue.level <= MOSTLY_NOISE * fmax(residue.noise, LINEAR);
  if (noisy && residue.noise > NOISE_MARGIN * fmax(trust->noise, LINEAR) &&
      !(residue.wide && residue.level <= SLIGHT_NOISE))
    PetscCall(remains_with_new_signature(audit, application->A, relation, &residue, &noisy));

  const double sampled = trust->state == TRUST_EXACT ? balance.defect : 0;
  *finding = (Finding){linear || noisy,
                       RESIDUE_TO_ERROR * fmax(residue.norm / fabs(relation.factors[0]), sampled),
                       residue.noise, residue.wide};
  PetscCall(PetscInfo(NULL,
                      "rpcg examined A: asymmetry %.1e, residue %.1e, of which noise %.1e; %s\n",
                      balance.defect / balance.scale, residue.level, residue.noise,
                      finding->sound ? "sound" : "like a fault"));
  audit->doubted |= !finding->sound;
  if (!finding->sound) PetscFunctionReturn(PETSC_SUCCESS);
  const bool symmetric = balance.defect <= allowed;
  /* One sample may be low by chance, and an earlier one may have been a fault's work. */
  const double sample = fmax(noisy ? residue.noise : 0, application->A->ops->noise / NOISE_MARGIN);
  const double noise = PetscClipInterval(trust->noise, sample, NOISE_MARGIN * sample);
  *trust = (Trust){noise > 0   ? TRUST_NOISY
                   : symmetric ? TRUST_EXACT
                               : TRUST_REPEATABLE,
                   symmetric ? 0 : fmin(balance.defect / balance.scale, 1), noise};
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Of three exponents that lie 85 apart, binary 1010101, each bit is set in one and clear in
   another. A noisy operator may not bear such inputs, and gets exponents 5 apart. */
PetscErrorCode examine_for_stuck_bit(Audit *audit, Part part, int looks, int *bit) {
  System *system = audit->system;
  Operator *B = audit_operator(audit, part);
  const int exponent = system->trust[part].state == TRUST_NOISY ? 5 : 85;
  const Signature *signature = &audit->signatures[part];
  double quietest[64],
      noise = 0; /* of the residues that each bit accounts for, and of the others */
  int sightings[64] = {0}, all = 0;
  Residue residue;
  Vec in, out;

  PetscFunctionBegin;
  *bit = -1;
  PetscCall(audit_spare(audit, IN, &in));
  PetscCall(audit_spare(audit, OUT, &out));
  /* A passing fault shows once, and noise by chance, so what has been seen is looked for again. */
  for (int count = 0; count < 2 * looks + (all ? FURTHER_APPLICATIONS : 0); count++) {
    const double factor =
        ldexp(count % 3 ? 1 : -1, count % 2 ? -exponent : exponent) * sqrt(count + 1.5);
    PetscCall(signature_apply(signature, B, factor, in, out));
    const Relation relation = {.outputs = {signature->w, out, signature->w},
                               .factors = {1, -1 / factor, 0},
                               .units = {signature->unit, signature->unit, 1}};
    PetscCall(residue_of(system, &relation, DBL_EPSILON, &residue));
    if (residue.bit < 0) {
      noise = fmax(noise, residue.noise);
      continue;
    }
    all++;
    quietest[residue.bit] =
        sightings[residue.bit]++ ? fmin(quietest[residue.bit], residue.level) : residue.level;
  }
  for (int i = 0, most = 1; i < 64; i++)
    if (sightings[i] > most && (i >= MANTISSA_BITS || quietest[i] > NOISE_MARGIN * noise))
      most = sightings[ *bit = i];
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode examine_for_outliers(const Audit *audit, Part part, bool *found) {
  const System *system = audit->system;
  Magnitudes magnitudes = {{0}};
  Entries e = ENTRIES(system->backend.ops, "r", audit->signatures[part].w);

  PetscFunctionBegin;
  PetscCall(entries_open(&e));
  const double *w = e.of[0];
  for (size_t i = 0; i < system->n; i++)
    if (w[i] != 0) magnitudes_add(&magnitudes, fmin(fmax(fabs(w[i]), DBL_MIN), DBL_MAX));
  PetscCall(entries_close(&e));
  PetscCall(system_find_gap(system, &magnitudes, found));
  PetscFunctionReturn(PETSC_SUCCESS);
}
