/* A trial: one unprotected solve with one flip, which the campaign's detectors watch. */
#ifndef RPCG_STUDY_CAMPAIGN_TRIAL_H
#define RPCG_STUDY_CAMPAIGN_TRIAL_H

#include "study/campaign/roster.h"

enum { TRIAL_BITS = 64 }; /* of a double */
/* Unless told otherwise: the iterations between verifications, and those from a flip on after each
   of which the detectors are asked too. */
enum { TRIAL_SEGMENT = 20, TRIAL_FOLLOW = 8 };

/* A wrong flip is harmful too, and a masked one harmless. */
typedef enum { OUTCOME_MASKED, OUTCOME_HARMLESS, OUTCOME_HARMFUL, OUTCOME_WRONG, OUTCOMES } Outcome;

/* What one detector made of one trial. Only `latency` draws on looks inside a segment. */
typedef struct {
  long latency;      /* 1 if the iteration of the flip ended in an alarm; 0 if never detected */
  long false_alarms; /* before the flip */
  double score;      /* the largest value / threshold after the flip */
  double values[RPCG_MAX_TESTS]; /* the largest after the flip */
  bool swept[SWEEP_STEPS];       /* detected at each threshold of the sweep */
} Finding;

typedef struct {
  long number;
  long iteration; /* of the flip */
  char fault[64]; /* ITER:TARGET:INDEX:BIT */
  Outcome outcome;
  KSPConvergedReason reason;
  PetscInt iterations;
  double residual;   /* true and relative */
  double error;      /* the forward error, relative */
  Finding *findings; /* one a detector */
} Trial;

#endif
