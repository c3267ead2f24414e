#include "backend/rows.h"

#include "kernels/memory.h"

PetscErrorCode rows_take_sums(Backend *self, Vec sums, Magnitudes *magnitudes, double *largest) {
  Entries e = ENTRIES(self->ops, "r", sums);
  Rough most = 0;

  PetscFunctionBegin;
  if (!self->row_sums) PetscCall(memory_allocate(row_sums_bytes(self), &self->row_sums));
  Rough *rough = self->row_sums;
  if (self->n % 2) rough[self->n] = 0;
  PetscCall(entries_open(&e));
  const double *exact = e.of[0];
  for (size_t i = 0, n = self->n; i < n; i++) {
    rough[i] = (Rough)((bits_of(exact[i]) + (UINT64_C(1) << 47)) >> 48); /* to the nearest */
    most = PetscMax(most, rough[i]);
    magnitudes_add(magnitudes, exact[i]);
  }
  *largest = rough_value(most);
  PetscFunctionReturn(entries_close(&e));
}

PetscErrorCode rows_weigh(const Backend *self, Vec residual, Vec r, Vec b, Vec x,
                          double sums[WEIGHED_SUMS]) {
  Entries e = ENTRIES(self->ops, "rrrr", residual, r, b, x);
  double own[WEIGHED_SUMS] = {0};

  PetscFunctionBegin;
  PetscCall(entries_open(&e));
  for (size_t i = 0; i < self->n; i++) {
    const double size = rough_value(self->row_sums[i]), weight = size > 0 ? 1 / size : 0;
    const double true_r = e.of[0][i], rhs = e.of[2][i];
    const double terms[WEIGHED] = {true_r, true_r - e.of[1][i], rhs,
                                   size * fabs(e.of[3][i]) + fabs(rhs)};
    for (int k = 0; k < WEIGHED; k++) {
      own[k] += PetscSqr(terms[k]);
      own[WEIGHED + k] += PetscSqr(weight * terms[k]);
    }
  }
  memcpy(sums, own, sizeof own);
  PetscFunctionReturn(entries_close(&e));
}

PetscErrorCode rows_count_differences(const Backend *self, Vec w, Vec y, double rounding,
                                      double *count) {
  Entries e = ENTRIES(self->ops, "rr", w, y);
  size_t found = 0;

  PetscFunctionBegin;
  PetscCall(entries_open(&e));
  for (size_t i = 0; i < self->n; i++)
    found += !(fabs(e.of[1][i] - e.of[0][i]) <=
               rounding * (rough_value(self->row_sums[i]) + fabs(e.of[0][i])));
  *count = (double)found;
  PetscFunctionReturn(entries_close(&e));
}
