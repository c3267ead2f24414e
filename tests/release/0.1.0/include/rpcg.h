/* rpcg: a conjugate gradient solver for PETSc that gives the right answer under bit flips.

   Call RpcgInitializePackage() once, then KSPSetType(ksp, KSPRPCG) or -ksp_type rpcg.

   Setters are logically collective, take effect at the next solve, and do nothing on a KSP of
   another type. Each names its option, which follows -ksp_rpcg_. Strings are copied. Getters are
   not collective unless they say so, and fail on a KSP of another type. */
#ifndef RPCG_H
#define RPCG_H

#include <petscksp.h>

#define RPCG_EXTERN PETSC_EXTERN __attribute__((visibility("default")))

#define KSPRPCG "rpcg"

/* Registers the solver type, after PetscInitialize(). -dll_append does it by itself. */
RPCG_EXTERN PetscErrorCode RpcgInitializePackage(void);

/* ---- Protection ---- */

typedef enum { RPCG_MODE_AUTO, RPCG_MODE_PARTIAL, RPCG_MODE_REPLICATE, RPCG_MODE_NONE } RpcgMode;
typedef enum { RPCG_PATH_AUTO, RPCG_PATH_GENERAL, RPCG_PATH_TUNED } RpcgPath;

/* mode */
RPCG_EXTERN PetscErrorCode KSPRpcgSetMode(KSP ksp, RpcgMode mode);
/* detector: "scaled", "chen", "gap_alpha" or a registered name */
RPCG_EXTERN PetscErrorCode KSPRpcgSetDetector(KSP ksp, const char name[]);
/* threshold; 0 leaves it to the detector */
RPCG_EXTERN PetscErrorCode KSPRpcgSetThreshold(KSP ksp, PetscReal threshold);
/* segment, in iterations; 0 leaves it to the scheduler */
RPCG_EXTERN PetscErrorCode KSPRpcgSetSegment(KSP ksp, PetscInt iterations);
/* max_checkpoints */
RPCG_EXTERN PetscErrorCode KSPRpcgSetMaxCheckpoints(KSP ksp, PetscInt count);
/* accept_rounding_floor */
RPCG_EXTERN PetscErrorCode KSPRpcgSetAcceptRoundingFloor(KSP ksp, PetscBool accept);
/* spare_copy: keeps a copy of the values of A and b during a solve, to repair them from */
RPCG_EXTERN PetscErrorCode KSPRpcgSetSpareCopy(KSP ksp, PetscBool keep);
/* path */
RPCG_EXTERN PetscErrorCode KSPRpcgSetPath(KSP ksp, RpcgPath path);

/* ---- What the scheduler is told; it learns the rest ---- */

/* error_rate: expected faults per iteration */
RPCG_EXTERN PetscErrorCode KSPRpcgSetErrorRate(KSP ksp, PetscReal rate);
/* mtbf: expected seconds between faults; replaces the error rate */
RPCG_EXTERN PetscErrorCode KSPRpcgSetMTBF(KSP ksp, PetscReal seconds);
/* recall: the chance θ that a fault shows with each further iteration */
RPCG_EXTERN PetscErrorCode KSPRpcgSetRecall(KSP ksp, PetscReal recall);
/* latency: the bound D, in iterations, by which a fault shows */
RPCG_EXTERN PetscErrorCode KSPRpcgSetLatency(KSP ksp, PetscInt iterations);
/* profile: a detector's profile from a campaign, read here. Collective. */
RPCG_EXTERN PetscErrorCode KSPRpcgSetProfile(KSP ksp, const char path[]);
/* costs, in iterations */
RPCG_EXTERN PetscErrorCode KSPRpcgSetCosts(KSP ksp, PetscReal checkpoint, PetscReal recovery,
                                           PetscReal verification);

/* ---- Restart files ---- */

/* restart_file: where the verified state is saved, or NULL. All ranks must see the same file. */
RPCG_EXTERN PetscErrorCode KSPRpcgSetRestartFile(KSP ksp, const char path[]);
/* restart_seconds: from one save to the next */
RPCG_EXTERN PetscErrorCode KSPRpcgSetRestartSeconds(KSP ksp, PetscReal seconds);
/* resume: the next solve, and only that, goes on from the restart file if there is one */
RPCG_EXTERN PetscErrorCode KSPRpcgSetResume(KSP ksp, PetscBool resume);
/* Asks the running solve with a restart file, or the next, to save its state and end with
   KSP_DIVERGED_ITS. One rank is enough, and a signal handler may call it. */
RPCG_EXTERN void RpcgInterrupt(void);

/* ---- Fault injection ---- */

