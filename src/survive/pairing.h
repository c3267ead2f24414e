/* Who keeps whose copy, and how often one is made. Nothing here communicates. */
#ifndef RPCG_SURVIVE_PAIRING_H
#define RPCG_SURVIVE_PAIRING_H

#include <stdint.h>

typedef struct {
  uint64_t node; /* equal for the ranks of one node */
  int64_t rank;
} Seat;

typedef struct {
  int buddy; /* keeps this rank's copy */
  int ward;  /* whose copy this rank keeps */
  int nodes;
  int exposed; /* ranks whose buddy is on their own node */
} Pairing;

/* Every rank gets one buddy and one ward, and as many buddies as can be are on another node. It
   reorders `seats`. */
Pairing pairing_find(Seat seats[], int ranks, int rank);
/* The time between copies that loses least, in the unit of a copy's cost and the job's MTBF. */
double pairing_interval(double cost, double mtbf);

#endif
