#include "study/mlmc/placement.h"

#include <stdlib.h>

typedef struct {
  uint64_t host;
  int rank;
} Member;

typedef struct {
  int next, free;              /* its first member without a place, and how many have none */
  int placed[MLMC_MAX_LEVELS]; /* in each team */
} Host;

static int by_host(const void *left, const void *right) {
  const Member *a = left, *b = right;
  if (a->host != b->host) return a->host < b->host ? -1 : 1;
  return a->rank - b->rank;
}

/* The host that has least of the team; among equals, the one with most room. */
static int choose_host(const Host hosts[], int count, int team) {
  int best = -1;
  for (int i = 0; i < count; i++) {
    if (!hosts[i].free) continue;
    const int excess = best < 0 ? -1 : hosts[i].placed[team] - hosts[best].placed[team];
    if (excess < 0 || (excess == 0 && hosts[i].free > hosts[best].free)) best = i;
  }
  return best;
}

/* Gives a host to each place of the groups from `first` to before `end`, in every team. */
static void place_groups(const MlmcLayout *layout, int first, int end, Host hosts[], int count,
                         int host_at[]) {
  for (int i = 0; i < layout->team_count; i++) {
    const MlmcTeam *team = &layout->teams[i];
    int host = -1, last_group = -1;
    for (int place = team->first_rank; place < team->first_rank + team->ranks; place++) {
      const int group = mlmc_layout_group(team, place);
      if (group < first || group >= end) continue;
      if (group != last_group || !hosts[host].free) host = choose_host(hosts, count, i);
      last_group = group;
      host_at[place] = host;
      hosts[host].free--;
      hosts[host].placed[i]++;
    }
  }
}

/* Every team's first two groups choose before the rest, while there is still a choice. */
PetscErrorCode mlmc_placement_choose(const MlmcLayout *layout, int ranks, const uint64_t hosts[],
                                     int rank_at[]) {
  Member *members;
  Host *list;
  int count = 0;
  PetscFunctionBeginUser;
  PetscCall(PetscCalloc2(ranks, &members, ranks, &list));
  for (int rank = 0; rank < ranks; rank++) members[rank] = (Member){hosts[rank], rank};
  qsort(members, (size_t)ranks, sizeof *members, by_host);
  for (int i = 0; i < ranks; i++) {
    if (i == 0 || members[i].host != members[i - 1].host) list[count++].next = i;
    list[count - 1].free++;
  }
  place_groups(layout, 0, 2, list, count, rank_at);
  place_groups(layout, 2, ranks, list, count, rank_at);
  for (int place = 0; place < ranks; place++)
    rank_at[place] = members[list[rank_at[place]].next++].rank;
  PetscCall(PetscFree2(members, list));
  PetscFunctionReturn(PETSC_SUCCESS);
}

bool mlmc_placement_is_exposed(const MlmcTeam *team, int ranks, const uint64_t hosts[],
                               const int rank_at[]) {
  const uint64_t host = hosts[rank_at[team->first_rank]];
  int sharing = 0;
  for (int i = 0; i < team->ranks; i++)
    if (hosts[rank_at[team->first_rank + i]] != host) return false;
  for (int rank = 0; rank < ranks; rank++) sharing += hosts[rank] == host;
  return sharing < ranks;
}
