#include "study/measure/profiling.h"

#include "study/measure/delays.h"
#include "study/measure/watch.h"

enum {
  LIMIT_FACTOR = 3, /* a trial is cut off at this multiple of the fault-free iterations */
  /* The trials take this many iterations for each flip that was asked for, within bounds. */
  ITERATIONS_A_FLIP = 200,
  LEAST_DIVISOR = 2,
  MOST_DIVISOR = 20,
  /* Fault-free solves show the watch this many alarms of a detector that raises them by chance. */
  ALARMS_TO_LEARN = 10
};

/* A campaign's trials with one detector and no sweep. The flips are spread evenly over the
   iterations. */
static PetscErrorCode measure_latencies(const StudySystem *system, DetectorSetting detector,
                                        long trials, Evidence *evidence) {
  const double chance = evidence->delays.chance_alarms / evidence->delays.flips;
  const double alarms_a_solve = chance * (double)system->iterations / TRIAL_SEGMENT;
  const long references =
      chance > 0 ? (long)ceil(fmin(ALARMS_TO_LEARN / alarms_a_solve, (double)trials)) : 1;
  Roster roster;
  Trial trial = {0};
  Watch *watch;
  Vec reference;
  KSP ksp;

  PetscFunctionBeginUser;
  PetscCall(roster_of_one(detector.name, &roster));
  PetscCall(study_create_solver(system, detector, RPCG_MODE_NONE, TRIAL_SEGMENT, &ksp));
  PetscCall(study_limit(ksp, LIMIT_FACTOR * (PetscInt64)system->iterations));
  PetscCall(watch_create(ksp, &roster, TRIAL_FOLLOW, &trial, &watch));
  PetscCall(VecDuplicate(system->solution, &reference));
  PetscCall(study_inject(system, ksp, 0, -1));
  for (long solve = 0; solve < references; solve++)
    PetscCall(watch_solve(watch, system->rhs, reference, true));
  for (; trial.number < trials; trial.number++) {
    const double place = ((double)trial.number + 0.5) / (double)trials;
    PetscBool masked;
    trial.iteration = 1 + (long)(place * (double)system->iterations);
    PetscCall(study_inject(system, ksp, 0, -1 - trial.number));
    PetscCall(watch_solve(watch, system->rhs, system->solution, false));
    PetscCall(VecEqual(system->solution, reference, &masked));
    if (!trial.fault) continue;
    evidence->flips++;
    evidence->masked += masked;
    PetscCheck(!trial.findings->latency ||
                   latencies_add(&evidence->latencies, trial.findings->latency),
               PETSC_COMM_SELF, PETSC_ERR_MEM, "no room for a latency");
  }
  PetscCall(VecDestroy(&reference));
  PetscCall(KSPDestroy(&ksp));
  PetscCall(watch_destroy(&watch));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode profiling_measure(int count, const StudySystem systems[], DetectorSetting detector,
                                 long flips, Profile *profile, ProfileCases *cases) {
  Evidence evidence = {0};

  PetscFunctionBeginUser;
  for (const StudySystem *system = systems; system < systems + count; system++) {
    const double divisor =
        fmin(fmax((double)system->iterations / ITERATIONS_A_FLIP, LEAST_DIVISOR), MOST_DIVISOR);
    PetscCall(delays_measure(system, detector, flips, &evidence.delays));
    PetscCall(measure_latencies(system, detector, (long)ceil((double)flips / divisor), &evidence));
    PetscCheck(evidence.flips > 0, comm_of(system->matrix), PETSC_ERR_USER_INPUT,
               "none of -ksp_rpcg_inject_targets can be struck in an unprotected solve, in which "
               "latencies are measured");
  }
  if (cases) *cases = (ProfileCases){evidence.flips, (long)evidence.delays.verifications};
  PetscCheck(evidence_fit(&evidence, profile), PETSC_COMM_SELF, PETSC_ERR_MEM,
             "no room for a profile");
  latencies_free(&evidence.latencies);
  PetscFunctionReturn(PETSC_SUCCESS);
}
