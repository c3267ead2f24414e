/* What is left of a relation that an operator's outputs would obey if it were linear. Noise leaves
   a little in many rows. A fault leaves much in one row, or in rows where one bit is wrong. */
#ifndef RPCG_AUDIT_RESIDUE_H
#define RPCG_AUDIT_RESIDUE_H

#include "system/system.h"

enum { RELATION_TERMS = 3 };

/* Σ factors[k]·outputs[k] = 0 */
typedef struct {
  Vec outputs[RELATION_TERMS];
  double factors[RELATION_TERMS];
  double units[RELATION_TERMS]; /* powers of two: the operator gave the outputs times these */
  /* For A, whose errors go with |A||input|: the input behind the first output. NULL for an
     operator whose errors go with its output. */
  Vec input;
  double least_noise; /* that the operator is known to have, even if only one row shows it */
} Relation;

/* Levels are relative. For A they are the larger of two, with the rows as they are and all scaled
   alike, unless a few heavy rows would decide the first. */
typedef struct {
  double norm;  /* the 2-norm */
  double level; /* of all rows */
  double noise; /* the level of that part which does not look like a fault */
  int bit;      /* one whose flips account for nearly all of it; or -1 */
  bool wide;    /* it is beyond rounding in most rows */
} Residue;

/* `rounding` is a level. Collective. */
PetscErrorCode residue_of(const System *system, const Relation *relation, double rounding,
                          Residue *residue);

#endif
