/* What the protocols' operations cost on one system. */
#ifndef RPCG_STUDY_COSTS_H
#define RPCG_STUDY_COSTS_H

#include "model/model.h"
#include "study/system.h"

/* Times them between the solver's events, in iterations, each of which includes the detector's
   step. Collective. */
PetscErrorCode study_measure_costs(const StudySystem *system, DetectorSetting detector,
                                   Costs *costs);
/* What that step adds to an iteration without a detector, as a share of it. Collective. */
PetscErrorCode study_measure_step(const StudySystem *system, const char *detector, double *cost);

#endif
