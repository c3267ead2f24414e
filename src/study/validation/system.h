/* One linear system on which the model is put to the test, and its solves. All functions are
   collective. */
#ifndef RPCG_STUDY_VALIDATION_SYSTEM_H
#define RPCG_STUDY_VALIDATION_SYSTEM_H

#include <rpcg.h>

#include "compat/petsc.h"

typedef struct {
  Mat matrix;
  Vec rhs, solution;
  /* A new solver for each solve, so that none has learnt from another. */
  PetscErrorCode (*create_solver)(Mat matrix, KSP *ksp);
  PetscInt64 seed;     /* solves use this one and those after it */
  PetscInt iterations; /* of the unprotected solve without faults */
  double seconds;      /* likewise */
} ValidationSystem;

/* A solver for the `solve`-th solve of a measurement, under faults at `rate`. A `segment` of 0 is
 * the solver's choice. */
PetscErrorCode validation_create_solver(const ValidationSystem *system, RpcgMode mode,
                                        PetscInt segment, double rate, long solve, KSP *ksp);
/* Solves from x = 0. `seconds`, unless NULL, gets the time on the slowest rank, without the
 * preconditioner's set-up. */
PetscErrorCode validation_solve(const ValidationSystem *system, KSP ksp, double *seconds);
/* Fills `iterations` and `seconds`. Fails if that solve does not converge. */
PetscErrorCode validation_measure_baseline(ValidationSystem *system, const char *label);

#endif
