/* When states are handed over, and what goes with them. */
#include <signal.h>

#include "ksp/solver.h"

/* One more reduction this often costs nothing that can be measured, and answers a signal well
   within the quarter of a second that mpirun may allow between SIGTERM and SIGKILL. */
#define POLL_SECONDS 0.02
/* The time of a few iterations says little about that of many. */
enum { POLL_GROWTH = 4 };

static volatile sig_atomic_t interrupt;

void RpcgInterrupt(void) {
  interrupt = 1;
}

void hand_over_poll_soon(Solver *solver) {
  HandOver *hand_over = &solver->hand_over;
  const bool wanted = hand_over->keepers[KEEPER_BUDDY].keep || hand_over->keepers[KEEPER_FILE].keep;
  hand_over->last_poll = solver->pcg.executed;
  hand_over->next_poll = wanted ? hand_over->last_poll + 1 : INT64_MAX;
}

PetscErrorCode hand_over_begin(Solver *solver) {
  HandOver *hand_over = &solver->hand_over;

  PetscFunctionBegin;
  PetscCall(restart_file_begin(solver));
  hand_over->interrupted = false;
  hand_over->polled_at = MPI_Wtime();
  for (Keeper *keeper = hand_over->keepers; keeper < hand_over->keepers + KEEPERS; keeper++) {
    keeper->kept_at = hand_over->polled_at;
    keeper->due = false;
  }
  counts_carry(solver, hand_over->earlier.counts, hand_over->earlier.seconds);
  hand_over_poll_soon(solver);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode hand_over_poll(Solver *solver, Progress *progress) {
  enum { INTERRUPT = KEEPERS, PACE, COUNT }; /* after the seconds by which each keeper is late */
  HandOver *hand_over = &solver->hand_over;
  const double now = MPI_Wtime(),
               iterations = (double)(solver->pcg.executed - hand_over->last_poll);
  double values[COUNT] = {[INTERRUPT] = interrupt && hand_over->keepers[KEEPER_FILE].keep,
                          [PACE] = (now - hand_over->polled_at) / iterations};
  double wait = POLL_SECONDS;

  PetscFunctionBegin;
  for (int i = 0; i < KEEPERS; i++) {
    const Keeper *keeper = &hand_over->keepers[i];
    values[i] = keeper->keep ? now - keeper->kept_at -
                                   keeper->interval(solver, values[PACE], keeper->context)
                             : -INFINITY;
  }
  PetscCall(system_reduce(&solver->system, MPI_MAX, values, COUNT));
  if (values[INTERRUPT] != 0) hand_over->interrupted = hand_over->keepers[KEEPER_FILE].due = true;
  for (int i = 0; i < KEEPERS; i++) {
    Keeper *keeper = &hand_over->keepers[i];
    keeper->due = keeper->due || values[i] >= 0;
    if (keeper->due) progress->cut = progress->may_cut;
    if (!keeper->due) wait = fmin(wait, -values[i]);
  }
  if (progress->cut) wait = 0; /* the next interval is not known yet */
  hand_over->polled_at = now;
  hand_over->last_poll = solver->pcg.executed;
  hand_over->next_poll =
      hand_over->last_poll + 1 + (PetscInt64)fmin(wait / values[PACE], POLL_GROWTH * iterations);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode hand_over_state(Solver *solver, const State *state, int end) {
  Keeper *keepers = solver->hand_over.keepers;

  PetscFunctionBegin;
  for (int i = 0; i < end; i++)
    if (keepers[i].keep) PetscCall(keepers[i].keep(solver, state, keepers[i].context));
  for (int i = 0; i < end; i++) {
    keepers[i].kept_at = MPI_Wtime();
    keepers[i].due = false;
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

static StateHeader describe(Solver *solver, const Snapshot *snapshot, RowRange share) {
  const Scalars *scalars = &snapshot->scalars;
  const Totals totals = counts_totals(solver);
  StateHeader header = {.rows = share.rows,
                        .system = solver->hand_over.system,
                        .iteration = scalars->iteration,
                        .steps = scalars->steps,
                        .rho = scalars->rho,
                        .rho_old = scalars->rho_old,
                        .curvature = scalars->curvature,
                        .alpha = scalars->alpha,
                        .beta = scalars->beta,
                        .scale = snapshot->scale,
                        .norm_type = solver->pcg.norm_type,
                        .reference = solver->ksp->rnorm0,
                        .seconds = totals.seconds};
  memcpy(header.counts, totals.counts, sizeof header.counts);
  return header;
}

static PetscErrorCode hand_over_snapshot(Solver *solver, const Snapshot *snapshot, int end) {
  const size_t length = STATE_VECTORS * solver->system.n;
  State state = {.values = snapshot->vectors};
  bool reordered;

  PetscFunctionBegin;
  PetscCall(ordering_share(solver, &state.share));
  state.header = describe(solver, snapshot, state.share);
  PetscCall(ordering_differs(solver, &reordered));
  if (reordered) {
    PetscCall(PetscMalloc1(length, &state.values));
    PetscCall(PetscArraycpy(state.values, snapshot->vectors, length));
    PetscCall(ordering_apply(solver, TO_STATE, STATE_VECTORS, state.values));
  }
  const PetscErrorCode error = hand_over_state(solver, &state, end);
  if (reordered) PetscCall(PetscFree(state.values));
  PetscFunctionReturn(error);
}

PetscErrorCode hand_over_checkpoint(Solver *solver, int slot, bool *stop) {
  HandOver *hand_over = &solver->hand_over;
  int end = 0;
  bool intact;

  PetscFunctionBegin;
  *stop = false;
  /* By the state in hand, since a flip may have changed one rank's checkpoint. */
  for (int i = 0; i < KEEPERS; i++) {
    const Keeper *keeper = &hand_over->keepers[i];
    if (keeper->due || (keeper->welcome && solver->pcg.scalars.iteration >= keeper->welcome))
      end = i + 1;
  }
  if (end == 0) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(checkpoints_check(&solver->checkpoints, slot, &solver->system, &intact));
  if (!intact) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(hand_over_snapshot(solver, &solver->checkpoints.slots[slot], end));
  *stop = hand_over->interrupted;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode hand_over_in_hand(Solver *solver, bool *stop) {
  PetscFunctionBegin;
  PetscCall(checkpoints_save(&solver->checkpoints, 0, &solver->pcg, solver->detector.memory));
  PetscCall(hand_over_checkpoint(solver, 0, stop));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A solve that ran out of iterations is worth resuming with more. */
PetscErrorCode hand_over_end(Solver *solver) {
  HandOver *hand_over = &solver->hand_over;
  Keeper *file = &hand_over->keepers[KEEPER_FILE];
  const Scalars *scalars = &solver->pcg.scalars;
  bool stop;

  PetscFunctionBegin;
  if (!file->keep || scalars->reason != KSP_DIVERGED_ITS) PetscFunctionReturn(PETSC_SUCCESS);
  if (scalars->iteration >= solver->ksp->max_it) {
    file->due = true;
    PetscCall(hand_over_in_hand(solver, &stop));
  } else if (hand_over->interrupted) {
    interrupt = 0;
    PetscCall(PetscStrncpy(solver->outcome.cause,
                           hand_over->file_error
                               ? "interrupted, and the restart file could not be written"
                               : "interrupted; the restart file holds this state",
                           sizeof solver->outcome.cause));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}
