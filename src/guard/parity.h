/* The work of guard.h on those regions of a guard that the host can address. */
#ifndef RPCG_GUARD_PARITY_H
#define RPCG_GUARD_PARITY_H

#include "guard/guard.h"

/* The guard has its regions, and room for their `blocks`. */
void parity_record(Guard *guard, const void *const *sources);
Damage parity_mend(Guard *guard, const char **name);
Flip parity_find_flip(Guard *guard);

#endif
