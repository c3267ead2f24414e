#include "study/campaign/subject.h"

#include <string.h>

#include "model/random.h"
#include "problems/problem.h"
#include "store/file.h"
#include "study/campaign/costs.h"
#include "study/campaign/watch.h"
#include "study/delays.h"

/* A result is worse than the fault-free one if it passes it by this factor, and for iterations by
   this many more. */
#define WORSE 1.1
enum { SPARE_ITERATIONS = 2 };
/* A trial is cut off at this multiple of the fault-free iterations, plus a few for short solves. It
   is harmful long before. */
enum { LIMIT_FACTOR = 3, LIMIT_EXTRA = 30 };
/* A draw comes to nothing if its target does not exist in this solve. */
enum { MAX_DRAWS = 64 };
/* The protected solves behind the profiles add about a third to the trials' iterations. With fewer
   flips than the least, typical costs are a better guess than measured ones. */
enum { DELAYS_THRIFT = 3, LEAST_DELAY_FLIPS = 50, MOST_DELAY_FLIPS = 2000 };
enum { STREAM_SOLUTION, STREAM_ITERATION, STREAM_FAULT };

struct Subject {
  MPI_Comm comm;
  const Campaign *campaign;
  const Roster *roster;
  uint64_t seed;
  Mat matrix;
  Vec rhs, solution;
  Vec reference; /* the fault-free solution */
  Vec exact;     /* the x that b was made from; or, for the user's b, the fault-free solution */
  KSP ksp;
  Watch *watch;
  Trial trial; /* the latest solve, which is fault-free if its iteration is 0 */

  /* Of the fault-free solve of `rhs`. */
  PetscInt iterations;
  double right_residual; /* the largest that is not wrong */
};

