#include "solve/loop.h"

#include <errno.h>
#include <petscdmda.h>
#include <xxhash.h>

#include "model/random.h"
#include "solve/first_rank.h"

/* These are part of the file format, through the fingerprint. */
enum { SEED = 1 };
enum { STREAM_V, STREAM_W };

/* One call. It owns the state's values. */
typedef struct {
  Series *series;
  const Survival *survival;
  const Joined *vectors;
  Keeper keepers[KEEPERS];
  State state;
} Step;

static double weight(uint64_t stream, int64_t row) {
  return 2 * random_uniform(SEED, stream, (uint64_t)row) - 1;
}

static PetscErrorCode make_room(const Joined *vectors, State *state) {
  PetscFunctionBegin;
  PetscCall(PetscFree(state->values));
  PetscCall(joined_share(vectors, &state->share));
  PetscCall(PetscMalloc1(state->share.count + 1, &state->values));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* wᵀu and ‖u‖ of the vectors u, which are left in the state. */
static PetscErrorCode project(const Joined *vectors, State *state, double *dot, double *norm) {
  double sums[2] = {0};

  PetscFunctionBegin;
  PetscCall(make_room(vectors, state));
  PetscCall(joined_gather(vectors, state->values));
  for (int64_t i = 0; i < state->share.count; i++) {
    sums[0] += weight(STREAM_W, state->share.first + i) * state->values[i];
    sums[1] += state->values[i] * state->values[i];
  }
  PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_DOUBLE, MPI_SUM, vectors->comm));
  *dot = sums[0];
  *norm = sqrt(sums[1]);
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode project_matrix(Step *step, Mat A, Vec v, Vec product, Fingerprint *system) {
  const Joined input = {step->vectors->comm, 1, &v, step->vectors->grid};
  const Joined output = {input.comm, 1, &product, input.grid};
  State *state = &step->state;

  PetscFunctionBegin;
  PetscCall(make_room(&input, state));
  for (int64_t i = 0; i < state->share.count; i++)
    state->values[i] = weight(STREAM_V, state->share.first + i);
  PetscCall(joined_scatter(&input, state->values));
  PetscCall(MatMult(A, v, product));
  PetscCall(project(&output, state, &system->product, &system->product_norm));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode take_layout(const Joined *vectors, uint64_t *layout) {
  PetscFunctionBegin;
  *layout = 0;
  for (PetscInt i = 0; i < vectors->count; i++) {
    PetscInt length;
    PetscCall(VecGetSize(vectors->vectors[i], &length));
    *layout = XXH3_64bits_withSeed(&(int64_t){length}, sizeof(int64_t), *layout);
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A later state cannot be checked against anything, so a loop is known by how it began. */
static PetscErrorCode identify(Step *step, Mat A, Loop *loop) {
  StateHeader *identity = &loop->identity;
  Fingerprint *system = &identity->system;
  PetscBool on_grid;
  int ranks;

  PetscFunctionBegin;
  PetscCallMPI(MPI_Comm_size(step->vectors->comm, &ranks));
  identity->ranks = ranks;
  PetscCall(PetscObjectTypeCompare((PetscObject)step->vectors->grid, DMDA, &on_grid));
  if (A) {
    Vec v, product;
    PetscCall(MatCreateVecs(A, &v, &product));
    const PetscErrorCode error = project_matrix(step, A, v, product, system);
    PetscCall(VecDestroy(&v));
    PetscCall(VecDestroy(&product));
    PetscCall(error);
  }
  PetscCall(project(step->vectors, &step->state, &system->rhs, &system->rhs_norm));
  PetscCall(take_layout(step->vectors, &identity->layout));
  identity->rows = step->state.share.rows;
  loop->awaits_matrix = system->product_norm == 0 && !on_grid;
  PetscFunctionReturn(PETSC_SUCCESS);
}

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
    loop->saved_ranks = header->ranks;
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
  PetscCall(make_room(step->vectors, state));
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
  uint64_t layout;
  int end = 0;

  PetscFunctionBegin;
  if (!loop->begun) PetscCall(identify(step, A, loop));
  PetscCall(take_layout(step->vectors, &layout));
  PetscCheck(layout == loop->identity.layout, comm, PETSC_ERR_ARG_SIZ,
             "every step must have as many vectors as the first, of the same lengths");
  if (survival->for_loop) step->keepers[KEEPER_BUDDY] = survival->buddies;
  if (!survival->recovering) step->keepers[KEEPER_BUDDY].fetch = NULL;
  /* An earlier job may have begun alike and gone on otherwise, so a recovery leaves its file alone.
   */
  const bool own_file = survival->recovering && series->totals.counts[COUNT_FILE_SAVES] > 0;
  PetscCall(restart_file_for_loop(&series->file, settings, comm, &loop->identity, own_file,
                                  &step->keepers[KEEPER_FILE]));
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

/* 0 for a matrix that does not show its rows. */
static PetscErrorCode digest_pattern(Mat A, uint64_t *digest) {
  PetscBool has_rows;
  PetscInt first, end;

  PetscFunctionBegin;
  *digest = 0;
  PetscCall(PetscObjectBaseTypeCompareAny((PetscObject)A, &has_rows, MATSEQAIJ, MATMPIAIJ,
                                          MATSEQBAIJ, MATMPIBAIJ, ""));
  if (!has_rows) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(MatGetOwnershipRange(A, &first, &end));
  for (PetscInt row = first; row < end; row++) {
    const PetscInt *columns;
    PetscInt count;
    PetscCall(MatGetRow(A, row, &count, &columns, NULL));
    for (PetscInt i = 0; i < count; i++)
      *digest += random_bits(SEED, (uint64_t)row, (uint64_t)columns[i]);
    PetscCall(MatRestoreRow(A, row, &count, &columns, NULL));
  }
  PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, digest, 1, MPI_UINT64_T, MPI_SUM,
                             PetscObjectComm((PetscObject)A)));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Many loops begin with constant vectors, and assemble A in their first step. Its values may change
   from step to step, but its pattern seldom does. */
PetscErrorCode loop_check_order(Loop *loop, Mat A) {
  const MPI_Comm comm = PetscObjectComm((PetscObject)A);
  const uint64_t saved = loop->identity.pattern;
  uint64_t pattern;

  PetscFunctionBegin;
  PetscCall(digest_pattern(A, &pattern));
  const bool differs = saved && pattern && pattern != saved;
  PetscCheck(!differs || loop->saved_ranks == loop->identity.ranks, comm, PETSC_ERR_FILE_UNEXPECTED,
             "the matrix has another pattern than in the loop that was resumed, so its rows seem "
             "to be in another order: resume on %lld rank%s, as before",
             (long long)loop->saved_ranks, loop->saved_ranks == 1 ? "" : "s");
  if (differs)
    first_rank_says(comm,
                    "warning: the matrix has another pattern than at the start of the loop that "
                    "was resumed; if its rows are in another order, the resumed state is wrong");
  loop->identity.pattern = pattern;
  loop->awaits_matrix = false;
  PetscFunctionReturn(PETSC_SUCCESS);
}
