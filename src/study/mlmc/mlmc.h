/* Fault-tolerant multi-level Monte Carlo for any sampler, after Pauli, Kohler and Arbenz: when
   processes die, the samples that survive are used, and none is computed again. */
#ifndef RPCG_STUDY_MLMC_H
#define RPCG_STUDY_MLMC_H

#include "study/mlmc/layout.h"
#include "study/mlmc/tally.h"

enum { MLMC_MAX_SAMPLES = 1000000000 }; /* of one level */

/* The same on every survivor, apart from the time. */
typedef struct {
  long planned[MLMC_MAX_LEVELS];
  MlmcTally tally;   /* of the samples that survived */
  MlmcLayout layout; /* of the last pass */
  int ranks, survivors;
  double seconds;
} MlmcResult;

typedef struct {
  uint64_t seed;
  long samples[MLMC_MAX_LEVELS]; /* without a tolerance */
  double tolerance;              /* the standard error to reach, or 0 */
  /* How often a team shares what its groups have computed. Once is the paper's late save. */
  int saves;
  /* Runs on one survivor, and again if a rank dies before all have agreed that it is done. */
  PetscErrorCode (*write)(const MlmcResult *result, void *context);
  void (*before_sample)(void *context); /* on each rank that shares it; or NULL */
  void *context;
} MlmcSettings;

/* Collective on the living ranks. The caller destroys the result's tally. A sample's input depends
   only on the seed, the level and its number. */
PetscErrorCode mlmc_run(MPI_Comm comm, const MlmcSampler *sampler, const MlmcSettings *settings,
                        MlmcResult *result);

#endif
