#include "linear/activity.h"

#include <stdatomic.h>

/* Relaxed loads and stores cost no more than plain ones, and the reader looks only now and then. */
static _Atomic Activity current;
static atomic_ulong switches;

Activity activity_now(void) {
  return atomic_load_explicit(&current, memory_order_relaxed);
}

unsigned long activity_switches(void) {
  return atomic_load_explicit(&switches, memory_order_relaxed);
}

Activity activity_switch(Activity next) {
  const Activity before = activity_now();
  atomic_store_explicit(&current, next, memory_order_relaxed);
  atomic_store_explicit(&switches, activity_switches() + 1, memory_order_relaxed);
  return before;
}
