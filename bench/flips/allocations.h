/* Keeps a list of the large blocks that are allocated, by standing in for glibc's malloc() and its
   kin. The blocks are glibc's own, and lie where they would without this. */
#ifndef RPCG_BENCH_FLIPS_ALLOCATIONS_H
#define RPCG_BENCH_FLIPS_ALLOCATIONS_H

#include "pages.h"

enum { LARGE_BYTES = 16 << 10, MOST_FRAMES = 14 };

/* As backtrace() gives them, innermost first. */
typedef struct {
  int count;
  void *frames[MOST_FRAMES];
} Calls;

typedef struct {
  Span span;
  Calls origin;
  int number; /* the same in every run that allocates and frees in the same order */
} Allocation;

/* From now on, for the calling thread. */
void allocations_watch(void);
/* The large block that holds an address, or NULL. A signal handler may call it. */
const Allocation *allocations_find(const char *address);
/* The same, by its number. */
const Allocation *allocations_get(int number);

#endif
