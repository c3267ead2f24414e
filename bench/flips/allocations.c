#include "allocations.h"

#include <errno.h>
#include <execinfo.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>

#define INTERPOSED __attribute__((visibility("default")))

void *glibc_malloc(size_t bytes) __asm__("__libc_malloc");
void *glibc_calloc(size_t count, size_t bytes) __asm__("__libc_calloc");
void *glibc_realloc(void *block, size_t bytes) __asm__("__libc_realloc");
void *glibc_memalign(size_t alignment, size_t bytes) __asm__("__libc_memalign");
void glibc_free(void *block) __asm__("__libc_free");

enum { MOST_BLOCKS = 1 << 16 };

static _Thread_local struct {
  size_t count;
  Allocation blocks[MOST_BLOCKS]; /* a freed one has no bytes, and is used again */
} * list;

void allocations_watch(void) {
  void *frame;
  backtrace(&frame, 1); /* its first call loads a library, and so allocates */
  list = pages_set_aside(sizeof *list, MAP_PRIVATE);
}

static Allocation *find(const char *address) {
  for (size_t i = 0; i < list->count; i++)
    if (span_holds(list->blocks[i].span, address)) return &list->blocks[i];
  return NULL;
}

const Allocation *allocations_find(const char *address) {
  return find(address);
}

const Allocation *allocations_get(int number) {
  return (size_t)number < list->count && list->blocks[number].span.bytes ? &list->blocks[number]
                                                                         : NULL;
}

static void *remember(void *block, size_t bytes) {
  if (!list || !block || bytes < LARGE_BYTES) return block;
  Allocation *slot = list->blocks;
  while (slot->span.bytes) slot++;
  if (slot == list->blocks + list->count && ++list->count == MOST_BLOCKS) abort();
  /* The timer of a flip takes a backtrace too, and would wait for a lock that this one holds. */
  sigset_t timer, before;
  sigemptyset(&timer);
  sigaddset(&timer, SIGALRM);
  pthread_sigmask(SIG_BLOCK, &timer, &before);
  slot->origin.count = backtrace(slot->origin.frames, MOST_FRAMES);
  slot->number = (int)(slot - list->blocks);
  slot->span = (Span){block, bytes};
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return block;
}

static void forget(void *block) {
  Allocation *slot = list && malloc_usable_size(block) >= LARGE_BYTES ? find(block) : NULL;
  if (slot) slot->span.bytes = 0;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved

INTERPOSED void *malloc(size_t bytes) {
  return remember(glibc_malloc(bytes), bytes);
}

INTERPOSED void *calloc(size_t count, size_t bytes) {
  return remember(glibc_calloc(count, bytes), count * bytes);
}

INTERPOSED void *realloc(void *block, size_t bytes) {
  forget(block);
  return remember(glibc_realloc(block, bytes), bytes);
}

INTERPOSED void *memalign(size_t alignment, size_t bytes) {
  return remember(glibc_memalign(alignment, bytes), bytes);
}

INTERPOSED void *aligned_alloc(size_t alignment, size_t bytes) {
  return memalign(alignment, bytes);
}

INTERPOSED int posix_memalign(void **block, size_t alignment, size_t bytes) {
  *block = memalign(alignment, bytes);
  return *block ? 0 : ENOMEM;
}

INTERPOSED void free(void *block) {
  forget(block);
  glibc_free(block);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
