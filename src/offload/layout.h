/* Copies of a block on a device, in the layout that a product reads the fewest bytes of. Kernels
   make them from the device's compressed rows, so no value crosses to the host. Nothing here is
   collective. */
#ifndef RPCG_OFFLOAD_LAYOUT_H
#define RPCG_OFFLOAD_LAYOUT_H

#include "device/device.h"

/* The shift for a product with compressed rows. */
size_t layout_shift_of_rows(size_t rows, size_t entries);

/* `pattern` has the block's indices on the host, or is NULL to keep the layout of `from`. The
   copy's arrays join `owner`. Compressed rows keep their doubles. */
PetscErrorCode layout_create(const DeviceBlock *from, const Rows *pattern, bool single,
                             Regions *owner, DeviceBlock *to);
/* Takes the entries of a block of the same shape. Unless they all `fit`, the values are undefined.
 */
PetscErrorCode layout_fill(const DeviceBlock *from, const DeviceBlock *to, bool *fit);

#endif
