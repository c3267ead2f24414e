/* A shell matrix and a shell preconditioner that flip a bit of their output on any call, at a rate,
   and of which the solver knows nothing. */
#ifndef RPCG_BENCH_FAULTY_SHELL_H
#define RPCG_BENCH_FAULTY_SHELL_H

#include <stdint.h>

#include "compat/petsc.h"

typedef struct {
  Mat A; /* the sound ones, borrowed */
  PC pc;
  double rate;
  uint64_t seed, calls, flips;
} FaultyShell;

/* Gives the KSP the two shells. `shell` must outlive its solves. Collective. */
PetscErrorCode faulty_shell_attach(FaultyShell *shell, KSP ksp);

#endif
