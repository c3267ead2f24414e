#include "system/row_sizes.h"

/* A sum of like terms errs in one direction, so its error goes with their number. The thresholds
   have room for this many. */
#define USUAL_ROW 128.0
/* An estimate is rough, and an operator that hides its entries may take several steps. */
#define HIDDEN_ROUNDING 8.0

/* Four times the lower quartile of |w|, over the entries that are normal numbers. That is near
   their root mean square, and up to three quarters of the rows may be far heavier. */
static PetscErrorCode usual_size(const System *system, const double *w, double *size) {
  int64_t counts[BINADES] = {0}, all = 0, below = 0;
  int binade = 0;

  PetscFunctionBegin;
  for (size_t i = 0; i < system->n; i++)
    counts[bits_of(fabs(w[i])) >> MANTISSA_BITS] += isnormal(w[i]);
  PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, counts, BINADES, MPI_INT64_T, MPI_SUM, system->comm));
  for (int i = 0; i < BINADES; i++) all += counts[i];
  while (4 * (below += counts[binade]) < all) binade++;
  *size = all ? ldexp(4 * 1.5, binade - 1023) : 0;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The terms of wᵢ may cancel by chance, so no row counts as lighter than the usual one. */
static PetscErrorCode estimate(const System *system, Vec signature, Vec result) {
  Entries e = ENTRIES(system->backend.ops, "rw", signature, result);
  double least = 0;

  PetscFunctionBegin;
  PetscCall(entries_open(&e));
  const double *w = e.of[0];
  double *sums = e.of[1];
  PetscCall(usual_size(system, w, &least));
  for (size_t i = 0; i < system->n; i++) sums[i] = isfinite(w[i]) ? fmax(fabs(w[i]), least) : least;
  PetscFunctionReturn(entries_close(&e));
}

PetscErrorCode row_sizes_take(System *system, Vec w, Vec work) {
  enum { LARGEST, LENGTH, COUNT };
  const Operator *A = system->matrix;
  RowSizes *rows = &system->rows;
  Magnitudes magnitudes = {{0}};
  double most[COUNT] = {0};
  PetscInt length = 0;

  PetscFunctionBegin;
  PetscCall(A->ops->row_sums ? A->ops->row_sums(A, work, &length) : estimate(system, w, work));
  PetscCall(PASS(&system->backend, take_row_sums, work, &magnitudes, &most[LARGEST]));
  most[LENGTH] = (double)length;
  PetscCall(system_reduce(system, MPI_MAX, most, COUNT));
  PetscCall(system_find_gap(system, &magnitudes, &rows->some_are_heavy));
  rows->largest = most[LARGEST];
  rows->rounding = A->ops->row_sums ? fmax(1, most[LENGTH] / USUAL_ROW) : HIDDEN_ROUNDING;
  PetscFunctionReturn(PETSC_SUCCESS);
}
