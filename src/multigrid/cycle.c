/* The multigrid cycle of a PCGAMG or PCMG that PETSc has set up, run from packed copies of its
   levels. docs/architecture.md gives the method, and docs/dropin.md its limits.

   It borrows nothing but the PC's coarsest solver and vectors, with references. A refill keeps the
   copies of interpolations that have not changed, so repair those first. */
#include "factor/factor.h"
#include "multigrid/levels.h"
#include "multigrid/source.h"
#include "operator/kinds.h"
#include "operator/trial.h"
#include "packed/chain.h"

/* ---- Applying ---- */

_Static_assert(SMOOTHER_MAX_TERMS + 2 <= CHAIN_MAX_PASSES, "a chain has room for half a level");

/* Appends out ← x + q(D⁻¹A)D⁻¹(b − Ax) by Horner's rule. The chain so far gives x, or b if x is
   NULL, which stands for zeros. */
static void append_polynomial(const Level *level, const double *b, const double *x, double *out,
                              Chain *chain) {
  const Smoother *smoother = &level->smoother;
  const int degree = smoother->terms - 1;
  const double *d = smoother->diagonal, leading = smoother->coefficients[degree];
  /* u = leading·D⁻¹(b − Ax), which leaves a polynomial whose leading coefficient is 1 */
  double *u = degree ? level->vectors[LEVEL_U] : out;
  const Combination scale = {
      .alpha = x ? -leading : leading, .diagonal = d, .b = x ? b : NULL, .x = degree ? NULL : x};
  chain_append(chain, x ? level->A : NULL, scale, u);
  for (int k = degree - 1; k >= 0; k--) {
    const double gamma = smoother->coefficients[k] / leading;
    const Combination step = {.alpha = 1, .diagonal = d, .gamma = gamma, .u = u, .x = k ? NULL : x};
    chain_append(chain, level->A, step, k ? level->vectors[LEVEL_SUMS + k - 1] : out);
  }
}

/* Appends out ← b − Ax, where the chain so far gives x. */
static void append_residual(const Level *level, const double *b, double *out, Chain *chain) {
  chain_append(chain, level->A, (Combination){.alpha = -1, .b = b}, out);
}

static PetscErrorCode run_chain(const Cycle *cycle, const Chain *chain) {
  return cycle->on->remote ? chain_run_on_device(chain) : chain_run(chain, cycle->chain_work);
}

