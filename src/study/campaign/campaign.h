/* A fault campaign: seeded single flips in unprotected solves, with every registered detector
   watching each. All that it finds goes into one folder, which docs/campaign.md describes. */
#ifndef RPCG_STUDY_CAMPAIGN_H
#define RPCG_STUDY_CAMPAIGN_H

#include <jansson.h>

#include "problems/names.h"

enum { CAMPAIGN_VERSION = 1 }; /* of the folder's files */

/* The two files in the folder from which a campaign goes on. */
#define CAMPAIGN_RECORD "campaign.json"
#define CAMPAIGN_TABLE "trials.csv"

typedef struct {
  const char *folder; /* which exists */
  const char *rhs;    /* a file, or NULL for A·(random x) */
  json_t *options;    /* the solver's, as an array of words */
  PetscInt64 seed;
  PetscInt64 trials;     /* that each matrix shall have */
  PetscInt64 fault_free; /* solves of each matrix, at least 1 */
  PetscInt64 segment;    /* iterations between verifications */
  PetscInt64 follow;     /* iterations from the flip on, after each of which latency is looked at */
  /* A KSP of type rpcg on PETSC_COMM_SELF, set up for `matrix` with the user's options. */
  PetscErrorCode (*create_solver)(Mat matrix, KSP *ksp);
} Campaign;

/* Collective. Runs the trials that the folder lacks, each whole on one rank, and writes the summary
   of all that it then holds, and the detectors' profiles. Rank 0 also gets the summary, to release;
   the others get NULL. */
PetscErrorCode campaign_run(MPI_Comm comm, const Campaign *campaign, int count,
                            const MatrixName matrices[], json_t **summary);

#endif
