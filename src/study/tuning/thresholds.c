#include "study/tuning/thresholds.h"

#include "study/measure/roster.h"

/* Powers of ten from the detector's own threshold. That usually lies a little above rounding, so
   there is more to try above it than below. */
static const int DECADES[] = {-6, -4, -2, 0, 2, 4, 6, 8};
/* A threshold that no detector has by itself, to see which test takes the user's. */
static const PetscReal MARKER = 1.2345e-7;

typedef struct {
  PetscReal own[RPCG_MAX_TESTS]; /* at the latest verification */
  bool marked;                   /* the next event is that of the watcher with MARKER */
  double least, largest;         /* of the own thresholds that the user's would replace */
} Range;

static PetscErrorCode observe(PETSC_UNUSED KSP ksp, const RpcgEvent *event, void *context) {
  Range *range = context;
  if (event->kind != RPCG_EVENT_VERIFICATION) return PETSC_SUCCESS;
  for (int test = 0; test < event->tests; test++) {
    const double threshold = event->thresholds[test], own = range->own[test];
    if (!range->marked) {
      range->own[test] = threshold;
    } else if (threshold != own && own > 0 && isfinite(own)) {
      /* The detector may scale the user's threshold by a quantity of its own. */
      const double unscaled = threshold == MARKER ? own : own * (MARKER / threshold);
      range->least = fmin(range->least, unscaled);
      range->largest = fmax(range->largest, unscaled);
    }
  }
  range->marked = !range->marked;
  return PETSC_SUCCESS;
}

PetscErrorCode thresholds_around_own(const StudySystem *system, const char *detector,
                                     Thresholds *thresholds) {
  Range range = {.least = INFINITY};
  KSP ksp;

  PetscFunctionBeginUser;
  PetscCall(study_create_solver(system, (DetectorSetting){detector, 0}, RPCG_MODE_NONE, 0, &ksp));
  PetscCall(KSPRpcgAddWatcher(ksp, detector));
  PetscCall(KSPRpcgSetWatcherSweep(ksp, 1, &MARKER));
  PetscCall(KSPRpcgAddObserver(ksp, observe, &range));
  PetscCall(study_solve(system, ksp, NULL));
  PetscCall(KSPDestroy(&ksp));
  PetscCallMPI(MPI_Bcast(&range, sizeof range, MPI_BYTE, 0, comm_of(system->matrix)));

  const bool fixed = range.least == range.largest;
  *thresholds = (Thresholds){.count = !fixed};
  if (!(range.least > 0 && range.least <= range.largest && isfinite(range.largest)))
    PetscFunctionReturn(PETSC_SUCCESS);
  const int middle = (int)lround((log10(range.least) + log10(range.largest)) / 2);
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(DECADES); i++) {
    const double value =
        fixed && !DECADES[i] ? range.least : sweep_threshold(middle + DECADES[i] - SWEEP_FIRST);
    if (value > 0 && isfinite(value)) thresholds->values[thresholds->count++] = value;
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}
