/* The latencies of detected faults, counted, and the profile that they make. Plain C. */
#ifndef RPCG_STUDY_LATENCIES_H
#define RPCG_STUDY_LATENCIES_H

#include <stdbool.h>

#include "model/profile.h"

/* Starts as {0}. */
typedef struct {
  long *counts; /* [d] counts the latency d + 1 */
  long longest, total;
} Latencies;

/* `latency` is at least 1. False when memory is short. */
bool latencies_add(Latencies *latencies, long latency);
void latencies_free(Latencies *latencies);
/* Sets θ, D and G, and leaves the rest of the profile alone. D is the shortest latency, from
   `least` on, that covers the share `covered` of the detections. The caller frees G with
   profile_free(). False when memory is short. */
bool latencies_fit(const Latencies *latencies, double covered, int least, Profile *profile);

#endif
