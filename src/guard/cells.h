/* Finds cells of memory that do not keep what is written to them, and moves their pages to other
   memory. A page keeps its address, so this serves a caller's arrays as well as our own. */
#ifndef RPCG_GUARD_CELLS_H
#define RPCG_GUARD_CELLS_H

#include "guard/region.h"

/* Called between writing and reading back. Returns 0 or an error code, which is passed on. */
typedef struct {
  int (*call)(void *context);
  void *context;
} Pause;

/* Writes each bit of the region both ways, and adds the pages that fail to `*stuck`. It moves them,
   unless they are shared with a file or another process. The region then reads as it did before.
   A device's memory is left alone. */
int cells_test(Region region, Pause pause, int *stuck);

/* How many pages this process has moved, and whether that of an address is among the later ones. */
size_t cells_moves(void);
bool cells_moved_since(const void *address, size_t moves);

#endif
