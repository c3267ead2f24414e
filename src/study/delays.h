/* What faults that a detector sees late or never cost a protected solve, and its false alarms. */
#ifndef RPCG_STUDY_DELAYS_H
#define RPCG_STUDY_DELAYS_H

#include <jansson.h>

#include "study/latencies.h"
#include "study/system.h"

/* Measures them from about `flips` faults. Needs the system's `iterations`, but not its `seconds`.
   Collective. */
PetscErrorCode delays_measure(const StudySystem *system, DetectorSetting detector, long flips,
                              Delays *delays);
/* About how many iterations that executes for each flip. */
double delays_iterations_a_flip(const StudySystem *system);
void delays_add(Delays *sum, const Delays *more);
/* A new object. */
json_t *delays_json(const Delays *delays);
/* Adds such an object, or nothing for NULL. */
void delays_add_json(Delays *sum, const json_t *object);

#endif
