#include "linear/activity.h"

#include <stdatomic.h>

/* Relaxed loads and stores cost no more than plain ones, and the reader looks only now and then. */
static atomic_ulong stamp;

unsigned long activity_stamp(void) {
  return atomic_load_explicit(&stamp, memory_order_relaxed);
}

Activity activity_switch(Activity next) {
  const unsigned long before = activity_stamp();
  atomic_store_explicit(&stamp, (before / ACTIVITIES + 1) * ACTIVITIES + next,
                        memory_order_relaxed);
  return (Activity)(before % ACTIVITIES);
}
