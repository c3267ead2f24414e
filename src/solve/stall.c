#include "solve/stall.h"

#include <stdatomic.h>
#include <stddef.h>

#include "linear/activity.h"

/* A pause is too long at this multiple of the longest before it, in intervals and rounded up. That
   is at least two periods of silence, so a rank that is frozen is named as such first. */
enum { PAUSE_FACTOR = 10 };

static _Atomic StallRole own_role;

StallRole stall_take_role(StallRole role) {
  const StallRole before = atomic_load_explicit(&own_role, memory_order_relaxed);
  atomic_store_explicit(&own_role, role, memory_order_relaxed);
  return before;
}

bool stall_look(Stall *stall) {
  const unsigned long stamp = activity_stamp();
  const Activity activity = (Activity)(stamp % ACTIVITIES);
  const StallRole role = own_role;

  if (stamp != stall->stamp) {
    const long longest = stall->unchanged > stall->longest ? stall->unchanged : stall->longest;
    *stall = (Stall){.stamp = stamp, .longest = longest};
  } else if (activity != ACTIVITY_NO_SOLVE) {
    stall->unchanged++;
  }
  const bool late = role != STALL_EXEMPT && activity >= ACTIVITY_OPERATOR &&
                    stall->unchanged >= PAUSE_FACTOR * (stall->longest + 1);
  ping_tell_standing(activity == ACTIVITY_NO_SOLVE   ? STANDING_NO_SOLVE
                     : !late                         ? STANDING_BUSY
                     : activity == ACTIVITY_OPERATOR ? STANDING_LATE_IN_OPERATOR
                                                     : STANDING_LATE_IN_REDUCTION);
  return late && role == STALL_JUDGE;
}

/* Every rank of a solve takes part in its first iteration and its last reduction, so one outside
   any solve belongs to another team. One that seems gone may be behind a firewall, and busy. */
bool stall_confirm(const Stall *stall, const Endpoint *endpoints, int ranks, int own,
                   double seconds, const Endpoint **culprit) {
  int in_operator = 0;

  *culprit = NULL;
  for (int rank = 0; endpoints && rank < ranks; rank++) {
    const Endpoint *endpoint = &endpoints[rank];
    struct sockaddr_in address;
    News news;
    if (!endpoint->port || !ping_locate(&endpoints[own], endpoint, &address) ||
        ping(&address, endpoint->number, seconds, &news) != REPLY_ANSWERS ||
        news.standing == STANDING_BUSY)
      return false;
    if (news.standing == STANDING_LATE_IN_OPERATOR) *culprit = in_operator++ ? NULL : endpoint;
  }
  return activity_stamp() == stall->stamp;
}