/* inject_rate: the chance of one fault per executed iteration, over the whole job */
RPCG_EXTERN PetscErrorCode KSPRpcgSetInjectRate(KSP ksp, PetscReal rate);
/* inject_targets: names separated by commas, or "all" */
RPCG_EXTERN PetscErrorCode KSPRpcgSetInjectTargets(KSP ksp, const char list[]);
/* inject_bits: from 0, the lowest, to 63, the sign */
RPCG_EXTERN PetscErrorCode KSPRpcgSetInjectBits(KSP ksp, PetscInt low, PetscInt high);
/* inject_width: neighbouring bits that one fault flips */
RPCG_EXTERN PetscErrorCode KSPRpcgSetInjectWidth(KSP ksp, PetscInt bits);
/* inject_seed: every solve starts the seed's faults from their beginning */
RPCG_EXTERN PetscErrorCode KSPRpcgSetInjectSeed(KSP ksp, PetscInt64 seed);
/* inject_at: "ITER:TARGET:INDEX:BIT,...", or "" for none. Each strikes once a solve. */
RPCG_EXTERN PetscErrorCode KSPRpcgSetInjectAt(KSP ksp, const char list[]);

/* ---- Watching a solve ---- */

typedef enum {
  RPCG_EVENT_ITERATION,    /* one was executed, perhaps not for the first time */
  RPCG_EVENT_FAULT,        /* the injector struck */
  RPCG_EVENT_VERIFICATION, /* a detector looked at the state */
  RPCG_EVENT_SEGMENT,      /* a segment was kept */
  RPCG_EVENT_ALARM,        /* a verification failed, or two attempts differed */
  RPCG_EVENT_FALSE_ALARM,  /* replay showed that an alarm was no fault's work */
  RPCG_EVENT_ROLLBACK,     /* the state went back to a checkpoint */
  RPCG_EVENT_RESTART,      /* the recurrence began again from some x */
  RPCG_EVENT_REPAIR,       /* damaged data was copied back or rebuilt */
  RPCG_EVENT_PLAN          /* the scheduler changed the mode or the segment */
} RpcgEventKind;

/* Valid during the observer's call. Later versions may add kinds, and fields at the end. */
typedef struct {
  RpcgEventKind kind;
  PetscInt iteration;  /* of the state in hand */
  PetscInt64 executed; /* iterations so far, replays included */
  PetscReal norm;      /* the recurrence's residual norm */
  const char *detail;  /* a fault's ITER:TARGET:INDEX:BIT, a detector's name, a mode, or "" */
  RpcgMode mode;       /* of the plan in force */
  PetscInt segment;    /* of the plan in force */
  PetscBool alarm;     /* verification: some test failed */
  PetscInt tests;      /* verification: the length of the next three arrays */
  const char *const *test_names;
  const PetscReal *values;
  const PetscReal *thresholds;
} RpcgEvent;

/* Called on every rank. It may change the injection rate, and nothing else of the solve. */
typedef PetscErrorCode (*RpcgObserver)(KSP ksp, const RpcgEvent *event, void *context);

RPCG_EXTERN PetscErrorCode KSPRpcgAddObserver(KSP ksp, RpcgObserver observer, void *context);
/* monitor */
RPCG_EXTERN PetscErrorCode KSPRpcgSetMonitor(KSP ksp, PetscBool on);
/* trace: a CSV file of the last solve's events, or NULL */
RPCG_EXTERN PetscErrorCode KSPRpcgSetTrace(KSP ksp, const char path[]);
/* report: a JSON file on the last solve, or NULL */
RPCG_EXTERN PetscErrorCode KSPRpcgSetReport(KSP ksp, const char path[]);

/* ---- Results of the last solve ---- */

typedef enum {
  RPCG_COUNT_EXECUTED_ITERATIONS,
  RPCG_COUNT_FAULTS_INJECTED,
  RPCG_COUNT_ALARMS,
  RPCG_COUNT_FALSE_ALARMS,
  RPCG_COUNT_ROLLBACKS,
  RPCG_COUNT_RESTARTS,
  RPCG_COUNT_REPAIRS,
  RPCG_COUNT_VERIFICATIONS,
  RPCG_COUNT_CHECKPOINTS,
  RPCG_COUNT_PARTIAL_SEGMENTS,
  RPCG_COUNT_REPLICATED_SEGMENTS,
  RPCG_COUNT_ATTEMPTS,
  RPCG_COUNT_PROCESS_FAILURES
} RpcgCount;

RPCG_EXTERN PetscErrorCode KSPRpcgGetCount(KSP ksp, RpcgCount which, PetscInt64 *count);
/* Why the solve ended, where the KSPConvergedReason does not tell it all; else "". The KSP owns
   the text until its next solve. */
RPCG_EXTERN PetscErrorCode KSPRpcgGetCause(KSP ksp, const char *cause[]);
/* The report as JSON text, which the caller frees with PetscFree(). Collective, and to be called
   while the solve's b and x are unchanged. */
RPCG_EXTERN PetscErrorCode KSPRpcgGetReport(KSP ksp, char *json[]);

#endif
