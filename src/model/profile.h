/* A detector as the cost model sees it. */
#ifndef RPCG_MODEL_PROFILE_H
#define RPCG_MODEL_PROFILE_H

#include <stdbool.h>

enum { PROFILE_NAME_SIZE = 64 };

typedef struct {
  double recall;         /* θ */
  int latency;           /* the longest, within which every fault shows that ever does */
  double *survival;      /* measured G(d) = P(X > d) for d below that, or NULL for (1 − θ)^d */
  double detected_share; /* of all faults, those that ever raise an alarm */
  double masked_share;   /* of all faults, those that change no bit of a segment's result */
  double false_alarm;    /* chance at each verification, of one that a replay does not repeat */

  /* These are 0 in the paper's model. Costs are the iterations by which convergence is delayed. */
  double late_cost;        /* of a fault that shows after D; with 0, D is the longest latency */
  double missed_cost;      /* of a fault that never shows */
  double false_alarm_rate; /* for each kept iteration, of those that last until a test is relaxed */

  char detector[PROFILE_NAME_SIZE]; /* the start of its name, or "" */
  bool late_cost_assumed; /* not measured: the scheduler then lets it grow with the solve */
} Profile;

/* The values that D may take. A bound of 0 is none. */
typedef struct {
  int least, most;
} LatencyRange;

#endif
