/* What rpcg mlmc prints and writes. One rank does it alone: nothing here is collective. */
#ifndef RPCG_CLI_MLMC_OUTPUT_H
#define RPCG_CLI_MLMC_OUTPUT_H

#include "cli/command.h"
#include "study/darcy/darcy.h"
#include "study/mlmc/mlmc.h"

typedef struct {
  Darcy darcy;
  MlmcSampler sampler;
  MlmcSettings settings;
  const char *field_name, *save_name;  /* the values of -field and -save */
  const char *report_path;             /* or NULL */
  char field_path[PETSC_MAX_PATH_LEN]; /* or "" */
  PetscInt64 samples_begun;            /* by this rank */
  bool printed;
} MlmcJob;

/* For MlmcSettings.write, with an MlmcJob as its context. */
PetscErrorCode mlmc_output_write(const MlmcResult *result, void *context);
ExitStatus mlmc_output_status(const MlmcJob *job, const MlmcResult *result);

#endif
