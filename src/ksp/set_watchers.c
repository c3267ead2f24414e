/* The thresholds at which watchers look on besides their own. */
#include "ksp/setting.h"

PetscErrorCode KSPRpcgSetWatcherSweep(KSP ksp, PetscInt count, const PetscReal thresholds[]) {
  BEGIN_SETTER(ksp);
  PetscValidLogicalCollectiveInt(ksp, count, 2);
  PetscCheck(count >= 0 && count <= MAX_SWEEP, PetscObjectComm((PetscObject)ksp),
             PETSC_ERR_ARG_OUTOFRANGE, "a sweep has 0 to %d thresholds, not %" PetscInt_FMT,
             MAX_SWEEP, count);
  for (PetscInt i = 0; i < count; i++)
    PetscCheck(thresholds[i] > 0 && isfinite(thresholds[i]), PetscObjectComm((PetscObject)ksp),
               PETSC_ERR_ARG_OUTOFRANGE, "the thresholds of a sweep must be positive, not %g",
               thresholds[i]);
  PetscCall(PetscArraycpy(settings->sweep, thresholds, count));
  settings->sweep_count = (int)count;
  PetscFunctionReturn(PETSC_SUCCESS);
}
