#include "study/darcy/field.h"

#include "model/random.h"

enum { STREAM_RADIUS, STREAM_ANGLE };

PetscErrorCode darcy_field_create(const DarcyModes *modes, int intervals, DarcyField *field) {
  PetscFunctionBeginUser;
  *field = (DarcyField){.modes = modes};
  if (!modes->count) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(PetscMalloc1(intervals + 1, &field->factors));
  for (int i = 0; i <= intervals; i++)
    for (int factor = 0; factor < DARCY_FACTORS; factor++)
      field->factors[i][factor] = darcy_modes_factor(modes, factor, (double)i / intervals);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode darcy_field_destroy(DarcyField *field) {
  return PetscFree(field->factors);
}

/* Box and Muller's transform. */
static double standard_normal(uint64_t seed, uint64_t counter) {
  return sqrt(-2 * log(1 - random_uniform(seed, STREAM_RADIUS, counter))) *
         cos(2 * PETSC_PI * random_uniform(seed, STREAM_ANGLE, counter));
}

void darcy_field_draw(DarcyField *field, double sigma, uint64_t seed) {
  for (int mode = 0; mode < PetscMax(field->modes->count, 1); mode++)
    field->amplitudes[mode] = sigma * standard_normal(seed, (uint64_t)mode);
}

double darcy_field_at(const DarcyField *field, int i, int j) {
  const DarcyModes *modes = field->modes;
  if (!modes->count) return field->amplitudes[0];
  double sum = 0, variance = 0;
  for (int mode = 0; mode < modes->count; mode++) {
    const double term =
        field->factors[i][modes->along_x[mode]] * field->factors[j][modes->along_y[mode]];
    sum += field->amplitudes[mode] * term;
    variance += term * term;
  }
  return sum / sqrt(variance);
}
