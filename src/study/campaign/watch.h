/* What the detectors make of a campaign's solves, read from the solver's events. All ranks of the
   solver get the same findings. */
#ifndef RPCG_STUDY_CAMPAIGN_WATCH_H
#define RPCG_STUDY_CAMPAIGN_WATCH_H

#include "study/campaign/trial.h"

typedef struct Watch Watch;

/* Adds the roster's detectors to `ksp` as watchers. Each solve then has a flip in the `iteration`
   of `trial`, unless that is 0, and fills its `fault` and its `findings`, whose array the watch
   owns. For `follow` iterations from the flip on, the detectors are asked inside the segment too.
 */
PetscErrorCode watch_create(KSP ksp, const Roster *roster, long follow, Trial *trial,
                            Watch **watch);
PetscErrorCode watch_destroy(Watch **watch);
/* Before each solve. The reference is the fault-free solve of the trials' right-hand side. */
PetscErrorCode watch_begin(Watch *watch, bool is_reference);
/* A new object, with what the fault-free solves showed of each detector: its "false_alarms",
   "scores", "swept_false_alarms", and the least and the largest of its own "thresholds". */
json_t *watch_describe(const Watch *watch);

#endif
