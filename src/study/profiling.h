/* Measures one detector at one threshold, as a campaign measures all at their own. */
#ifndef RPCG_STUDY_PROFILING_H
#define RPCG_STUDY_PROFILING_H

#include "study/latencies.h"
#include "study/system.h"

/* Adds to `evidence` the delays of about `flips` faults, and the latencies of a twentieth to half
   as many: fewer for longer solves. That takes some 350 iterations a flip. Collective. */
PetscErrorCode profiling_measure(const StudySystem *system, DetectorSetting detector, long flips,
                                 Evidence *evidence);
/* evidence_fit(), which then frees the evidence. Not collective. */
PetscErrorCode profiling_finish(Evidence *evidence, Profile *profile);

#endif
