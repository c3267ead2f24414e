/* The data of a KSP of type rpcg, and what the files of this folder offer each other. */
#ifndef RPCG_KSP_SOLVER_H
#define RPCG_KSP_SOLVER_H

#include <petsc/private/kspimpl.h>

#include "solve/solve.h"
#include "store/file.h"

typedef struct {
  Settings settings;
  Run run;
  bool solving;
} Solver;

/* solver.c: for a KSP of another type, the first gives NULL and the second fails. */
PetscErrorCode solver_of(KSP ksp, Solver **solver);
PetscErrorCode solver_required(KSP ksp, Solver **solver);

/* caller.c */
PetscErrorCode caller_of(KSP ksp, Caller *caller);

/* options.c, view.c */
PetscErrorCode solver_set_from_options(KSP ksp, OptionItems PetscOptionsObject);
PetscErrorCode solver_view(KSP ksp, PetscViewer viewer);

/* describe.c: the options by name, as the report has them. A new reference, or NULL. */
json_t *describe_settings(const Settings *settings);
json_t *describe_costs(double checkpoint, double recovery, double verification);

/* report.c. Collective. */
PetscErrorCode report_save(KSP ksp);

#endif
