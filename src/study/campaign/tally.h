/* The statistics of one detector over some of a campaign's trials. Nothing here communicates. */
#ifndef RPCG_STUDY_CAMPAIGN_TALLY_H
#define RPCG_STUDY_CAMPAIGN_TALLY_H

#include <jansson.h>

#include "study/campaign/table.h"
#include "study/measure/latencies.h"
#include "study/sample_mean.h"

/* Starts as {0}. Its user frees the latencies. */
typedef struct {
  long trials[OUTCOMES], detected[OUTCOMES];
  long alarmed_early; /* trials with a false alarm before their flip */
  long swept[SWEEP_STEPS][OUTCOMES];
  double missed_error; /* the largest forward error of a trial without a detection */
  Latencies latencies;
  Delays delays; /* of protected solves */

  /* Of the fault-free solves. */
  long verifications, false_alarms, swept_false_alarms[SWEEP_STEPS];
  double least_threshold, largest_threshold; /* of the detector's own, or 0 */
  SampleMean cost, step_cost;
} DetectorTally;

/* Returns false when memory is short. */
bool tally_add_trial(DetectorTally *tally, const TableRow *row, const Finding *finding);
/* `baseline` is the detector's part of watch_describe(). */
void tally_add_fault_free(DetectorTally *tally, const json_t *baseline);

/* Counts, coverage, precision and latency. */
json_t *tally_describe(const DetectorTally *tally, const Roster *roster);
/* What only makes sense for whole matrices: false alarms, costs and the sweep. `threshold` is the
   user's, or 0. */
json_t *tally_describe_solves(const DetectorTally *tally, const Roster *roster, double threshold);
/* False if nothing was detected, or memory is short. Free it with profile_free(). */
bool tally_profile(const DetectorTally *tally, Profile *profile);

#endif
