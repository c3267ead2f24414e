/* What is believed of the fault rate: a probability for each of a list of candidate rates, updated
   by Bayes' rule. The rate may jump at any iteration, so old evidence fades. docs/model.md states
   the prior. */
#ifndef RPCG_PROTECT_RATE_H
#define RPCG_PROTECT_RATE_H

/* The rates 2^-24, 2^-23, ..., 1/2 per iteration. */
enum { RATE_CANDIDATES = 24 };

typedef struct {
  double weights[RATE_CANDIDATES]; /* sum to 1 */
} RateBelief;

RateBelief rate_prior(void);
/* Learns from `clean` runs of `length` iterations that showed no fault and `struck` ones that did,
   in a mode that sees `share` of all faults. */
void rate_observe(RateBelief *belief, double length, int clean, int struck, double share);
/* The rate to plan the next segments for, per iteration. */
double rate_estimate(const RateBelief *belief);

#endif
