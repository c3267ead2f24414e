#include "solve/loop.h"

#include <errno.h>

#include "solve/first_rank.h"
#include "solve/loop_identity.h"

/* One call. It owns the state's values. */
typedef struct {
  Series *series;
  const Survival *survival;
  const Joined *vectors;
  Keeper keepers[KEEPERS];
  State state;
} Step;

static void store_totals(const Totals *totals, StateHeader *header) {
  memcpy(header->counts, totals->counts, sizeof header->counts);
  memcpy(header->step_counts, totals->counts + STATE_COUNTS, sizeof header->step_counts);
  header->seconds = totals->seconds;
}

static void carry_totals(const StateHeader *header, Totals *totals) {
  Totals saved = {.seconds = header->seconds};
  memcpy(saved.counts, header->counts, sizeof header->counts);
  memcpy(saved.counts + STATE_COUNTS, header->step_counts, sizeof header->step_counts);
  saved.counts[COUNT_FILE_SAVES] = 0;
  totals_raise(totals, &saved);
}

/* Gives the state to the keepers before `end`. */
static PetscErrorCode hand_over(Step *step, int end) {
  PetscFunctionBegin;
  for (int i = 0; i < end; i++) {
    const Keeper *keeper = &step->keepers[i];
    if (keeper->keep) PetscCall(keeper->keep(keeper->context, step->vectors->comm, &step->state));
  }
  step->series->loop.copied_at = MPI_Wtime();
  if (end > KEEPER_FILE && !step->series->file.error)
    step->series->totals.counts[COUNT_FILE_SAVES]++;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode resume(Step *step, PetscInt *number) {
  const MPI_Comm comm = step->vectors->comm;
  const StateHeader *header = &step->state.header;
  Loop *loop = &step->series->loop;

  PetscFunctionBegin;
  PetscCall(joined_allocate(step->vectors, &step->state.share, &step->state.values));
  for (int i = 0; i < KEEPERS && !loop->resumed; i++) {
    const Keeper *keeper = &step->keepers[i];
    bool found = false;
    if (keeper->fetch) PetscCall(keeper->fetch(keeper->context, comm, &step->state, &found));
    if (!found) continue;
    const int misfit = restart_check_system(STATE_OF_STEP, header, &loop->identity);
    if (misfit) first_rank_says(comm, "passing over %s: %s", keeper->name, restart_explain(misfit));
    if (misfit) continue;

    PetscCall(joined_scatter(step->vectors, step->state.values));
    *number = (PetscInt)header->iteration;
    carry_totals(header, &step->series->totals);
    loop->resumed = true;
    loop->identity.pattern = header->pattern;
    /* Until this is done, one more death could lose it. */
    PetscCall(hand_over(step, KEEPER_BUDDY + 1));
    first_rank_says(comm, "resuming at step %" PetscInt_FMT " from %s", *number, keeper->name);
  }
  if (!loop->resumed && step->survival->recovering)
    first_rank_says(comm, "there is no saved state: starting again from step %" PetscInt_FMT,
                    *number);
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* `end` is one past the last keeper that waits for a state. */
static PetscErrorCode ask_keepers(Step *step, int *end) {
  const Keeper *buddies = &step->keepers[KEEPER_BUDDY], *file = &step->keepers[KEEPER_FILE];
  enum { INTERRUPT = KEEPERS, COUNT };
  Loop *loop = &step->series->loop;
  const Pace pace = {.cut = loop->gather_seconds};
  const double now = MPI_Wtime();
  const bool doubled = buddies->at_doublings && (loop->steps & (loop->steps - 1)) == 0;
  int wishes[COUNT] = {[KEEPER_BUDDY] = buddies->keep &&
                                        (doubled || now - loop->copied_at >=
                                                        buddies->interval(buddies->context, pace)),
                       [KEEPER_FILE] = file->keep && now - step->series->file.kept_at >=
                                                         file->interval(file->context, pace),
                       [INTERRUPT] = file->keep && interrupt_is_pending()};

  PetscFunctionBegin;
  PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, wishes, COUNT, MPI_INT, MPI_MAX, step->vectors->comm));
  loop->interrupted = wishes[INTERRUPT] != 0;
  *end = wishes[KEEPER_FILE] || wishes[INTERRUPT] ? KEEPER_FILE + 1
         : wishes[KEEPER_BUDDY]                   ? KEEPER_BUDDY + 1
                                                  : 0;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A state that has blown up must not replace a good one. */
static PetscErrorCode keep(Step *step, PetscInt number, int end) {
  const MPI_Comm comm = step->vectors->comm;
  const double begun = MPI_Wtime();
  Series *series = step->series;
  State *state = &step->state;
  int finite = 1;

  PetscFunctionBegin;
  PetscCall(joined_allocate(step->vectors, &state->share, &state->values));
  PetscCall(joined_gather(step->vectors, state->values));
  for (int64_t i = 0; i < state->share.count; i++) finite &= isfinite(state->values[i]) != 0;
  PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, &finite, 1, MPI_INT, MPI_MIN, comm));
  series->loop.gather_seconds = MPI_Wtime() - begun;
  if (!finite) {
    if (!series->loop.warned)
      first_rank_says(comm,
                      "warning: the state of step %" PetscInt_FMT
                      " holds NaN or infinity, and is not saved",
                      number);
    series->loop.warned = true;
    series->file.error = EDOM;
    PetscFunctionReturn(PETSC_SUCCESS);
  }
  state->header = series->loop.identity;
  state->header.iteration = number;
  store_totals(&series->totals, &state->header);
  PetscCall(hand_over(step, end));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode begin_step(Step *step, const Settings *settings, Mat A, PetscInt *number) {
  const MPI_Comm comm = step->vectors->comm;
  const Survival *survival = step->survival;
  Series *series = step->series;
  Loop *loop = &series->loop;
  int end = 0;

  PetscFunctionBegin;
  if (!loop->begun) PetscCall(loop_identify(loop, A, step->vectors));
  PetscCall(loop_check_layout(loop, step->vectors));
  if (survival->for_loop) step->keepers[KEEPER_BUDDY] = survival->buddies;
  if (!survival->recovering) step->keepers[KEEPER_BUDDY].fetch = NULL;
  /* An earlier job may have begun alike and gone on otherwise, so a recovery leaves its file alone.
   */
  const bool own_file = series->totals.counts[COUNT_FILE_SAVES] > 0;
  PetscCall(restart_file_for_loop(&series->file, settings, comm, &loop->identity,
                                  survival->recovering, own_file, &step->keepers[KEEPER_FILE]));
  if (!loop->begun) {
    loop->copied_at = MPI_Wtime();
    PetscCall(resume(step, number));
    loop->begun = true;
    PetscFunctionReturn(PETSC_SUCCESS);
  }
  loop->steps++;
  if (step->keepers[KEEPER_BUDDY].keep || step->keepers[KEEPER_FILE].keep)
    PetscCall(ask_keepers(step, &end));
  if (end > 0) PetscCall(keep(step, *number, end));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode loop_begin_step(const Settings *settings, Run *run, Mat A, const Joined *vectors,
                               PetscInt *number) {
  Step step = {.series = &run->series, .survival = &run->survival, .vectors = vectors};

  PetscFunctionBegin;
  const PetscErrorCode error = begin_step(&step, settings, A, number);
  PetscCall(PetscFree(step.state.values));
  PetscCall(error);
  PetscFunctionReturn(PETSC_SUCCESS);
}
