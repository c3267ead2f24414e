#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier): for sched_getcpu()
#include "observe/suspects.h"

#include <sched.h>

/* The part of the alarms that a failing rank is taken to cause. The rest fall as on sound ranks. */
#define FAILING_PART 0.9
/* Of ever naming a rank, if each gets its share of the alarms. */
#define RISK 0.005

/* Faults may come by the row or by the process, so the share is the larger of the two. */
PetscErrorCode suspect_here(MPI_Comm comm, double rows, Suspect *suspect) {
  cpu_set_t allowed;
  int length;

  PetscFunctionBegin;
  *suspect = (Suspect){.alarms = 1,
                       .share = fmax(rows, 1.0 / ranks_in(comm)),
                       .rank = rank_in(comm),
                       .world_rank = rank_in(MPI_COMM_WORLD),
                       .core = sched_getcpu()};
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) suspect->cores = CPU_COUNT(&allowed);
  PetscCallMPI(MPI_Get_processor_name(suspect->host, &length));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Wald's ratio of the chances of these counts, if the rank is failing and if it is not. In the
   second case it passes 1/ε with a chance below ε, however often it is looked at. */
static bool stands_out(const Suspect *suspect, int64_t all_alarms, int ranks) {
  const double own = (double)suspect->alarms, others = (double)all_alarms - own;
  const double log_ratio =
      own * log(1 - FAILING_PART + FAILING_PART / suspect->share) + others * log(1 - FAILING_PART);
  return log_ratio >= log(ranks / RISK);
}

PetscErrorCode suspects_add(Suspects *suspects, const Suspect *suspect, int ranks, bool *named) {
  size_t i = 0;

  PetscFunctionBegin;
  while (i < suspects->count && suspects->items[i].rank != suspect->rank) i++;
  if (i == suspects->count) {
    PetscCall(PetscRealloc((i + 1) * sizeof(Suspect), &suspects->items));
    suspects->items[suspects->count++] = (Suspect){0};
  }
  Suspect *item = &suspects->items[i];
  const int64_t alarms = item->alarms + 1, lasting = item->lasting + suspect->lasting;
  *item = *suspect;
  item->alarms = alarms;
  item->lasting = lasting;
  suspects->alarms++;
  *named = suspect->lasting ? !suspects->named.lasting
                            : !suspects->named.alarms && stands_out(item, suspects->alarms, ranks);
  if (*named) suspects->named = *item;
  PetscFunctionReturn(PETSC_SUCCESS);
}
