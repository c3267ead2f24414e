/* The distribution of work, after Pauli, Kohler and Arbenz's Figure 4. The ranks form teams, which
   work side by side on different levels. A team's ranks form groups, which work side by side on
   different samples. A group's ranks share each solve. Ranks are numbered here by their places: see
   placement.h. Nothing here is collective. */
#ifndef RPCG_STUDY_MLMC_LAYOUT_H
#define RPCG_STUDY_MLMC_LAYOUT_H

#include "study/mlmc/sampler.h"

typedef struct {
  int first_level, end_level; /* the end is one past the last */
  int first_rank, ranks;
  int groups; /* at least two, unless the job has one rank */
} MlmcTeam;

typedef struct {
  int team_count;
  MlmcTeam teams[MLMC_MAX_LEVELS];
} MlmcLayout;

/* For `samples` of each level: as many teams as keep the load balanced. */
MlmcLayout mlmc_layout_choose(const MlmcSampler *sampler, const long samples[], int ranks);
/* The index of a rank's team. */
int mlmc_layout_team(const MlmcLayout *layout, int rank);
/* The index of a rank's group within its team. Groups differ in size by one rank at most. */
int mlmc_layout_group(const MlmcTeam *team, int rank);

#endif
