/* This process's memory, as Linux shows it in /proc/self. After pages_prepare(), nothing here
   allocates, so a signal handler may call it. A failure aborts. */
#ifndef RPCG_BENCH_FLIPS_PAGES_H
#define RPCG_BENCH_FLIPS_PAGES_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
  char *start;
  size_t bytes;
} Span;

static inline bool span_holds(Span span, const char *address) {
  return address >= span.start && address < span.start + span.bytes;
}

typedef struct {
  Span span;
  bool shared;
  const char *name; /* a path, "[heap]", "[stack]" or "" */
} Mapping;

/* Zeroed memory for the benchmark's own use, which is never eligible. With MAP_SHARED a parent
   sees what its children write there, and with MAP_PRIVATE each gets a copy. */
void *pages_set_aside(size_t bytes, int sharing);
void pages_prepare(void);

/* The lists hold until the next call of either function. */
size_t pages_writable_mappings(const Mapping **mappings);
/* The pages that a flip may strike: all that are private, writable and resident. */
size_t pages_eligible(char *const **pages);
/* The name of the mapping, in the last list, that holds an address. */
const char *pages_mapping_name(const char *address);
/* Makes a child copy now the eligible pages that it still shares with its parent. */
void pages_unshare(void);

#endif
