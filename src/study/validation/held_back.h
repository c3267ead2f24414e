/* A detector that is `scaled` with each alarm held back by a drawn latency. It gives real PCG the
   paper's own case: a weak detector with a known θ and D. */
#ifndef RPCG_STUDY_VALIDATION_HELD_BACK_H
#define RPCG_STUDY_VALIDATION_HELD_BACK_H

#include "compat/petsc.h"

#define HELD_BACK "held_back"

/* Registers it under that name, in place of any earlier one. `threshold` is that of `scaled`, or 0
   for its own. Not collective. */
PetscErrorCode held_back_register(double recall, int latency, double threshold);

#endif
