/* A fault campaign: seeded single flips in unprotected solves, with several detectors
   watching each. All that it finds goes into one folder, which docs/campaign.md describes. */
#ifndef RPCG_STUDY_CAMPAIGN_H
#define RPCG_STUDY_CAMPAIGN_H

#include <jansson.h>
#include <string.h>

#include "problems/names.h"

/* Of the record and the table of a new folder. An older one keeps its own. */
enum { CAMPAIGN_VERSION = 2 };

/* The two files in the folder from which a campaign goes on. */
#define CAMPAIGN_RECORD "campaign.json"
#define CAMPAIGN_TABLE "trials.csv"

typedef struct {
  const char *folder;     /* which exists */
  const char *rhs;        /* a file, or NULL for A·(random x) */
  json_t *options;        /* the solver's, as an array of words */
  json_t *detectors;      /* their names, or NULL for the folder's, which in a new one are all */
  const char *detector;   /* the one that `threshold` is for */
  double threshold;       /* the user's, or 0 */
  PetscInt64 trial_ranks; /* that share each solve; they divide the communicator's */
  PetscInt64 seed;
  PetscInt64 trials;     /* that each matrix shall have */
  PetscInt64 fault_free; /* solves of each matrix, at least 1 */
  PetscInt64 segment;    /* iterations between verifications */
  PetscInt64 follow;     /* iterations from the flip on, after each of which latency is looked at */
  /* A KSP of type rpcg, set up for `matrix` on its ranks with the user's options. */
  PetscErrorCode (*create_solver)(Mat matrix, KSP *ksp);
} Campaign;

/* The user's threshold if it is for this detector, and else 0. */
static inline double campaign_threshold(const Campaign *campaign, const char *detector) {
  return strcmp(detector, campaign->detector) == 0 ? campaign->threshold : 0;
}

/* Collective. Runs the trials that the folder lacks, and writes the summary
   of all that it then holds, and the detectors' profiles. Rank 0 also gets the summary, to release;
   the others get NULL. */
PetscErrorCode campaign_run(MPI_Comm comm, const Campaign *campaign, int count,
                            const MatrixName matrices[], json_t **summary);

#endif
