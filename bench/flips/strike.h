/* The flip itself: a timer's handler changes one bit of the process, and notes what it struck. */
#ifndef RPCG_BENCH_FLIPS_STRIKE_H
#define RPCG_BENCH_FLIPS_STRIKE_H

#include <signal.h>
#include <stdint.h>
#include <time.h>

#include "allocations.h"

enum { MOST_KNOWN = 8 };

/* What the benchmark knows of the memory. */
typedef struct {
  int count;
  struct {
    const char *name;
    Span span;
  } arrays[MOST_KNOWN];
  size_t vector_bytes;
  char *stack; /* a frame that is the same in every run; the environment's size moves it */
} Landmarks;

/* An address in a form that holds in another run, although its heap or stack lie a little apart. */
typedef struct {
  enum { PLACE_UNKNOWN, PLACE_IN_BLOCK, PLACE_ON_STACK, PLACE_ABSOLUTE } kind;
  int block;       /* an Allocation's number */
  intptr_t offset; /* from that block, from Landmarks.stack, or from 0 */
} Place;

typedef struct {
  /* Given */
  double seconds; /* of processor time, from strike_arm() */
  uint64_t draw;  /* picks the byte, unless `place` is given */
  int bit;        /* of that byte */
  Place place;    /* given for a replay, else found */
  /* Found */
  volatile bool struck;
  const char *what;
  size_t eligible_bytes;
  size_t array_bytes, offset; /* of the array that was struck, if any, and within it */
  int word_bit;               /* within the aligned 64 bits */
  char mapping[64];           /* the last part of its name */
  Calls origin, interrupted;  /* that allocated the array, and that the timer interrupted */
} Strike;

/* Installs the handler, and a stack for all handlers that no flip strikes. */
void strike_prepare(const Landmarks *landmarks);
/* Starts the clock, and the timer unless `strike` is NULL. `strike` must not be eligible memory. */
void strike_arm(Strike *strike);
/* Stops both. Returns the processor time since strike_arm(), without the handler's. */
double strike_disarm(void);

/* A timer that sends its signal once for each start. */
timer_t timer_for_signal(clockid_t clock, int signal);
void timer_start(timer_t timer, double seconds);

#endif
