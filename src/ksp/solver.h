/* The data of a KSP of type rpcg, and what the files of this folder offer each other. Functions
   that take part in a solve are collective. */
#ifndef RPCG_KSP_SOLVER_H
#define RPCG_KSP_SOLVER_H

#include <petsc/private/kspimpl.h>

#include "detect/detector.h"
#include "inject/injector.h"
#include "ksp/first_rank.h"
#include "ksp/hand_over.h"
#include "ksp/lanczos.h"
#include "pcg/audit.h"
#include "protect/protocol.h"
#include "store/file.h"

extern const char *const mode_names[], *const path_names[]; /* by value, and ended by NULL */
extern PetscLogEvent event_checkpoint, event_verify, event_recover;

/* What the user has said. */
typedef struct {
  RpcgMode mode;
  RpcgPath path;
  const RpcgDetector *detector;
  double threshold;
  SchedulerSettings schedule; /* its mode and profile are filled in for each solve */
  double recall;              /* 0: not given */
  int latency;                /* 0: not given */
  Profile profile;            /* from the file `profile_path`, if that is not NULL */
  char *profile_path, *trace_path, *report_path;
  bool accept_rounding_floor, spare_copy, monitor;
  char *restart_path;
  double restart_seconds;
  bool resume;
  FaultSettings faults;
} Settings;

enum { DEFAULT_RESTART_SECONDS = 600, DEFAULT_MAX_CHECKPOINTS = 8 };
enum { MAX_OBSERVERS = 8, MAX_RECORDED_PLANS = 1000 };

typedef struct {
  Plan plan;
  PetscInt64 iteration, executed;
} RecordedPlan;

/* What the last solve did. */
typedef struct {
  bool finished;
  Tally tally;
  int64_t faults, repairs, plans, process_failures;
  PetscInt resumed_from;
  double seconds;
  char cause[320];
} Outcome;

/* The search for an x that passes, once the recurrence has claimed one that did not. */
typedef struct {
  Vec best;         /* made when first needed */
  double best_norm; /* infinite while there is none */
  int stalls;       /* claims in a row that came no nearer */
} Refinement;

struct Solver {
  KSP ksp;
  Settings settings;
  struct {
    RpcgObserver function;
    void *context;
  } observers[MAX_OBSERVERS];
  int observer_count;
  Detector *watchers;
  int watcher_count;
  bool watching; /* a watched solve is iterating */
  HandOver hand_over;

  /* Kept across solves. */
  System system;
  Spectrum spectrum;
  Checkpoints checkpoints;
  Scheduler *scheduler;

  /* Of one solve. */
  double begun;     /* by MPI_Wtime(): when it would have begun, had it never been stopped */
  bool protected;   /* the mode is not "none" */
  bool fixed_count; /* it runs a number of iterations, and claims no tolerance */
  Pcg pcg;
  Audit audit;
  Detector detector;
  Digest evidence; /* of what the last verification saw, if no iteration has run since */
  Injector injector;
  Probe probe;
  Vec guess;             /* a copy, made when first needed */
  double starting_norm;  /* the 2-norm of the guess's residual */
  PetscInt64 history_at; /* where iteration 0 stands in the residual history */
  Refinement refinement;
  Lanczos lanczos;
  Plan plan;
  RecordedPlan *plans;
  OutputFile trace;
  Outcome outcome;
};

/* type.c: for a KSP of another type, the first gives NULL and the second fails. */
PetscErrorCode solver_of(KSP ksp, Solver **solver);
PetscErrorCode solver_required(KSP ksp, Solver **solver);

/* settings.c */
PetscErrorCode settings_default(Settings *settings);
PetscErrorCode settings_destroy(Settings *settings);
/* With the mode and the detector's profile filled in. It borrows from `settings`. */
SchedulerSettings settings_schedule(const Settings *settings);

/* options.c, view.c, solve.c */
PetscErrorCode solver_set_from_options(KSP ksp, OptionItems PetscOptionsObject);
PetscErrorCode solver_view(KSP ksp, PetscViewer viewer);
PetscErrorCode solver_solve(KSP ksp);

/* advance.c: iterations, with all that PETSc's users hang on them. */
PetscErrorCode solver_advance(Solver *solver, long count, Progress *progress);
/* The caller's convergence test on this norm, at the iteration in hand. */
PetscErrorCode solver_test(Solver *solver, double norm, KSPConvergedReason *reason);
/* Records and monitors the iteration in hand, and sets its reason if the solve should stop. */
PetscErrorCode solver_announce(Solver *solver);
/* Cuts the residual history back to the iteration in hand. */
void solver_rewind(Solver *solver);

/* start.c */
PetscErrorCode solver_start(Solver *solver);
PetscErrorCode solver_restart(Solver *solver, Origin origin);
/* As check_residual(), and if the solve is protected, twice and from data that was sound. If some
   is beyond repair, `audit.loss` says so. */
PetscErrorCode solver_true_residual(Solver *solver, bool x_is_zero, Vec r, Vec z,
                                    Residual *residual);
PetscErrorCode solver_repair(Solver *solver, int scope, Repair *repair);

/* confirm.c */
PetscErrorCode solver_confirm(Solver *solver, Confirmation *confirmation);
/* Gives every rank the gravest reason of any, and tells whether all had it already. */
PetscErrorCode solver_agree_on_reason(Solver *solver, bool *unanimous);

/* computation.c: PCG as the protocols see it. The context is the solver. */
extern const Computation pcg_computation;

/* watch.c: detectors that look on at an unprotected solve. */
bool watch_is_on(const Solver *solver);
/* Runs the solve to its end, once it has started. */
PetscErrorCode watch_run(Solver *solver);
/* After each iteration. */
PetscErrorCode watch_step(Solver *solver);
PetscErrorCode watch_destroy(Solver *solver);

/* events.c */
PetscErrorCode events_begin(Solver *solver);
PetscErrorCode events_end(Solver *solver);
PetscErrorCode events_emit(Solver *solver, RpcgEventKind kind, const char *detail);
PetscErrorCode events_verification(Solver *solver, const Detector *detector, bool alarm);
/* Passes on what the injector has done since the last call. */
PetscErrorCode events_faults(Solver *solver);
PetscErrorCode events_plan(Solver *solver, const Plan *plan);

/* counts.c: neither is collective. */
Totals counts_totals(Solver *solver);
/* Raises each of the solve's totals to the one given. */
void counts_carry(Solver *solver, const int64_t counts[STATE_COUNTS], double seconds);

/* report.c */
PetscErrorCode report_save(Solver *solver);

static inline RpcgMode plan_mode(const Plan *plan) {
  return plan->mode == MODE_REPLICATE ? RPCG_MODE_REPLICATE
         : plan->mode == MODE_PARTIAL ? RPCG_MODE_PARTIAL
                                      : RPCG_MODE_NONE;
}

#endif
