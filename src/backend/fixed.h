/* The entries of the fixed vector, which take no memory on the host. */
#ifndef RPCG_BACKEND_FIXED_H
#define RPCG_BACKEND_FIXED_H

#include <stddef.h>

/* Passes with several sums go in pieces that stay in the first-level cache. */
enum { PIECE = 256, PIECE_TABLE = 4 * PIECE };

static inline size_t piece_at(size_t start, size_t n) {
  return n - start < PIECE ? n - start : PIECE;
}

/* All pieces lie in one table. A rank's piece from a multiple of PIECE on starts at this place. */
const double *fixed_table(void);
size_t fixed_place(int rank, size_t start);
void fixed_fill(int rank, size_t n, double *values);

static inline const double *fixed_piece(int rank, size_t start) {
  return fixed_table() + fixed_place(rank, start);
}

#endif
