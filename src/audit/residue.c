#include "audit/residue.h"

#include <float.h>

/* Flips of a bit account for a row if they leave this part of its residue. Noise lets some bit do
   that in a few rows out of ten, but not the same bit in many. */
#define ACCOUNTED 1e-2
/* Of the square of the residue: what a bit must account for, to be named. */
#define NEARLY_ALL 0.99
/* A rank's largest row counts as noise up to this multiple of all the others together. */
#define LARGEST_ROW 2.0
/* With so few rows on a rank, the largest says nothing of where the residue lies. */
enum { FEW_ROWS = 16 };
/* So that squares and their sums stay finite. */
#define HUGE_RESIDUE 1e140

typedef struct {
  const double *outputs[RELATION_TERMS], *factors, *units, *input;
  const Rough *sums;
  bool scaled; /* each row is divided by its sum */
} Arrays;

/* With `bit` flipped in those terms that `flips` has a bit for. */
static double row_residue(const Arrays *arrays, size_t row, int bit, int flips, double *size) {
  double sum = 0;
  *size = 0;
  for (int k = 0; k < RELATION_TERMS; k++) {
    if (arrays->factors[k] == 0) continue;
    double value = arrays->outputs[k][row];
    if (flips >> k & 1) {
      const uint64_t bits = bits_of(value * arrays->units[k]) ^ UINT64_C(1) << bit;
      memcpy(&value, &bits, sizeof value);
      value /= arrays->units[k];
    }
    sum += arrays->factors[k] * value;
    *size += fabs(arrays->factors[k] * value);
  }
  return fmin(fabs(sum), INFINITY);
}

/* As a part of the terms' size, since a flip can make any number all but zero. */
static double relative_residue(const Arrays *arrays, size_t row, int bit, int flips) {
  double size;
  const double residue = row_residue(arrays, row, bit, flips, &size);
  return !isfinite(size) ? 1 : residue > 0 ? residue / size : 0;
}

/* The least that flips of this bit leave of a row's residue, if they account for it. */
static double left_by_flips(const Arrays *arrays, size_t row, int bit) {
  const double residue = relative_residue(arrays, row, 0, 0);
  double least = INFINITY;
  for (int flips = 1; flips < 1 << RELATION_TERMS; flips++)
    least = fmin(least, relative_residue(arrays, row, bit, flips));
  return fmax(least, DBL_EPSILON) < ACCOUNTED * residue ? least : INFINITY;
}

static double weight_of(const Arrays *arrays, size_t row) {
  const double sum = arrays->scaled && arrays->sums ? rough_value(arrays->sums[row]) : 1;
  return sum > 0 ? 1 / sum : 0;
}

static size_t largest_row(const Arrays *arrays, size_t n) {
  double largest = 0, size;
  size_t found = 0;
  for (size_t row = 0; row < n; row++) {
    const double residue = weight_of(arrays, row) * row_residue(arrays, row, 0, 0, &size);
    if (residue > largest) found = row;
    largest = fmax(largest, residue);
  }
  return found;
}

static int best_bit(const Arrays *arrays, size_t row) {
  double least = INFINITY;
  int best = -1;
  for (int bit = 0; bit < 64; bit++) {
    const double left = left_by_flips(arrays, row, bit);
    if (left < least) best = bit;
    least = fmin(least, left);
  }
  return best;
}

/* Sums of squares, and then two counts. */
enum { SIZE, FLIPPED, LARGEST, REST, ROWS, ROWS_BEYOND_ROUNDING, SUMS };

/* Returns the bit that accounts for this rank's largest row, or −1. */
static int add_up(const Arrays *arrays, size_t n, double rounding, double sums[SUMS]) {
  const size_t largest = largest_row(arrays, n);
  const int bit = n ? best_bit(arrays, largest) : -1;
  for (size_t row = 0; row < n; row++) {
    const double weight = weight_of(arrays, row);
    double size;
    const double residue = row_residue(arrays, row, 0, 0, &size);
    const bool flipped = bit >= 0 && left_by_flips(arrays, row, bit) < INFINITY;
    const int kind = flipped ? FLIPPED : row == largest && n > FEW_ROWS ? LARGEST : REST;
    if (flipped || !isfinite(size)) size = 0;
    if (arrays->input && arrays->sums)
      size += rough_value(arrays->sums[row]) * fabs(arrays->factors[0] * arrays->input[row]);
    sums[kind] += PetscSqr(fmin(weight * residue, HUGE_RESIDUE));
    sums[SIZE] += PetscSqr(fmin(weight * size, HUGE_RESIDUE));
    sums[ROWS]++;
    sums[ROWS_BEYOND_ROUNDING] += residue > rounding * size;
  }
  return bit;
}

static double level_of(const double sums[SUMS], double square) {
  return square > 0 ? fmin(sqrt(square / sums[SIZE]), 1) : 0;
}

/* With the rows weighed in one way. */
static PetscErrorCode weigh(const System *system, const Arrays *arrays, double least_noise,
                            double rounding, Residue *residue) {
  double sums[SUMS] = {0};

  PetscFunctionBegin;
  double bit = add_up(arrays, system->n, rounding, sums);
  const double own = sums[FLIPPED];
  PetscCall(system_reduce(system, MPI_SUM, sums, SUMS));
  /* Rounding in a dense row is noise in one row. */
  const double lone = fmax(least_noise, sums[ROWS] * DBL_EPSILON);
  const double room = fmax(PetscSqr(LARGEST_ROW) * sums[REST], PetscSqr(lone) * sums[SIZE]);
  const double all = sums[FLIPPED] + sums[LARGEST] + sums[REST];
  *residue = (Residue){.norm = sqrt(all),
                       .level = level_of(sums, all),
                       .noise = level_of(sums, fmin(sums[LARGEST], room) + sums[REST]),
                       .bit = -1,
                       .wide = 2 * sums[ROWS_BEYOND_ROUNDING] > sums[ROWS]};
  if (residue->level <= rounding || sums[FLIPPED] < NEARLY_ALL * all)
    PetscFunctionReturn(PETSC_SUCCESS);
  if (2 * own * system->ranks < all) bit = -1;
  PetscCall(system_reduce(system, MPI_MAX, &bit, 1));
  residue->bit = (int)bit;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode residue_of(const System *system, const Relation *relation, double rounding,
                          Residue *residue) {
  const Vec *outputs = relation->outputs;
  Entries e =
      ENTRIES(system->backend.ops, "rrrr", outputs[0], outputs[1], outputs[2], relation->input);
  const Backend *backend = &system->backend;
  Residue scaled = {0};
  Rough *sums = NULL;

  PetscFunctionBegin;
  if (relation->input && backend->row_sums) {
    PetscCall(PetscMalloc1(system->n, &sums));
    PetscCall(remote_copy(backend->ops->remote, sums, backend->row_sums, system->n * sizeof *sums));
  }
  PetscCall(entries_open(&e));
  Arrays arrays = {
      {e.of[0], e.of[1], e.of[2]}, relation->factors, relation->units, e.of[3], sums, false};
  PetscCall(weigh(system, &arrays, relation->least_noise, rounding, residue));
  arrays.scaled = true;
  if (relation->input) PetscCall(weigh(system, &arrays, relation->least_noise, rounding, &scaled));
  PetscCall(entries_close(&e));
  PetscCall(PetscFree(sums));
  if (relation->input && system->rows.some_are_heavy) residue->level = residue->noise = 0;
  residue->level = fmax(residue->level, scaled.level);
  residue->noise = fmax(residue->noise, scaled.noise);
  PetscFunctionReturn(PETSC_SUCCESS);
}
