/* A stretch of stored data that a solve rests on. Objects list their regions, so that audits,
   repairs and the injector reach the data without knowing its format. */
#ifndef RPCG_GUARD_REGION_H
#define RPCG_GUARD_REGION_H

#include <stdbool.h>

#include "guard/blocks.h"

typedef enum {
  CONTENT_DOUBLES,
  CONTENT_FLOATS,
  CONTENT_INDICES /* and all else that says where values are: lengths, offsets, descriptors */
} Content;

/* Memory that the host cannot address. Each function returns 0 or an error code. */
typedef struct {
  int (*allocate)(size_t bytes, void *result); /* `result` is the address of a pointer */
  void (*release)(void *address);              /* takes NULL too */
  /* Either side may be on the host. */
  int (*copy)(void *to, const void *from, size_t bytes);
  /* Fills in the guard, after a copy from `source` if that is not NULL. */
  int (*record)(RemoteGuard guard, const void *source);
  /* The first block from `first` on whose digest differs, or else the number of blocks. */
  int (*find_damage)(RemoteGuard guard, size_t first, size_t *block);
} Remote;

/* For memory that is remote or, if that is NULL, on the host. */
int remote_copy(const Remote *remote, void *to, const void *from, size_t bytes);

typedef struct {
  void *address;
  size_t bytes;
  const char *name; /* a constant, for messages: "the values of A" */
  Content content;
  const Remote *remote; /* NULL on the host */
} Region;

/* Starts as {0}. */
typedef struct {
  Region *items;
  size_t count;
  bool incomplete; /* memory ran short, and a region is missing */
} Regions;

/* Appends a region, unless it is empty. Its bytes are all defined, padding included, and do not
   change while it is listed. */
void regions_append(Regions *regions, Region region);
/* Likewise, of one on the host. */
void regions_add(Regions *regions, const char *name, Content content, const void *address,
                 size_t bytes);
/* Empties the list. The data is not the list's to free. */
void regions_clear(Regions *regions);
size_t regions_bytes(const Regions *regions);

#endif
