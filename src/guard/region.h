/* A stretch of stored data that a solve rests on. Objects list their regions, so that audits,
   repairs and the injector reach the data without knowing its format. */
#ifndef RPCG_GUARD_REGION_H
#define RPCG_GUARD_REGION_H

#include <stdbool.h>
#include <stddef.h>

typedef enum {
  CONTENT_DOUBLES,
  CONTENT_FLOATS,
  CONTENT_INDICES /* and all else that says where values are: lengths, offsets, descriptors */
} Content;

typedef struct {
  void *address;
  size_t bytes;
  const char *name; /* a constant, for messages: "the values of A" */
  Content content;
} Region;

/* Starts as {0}. */
typedef struct {
  Region *items;
  size_t count;
  bool incomplete; /* memory ran short, and a region is missing */
} Regions;

/* Appends a region, unless it is empty. Its bytes are all defined, padding included, and do not
   change while it is listed. */
void regions_add(Regions *regions, const char *name, Content content, const void *address,
                 size_t bytes);
/* Empties the list. The data is not the list's to free. */
void regions_clear(Regions *regions);
size_t regions_bytes(const Regions *regions);

#endif
