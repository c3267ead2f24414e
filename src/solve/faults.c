/* The injector, as a solve sets it to work. */
#include "solve/steps.h"

PetscErrorCode solve_begin_faults(Solve *solve) {
  return injector_begin(&solve->injector, &solve->settings->faults,
                        solve->run->series.totals.counts[COUNT_DRAWS], solve->system,
                        &solve->run->checkpoints);
}
