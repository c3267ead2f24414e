/* The options that describe a machine and a detector to the cost model, shared by `plan` and
   `simulate`. Those that return an error code are collective on PETSC_COMM_WORLD. */
#ifndef RPCG_CLI_OPTIONS_MODEL_H
#define RPCG_CLI_OPTIONS_MODEL_H

#include <jansson.h>

#include "cli/command.h"
#include "model/model.h"
#include "protect/scheduler.h"

#define MODEL_OPTIONS_HELP                                                                         \
  "  -error_rate F           chance of a fault in one iteration, above 0 and below 1; or\n"        \
  "  -mtbf S -iteration_seconds T   seconds between faults, and for one iteration\n"               \
  "  -recall THETA           chance that a fault shows with each further iteration (0.99)\n"       \
  "  -latency D              iterations by which it has shown (from -recall if given, else 2)\n"   \
  "  -risk P                 chance that it takes longer, when D comes from -recall (1e-9)\n"      \
  "  -profile FILE           a measured profile, in place of -recall and -risk\n"                  \
  "  -late_cost L            iterations lost to a fault later than D, which is then a choice\n"    \
  "  -false_alarm P          chance of a false alarm at each verification (0)\n"                   \
  "  -costs C,R,V            checkpoint, recovery and verification, in iterations (1,1,1.5)\n"     \
  "  -digest_cost H          replication keeps a digest of each attempt, not a checkpoint\n"       \
  "  -segment M              iterations a segment (the best)\n"                                    \
  "  -max_checkpoints K      cap on the checkpoints in memory (none; the solver's is 8)\n"         \
  "  -report FILE            write the results as JSON\n"

typedef struct {
  Model model;
  long segment;        /* 0: the best */
  int max_checkpoints; /* 0: no cap */
  const char *report;  /* or NULL */
} ModelOptions;

typedef struct {
  Prediction of[MODES]; /* by mode; one that is not possible has no segment */
  Mode choice;
} Comparison;

PetscErrorCode model_options_read(ModelOptions *options);
PetscErrorCode model_options_compare(const ModelOptions *options, Comparison *comparison);
/* A few lines on standard output, from the calling rank. */
void model_options_print(const ModelOptions *options);
/* Writes the report: every value that the model was given, and `results`. Releases both. */
PetscErrorCode model_options_finish(ModelOptions *options, const char *command, json_t *results);
/* A new object, as reports hold it. */
json_t *model_options_costs_json(const Costs *costs);

#endif
