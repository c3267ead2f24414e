#include "strike.h"

#include <errno.h>
#include <execinfo.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HANDLER_STACK_BYTES = 1 << 20, MOST_VECTORS = 8, MOST_PADDING = 64 };
/* In seconds. Setting a timer and taking its signal would use up much of a shorter one. */
static const double SHORTEST_WAIT = 20e-6;

static struct {
  Landmarks landmarks;
  Strike *volatile pending;
  timer_t timer;
  double start;
} * state;

timer_t timer_for_signal(clockid_t clock, int signal) {
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal};
  timer_t timer;
  if (timer_create(clock, &event, &timer) != 0) abort();
  return timer;
}

void timer_start(timer_t timer, double seconds) {
  const long long nanoseconds = 1 + (long long)(1e9 * seconds), billion = 1000000000;
  const struct itimerspec once = {.it_value = {nanoseconds / billion, nanoseconds % billion}};
  if (timer_settime(timer, 0, &once, NULL) != 0) abort();
}

static double processor_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* By its size: PETSc may allocate several vectors at once, and pad each. */
static bool holds_vectors(size_t bytes) {
  const size_t vector = state->landmarks.vector_bytes, count = vector ? bytes / vector : 0;
  return count > 0 && count <= MOST_VECTORS && bytes % vector <= count * MOST_PADDING;
}

static const char *classify(const char *byte, const char *mapping, Strike *strike) {
  const Landmarks *landmarks = &state->landmarks;
  const Allocation *block = allocations_find(byte);
  const char *name = NULL;
  Span array = {0};
  if (block) {
    name = holds_vectors(block->span.bytes) ? "work vectors" : "other large arrays";
    array = block->span;
    strike->origin = block->origin;
  }
  for (int i = 0; i < landmarks->count; i++)
    if (span_holds(landmarks->arrays[i].span, byte)) {
      name = landmarks->arrays[i].name;
      array = landmarks->arrays[i].span;
    }
  if (name) {
    strike->array_bytes = array.bytes;
    strike->offset = (size_t)(byte - array.start);
    return name;
  }
  if (strcmp(mapping, "[heap]") == 0) return "rest of the heap";
  if (strike->place.kind == PLACE_ON_STACK) return "stack";
  return *mapping == '/' ? "static data" : "other mappings";
}

static Place place_of(const char *byte, const char *mapping) {
  const Allocation *block = allocations_find(byte);
  if (block) return (Place){PLACE_IN_BLOCK, block->number, byte - block->span.start};
  if (strcmp(mapping, "[stack]") == 0)
    return (Place){PLACE_ON_STACK, 0, byte - state->landmarks.stack};
  return (Place){PLACE_ABSOLUTE, 0, (intptr_t)byte};
}

static char *byte_at(Place place) {
  if (place.kind == PLACE_ON_STACK) return state->landmarks.stack + place.offset;
  if (place.kind == PLACE_ABSOLUTE)
    return (char *)place.offset; // NOLINT(performance-no-int-to-ptr)
  const Allocation *block = allocations_get(place.block);
  return block ? block->span.start + place.offset : NULL;
}

static void flip(Strike *strike) {
  char *const *pages;
  const size_t size = (size_t)getpagesize();
  strike->eligible_bytes = size * pages_eligible(&pages);
  const size_t drawn = strike->draw % strike->eligible_bytes;
  char *byte = strike->place.kind ? byte_at(strike->place) : pages[drawn / size] + drawn % size;
  const char *mapping = pages_mapping_name(byte);
  if (!mapping) return; /* a replay came too early or too late for it */

  const char *slash = strrchr(mapping, '/');
  strncpy(strike->mapping, slash ? slash + 1 : mapping, sizeof strike->mapping - 1);
  strike->place = place_of(byte, mapping);
  strike->word_bit = (int)((uintptr_t)byte % 8) * 8 + strike->bit;
  strike->what = classify(byte, mapping, strike);
  strike->struck = true;
  *byte = (char)(*byte ^ 1 << strike->bit);
}

/* Timers of processor time fire only on the scheduler's ticks. So one of real time is set again
   until the process has run for long enough, however busy the machine is. */
static void on_timer(int signal) {
  Strike *strike = state->pending;
  const int saved_errno = errno;
  const double now = processor_seconds();
  (void)signal;
  if (!strike) return;
  const double wait = state->start + strike->seconds - now;
  if (wait > SHORTEST_WAIT) {
    timer_start(state->timer, wait);
  } else {
    strike->interrupted.count = backtrace(strike->interrupted.frames, MOST_FRAMES);
    flip(strike);
    state->start += processor_seconds() - now;
  }
  errno = saved_errno;
}

void strike_prepare(const Landmarks *landmarks) {
  const stack_t stack = {.ss_sp = pages_set_aside(HANDLER_STACK_BYTES, MAP_PRIVATE),
                         .ss_size = HANDLER_STACK_BYTES};
  const struct sigaction action = {.sa_handler = on_timer, .sa_flags = SA_ONSTACK | SA_RESTART};
  state = pages_set_aside(sizeof *state, MAP_PRIVATE);
  state->landmarks = *landmarks;
  if (sigaltstack(&stack, NULL) != 0 || sigaction(SIGALRM, &action, NULL) != 0) abort();
}

void strike_arm(Strike *strike) {
  state->timer = timer_for_signal(CLOCK_MONOTONIC, SIGALRM);
  state->pending = strike;
  state->start = processor_seconds();
  if (strike) timer_start(state->timer, strike->seconds);
}

double strike_disarm(void) {
  state->pending = NULL;
  return processor_seconds() - state->start;
}
