/* One point of a sweep: its prediction and its solves. */
#ifndef RPCG_STUDY_VALIDATION_POINT_H
#define RPCG_STUDY_VALIDATION_POINT_H

#include "study/validation/validation.h"

typedef struct {
  const ValidationSettings *settings;
  const ValidationSystem *system;
  const char *profile_prefix;
  Validation *result; /* with the costs and the profiles measured */
} Sweep;

/* The file that holds a detector's profile. Not collective. */
PetscErrorCode sweep_profile_path(const Sweep *sweep, Series detector,
                                  char path[PETSC_MAX_PATH_LEN]);
/* The model's prediction for the point's series and mode at `rate`, for `segment` or, if that is 0,
 * the best one. Not collective. */
PetscErrorCode point_predict(const Sweep *sweep, const ValidationPoint *point, double rate,
                             long segment, Prediction *prediction);
/* Collective. Solves with the point's plan for each of its seeds, and fills its means. */
PetscErrorCode point_measure(const Sweep *sweep, ValidationPoint *point);

#endif
