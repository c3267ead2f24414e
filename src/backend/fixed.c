#include "backend/fixed.h"

#include <math.h>
#include <string.h>

#include "model/random.h"

enum { ENTRY, PLACE }; /* streams of random numbers */
enum { HALF = PIECE_TABLE / 2, ALIGNMENT = 4 };

const double *fixed_table(void) {
  static _Alignas(ALIGNMENT * sizeof(double)) double table[PIECE_TABLE];
  if (table[PIECE_TABLE - 1] != 0) return table;
  for (uint64_t i = 0; i < HALF; i++) {
    const double centred = 2 * random_uniform(0, ENTRY, i) - 1;
    table[i] = centred + copysign(1, centred);
    table[HALF + i] = -table[i];
  }
  return table;
}

/* Each piece starts at a random place of one half, or of its negative. Pieces that repeated would
   make the rounding errors of a constant stencil add up. */
size_t fixed_place(int rank, size_t start) {
  const uint64_t bits = random_bits((uint64_t)rank, PLACE, start);
  return bits % 2 * HALF + bits / 2 % (PIECE / ALIGNMENT) * ALIGNMENT;
}

void fixed_fill(int rank, size_t n, double *values) {
  for (size_t start = 0; start < n; start += PIECE)
    memcpy(values + start, fixed_piece(rank, start), piece_at(start, n) * sizeof *values);
}
