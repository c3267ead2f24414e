/* The trial of a device makes every pass with rpcg's kernels and with PETSc's, and compares the
   sums. A product and a cycle have trials of their own, on each matrix. */
#include "backend/choice.h"

#include "device/device.h"
#include "guard/guard.h"
#include "model/random.h"

/* Several blocks of threads, the last of them not full. */
enum { TRIAL_ROWS = 5 * THREADS + 37 };
/* Of a sum, beside 1 for each row. */
#define AGREEMENT 1e-11

enum { X, B, R, P, Q, W, VECTORS };

typedef struct {
  double steps[2][STEP_SUMS], gap[GAP_SUMS], weighed[WEIGHED_SUMS], twins[RESIDUAL_SUMS];
  double square, dot, scale_is_near, balances[3], objective, largest[2], differences,
      entries[VECTORS];
  Checksum checksum;
} Results;

static PetscErrorCode draw(const Backend *backend, const Vec v[VECTORS]) {
  PetscFunctionBegin;
  for (uint64_t k = 0; k < VECTORS; k++) {
    Entries e = ENTRIES(backend->ops, "w", v[k]);
    PetscCall(entries_open(&e));
    for (size_t i = 0; i < TRIAL_ROWS; i++) e.of[0][i] = 1.5 + random_noise(k * TRIAL_ROWS + i);
    PetscCall(entries_close(&e));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* With W as Jacobi's diagonal. */
static PetscErrorCode take_step(const Backend *on, const Vec v[VECTORS], Results *results) {
  const double alpha = 0.3, beta = 0.7;

  PetscFunctionBegin;
  if (on->ops->scaled_residual) {
    PetscCall(PASS(on, scaled_residual, alpha, v[Q], v[W], v[R], results->steps[0]));
    PetscCall(PASS(on, scaled_square, v[W], v[R], &results->square));
    PetscFunctionReturn(PASS(on, scaled_direction, alpha, beta, v[W], v[R], v[X], v[P]));
  }
  const Vec z = on->own[BACKEND_VECTORS - 1];
  PetscCall(PASS(on, update_residual, alpha, v[Q], v[R]));
  PetscCall(VecPointwiseMult(z, v[W], v[R]));
  PetscCall(PASS(on, step_sums, v[R], z, v[Q], results->steps[0]));
  PetscCall(PASS(on, dot, z, z, &results->square));
  PetscFunctionReturn(PASS(on, update_direction, alpha, beta, z, v[X], v[P]));
}

static PetscErrorCode make_passes(Backend *on, const Vec v[VECTORS], Results *results) {
  Magnitudes magnitudes = {{0}};
  ResidualSums of_residual;
  TwinSums twins;
  double scale = 0;

  PetscFunctionBegin;
  PetscCall(draw(on, v));
  PetscCall(take_step(on, v, results));
  PetscCall(PASS(on, update_residual, -0.2, v[B], v[R]));
  PetscCall(PASS(on, step_sums, v[R], v[P], v[Q], results->steps[1]));
  PetscCall(PASS(on, combine, -2, v[X], v[B], v[Q]));
  PetscCall(PASS(on, gap, &(GapPass){v[X], v[B], v[R], v[P], v[W], v[Q]}, results->gap));
  PetscCall(PASS(on, residual, &(ResidualPass){v[X], v[B], v[R], v[W], v[Q], -1}, &of_residual));
  PetscCall(PASS(on, twin_sums, v[R], v[Q], v[W], -0.3, &twins));
  PetscCall(PASS(on, balance, v[W], v[X], v[P], &results->balances[0]));
  PetscCall(PASS(on, checksum, v[W], v[Q], &results->checksum));
  PetscCall(PASS(on, largest, v[Q], &results->largest[0]));
  PetscCall(PASS(on, take_row_sums, v[W], &magnitudes, &results->largest[1]));
  PetscCall(PASS(on, weigh, v[Q], v[R], v[B], v[X], results->weighed));
  PetscCall(PASS(on, scale, v[X], v[B], &scale));
  results->scale_is_near = fabs(scale / results->weighed[OF_SCALE] - 1.5) < 0.6;
  PetscCall(PASS(on, dot, v[X], v[P], &results->dot));
  PetscCall(PASS(on, count_differences, v[B], v[W], 0.1, &results->differences));
  PetscCall(PASS(on, fill_fixed, v[W]));
  /* PETSc reads what the kernels have written. */
  for (int k = 0; k < VECTORS; k++) PetscCall(VecDot(v[k], v[B], &results->entries[k]));
  for (int k = 0; k < RESIDUAL_SUMS; k++) results->twins[k] = (double)twins.twins[k];
  results->balances[1] = (double)of_residual.balance;
  results->balances[2] = (double)twins.balance;
  results->objective = (double)of_residual.objective;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static bool agree(const Results *ours, const Results *theirs) {
  const double *a = (const double *)ours, *b = (const double *)theirs;
  for (size_t i = 0; i < sizeof *ours / sizeof *a; i++)
    if (!(fabs(a[i] - b[i]) <= AGREEMENT * (TRIAL_ROWS + fabs(b[i])))) return false;
  return true;
}

/* A guard must copy x to r, find the damage that is then done to r, and undo it. */
static PetscErrorCode try_guard(const Backend *on, const Vec v[VECTORS], bool *works) {
  Digest digests[3] = {{0}};
  Regions regions = {0};
  Guard guard = {0};
  Region from, to;
  const char *name;

  PetscFunctionBegin;
  PetscCall(on->ops->region(v[X], "", &from));
  PetscCall(on->ops->region(v[R], "", &to));
  regions_append(&regions, to);
  *works = guard_take(&guard, &regions, (const void *[]){from.address}, false) &&
           guard_mend(&guard, &name) == DAMAGE_NONE;
  PetscCall(PASS(on, digest, v[X], &digests[0]));
  PetscCall(to.remote->copy((double *)to.address + TRIAL_ROWS - 1, &(double){0}, sizeof(double)));
  PetscCall(PASS(on, digest, v[R], &digests[1]));
  *works = *works && guard_mend(&guard, &name) == DAMAGE_MENDED;
  guard_clear(&guard);
  PetscCall(PASS(on, digest, v[R], &digests[2]));
  *works = *works && !digest_equal(digests[0], digests[1]) && digest_equal(digests[0], digests[2]);
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode compare_back_ends(Vec model, Backend on[2], Vec v[VECTORS], bool *passes) {
  Results results[2] = {0};

  PetscFunctionBegin;
  PetscCall(device_start(model));
  PetscCall(VecCreate(PETSC_COMM_SELF, &v[0]));
  PetscCall(VecSetSizes(v[0], TRIAL_ROWS, TRIAL_ROWS));
  PetscCall(VecSetType(v[0], device_driver()->vector_type));
  for (int k = 1; k < VECTORS; k++) PetscCall(VecDuplicate(v[0], &v[k]));
  for (int i = 0; i < 2; i++) {
    PetscCall(backend_attach(&on[i], i ? &backend_device : &backend_any, v[0]));
    PetscCall(make_passes(&on[i], v, &results[i]));
  }
  PetscCall(try_guard(&on[1], v, passes));
  *passes = *passes && agree(&results[1], &results[0]);
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Once for the process. An error fails it too, as when the kernels were built for another GPU. */
static PetscErrorCode try_device(Vec model, const char **refusal) {
  static const char *verdict;
  static bool tried;
  Backend on[2] = {{0}};
  Vec v[VECTORS] = {0};
  bool passes = false;

  PetscFunctionBegin;
  if (!tried) {
    PetscCall(PetscPushErrorHandler(PetscReturnErrorHandler, NULL));
    const PetscErrorCode error = compare_back_ends(model, on, v, &passes);
    PetscCall(PetscPopErrorHandler());
    verdict = error    ? "rpcg's kernels do not run on this device"
              : passes ? NULL
                       : "rpcg's kernels disagree with PETSc's on this device";
    for (int i = 0; i < 2; i++) PetscCall(backend_reset(&on[i]));
    for (int k = 0; k < VECTORS; k++) PetscCall(VecDestroy(&v[k]));
    if (verdict) first_rank_says(PETSC_COMM_SELF, "warning: %s, so it uses PETSc's", verdict);
  }
  tried = true;
  *refusal = verdict;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode backend_choose(Backend *backend, Vec model, bool kernels) {
  const BackendOps *ops = backend_ops_for(model);
  bool on_device = kernels && ops != &backend_host;
  const char *refusal = NULL;

  PetscFunctionBegin;
  if (on_device) { /* PETSc may bind only the smaller ranks' parts to the CPU */
    on_device = device_holds(model);
    PetscCall(ranks_agree(comm_of(model), &on_device));
  }
  if (on_device && (backend->ops == &backend_device || backend->refusal))
    PetscFunctionReturn(PETSC_SUCCESS);
  if (on_device) {
    PetscCall(try_device(model, &refusal));
    on_device = !refusal;
    PetscCall(ranks_agree(comm_of(model), &on_device));
    if (!on_device && !refusal) refusal = "rpcg's kernels fail on another rank's device";
  }
  PetscCall(backend_attach(backend, on_device ? &backend_device : ops, model));
  backend->refusal = refusal;
  PetscFunctionReturn(PETSC_SUCCESS);
}
