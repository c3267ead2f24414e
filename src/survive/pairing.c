#include "survive/pairing.h"

#include <math.h>
#include <stdlib.h>

static int by_node(const void *left, const void *right) {
  const Seat *a = left, *b = right;
  if (a->node != b->node) return a->node < b->node ? -1 : 1;
  return a->rank < b->rank ? -1 : a->rank > b->rank;
}

/* Around a ring sorted by node, a step as long as the largest node leaves every node. */
Pairing pairing_find(Seat seats[], int ranks, int rank) {
  int largest = 1, place = 0, nodes = 0, exposed = 0;
  qsort(seats, (size_t)ranks, sizeof *seats, by_node);
  for (int i = 0, first = 0; i < ranks; i++) {
    if (seats[i].node != seats[first].node) first = i;
    nodes += i == first;
    if (i - first + 1 > largest) largest = i - first + 1;
    if (seats[i].rank == rank) place = i;
  }
  const int step = largest < ranks ? largest : 1;
  for (int i = 0; i < ranks; i++) exposed += seats[i].node == seats[(i + step) % ranks].node;
  return (Pairing){.buddy = (int)seats[(place + step) % ranks].rank,
                   .ward = (int)seats[(place + ranks - step) % ranks].rank,
                   .nodes = nodes,
                   .exposed = exposed};
}

/* Young's √(2CM), with Daly's terms of higher order. */
double pairing_interval(double cost, double mtbf) {
  const double ratio = cost / (2 * mtbf);
  return ratio < 1 ? sqrt(2 * cost * mtbf) * (1 + sqrt(ratio) / 3 + ratio / 9) - cost : mtbf;
}
