/* What each detector costs, timed in short protected solves in which it works alone. */
#ifndef RPCG_STUDY_CAMPAIGN_COSTS_H
#define RPCG_STUDY_CAMPAIGN_COSTS_H

#include "study/campaign/campaign.h"
#include "study/campaign/roster.h"

/* Adds "iteration_seconds" to the facts of a system that has "iterations", and to each of their
   "detectors" its "step_cost" and its "cost", which is that of a verification and a segment's
   steps. Both are in iterations without a detector. Collective on the matrix. */
PetscErrorCode costs_measure(const Campaign *campaign, const Roster *roster, Mat matrix, Vec rhs,
                             json_t *facts);

#endif
