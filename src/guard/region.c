#include "guard/region.h"

#include <stdlib.h>
#include <string.h>

int remote_copy(const Remote *remote, void *to, const void *from, size_t bytes) {
  if (remote) return remote->copy(to, from, bytes);
  if (bytes) memcpy(to, from, bytes);
  return 0;
}

void regions_add(Regions *regions, const char *name, Content content, const void *address,
                 size_t bytes) {
  regions_append(regions, (Region){(void *)address, bytes, name, content, NULL});
}

void regions_append(Regions *regions, Region region) {
  if (region.bytes == 0) return;
  Region *items = realloc(regions->items, (regions->count + 1) * sizeof *items);
  if (!items) {
    regions->incomplete = true;
    return;
  }
  items[regions->count++] = region;
  regions->items = items;
}

void regions_clear(Regions *regions) {
  free(regions->items);
  *regions = (Regions){0};
}

size_t regions_bytes(const Regions *regions) {
  size_t bytes = 0;
  for (size_t i = 0; i < regions->count; i++) bytes += regions->items[i].bytes;
  return bytes;
}
