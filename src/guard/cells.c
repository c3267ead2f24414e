#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier): for mremap() and vmsplice()
#include "guard/cells.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>
#ifdef __x86_64__
#include <emmintrin.h>
#endif

enum {
  PIECE = 4096,   /* no page is smaller */
  MOST_HELD = 256 /* small pages in the largest pipe that Linux gives any user */
};

/* The latest pages that were moved. A pipe holds on to the memory that they had, which the kernel
   then neither frees nor swaps, and so gives to nobody else. */
static struct {
  const char *pages[MOST_HELD];
  size_t count;
  int pipe[2];
} moved;

static size_t page_size(void) {
  return (size_t)sysconf(_SC_PAGESIZE);
}

static bool is_private(const void *address) {
  FILE *maps = fopen("/proc/self/maps", "re");
  char *line = NULL;
  size_t capacity = 0;
  bool found = false;

  while (maps && !found && getline(&line, &capacity, maps) > 0) {
    char *rest;
    const uintptr_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
    found = (uintptr_t)address - start < end - start && strncmp(rest, " rw-p", 5) == 0;
  }
  free(line);
  if (maps) (void)fclose(maps);
  return found;
}

/* Where this fails, the page is still worth moving. `scratch` has the size of a page. */
static void hold(char *page, void *scratch) {
  const struct iovec whole = {page, page_size()};
  if (!moved.pipe[1]) {
    if (pipe2(moved.pipe, O_CLOEXEC | O_NONBLOCK) != 0) return;
    (void)fcntl(moved.pipe[1], F_SETPIPE_SZ, MOST_HELD * PIECE);
  }
  /* A full pipe lets go of the oldest. */
  if (vmsplice(moved.pipe[1], &whole, 1, SPLICE_F_NONBLOCK) < 0 &&
      read(moved.pipe[0], scratch, whole.iov_len) > 0)
    (void)vmsplice(moved.pipe[1], &whole, 1, SPLICE_F_NONBLOCK);
}

/* The page may hold other objects too, and what lies between them. */
__attribute__((no_sanitize_address)) static void copy_page(uint64_t *to, const void *page,
                                                           size_t size) {
  for (size_t i = 0; i < size / sizeof *to; i++) to[i] = ((const volatile uint64_t *)page)[i];
}

static void move_page(char *address) {
  const size_t size = page_size();
  char *page = address - (uintptr_t)address % size;
  if (!is_private(page)) return;
  void *fresh = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (fresh == MAP_FAILED) return;
  hold(page, fresh);
  copy_page(fresh, page, size);
  if (mremap(fresh, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, page) != MAP_FAILED)
    moved.pages[moved.count++ % MOST_HELD] = page;
  else
    (void)munmap(fresh, size);
}

/* On x86-64 it goes past the caches, which would hide the cell. */
static void store(char *to, const char *from, size_t bytes) {
  size_t done = 0;
#ifdef __x86_64__
  for (int word; done + sizeof word <= bytes; done += sizeof word) {
    memcpy(&word, from + done, sizeof word);
    _mm_stream_si32((int *)(void *)(to + done), word);
  }
  _mm_mfence();
#endif
  memcpy(to + done, from + done, bytes - done);
}

static int test_piece(char *piece, size_t bytes, Pause pause, int *stuck) {
  char pattern[PIECE];
  bool fails = false;
  int error = 0;

  memcpy(pattern, piece, bytes);
  for (int turn = 0; turn < 2; turn++) {
    for (size_t i = 0; i < bytes; i++) pattern[i] = (char)~pattern[i];
    store(piece, pattern, bytes);
    if (!error) error = pause.call(pause.context);
    fails = fails || memcmp(piece, pattern, bytes) != 0;
  }
  if (!fails) return error;
  ++*stuck;
  move_page(piece);
  memcpy(piece, pattern, bytes);
  return error;
}

int cells_test(Region region, Pause pause, int *stuck) {
  int error = 0;
  for (size_t done = 0, bytes; done < region.bytes && !region.remote && !error; done += bytes) {
    char *piece = (char *)region.address + done;
    bytes = PIECE - (uintptr_t)piece % PIECE;
    if (bytes > region.bytes - done) bytes = region.bytes - done;
    error = test_piece(piece, bytes, pause, stuck);
  }
  return error;
}

size_t cells_moves(void) {
  return moved.count;
}

bool cells_moved_since(const void *address, size_t moves) {
  for (size_t i = moves; i < moved.count; i++)
    if ((uintptr_t)address - (uintptr_t)moved.pages[i % MOST_HELD] < page_size()) return true;
  return false;
}
