#include "study/campaign/builds.h"

#include <string.h>
#include <xxhash.h>

#include "problems/problem.h"
#include "study/measure/system.h"

#define MATRIX "poisson2d:20"
enum { SEGMENT = 5, MOST_ITERATIONS = 80 };
static const char *const faults[] = {
    "", "7:x:70:40", "12:r:210:20", "3:p:133:55", "18:z:301:30", "23:spmv_out:41:45", "9:r:90:62"};

typedef struct {
  Builds *builds;
  int count, turn;
} Listener;

static void extend(uint64_t *digest, const void *bytes, size_t size) {
  *digest = XXH3_64bits_withSeed(bytes, size, *digest);
}

static PetscErrorCode observe(PETSC_UNUSED KSP ksp, const RpcgEvent *event, void *context) {
  Listener *listener = context;
  uint64_t *digest = &listener->builds->detectors[listener->turn];

  if (event->kind == RPCG_EVENT_ITERATION)
    extend(&listener->builds->solver, &event->norm, sizeof event->norm);
  if (event->kind != RPCG_EVENT_VERIFICATION) return PETSC_SUCCESS;
  for (int test = 0; test < event->tests; test++) {
    extend(digest, event->test_names[test], strlen(event->test_names[test]));
    extend(digest, &event->values[test], sizeof *event->values);
    extend(digest, &event->thresholds[test], sizeof *event->thresholds);
  }
  listener->turn = (listener->turn + 1) % listener->count;
  return PETSC_SUCCESS;
}

/* It reads no options. */
static PetscErrorCode create_solver(Mat matrix, KSP *ksp) {
  PC pc;

  PetscFunctionBeginUser;
  PetscCall(RpcgInitializePackage());
  PetscCall(KSPCreate(PETSC_COMM_SELF, ksp));
  PetscCall(KSPSetType(*ksp, KSPRPCG));
  PetscCall(KSPSetOperators(*ksp, matrix, matrix));
  PetscCall(KSPGetPC(*ksp, &pc));
  PetscCall(PCSetType(pc, PCJACOBI));
  PetscCall(KSPSetNormType(*ksp, KSP_NORM_UNPRECONDITIONED));
  PetscCall(KSPSetTolerances(*ksp, 1e-10, PETSC_DEFAULT, PETSC_DEFAULT, MOST_ITERATIONS));
  PetscCall(KSPRpcgSetMode(*ksp, RPCG_MODE_NONE));
  PetscCall(KSPRpcgSetSegment(*ksp, SEGMENT));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode builds_identify(const Roster *roster, Builds *builds) {
  Listener listener = {builds, roster->count, 0};
  StudySystem system = {0};
  KSP ksp;

  PetscFunctionBeginUser;
  *builds = (Builds){0};
  PetscCall(problem_load_matrix(PETSC_COMM_SELF, MATRIX, &system.matrix));
  PetscCall(MatCreateVecs(system.matrix, &system.solution, &system.rhs));
  PetscCall(problem_default_rhs(system.matrix, system.rhs));
  PetscCall(create_solver(system.matrix, &ksp));
  for (int i = 0; i < roster->count; i++)
    PetscCall(KSPRpcgAddWatcher(ksp, roster_get(roster, i)->name));
  PetscCall(KSPRpcgAddObserver(ksp, observe, &listener));
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(faults); i++) {
    PetscCall(KSPRpcgSetInjectAt(ksp, faults[i]));
    PetscCall(KSPSolve(ksp, system.rhs, system.solution));
  }
  PetscCall(KSPDestroy(&ksp));
  PetscCall(study_destroy_system(&system));
  PetscFunctionReturn(PETSC_SUCCESS);
}