/* b = Ax for the `draw`-th x, whose entries are uniform on [−1, 1). */
static PetscErrorCode random_rhs(const Subject *subject, uint64_t draw, Vec rhs) {
  const uint64_t seed = random_bits(subject->seed, STREAM_SOLUTION, draw);
  PetscInt first, end;
  double *x;

  PetscFunctionBeginUser;
  PetscCall(VecGetOwnershipRange(subject->solution, &first, &end));
  PetscCall(VecGetArray(subject->solution, &x));
  for (PetscInt i = first; i < end; i++)
    x[i - first] = 2 * random_uniform(seed, 0, (uint64_t)i) - 1;
  PetscCall(VecRestoreArray(subject->solution, &x));
  PetscCall(MatMult(subject->matrix, subject->solution, rhs));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode subject_create(MPI_Comm comm, const Campaign *campaign, const Roster *roster,
                              const char *name, const char *key, Subject **subject) {
  Subject *own;

  PetscFunctionBeginUser;
  PetscCall(PetscNew(&own));
  *subject = own;
  *own = (Subject){.comm = comm, .campaign = campaign, .roster = roster};
  own->seed = XXH3_64bits_withSeed(key, strlen(key), (uint64_t)campaign->seed);
  PetscCall(problem_load_matrix(comm, name, &own->matrix));
  PetscCall(MatCreateVecs(own->matrix, &own->solution, &own->rhs));
  PetscCall(VecDuplicate(own->solution, &own->reference));
  PetscCall(VecDuplicate(own->solution, &own->exact));
  PetscCall(campaign->rhs ? problem_load_vector(campaign->rhs, own->rhs)
                          : random_rhs(own, 0, own->rhs));
  PetscCall(VecCopy(own->solution, own->exact));
  PetscCall(campaign->create_solver(own->matrix, &own->ksp));
  PetscCall(KSPRpcgSetMode(own->ksp, RPCG_MODE_NONE));
  PetscCall(KSPRpcgSetSegment(own->ksp, (PetscInt)campaign->segment));
  PetscCall(watch_create(own->ksp, roster, (long)campaign->follow, &own->trial, &own->watch));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode subject_destroy(Subject **subject) {
  Subject *own = *subject;

  PetscFunctionBeginUser;
  PetscCall(KSPDestroy(&own->ksp));
  PetscCall(MatDestroy(&own->matrix));
  PetscCall(VecDestroy(&own->rhs));
  PetscCall(VecDestroy(&own->solution));
  PetscCall(VecDestroy(&own->reference));
  PetscCall(VecDestroy(&own->exact));
  PetscCall(watch_destroy(&own->watch));
  PetscCall(PetscFree(*subject));
  PetscFunctionReturn(PETSC_SUCCESS);
}

Vec subject_rhs(const Subject *subject) {
  return subject->rhs;
}

/* Of b and A·(random x), which no change to A leaves as it is. */
PetscErrorCode subject_digest(const Subject *subject, uint64_t *digest) {
  const double *values;
  PetscInt rows, first;
  Vec parts[] = {subject->rhs, NULL};

  PetscFunctionBeginUser;
  PetscCall(VecDuplicate(subject->rhs, &parts[1]));
  PetscCall(random_rhs(subject, 0, parts[1]));
  PetscCall(VecGetLocalSize(subject->rhs, &rows));
  PetscCall(VecGetOwnershipRange(subject->rhs, &first, NULL));
  *digest = (uint64_t)first;
  for (int i = 0; i < 2; i++) {
    PetscCall(VecGetArrayRead(parts[i], &values));
    *digest = XXH3_64bits_withSeed(values, (size_t)rows * sizeof *values, *digest);
    PetscCall(VecRestoreArrayRead(parts[i], &values));
  }
  PetscCall(VecDestroy(&parts[1]));
  PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, digest, 1, MPI_UINT64_T, MPI_BXOR, subject->comm));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode solve(Subject *subject, Vec rhs) {
  Trial *trial = &subject->trial;
  PC pc;

  PetscFunctionBeginUser;
  PetscCall(watch_begin(subject->watch, rhs == subject->rhs && trial->iteration == 0));
  PetscCall(VecSet(subject->solution, 0));
  PetscCall(KSPSolve(subject->ksp, rhs, subject->solution));
  PetscCall(KSPGetConvergedReason(subject->ksp, &trial->reason));
  PetscCall(KSPGetIterationNumber(subject->ksp, &trial->iterations));
  PetscCall(problem_relative_residual(subject->matrix, rhs, subject->solution, &trial->residual));
  /* A NaN that reached an inner solve leaves its mark on the preconditioner. */
  PetscCall(KSPGetPC(subject->ksp, &pc));
  if (trial->iteration > 0) PetscCall(PCSetFailedReason(pc, PC_NOERROR));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* ‖x − x*‖ / ‖x*‖ of the latest solve, whose x it overwrites. */
static PetscErrorCode take_forward_error(Subject *subject) {
  PetscReal distance, size;

  PetscFunctionBeginUser;
  PetscCall(VecAXPY(subject->solution, -1, subject->exact));
  PetscCall(VecNorm(subject->solution, NORM_2, &distance));
  PetscCall(VecNorm(subject->exact, NORM_2, &size));
  subject->trial.error = distance == 0 ? 0 : isnan(distance / size) ? INFINITY : distance / size;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The first has b = A·1, which is what `rpcg solve` takes. */
static PetscErrorCode solve_other_systems(Subject *subject) {
  Vec rhs;

  PetscFunctionBeginUser;
  PetscCall(VecDuplicate(subject->rhs, &rhs));
  for (PetscInt64 draw = 1; draw < subject->campaign->fault_free; draw++) {
    PetscCall(draw == 1 ? problem_default_rhs(subject->matrix, rhs)
                        : random_rhs(subject, (uint64_t)draw, rhs));
    PetscCall(solve(subject, rhs));
  }
  PetscCall(VecDestroy(&rhs));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode subject_calibrate(Subject *subject, json_t **facts) {
  const Trial *last = &subject->trial;
  PetscReal relative, absolute, divergence, rhs_norm;
  PetscInt limit, rows;

  PetscFunctionBeginUser;
  PetscCall(solve_other_systems(subject));
  PetscCall(solve(subject, subject->rhs));
  PetscCall(VecCopy(subject->solution, subject->reference));
  if (subject->campaign->rhs) PetscCall(VecCopy(subject->solution, subject->exact));
  PetscCall(take_forward_error(subject));
  subject->iterations = last->iterations;

  PetscCall(KSPGetTolerances(subject->ksp, &relative, &absolute, &divergence, &limit));
  PetscCall(VecNorm(subject->rhs, NORM_2, &rhs_norm));
  subject->right_residual = WORSE * fmax(fmax(relative, absolute / rhs_norm), last->residual);
  limit = (PetscInt)PetscMin(limit, LIMIT_FACTOR * (PetscInt64)last->iterations + LIMIT_EXTRA);
  PetscCall(KSPSetTolerances(subject->ksp, relative, absolute, divergence, limit));

  PetscCall(VecGetSize(subject->rhs, &rows));
  *facts = json_pack("{sI sI so so sI so}", "rows", (json_int_t)rows, "iterations",
                     (json_int_t)last->iterations, "true_relative_residual",
                     json_number_or_null(last->residual), "forward_error",
                     json_number_or_null(last->error), "limit", (json_int_t)limit, "detectors",
                     watch_describe(subject->watch));
  if (last->reason <= 0 || last->iterations == 0)
    json_object_set_new(*facts, "skipped",
                        json_sprintf("without faults it ends with %s after %lld iterations",
                                     KSPConvergedReasons[last->reason],
                                     (long long)last->iterations));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode subject_time(const Subject *subject, json_t *facts) {
  return costs_measure(subject->campaign, subject->roster, subject->matrix, subject->rhs, facts);
}

PetscErrorCode subject_measure_delays(const Subject *subject, json_t *facts) {
  const Campaign *campaign = subject->campaign;
  const StudySystem system = {.matrix = subject->matrix,
                              .rhs = subject->rhs,
                              .solution = subject->solution,
                              .create_solver = campaign->create_solver,
                              .seed = campaign->seed,
                              .iterations = subject->iterations};
  const double iterations = (double)campaign->trials * (double)subject->iterations / DELAYS_THRIFT;
  const long flips = (long)fmin(
      iterations / delays_iterations_a_flip(&system) / subject->roster->count, MOST_DELAY_FLIPS);

  PetscFunctionBeginUser;
  for (int i = 0; flips >= LEAST_DELAY_FLIPS && i < subject->roster->count; i++) {
    const char *name = roster_get(subject->roster, i)->name;
    Delays delays;
    PetscCall(delays_measure(&system, (DetectorSetting){name, campaign_threshold(campaign, name)},
                             flips, &delays));
    json_object_set_new(json_object_get(json_object_get(facts, "detectors"), name), "delays",
                        delays_json(&delays));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode judge(Subject *subject) {
  Trial *trial = &subject->trial;
  PetscBool same;

  PetscFunctionBeginUser;
  PetscCall(VecEqual(subject->solution, subject->reference, &same));
  if (trial->reason > 0 && !(trial->residual <= subject->right_residual))
    trial->outcome = OUTCOME_WRONG;
  else if (trial->reason <= 0 || trial->iterations > WORSE * subject->iterations + SPARE_ITERATIONS)
    trial->outcome = OUTCOME_HARMFUL;
  else
    trial->outcome = same ? OUTCOME_MASKED : OUTCOME_HARMLESS;
  PetscCall(take_forward_error(subject));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode subject_try(Subject *subject, long number, const Trial **trial) {
  const uint64_t seed = random_bits(subject->seed, STREAM_FAULT, (uint64_t)number);
  const uint64_t when = random_bits(subject->seed, STREAM_ITERATION, (uint64_t)number);

  PetscFunctionBeginUser;
  *trial = &subject->trial;
  subject->trial.number = number;
  subject->trial.iteration = 1 + (long)(when % (uint64_t)subject->iterations);
  for (uint64_t draw = 0; draw < MAX_DRAWS; draw++) {
    PetscCall(KSPRpcgSetInjectSeed(subject->ksp, (PetscInt64)(random_bits(seed, 0, draw) >> 1)));
    PetscCall(solve(subject, subject->rhs));
    if (subject->trial.fault[0]) PetscFunctionReturn(judge(subject));
  }
  SETERRQ(subject->comm, PETSC_ERR_USER_INPUT,
          "none of the targets can be struck: an unprotected solve has no checkpoint, one rank "
          "sends no halo (see -trial_ranks), and the injector cannot reach the data of every "
          "preconditioner");
}
