#include "study/profiling.h"

#include <rpcg_detector.h>

#include "study/delays.h"

enum {
  /* These are a campaign's defaults: the segment, the iterations from a flip on in which the
     detector is asked inside the segment too, and the cut-off as a multiple of the iterations. */
  SEGMENT = 20,
  FOLLOW = 8,
  LIMIT_FACTOR = 3,
  /* The trials take this many iterations for each flip that was asked for, within bounds. */
  ITERATIONS_A_FLIP = 200,
  LEAST_THRIFT = 2,
  MOST_THRIFT = 20
};
/* A test that fails without a fault is judged at this multiple of its value, as the solver does. */
#define FALSE_ALARM_MARGIN 30.0

/* An unprotected solve with one flip. */
typedef struct {
  double relaxed[RPCG_MAX_TESTS]; /* by the fault-free solve */
  long wanted;                    /* the iteration to strike; 0: none */
  long struck;                    /* the one that was struck; 0: none yet */
  long first_alarm;               /* as a latency, with the looks inside a segment; 0: none */
  bool peeking, detected;         /* only a segment's verification detects */
} Trial;

static PetscErrorCode judge(KSP ksp, const RpcgEvent *event, Trial *trial) {
  int alarm = 0;
  PetscFunctionBeginUser;
  for (int test = 0; test < event->tests; test++) {
    const double value = event->values[test];
    const bool fails = !(value <= event->thresholds[test]);
    if (fails && !trial->wanted)
      trial->relaxed[test] = fmax(trial->relaxed[test], FALSE_ALARM_MARGIN * value);
    alarm |= fails && !(value <= trial->relaxed[test]);
  }
  if (!trial->struck || trial->detected) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCallMPI(
      MPI_Allreduce(MPI_IN_PLACE, &alarm, 1, MPI_INT, MPI_MAX, PetscObjectComm((PetscObject)ksp)));
  if (alarm && !trial->first_alarm) trial->first_alarm = (long)event->iteration - trial->struck + 1;
  trial->detected = alarm && !trial->peeking;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode observe(KSP ksp, const RpcgEvent *event, void *context) {
  Trial *trial = context;
  const bool iterated = event->kind == RPCG_EVENT_ITERATION;
  PetscFunctionBeginUser;
  if (event->kind == RPCG_EVENT_VERIFICATION) {
    PetscCall(judge(ksp, event, trial));
  } else if (event->kind == RPCG_EVENT_FAULT && !trial->struck) {
    trial->struck = PetscMax((long)event->iteration, 1);
    PetscCall(KSPRpcgSetInjectRate(ksp, 0));
  } else if (iterated && event->iteration + 1 == trial->wanted) {
    PetscCall(KSPRpcgSetInjectRate(ksp, 1));
  } else if (iterated && trial->struck && !trial->first_alarm &&
             event->iteration < trial->struck + FOLLOW) {
    trial->peeking = true;
    PetscCall(KSPRpcgPeek(ksp));
    trial->peeking = false;
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode run_trial(const StudySystem *system, KSP ksp, long number, long wanted,
                                Trial *trial) {
  PC pc;
  PetscFunctionBeginUser;
  trial->wanted = wanted;
  trial->struck = trial->first_alarm = 0;
  trial->detected = false;
  PetscCall(study_inject(system, ksp, wanted == 1, -1 - number));
  PetscCall(study_solve(system, ksp, NULL));
  /* A NaN that reached an inner solve leaves its mark on the preconditioner. */
  PetscCall(KSPGetPC(ksp, &pc));
  PetscCall(PCSetFailedReason(pc, PC_NOERROR));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The flips are spread evenly over the iterations. */
static PetscErrorCode measure_latencies(const StudySystem *system, DetectorSetting detector,
                                        long trials, Evidence *evidence) {
  Trial trial = {0};
  Vec reference;
  KSP ksp;

  PetscFunctionBeginUser;
  PetscCall(study_create_solver(system, detector, RPCG_MODE_NONE, SEGMENT, &ksp));
  PetscCall(study_limit(ksp, LIMIT_FACTOR * (PetscInt64)system->iterations));
  PetscCall(KSPRpcgAddWatcher(ksp, detector.name));
  PetscCall(KSPRpcgAddObserver(ksp, observe, &trial));
  PetscCall(run_trial(system, ksp, 0, 0, &trial));
  PetscCall(VecDuplicate(system->solution, &reference));
  PetscCall(VecCopy(system->solution, reference));
  for (long number = 0; number < trials; number++) {
    const double place = ((double)number + 0.5) / (double)trials;
    PetscBool masked;
    PetscCall(run_trial(system, ksp, number, 1 + (long)(place * system->iterations), &trial));
    PetscCall(VecEqual(system->solution, reference, &masked));
    evidence->flips += trial.struck > 0;
    evidence->masked += trial.struck > 0 && masked;
    PetscCheck(!trial.detected || latencies_add(&evidence->latencies, trial.first_alarm),
               PETSC_COMM_SELF, PETSC_ERR_MEM, "no room for a latency");
  }
  PetscCall(VecDestroy(&reference));
  PetscCall(KSPDestroy(&ksp));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode profiling_measure(const StudySystem *system, DetectorSetting detector, long flips,
                                 Evidence *evidence) {
  const double thrift =
      fmin(fmax((double)system->iterations / ITERATIONS_A_FLIP, LEAST_THRIFT), MOST_THRIFT);
  Delays delays;

  PetscFunctionBeginUser;
  PetscCall(measure_latencies(system, detector, (long)ceil((double)flips / thrift), evidence));
  PetscCheck(evidence->flips > 0, PetscObjectComm((PetscObject)system->matrix),
             PETSC_ERR_USER_INPUT,
             "none of -ksp_rpcg_inject_targets can be struck in an unprotected solve, in which "
             "latencies are measured");
  PetscCall(delays_measure(system, detector.name, detector.threshold, flips, &delays));
  delays_add(&evidence->delays, &delays);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode profiling_finish(Evidence *evidence, Profile *profile) {
  PetscFunctionBeginUser;
  PetscCheck(evidence_fit(evidence, profile), PETSC_COMM_SELF, PETSC_ERR_MEM,
             "no room for a profile");
  latencies_free(&evidence->latencies);
  PetscFunctionReturn(PETSC_SUCCESS);
}
