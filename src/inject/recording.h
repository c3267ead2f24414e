/* What a trace holds of a run's chance events: its faults, and the times that its scheduler saw.
   All else follows from those, so a run that is given them takes the same course. */
#ifndef RPCG_INJECT_RECORDING_H
#define RPCG_INJECT_RECORDING_H

#include "inject/fault.h"

/* The trace's events that are there for this alone. */
#define RECORDED_CHECK "check" /* which check of its solve the next fault struck, from 1 */
#define RECORDED_TIMES "times" /* seconds, separated by blanks */

enum { EVERY_SOLVE = 0, MAX_RECORDED_TIMES = 8, RECORDED_TIME_SIZE = 32 };

typedef struct {
  int64_t solve, executed;
  int64_t check; /* 0 if the trace does not say */
  Fault fault;
} RecordedFault;

typedef struct {
  int64_t solve;
  int count;
  double seconds[MAX_RECORDED_TIMES];
} RecordedTimes;

/* Starts as {0}, for none. Both lists are in the order of the run. */
typedef struct {
  char *path;
  RecordedFault *faults;
  RecordedTimes *times;
  size_t fault_count, time_count;
} Recording;

/* One solve's part of a recording, which it borrows, as that is played. */
typedef struct {
  const RecordedFault *faults;
  const RecordedTimes *times;
  size_t fault_count, time_count;
  size_t next_in_iteration, next_in_check, next_times;
} Playback;

/* Reads on the first rank. It fails, with the cause, before it changes anything. Collective. */
PetscErrorCode recording_read(MPI_Comm comm, const char path[], Recording *recording);
PetscErrorCode recording_destroy(Recording *recording);

Playback playback_of(const Recording *recording, int64_t solve);
/* The next fault of the `executed`-th iteration, or NULL. */
const Fault *playback_iteration(Playback *playback, int64_t executed);
/* The fault of the solve's `check`-th check, which follows `executed` iterations; or NULL. */
const Fault *playback_check(Playback *playback, int64_t check, int64_t executed);
/* Replaces the times by the next recorded ones, if there are any. */
void playback_times(Playback *playback, double *seconds, int count);

#endif
