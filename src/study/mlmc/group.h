/* The samples of one group of ranks. */
#ifndef RPCG_STUDY_MLMC_GROUP_H
#define RPCG_STUDY_MLMC_GROUP_H

#include "study/mlmc/tally.h"

/* Zero it, and set the first three members. */
typedef struct {
  const MlmcSampler *sampler;
  MPI_Comm comm;
  uint64_t seed;
  void *solvers[MLMC_MAX_LEVELS];  /* opened when first needed */
  double *fields[MLMC_MAX_LEVELS]; /* of each mesh's last solution */
} MlmcGroup;

/* Collective. Adds the sample to every rank's `tally`, or else notes there why it has no answer.
   After an error, the tally is as it was. */
PetscErrorCode mlmc_group_sample(MlmcGroup *group, int level, long number, MlmcTally *tally);
/* Collective. */
PetscErrorCode mlmc_group_close(MlmcGroup *group);
/* Closes a group that has lost a rank, as far as that can still be done. Not collective. */
PetscErrorCode mlmc_group_abandon(MlmcGroup *group);

#endif
