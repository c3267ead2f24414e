/* Operators that show their vectors to a probe. They fuse nothing, so that every vector exists. */
#ifndef RPCG_PCG_PROBED_H
#define RPCG_PCG_PROBED_H

#include "linear/operator.h"
#include "pcg/probe.h"

/* Borrows both, and needs no destruction. */
typedef struct {
  Operator base;
  Operator *inner;
  const Probe *probe;
} Probed;

Probed probed_matrix(Operator *inner, const Probe *probe);
Probed probed_preconditioner(Operator *inner, const Probe *probe);
/* Shows a vector to the probe, if there is one. */
PetscErrorCode probe_show(const Probe *probe, Site site, Vec vector);

#endif
