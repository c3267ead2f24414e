/* Measures what the model must be told about a system. All functions are collective. */
#ifndef RPCG_STUDY_VALIDATION_MEASURE_H
#define RPCG_STUDY_VALIDATION_MEASURE_H

#include "model/model.h"
#include "study/validation/system.h"

/* Costs and masking are measured at a segment and a rate at which most attempts are clean. */
enum { SHORT_SEGMENT = 8 };
#define MEASURING_RATE 0.04
/* So that a measurement ends even if the solves are too short to be struck. */
enum { MAX_SOLVES = 2000 };

/* Times the operations of both protocols between the solver's events, in iterations. */
PetscErrorCode validation_measure_costs(const ValidationSystem *system, Costs *costs);
/* The share of all faults that change no bit of a result, from about `trials` of them. */
PetscErrorCode validation_measure_masking(const ValidationSystem *system, long trials,
                                          double *masked_share);
/* Fills all but the masked share, from at least `trials` faults, injected one at a time into
   protected solves. The caller frees the profile with profile_free(). */
PetscErrorCode validation_measure_profile(const ValidationSystem *system, const char *detector,
                                          long trials, Profile *profile);

#endif
