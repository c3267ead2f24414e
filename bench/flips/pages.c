#include "pages.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_MAPPINGS = 1 << 14, MOST_PAGES = 1 << 24, MOST_ASIDE = 8, ENTRIES_A_READ = 4096 };
static const uint64_t PRESENT = UINT64_C(1) << 63; /* see proc_pid_pagemap(5) */

static struct {
  char text[256 * MOST_MAPPINGS];
  Mapping mappings[MOST_MAPPINGS];
  size_t mapping_count;
  uint64_t entries[ENTRIES_A_READ];
  char *pages[MOST_PAGES];
} * scratch;
static Span aside[MOST_ASIDE];
static int aside_count;

static void require(bool condition, const char *what) {
  if (condition) return;
  perror(what);
  abort();
}

void *pages_set_aside(size_t bytes, int sharing) {
  char *start =
      mmap(NULL, bytes, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  require(start != MAP_FAILED && aside_count < MOST_ASIDE, "mmap");
  aside[aside_count++] = (Span){start, bytes};
  return start;
}

void pages_prepare(void) {
  scratch = pages_set_aside(sizeof *scratch, MAP_SHARED);
}

static bool is_set_aside(const char *page) {
  for (int i = 0; i < aside_count; i++)
    if (span_holds(aside[i], page)) return true;
  return false;
}

/* "START-END rw-p OFFSET DEVICE INODE   NAME" */
static void add_if_writable(char *line) {
  char *rest;
  const uintptr_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
  if (strncmp(rest, " rw", 3) != 0) return;
  const bool shared = rest[4] == 's';
  if (shared && is_set_aside((char *)start)) return; // NOLINT(performance-no-int-to-ptr)
  for (int field = 0; field < 4; field++) rest += 1 + strcspn(rest + 1, " ");
  require(scratch->mapping_count < MOST_MAPPINGS, "too many mappings");
  scratch->mappings[scratch->mapping_count++] = // NOLINTNEXTLINE(performance-no-int-to-ptr)
      (Mapping){{(char *)start, end - start}, shared, rest + strspn(rest, " ")};
}

size_t pages_writable_mappings(const Mapping **mappings) {
  const int file = open("/proc/self/maps", O_RDONLY);
  char *end = scratch->text, *const limit = end + sizeof scratch->text - 1, *rest;
  ssize_t got;
  while ((got = read(file, end, (size_t)(limit - end))) > 0) end += got;
  require(got == 0 && end < limit, "/proc/self/maps");
  close(file);
  *end = '\0';
  scratch->mapping_count = 0;
  for (char *line = strtok_r(scratch->text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
    add_if_writable(line);
  *mappings = scratch->mappings;
  return scratch->mapping_count;
}

size_t pages_eligible(char *const **pages) {
  const Mapping *mappings;
  const size_t mapping_count = pages_writable_mappings(&mappings), size = (size_t)getpagesize();
  const size_t entry = sizeof *scratch->entries;
  const int file = open("/proc/self/pagemap", O_RDONLY);
  size_t count = 0;
  for (const Mapping *mapping = mappings; mapping < mappings + mapping_count; mapping++) {
    char *page = mapping->span.start;
    for (size_t left = mapping->shared ? 0 : mapping->span.bytes / size; left > 0;) {
      const size_t batch = left < ENTRIES_A_READ ? left : ENTRIES_A_READ;
      const off_t offset = (off_t)((uintptr_t)page / size * entry);
      require(pread(file, scratch->entries, batch * entry, offset) == (ssize_t)(batch * entry),
              "/proc/self/pagemap");
      require(count + batch <= MOST_PAGES, "too many pages");
      for (size_t i = 0; i < batch; i++, left--, page += size)
        if (scratch->entries[i] & PRESENT && !is_set_aside(page)) scratch->pages[count++] = page;
    }
  }
  close(file);
  *pages = scratch->pages;
  return count;
}

const char *pages_mapping_name(const char *address) {
  for (size_t i = 0; i < scratch->mapping_count; i++)
    if (span_holds(scratch->mappings[i].span, address)) return scratch->mappings[i].name;
  return NULL;
}

void pages_unshare(void) {
  char *const *pages;
  const size_t count = pages_eligible(&pages);
  for (size_t i = 0; i < count; i++) {
    volatile char *byte = pages[i];
    *byte = *byte;
  }
}
