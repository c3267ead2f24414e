/* The recurrences. */
#ifndef RPCG_PCG_RECURRENCES_H
#define RPCG_PCG_RECURRENCES_H

#include "pcg/pcg.h"

extern const Recurrence recurrence_standard, recurrence_single_reduction;

#endif