/* A sweep needs all of its input, so it ends the chain, and its `out` begins the next. */
static PetscErrorCode sweep(const Cycle *cycle, const Level *level, double *out, Chain *chain) {
  PetscFunctionBegin;
  if (chain->count) PetscCall(run_chain(cycle, chain));
  factor_apply(level->factor, chain->count ? chain->passes[chain->count - 1].out : chain->input,
               out);
  *chain = (Chain){.input = out, .rows = level->rows};
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* As append_polynomial(), for any preconditioner B: out ← x + B·q(AB)(b − Ax). */
static PetscErrorCode append_smoothing(const Cycle *cycle, const Level *level, const double *b,
                                       const double *x, double *out, Chain *chain) {
  const int degree = level->smoother.terms - 1;
  const double *c = level->smoother.coefficients, *r = x ? level->vectors[LEVEL_U] : b;
  double *swept = level->vectors[LEVEL_SUMS], *sum = level->vectors[LEVEL_SUMS + 1];
  PetscFunctionBegin;
  if (!level->factor) {
    append_polynomial(level, b, x, out, chain);
    PetscFunctionReturn(PETSC_SUCCESS);
  }
  if (x) append_residual(level, b, level->vectors[LEVEL_U], chain);
  PetscCall(sweep(cycle, level, swept, chain));
  for (int k = degree - 1; k >= 0; k--) {
    const Combination step = {.alpha = k == degree - 1 ? c[degree] : 1, .gamma = c[k], .u = r};
    chain_append(chain, level->A, step, sum);
    PetscCall(sweep(cycle, level, k || x ? swept : out, chain));
  }
  if (x || !degree)
    chain_append(chain, NULL, (Combination){.alpha = degree ? 1 : c[0], .x = x}, out);
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Smooths from a zero guess, and restricts the residual to the level below. */
static PetscErrorCode descend(const Cycle *cycle, const Level *level, const double *b) {
  Chain chain = {.input = b, .rows = level->rows};
  PetscFunctionBegin;
  PetscCall(append_smoothing(cycle, level, b, NULL, level->vectors[LEVEL_X], &chain));
  append_residual(level, b, level->vectors[LEVEL_T], &chain);
  chain_append(&chain, level->R, (Combination){0}, level[-1].vectors[LEVEL_B]);
  PetscFunctionReturn(run_chain(cycle, &chain));
}

/* Adds the correction from the level below, and smooths again. */
static PetscErrorCode ascend(const Cycle *cycle, const Level *level, const double *b, double *out) {
  Chain chain = {.input = level[-1].vectors[LEVEL_OUT], .rows = level[-1].rows};
  double *x = level->vectors[LEVEL_X], *t = level->vectors[LEVEL_T];
  PetscFunctionBegin;
  chain_append(&chain, level->P, (Combination){.alpha = 1, .x = x}, t);
  PetscCall(append_smoothing(cycle, level, b, t, out, &chain));
  PetscFunctionReturn(run_chain(cycle, &chain));
}

/* Gives the right-hand side of a W-cycle's second visit to a level. */
static Chain return_visit(const Level *level) {
  Chain chain = {.input = level->vectors[LEVEL_OUT], .rows = level->rows};
  append_residual(level, level->vectors[LEVEL_B], level->vectors[LEVEL_B2], &chain);
  return chain;
}

/* out ← one cycle on level l > 0, from a zero guess. */
static PetscErrorCode run(Cycle *cycle, int l, const double *b, double *out) {
  const Level *level = &cycle->levels[l], *below = level - 1;
  double *const *v = below->vectors;
  PetscFunctionBegin;
  PetscCall(descend(cycle, level, b));
  PetscCall(l > 1 ? run(cycle, l - 1, v[LEVEL_B], v[LEVEL_OUT])
                  : coarse_solve(&cycle->coarse, cycle->on, below->rows, v[LEVEL_B], v[LEVEL_OUT]));
  if (level->twice) {
    Chain chain = return_visit(below);
    PetscCall(run_chain(cycle, &chain));
    PetscCall(run(cycle, l - 1, v[LEVEL_B2], v[LEVEL_E2]));
    chain = (Chain){.input = v[LEVEL_E2], .rows = below->rows};
    chain_append(&chain, NULL, (Combination){.alpha = 1, .x = v[LEVEL_OUT]}, v[LEVEL_OUT]);
    PetscCall(run_chain(cycle, &chain));
  }
  PetscFunctionReturn(ascend(cycle, level, b, out));
}

static PetscErrorCode apply(Operator *self, Vec in, Vec out) {
  Cycle *cycle = (Cycle *)self;
  Entries e = ARRAYS(cycle->on, "rw", in, out);
  PetscFunctionBegin;
  PetscCall(entries_open(&e));
  PetscCall(run(cycle, cycle->count - 1, e.of[0], e.of[1]));
  PetscFunctionReturn(entries_close(&e));
}

static PetscErrorCode list_regions(const Operator *self, Regions *regions) {
  const Cycle *cycle = (const Cycle *)self;
  PetscFunctionBegin;
  for (int l = cycle->count - 1; l > 0; l--) {
    const Level *level = &cycle->levels[l];
    const Smoother *smoother = &level->smoother;
    packed_list_regions(level->A, "the values of a multigrid level",
                        "the indices of a multigrid level", regions);
    packed_list_regions(level->P, "the values of an interpolation",
                        "the indices of an interpolation", regions);
    packed_list_regions(level->R, "the values of a restriction", "the indices of a restriction",
                        regions);
    PetscCall(operator_list_regions(level->factor, regions));
    if (!level->factor)
      regions_append(regions, (Region){smoother->diagonal, level->rows * sizeof(double),
                                       "a smoother's diagonal", CONTENT_DOUBLES, level->memory});
    regions_add(regions, "a smoother's coefficients", CONTENT_DOUBLES, smoother->coefficients,
                (size_t)smoother->terms * sizeof(double));
  }
  if (cycle->coarse.inverse)
    PetscCall(device_matrix_list_regions(cycle->coarse.inverse, "the coarsest level's inverse",
                                         "the indices of the coarsest level's inverse", regions));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* ---- Choosing the precision ---- */

/* Rounding the values by ε perturbs the errors that a V-cycle leaves by ε√κ, in A's norm, where 1/κ
   is the lowest eigenvalue of D⁻¹A that the cycle resolves. For a right-hand side with little of
   that mode it is εκ, and anisotropic problems were seen to take other counts from κ = 4e6 on. A
   W-cycle also takes residuals of smooth iterates, and so meets εκ for any. */
static const double MAX_V_CONDITION = 1e6, MAX_W_CONDITION = 2e3;
/* Galerkin products are symmetric only to rounding, so on rare occasions an entry and its mirror
   image round to different floats. A cycle without any such pair measures about 1e-17. */
static const double MAX_ASYMMETRY = 1e-14;
/* Beside a smaller diagonal, entries that matter would underflow. Overflow shows as NaN. */
static const double MIN_DIAGONAL = 1e-25;
/* Fewer values than this stay in a core's own cache as doubles too. */
static const double MIN_SINGLE_NONZEROS = 1e4;
/* Measured differences from PETSc's V-cycle are below 1e-6 in single precision and 1e-14 in double.
   For a W-cycle they grow with κ in both. */
static const double ROUNDED_TOLERANCE = 1e-4, EXACT_TOLERANCE = 1e-8;

static bool is_w_cycle(const Cycle *cycle) {
  for (int l = 1; l < cycle->count; l++)
    if (cycle->levels[l].twice) return true;
  return false;
}

/* Of A's diagonal. */
static double root_of(double entry) {
  return sqrt(fabs(entry));
}

enum { ZB = TRIAL_SUMS, BB, ASYMMETRY, TINY, SUMS };

/* Adds this rank's sums for the z that the cycle has made of the trial's b, and makes c. */
static PetscErrorCode measure(const Level *fine, Trial trial, Vec z, Vec c, double sum[SUMS]) {
  const double weight = fabs(fine->smoother.coefficients[0]);
  Entries e = ENTRIES(&backend_host, "rrrw", trial.b, trial.z, z, c);
  PetscInt first = 0;
  PetscFunctionBegin;
  PetscCall(VecGetOwnershipRange(trial.b, &first, NULL));
  PetscCall(entries_open(&e));
  const double *b = e.of[0], *ours = e.of[2];
  double *d = e.of[3]; /* until c takes its place */
  PetscCall(remote_copy(fine->memory, d, fine->smoother.diagonal, fine->rows * sizeof *d));
  trial_compare(fine->rows, d, ours, e.of[1], sum);
  for (size_t i = 0; i < fine->rows; i++) {
    const double inverse = weight * d[i];
    e.of[3][i] = b[i] * random_noise((UINT64_C(1) << 62) + (uint64_t)first + i);
    sum[ZB] += ours[i] * b[i];
    sum[BB] += b[i] * b[i] * inverse;
    sum[ASYMMETRY] += ours[i] * e.of[3][i];
    if (inverse > 1 / MIN_DIAGONAL) sum[TINY]++;
  }
  PetscFunctionReturn(entries_close(&e));
}

/* Applies the cycle to the trial's b, and compares its z with PETSc's in the norm of D. That
   includes the smoother's weight, so that it has the scale of A even without Jacobi. In single
   precision more must hold. The lowest modes dominate z, so zᵀDz / zᵀb estimates κ, and a second
   cycle, on c = b∘noise, shows any asymmetry. */
static PetscErrorCode try_cycle(Cycle *cycle, Trial trial, MatNullSpace null_space, bool *serves) {
  const Level *fine = &cycle->levels[cycle->count - 1];
  const double weight = fabs(fine->smoother.coefficients[0]);
  double sum[SUMS] = {0};
  Vec z = NULL, c = NULL;
  PetscFunctionBegin;
  PetscCall(VecDuplicate(trial.b, &z));
  PetscCall(VecDuplicate(trial.b, &c));
  PetscCall(apply(&cycle->base, trial.b, z));
  if (null_space) PetscCall(MatNullSpaceRemove(null_space, z));
  PetscCall(measure(fine, trial, z, c, sum));
  if (cycle->single) {
    Entries e = ENTRIES(&backend_host, "rr", z, trial.b);
    PetscCall(apply(&cycle->base, c, z));
    PetscCall(entries_open(&e));
    for (size_t i = 0; i < fine->rows; i++) sum[ASYMMETRY] -= e.of[0][i] * e.of[1][i];
    PetscCall(entries_close(&e));
  }
  PetscCall(VecDestroy(&z));
  PetscCall(VecDestroy(&c));
  PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, sum, SUMS, MPI_DOUBLE, MPI_SUM, cycle->comm));

  const double tolerance = cycle->single || is_w_cycle(cycle) ? ROUNDED_TOLERANCE : EXACT_TOLERANCE;
  const double max_condition = is_w_cycle(cycle) ? MAX_W_CONDITION : MAX_V_CONDITION;
  const double zdz = sum[TRIAL_SIZE] / weight;
  *serves = isnormal(zdz) && trial_passes(sum, tolerance);
  if (cycle->single)
    *serves = *serves && zdz <= max_condition * fabs(sum[ZB]) && sum[TINY] == 0 &&
              fabs(sum[ASYMMETRY]) <= MAX_ASYMMETRY * sqrt(sum[BB] * zdz);
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A cycle that once needed double precision keeps it, since the next matrix is likely to as well.
   A singular one always does: its coarsest solver may magnify the null space, which a rounded A
   would no longer annul. */
static PetscErrorCode update_copies(const Source *source, Mat A, Trial trial, Cycle *cycle,
                                    const char **refusal) {
  MatNullSpace null_space = NULL;
  bool serves = false;
  MatInfo info;
  PetscFunctionBegin;
  PetscCall(source_null_space(source, &null_space));
  if (null_space) cycle->needs_double = true;
  PetscCall(MatGetInfo(A, MAT_GLOBAL_SUM, &info));
  const bool small = info.nz_used < MIN_SINGLE_NONZEROS && !source->insist;
  if (!source->keep_double && !small && !cycle->needs_double) {
    PetscCall(levels_update_copies(source, true, cycle, refusal));
    if (!*refusal) PetscCall(try_cycle(cycle, trial, null_space, &serves));
    if (*refusal || serves) PetscFunctionReturn(PETSC_SUCCESS);
    cycle->needs_double = true;
  }
  PetscCall(levels_update_copies(source, false, cycle, refusal));
  if (!*refusal) PetscCall(try_cycle(cycle, trial, null_space, &serves));
  if (!*refusal && !serves)
    *refusal = "a packed copy differs from it, as when it smooths otherwise up than down";
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* PETSc applies its cycle once. */
static PetscErrorCode update(const Source *source, Cycle *cycle, const char **refusal) {
  MatNullSpace null_space = NULL;
  Trial trial;
  PetscInt first;
  Mat A = NULL;
  PetscFunctionBegin;
  PetscCall(cycle_source_examine(source->pc, refusal));
  bool accepted = !*refusal;
  PetscCall(ranks_agree(cycle->comm, &accepted));
  if (!accepted && !*refusal) *refusal = "a level's solver is customised on another rank";
  if (*refusal) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(levels_finest_matrix(source->pc, &A));
  PetscCall(VecDuplicate(source->model, &trial.b));
  PetscCall(VecDuplicate(source->model, &trial.z));
  PetscCall(PetscFPTrapPush(PETSC_FP_TRAP_OFF)); /* a value may be too large for a float */
  PetscCall(MatGetDiagonal(A, trial.b));
  PetscCall(VecGetOwnershipRange(trial.b, &first, NULL));
  PetscCall(trial_draw(trial, (uint64_t)first, root_of, NULL));
  PetscCall(source_null_space(source, &null_space));
  if (null_space) PetscCall(MatNullSpaceRemove(null_space, trial.b));
  PetscCall(levels_update_smoothers(source->pc, trial.b, trial.z, cycle, refusal));
  if (null_space) PetscCall(MatNullSpaceRemove(null_space, trial.z));
  if (!*refusal) PetscCall(update_copies(source, A, trial, cycle, refusal));
  PetscCall(PetscFPTrapPop());
  PetscCall(VecDestroy(&trial.b));
  PetscCall(VecDestroy(&trial.z));
  cycle->base.name = cycle->single ? "a packed multigrid cycle, stored in single precision"
                     : cycle->needs_double
                         ? "a packed multigrid cycle, stored in double precision, which A needs"
                         : "a packed multigrid cycle, stored in double precision";
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* ---- The operator ---- */

static PetscErrorCode refill(Operator *self, const Source *source, bool *done) {
  const char *refusal = NULL;
  PetscFunctionBegin;
  const bool multigrid = HAS_TYPE(source->pc, PCGAMG, PCMG);
  if (multigrid) PetscCall(update(source, (Cycle *)self, &refusal));
  *done = multigrid && !refusal;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode release(Operator *self) {
  Cycle *cycle = (Cycle *)self;
  PetscFunctionBegin;
  PetscCall(levels_free(cycle));
  PetscCall(PetscCommDestroy(&cycle->comm));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode cycle_create(const Source *source, Operator **result, const char **refusal) {
  static const OperatorOps ops = {
      .apply = apply, .list_regions = list_regions, .release = release, .refill = refill};
  Cycle *cycle = NULL;
  const char *why = NULL;
  PetscFunctionBegin;
  *result = NULL;
  if (!HAS_TYPE(source->pc, PCGAMG, PCMG)) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(PetscNew(&cycle));
  cycle->base.ops = &ops;
  cycle->on = source->backend->ops;
  *result = &cycle->base;
  PetscCall(PetscCommDuplicate(comm_of(source->pc), &cycle->comm, NULL));
  PetscCall(update(source, cycle, &why));
  if (why) *refusal = why;
  if (why) PetscCall(operator_destroy(result));
  PetscFunctionReturn(PETSC_SUCCESS);
}
