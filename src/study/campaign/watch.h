/* What the detectors make of a campaign's solves, read from the solver's events. Nothing here
   communicates. */
#ifndef RPCG_STUDY_CAMPAIGN_WATCH_H
#define RPCG_STUDY_CAMPAIGN_WATCH_H

#include <jansson.h>
#include <stdbool.h>

#include "study/campaign/trial.h"

typedef struct Watch Watch;

/* Adds every registered detector to `ksp` as a watcher. Each solve then fills the `fault` and the
   `findings` of `trial`, whose array the watch owns; it is fault-free if the trial's `iteration` is
   0. For `follow` iterations from the flip on, the detectors are asked inside the segment too. */
PetscErrorCode watch_create(KSP ksp, long follow, Trial *trial, Watch **watch);
PetscErrorCode watch_destroy(Watch **watch);
/* Before each solve. The reference is the fault-free solve of the trials' right-hand side. */
PetscErrorCode watch_begin(Watch *watch, bool is_reference);
/* A new object, with what the fault-free solves showed: "iteration_seconds", and for each of the
   "detectors" its "false_alarms", "cost" and "scores". */
json_t *watch_describe(const Watch *watch);

#endif
