/* A one-shot POSIX timer, made when first set. */
#ifndef RPCG_INJECT_TIMER_H
#define RPCG_INJECT_TIMER_H

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* Starts as {.event = what it does}. */
typedef struct {
  struct sigevent event;
  timer_t id;
  bool exists;
} Timer;

/* Makes it go off `seconds` from now, or never if that is infinite. Returns 0 or an errno value. */
static inline int timer_set(Timer *timer, double seconds) {
  struct itimerspec when = {0};
  if (seconds < INT32_MAX) {
    when.it_value.tv_sec = (time_t)seconds;
    when.it_value.tv_nsec = (long)fmax(1, 1e9 * (seconds - floor(seconds))); /* 0 would stop it */
  } else if (!timer->exists) {
    return 0;
  }
  if (!timer->exists && timer_create(CLOCK_MONOTONIC, &timer->event, &timer->id) != 0) return errno;
  timer->exists = true;
  return timer_settime(timer->id, 0, &when, NULL) == 0 ? 0 : errno;
}

#endif
