/* The solves of a campaign on one system. Nothing here communicates. */
#ifndef RPCG_STUDY_CAMPAIGN_TRIAL_H
#define RPCG_STUDY_CAMPAIGN_TRIAL_H

#include <rpcg_detector.h>
#include <stdbool.h>
#include <stdint.h>

#include "study/campaign/campaign.h"

/* A wrong flip is harmful too, and a masked one harmless. */
typedef enum { EFFECT_MASKED, EFFECT_HARMLESS, EFFECT_HARMFUL, EFFECT_WRONG, EFFECTS } Effect;

/* What one detector made of one trial. Only `latency` draws on looks inside a segment. */
typedef struct {
  long latency;      /* 1 if the iteration of the flip ended in an alarm; 0 if never detected */
  long false_alarms; /* before the flip */
  double score;      /* the largest value / threshold after the flip */
  double values[RPCG_MAX_TESTS]; /* the largest after the flip */
} Finding;

typedef struct {
  long number;
  long iteration; /* of the flip */
  char fault[64]; /* ITER:TARGET:INDEX:BIT */
  Effect effect;
  KSPConvergedReason reason;
  PetscInt iterations;
  double residual;   /* true and relative */
  Finding *findings; /* one a detector */
} Trial;

/* The registered detectors, all of which watch. */
int campaign_detector_count(void);
const RpcgDetector *campaign_detector(int index);
int campaign_test_count(const RpcgDetector *detector);

typedef struct Subject Subject;

/* Loads the system. `key` names it in the seeded draws. */
PetscErrorCode subject_create(const Campaign *campaign, const char *name, const char *key,
                              Subject **subject);
PetscErrorCode subject_destroy(Subject **subject);
/* The subject owns b. */
Vec subject_rhs(const Subject *subject);
/* Tells one system from another. */
PetscErrorCode subject_digest(const Subject *subject, uint64_t *digest);

/* Runs the fault-free solves, and returns what they showed, for the caller to release. It has the
   key "skipped", with the cause, if there can be no trials. */
PetscErrorCode subject_calibrate(Subject *subject, json_t **facts);
/* After subject_calibrate(). The trial holds until the next one. */
PetscErrorCode subject_try(Subject *subject, long number, const Trial **trial);

#endif
