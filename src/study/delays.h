/* What faults that a detector sees late or never cost a protected solve, and its false alarms. */
#ifndef RPCG_STUDY_DELAYS_H
#define RPCG_STUDY_DELAYS_H

#include <jansson.h>

#include "study/latencies.h"
#include "study/system.h"

/* Measures them from about `flips` faults, at some 140 iterations each. Needs the system's
   `iterations`, but not its `seconds`. Collective. */
PetscErrorCode delays_measure(const StudySystem *system, const char *detector, double threshold,
                              long flips, Delays *delays);
void delays_add(Delays *sum, const Delays *more);
/* A new object. */
json_t *delays_json(const Delays *delays);
/* Adds such an object, or nothing for NULL. */
void delays_add_json(Delays *sum, const json_t *object);

#endif
