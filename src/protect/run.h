/* One protected run, and the steps that both protocols take. Private to this folder. */
#ifndef RPCG_PROTECT_RUN_H
#define RPCG_PROTECT_RUN_H

#include "protect/protocol.h"
#include "protect/ring.h"

#define TRY(call)                                                                                  \
  do {                                                                                             \
    const int error_ = (call);                                                                     \
    if (error_) return error_;                                                                     \
  } while (0)

enum {
  /* Failures from one checkpoint before M is halved. At f = 0.05 a segment of 139 iterations comes
     through once in 1,250 tries; at the model's M, 8 failures in a row are rare. */
  PATIENCE = 8,
  /* Results that are remembered, to be recognised when they come again. */
  MEMORY = 32
};

/* An alarm that no replay has judged yet. */
typedef struct {
  long position;
  Digest digest;
} Suspect;

typedef struct {
  const Computation *computation;
  void *context;
  Scheduler *scheduler;
  const ProtocolSettings *settings;
  Tally *tally;
  Ring ring;

  long position;     /* iteration of the state in hand */
  long farthest;     /* the highest position so far */
  long remaining;    /* the computation's estimate */
  int64_t inherited; /* alarms and restarts that the tally came with */
  bool ripening; /* the newest checkpoint is wanted, and waits for a verification to vouch for it */
  bool ended;
  Ending ending;

  Plan plan;
  Observation lesson;  /* gathers until the next plan */
  Observation timings; /* this rank's, until the next agreement */
  Mode only;           /* the one mode that has proved usable, or MODE_AUTO */
  long limit;          /* on M, after it was halved; 0: none */
  long trial;      /* the next segment's length, if it is to prove the newest checkpoint; else 0 */
  int latency;     /* D, which is halved if no stretch of that length comes through */
  int failures;    /* since the last checkpoint was verified */
  int successes;   /* verified checkpoints since the last failure */
  bool fault_seen; /* some replay came out differently */

  Suspect suspects[MEMORY];
  int suspect_count;
  int unexcused;    /* restarts for returning alarms, since the last was excused */
  int breakdowns;   /* that returned on replay */
  Digest breakdown; /* the last of them */
  long breakdown_position;
} Run;

/* What all ranks know of a segment. */
typedef struct {
  Verdict verdict;
  bool alarm;
  bool cut; /* the computation ended it early */
} Result;

/* ---- steps.c ---- */

int run_notify(Run *run, Notice notice);
/* Runs up to `length` iterations, then verifies if `digest` is NULL and digests if not. */
int run_segment(Run *run, long length, bool may_cut, Digest *digest, Result *result);
/* Saves the state in hand as the ring's newest checkpoint. The ring must not be full. */
int run_checkpoint(Run *run);
/* The ring has a newly verified checkpoint. */
int run_verified(Run *run);
int run_alarm(Run *run);
/* Counts a failure, and halves M, down to `shortest`, when there are too many. True if it did. */
bool run_lose_patience(Run *run, long length, long shortest);

/* ---- recovery.c ---- */

/* Goes back to the newest verified checkpoint, or as near to it as damage allows. */
int run_recover(Run *run);
int run_rollback(Run *run);
int run_restart(Run *run, Origin origin);
/* Checks stored data. If it was damaged, `damaged` is set, and the state is taken back to one that
   the run can go on from, or the run is ended. */
int run_repair(Run *run, bool *damaged);
/* Deals with a verdict of VERDICT_FINISHED. `settled` is set if the run ended or restarted. */
int run_confirm(Run *run, bool *settled);
/* Deals with a breakdown that has come twice with this digest. */
int run_judge_breakdown(Run *run, Digest digest);
int run_give_up(Run *run, Ending ending);
/* Whether re-execution has passed its bound. */
bool run_exhausted(const Run *run);

/* ---- The protocols: each takes one segment to a checkpoint, a rollback or the end. ---- */

int partial_segment(Run *run, long length);
int replicate_segment(Run *run, long length);

#endif
