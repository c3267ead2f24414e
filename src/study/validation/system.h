/* One linear system on which the model is put to the test: its solves, and the measurement of what
   the model must be told about it. All functions are collective. */
#ifndef RPCG_STUDY_VALIDATION_SYSTEM_H
#define RPCG_STUDY_VALIDATION_SYSTEM_H

#include <rpcg.h>

#include "model/model.h"
#include "pcg/compat.h"

typedef struct {
  Mat matrix;
  Vec rhs, solution;
  /* A new solver for each solve, so that none has learnt from another. */
  PetscErrorCode (*create_solver)(Mat matrix, KSP *ksp);
  PetscInt64 seed;     /* solves use this one and those after it */
  PetscInt iterations; /* of the unprotected solve without faults */
  double seconds;      /* likewise */
} ValidationSystem;

/* Solves from x = 0. `seconds`, on the slowest rank, leaves out the preconditioner's set-up. */
PetscErrorCode validation_solve(const ValidationSystem *system, KSP ksp, double *seconds);
/* Fills `iterations` and `seconds`. Fails if that solve does not converge. */
PetscErrorCode validation_measure_baseline(ValidationSystem *system, const char *label);
/* Times the operations of both protocols between the solver's events. */
PetscErrorCode validation_measure_costs(const ValidationSystem *system, Costs *costs);
/* The share of all faults that change no bit of a result, from about `trials` of them. */
PetscErrorCode validation_measure_masking(const ValidationSystem *system, long trials,
                                          double *masked_share);
/* Fills all but the masked share, from at least `trials` faults, injected one at a time into
   protected solves. The caller frees the profile with profile_free(). */
PetscErrorCode validation_measure_profile(const ValidationSystem *system, const char *detector,
                                          long trials, Profile *profile);

#endif
