/* When a process fails. */
#ifndef RPCG_INJECT_KILL_H
#define RPCG_INJECT_KILL_H

#include <stdint.h>

/* The seconds from a random moment to the next failure of a process whose times between failures
   follow a Weibull law with mean `mtbf`. */
double kill_draw_seconds(double mtbf, double shape, uint64_t seed, int rank);

#endif
