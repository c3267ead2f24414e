#include "study/mlmc/layout.h"

/* A level that two groups share outlives any one death. */
enum { LEAST_GROUPS = 2 };
/* More teams mean fewer ranks that wait for each other at a save, and meshes that each rank need
   not hold. They may cost this factor in expected time, about the error of the expectation. */
static const double IMBALANCE = 1.15;

static void set_ranks(const MlmcSampler *sampler, MlmcTeam *team, int ranks) {
  team->ranks = ranks;
  team->groups =
      PetscMax(PetscMin(ranks, LEAST_GROUPS), ranks / sampler->meshes[team->end_level - 1].width);
}

/* Until the team's narrowest group is done. Ranks beyond a mesh's width gain nothing. */
static double team_time(const MlmcSampler *sampler, const long samples[], const MlmcTeam *team) {
  const int width = team->ranks / team->groups;
  double time = 0;
  for (int level = team->first_level; level < team->end_level; level++)
    for (int mesh = PetscMax(level - 1, 0); mesh <= level; mesh++)
      time += ceil((double)samples[level] / team->groups) * sampler->meshes[mesh].work /
              PetscMin(width, sampler->meshes[mesh].width);
  return time;
}

/* A new team begins after level ℓ if bit ℓ of `cuts` is set. Each spare rank joins the slowest
   team. Returns the expected time, which is infinite if the ranks are too few. */
static double arrange(const MlmcSampler *sampler, const long samples[], int ranks, unsigned cuts,
                      MlmcLayout *layout) {
  double times[MLMC_MAX_LEVELS] = {0};
  int spare = ranks, slowest = 0;
  *layout = (MlmcLayout){0};
  for (int first = 0, end = 1; end <= sampler->levels; end++) {
    if (end < sampler->levels && !(cuts >> (end - 1) & 1)) continue;
    MlmcTeam *team = &layout->teams[layout->team_count];
    *team = (MlmcTeam){.first_level = first, .end_level = end};
    set_ranks(sampler, team, PetscMin(ranks, LEAST_GROUPS));
    times[layout->team_count++] = team_time(sampler, samples, team);
    spare -= team->ranks;
    first = end;
  }
  if (spare < 0) return INFINITY;
  for (;; spare--) {
    for (int i = 0; i < layout->team_count; i++)
      if (times[i] > times[slowest]) slowest = i;
    if (!spare) break;
    set_ranks(sampler, &layout->teams[slowest], layout->teams[slowest].ranks + 1);
    times[slowest] = team_time(sampler, samples, &layout->teams[slowest]);
  }
  for (int i = 1; i < layout->team_count; i++)
    layout->teams[i].first_rank = layout->teams[i - 1].first_rank + layout->teams[i - 1].ranks;
  return times[slowest];
}

MlmcLayout mlmc_layout_choose(const MlmcSampler *sampler, const long samples[], int ranks) {
  const unsigned partitions = 1U << (sampler->levels - 1);
  MlmcLayout layout, chosen = {0};
  double least_time = INFINITY, chosen_time = INFINITY;
  for (unsigned cuts = 0; cuts < partitions; cuts++)
    least_time = fmin(least_time, arrange(sampler, samples, ranks, cuts, &layout));
  for (unsigned cuts = 0; cuts < partitions; cuts++) {
    const double time = arrange(sampler, samples, ranks, cuts, &layout);
    if (time > IMBALANCE * least_time || layout.team_count < chosen.team_count) continue;
    if (layout.team_count == chosen.team_count && time >= chosen_time) continue;
    chosen = layout;
    chosen_time = time;
  }
  return chosen;
}

int mlmc_layout_team(const MlmcLayout *layout, int rank) {
  int team = layout->team_count - 1;
  while (layout->teams[team].first_rank > rank) team--;
  return team;
}

int mlmc_layout_group(const MlmcTeam *team, int rank) {
  return (int)((int64_t)(rank - team->first_rank) * team->groups / team->ranks);
}
