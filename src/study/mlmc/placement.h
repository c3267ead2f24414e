/* Which rank takes which place in a layout. A group stays on one host where it can, since its ranks
   share each solve. A team's groups go to different hosts, so that a lost host costs no level.
   Nothing here is collective. */
#ifndef RPCG_STUDY_MLMC_PLACEMENT_H
#define RPCG_STUDY_MLMC_PLACEMENT_H

#include "study/mlmc/layout.h"

/* `hosts` has a number for each rank, equal for those of one host. Fills in the rank at each place.
   On one host, that is the place itself. */
PetscErrorCode mlmc_placement_choose(const MlmcLayout *layout, int ranks, const uint64_t hosts[],
                                     int rank_at[]);
/* Whether the job has several hosts, and the team is all on one. */
bool mlmc_placement_is_exposed(const MlmcTeam *team, int ranks, const uint64_t hosts[],
                               const int rank_at[]);

#endif
