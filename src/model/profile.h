/* A detector as the cost model sees it. */
#ifndef RPCG_MODEL_PROFILE_H
#define RPCG_MODEL_PROFILE_H

typedef struct {
  double recall;         /* θ */
  int latency;           /* D */
  double *survival;      /* measured G(d) = P(X > d) for d = 0..D−1, or NULL for (1 − θ)^d */
  double detected_share; /* of all faults, those that ever raise an alarm */
  double masked_share;   /* of all faults, those that change no bit of a segment's result */
  double false_alarm;    /* chance at each verification */
} Profile;

#endif
