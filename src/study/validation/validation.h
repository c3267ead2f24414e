/* The model's predictions beside real solves under injected faults, over a sweep of f and M.
   docs/validation.md describes the method. Functions are collective unless they say otherwise. */
#ifndef RPCG_STUDY_VALIDATION_H
#define RPCG_STUDY_VALIDATION_H

#include "model/model.h"
#include "protect/scheduler.h"
#include "study/sample_mean.h"
#include "study/validation/system.h"

typedef enum {
  SERIES_SCALED, /* partial detection with each of three detectors */
  SERIES_HELD_BACK,
  SERIES_CHEN,
  SERIES_REPLICATE,
  SERIES_AUTO, /* the scheduler, told nothing */
  SERIES_JUMP, /* the scheduler and fixed segments, under a rate that jumps midway */
  SERIES_COUNT
} Series;

extern const char *const validation_series_names[SERIES_COUNT];

enum { VALIDATION_MAX_VALUES = 16 };

typedef struct {
  bool series[SERIES_COUNT];
  double rates[VALIDATION_MAX_VALUES];
  double scales[VALIDATION_MAX_VALUES]; /* the segments, as multiples of the model's best */
  int rate_count, scale_count;
  double recall; /* of the held-back detector */
  int latency;
  bool costs_given; /* else they are measured */
  Costs costs;
  long trials;      /* faults behind a measured profile */
  long seeds;       /* for each point; 0: enough for `precision`, within `budget` */
  double precision; /* the wanted half width, as a share of the slowdown */
  double budget;    /* iterations that one point may be expected to execute */
} ValidationSettings;

/* One point of the sweep. Slowdowns are in units of the unprotected solve without faults. */
typedef struct {
  Series series;
  Mode mode;
  double error_rate, later_error_rate; /* before and after the middle of the solve */
  Prediction prediction;               /* for MODE_AUTO: the best fixed plan, with no segment */
  SampleMean counted;                  /* slowdown in counted costs, one sample a seed */
  SampleMean wall;                     /* slowdown in seconds */
  SampleMean per_kept;                 /* counted costs over the iterations this solve kept */
  SampleMean faults, rollbacks, restarts;
  long failures; /* solves that did not converge */
} ValidationPoint;

typedef struct {
  const char *label; /* borrowed */
  PetscInt iterations;
  Costs costs;
  Profile profiles[SERIES_CHEN + 1]; /* by detector; a latency of 0 where none was needed */
  ValidationPoint *points;
  int point_count;
} Validation;

/* Measures the system, then sweeps. The solver reads each profile from the file that this writes,
   `profile_prefix` followed by the detector's name and ".json". Progress goes to standard error. */
PetscErrorCode validation_run(const ValidationSettings *settings, ValidationSystem *system,
                              const char *label, const char *profile_prefix, Validation *result);
/* Not collective. */
PetscErrorCode validation_destroy(Validation *validation);

#endif
