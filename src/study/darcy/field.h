/* The logarithm of the permeability k, on a square grid of points. Nothing here is collective.

       log k(x) = σ Σ ξ_m √μ_m φ_m(x) / √(Σ μ_m φ_m(x)²),   ξ_m independent and standard normal.

   The divisor restores the variance that the omitted modes hold: the deviation is σ everywhere. */
#ifndef RPCG_STUDY_DARCY_FIELD_H
#define RPCG_STUDY_DARCY_FIELD_H

#include <stdint.h>

#include "study/darcy/modes.h"

typedef struct {
  const DarcyModes *modes;
  double (*factors)[DARCY_FACTORS];   /* at each coordinate of the grid */
  double amplitudes[DARCY_MAX_MODES]; /* σ ξ_m */
} DarcyField;

/* The grid's coordinates are i / intervals. With no modes, the field is one number: σ ξ_0. */
PetscErrorCode darcy_field_create(const DarcyModes *modes, int intervals, DarcyField *field);
PetscErrorCode darcy_field_destroy(DarcyField *field);
void darcy_field_draw(DarcyField *field, double sigma, uint64_t seed);
double darcy_field_at(const DarcyField *field, int i, int j);

#endif
