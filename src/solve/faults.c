/* The injector, as a solve sets it to work. */
#include "solve/steps.h"

PetscErrorCode solve_begin_faults(Solve *solve) {
  Series *series = &solve->run->series;
  const FaultStream stream = {&series->arrivals, series->totals.counts[COUNT_DRAWS],
                              series_solve_number(series)};
  return injector_begin(&solve->injector, &solve->settings->faults, stream, &solve->pcg,
                        &solve->run->checkpoints);
}
