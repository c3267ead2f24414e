/* The system that the trials solve, and the judgement of their answers. */
#ifndef RPCG_BENCH_FLIPS_SYSTEM_H
#define RPCG_BENCH_FLIPS_SYSTEM_H

#include "compat/petsc.h"
#include "strike.h"

typedef struct {
  Mat A;
  Vec b, x;
  KSP ksp;
} TrialSystem;

/* Collective. The solver takes PETSc's options, and has solved nothing yet. */
PetscErrorCode trial_system_create(const char *problem, TrialSystem *system);
PetscErrorCode trial_system_destroy(TrialSystem *system);
/* Collective. b = A·u, for a u that is uniform on [0, 1) and differs with `which`; x = 0. */
PetscErrorCode trial_system_set_rhs(TrialSystem *system, int which);
PetscErrorCode trial_system_landmarks(const TrialSystem *system, Landmarks *landmarks);
/* This rank's parts of ‖b − Ax‖² and ‖b‖², for a whole x. Does not communicate. */
PetscErrorCode trial_system_squares(const TrialSystem *system, const double x[], double squares[2]);

#endif
