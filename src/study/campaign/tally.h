/* The statistics of one detector over some of a campaign's trials. Nothing here communicates. */
#ifndef RPCG_STUDY_CAMPAIGN_TALLY_H
#define RPCG_STUDY_CAMPAIGN_TALLY_H

#include <jansson.h>

#include "study/campaign/trial.h"
#include "study/latencies.h"

/* The sweep multiplies the thresholds by 10^(step/2), from 1e-6 to 1e10. */
enum { SWEEP_FIRST = -12, SWEEP_STEPS = 33 };

/* Starts as {0}. */
typedef struct {
  long trials[OUTCOMES], detected[OUTCOMES];
  long alarmed_early; /* trials with a false alarm before their flip */
  long swept[SWEEP_STEPS][OUTCOMES];
  Latencies latencies;

  /* Of the fault-free solves. */
  long verifications, false_alarms, swept_false_alarms[SWEEP_STEPS];
  double cost_sum;
  long costs;
} DetectorTally;

/* Returns false when memory is short. */
bool tally_add_trial(DetectorTally *tally, Outcome outcome, const Finding *finding);
/* `baseline` is the detector's part of watch_describe(). */
void tally_add_fault_free(DetectorTally *tally, const json_t *baseline);
void tally_free(DetectorTally *tally);

/* Counts, recall, precision and latency. With `whole_solves`, also what only makes sense for whole
   matrices: false alarms, cost and the sweep. */
json_t *tally_describe(const DetectorTally *tally, bool whole_solves);
/* False if nothing was detected, or memory is short. Free it with profile_free(). */
bool tally_profile(const DetectorTally *tally, Profile *profile);

#endif
