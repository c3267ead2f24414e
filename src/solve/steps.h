/* What lasts for one solve, and its steps. Only this folder includes it. A file calls only those
   that are listed before it, and all is collective unless it says otherwise. */
#ifndef RPCG_SOLVE_STEPS_H
#define RPCG_SOLVE_STEPS_H

#include "detect/detector.h"
#include "inject/injector.h"
#include "solve/first_rank.h"
#include "solve/hand_over.h"
#include "solve/solve.h"
#include "store/file.h"

/* The search for an x that passes, once the recurrence has claimed one that did not. */
typedef struct {
  double best_norm; /* of the run's `best`; infinite while there is none */
  int stalls;       /* claims in a row that came no nearer */
} Refinement;

struct Solve {
  const Settings *settings;
  const Caller *caller;
  Run *run;
  System *system; /* these two are the run's */
  Outcome *outcome;
  bool fixed_count; /* it runs a number of iterations, and claims no tolerance */

  Pcg pcg;
  Detector detector;
  Digest evidence; /* of what the last verification saw, if no iteration has run since */
  Detector *watchers;
  Injector injector;
  Probe probe;
  double starting_norm;  /* the 2-norm of the guess's residual */
  PetscInt64 history_at; /* where iteration 0 stands in the residual history */
  Refinement refinement;
  HandOver hand_over;
  OutputFile trace;
};

static inline Limits solve_limits(const Solve *solve) {
  return solve->caller->ops->limits(solve->caller->ksp);
}

/* ---- events.c: observers, the monitor and the trace ---- */

PetscErrorCode events_begin(Solve *solve);
PetscErrorCode events_end(Solve *solve);
PetscErrorCode events_emit(Solve *solve, RpcgEventKind kind, const char *detail);
PetscErrorCode events_verification(Solve *solve, const Detector *detector, bool alarm);
/* Passes on what the injector has done since the last call. */
PetscErrorCode events_faults(Solve *solve);
PetscErrorCode events_plan(Solve *solve, const Plan *plan);

/* ---- convergence.c: the caller's history, monitors and test ---- */

/* The test on this norm, at the iteration in hand. */
PetscErrorCode convergence_test(Solve *solve, double norm, KSPConvergedReason *reason);
/* Makes sure of the reference that the test took at iteration 0 for this norm. `tested` changes
   only if that reference was off. */
PetscErrorCode convergence_check_reference(Solve *solve, double norm, KSPConvergedReason *tested);
/* Records and monitors the iteration in hand, and sets its reason if the solve should stop. */
PetscErrorCode convergence_announce(Solve *solve);
/* Takes the caller's count and history back to the iteration in hand. Not collective. */
void convergence_rewind(Solve *solve);
/* Gives every rank the gravest reason of any, and tells whether all had it already. */
PetscErrorCode convergence_agree(Solve *solve, bool *unanimous);

/* ---- residual.c: the true residual, from sound data ---- */

PetscErrorCode solve_repair(Solve *solve, int scope, Repair *repair);
/* As check_residual(), and if the solve is protected, twice and from data that was sound. If some
   is beyond repair, the audit's `loss` says so. */
PetscErrorCode solve_true_residual(Solve *solve, bool x_is_zero, Vec r, Vec z, Residual *residual);

/* ---- start.c ---- */

PetscErrorCode solve_start(Solve *solve);
PetscErrorCode solve_restart(Solve *solve, Origin origin);

/* ---- hand_over.c: see hand_over.h ---- */

/* ---- resume.c ---- */

/* Replaces the starting state by a keeper's, if there is one. */
PetscErrorCode solve_resume(Solve *solve);

/* ---- watchers.c: detectors that look on at an unprotected solve ---- */

PetscErrorCode watchers_begin(Solve *solve);
/* After each iteration. */
PetscErrorCode watchers_step(Solve *solve);
PetscErrorCode watchers_verify(Solve *solve);
/* Takes a solve that has none, too. */
PetscErrorCode watchers_end(Solve *solve);

/* ---- advance.c ---- */

/* Iterations, with all that hangs on them. */
PetscErrorCode solve_advance(Solve *solve, long count, Progress *progress);

/* ---- confirm.c ---- */

PetscErrorCode solve_confirm(Solve *solve, Confirmation *confirmation);

/* ---- heavy_rows.c ---- */

/* After the verdict: gives a cause, and warns, if the test has not seen most rows. */
PetscErrorCode heavy_rows_warn(Solve *solve);

/* ---- computation.c: PCG as the protocols see it. The context is the solve. ---- */

extern const Computation pcg_computation;

#endif
