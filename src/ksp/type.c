/* The PETSc type: its registration and its life. */
#include "kernels/memory.h"
#include "ksp/petsc_version.h"
#include "ksp/solver.h"

PetscLogEvent event_checkpoint, event_verify, event_recover;

PetscErrorCode solver_of(KSP ksp, Solver **solver) {
  PetscFunctionBegin;
  PetscValidHeaderSpecific(ksp, KSP_CLASSID, 1);
  *solver = ksp->ops->solve == solver_solve ? ksp->data : NULL;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode solver_required(KSP ksp, Solver **solver) {
  PetscFunctionBegin;
  PetscCall(solver_of(ksp, solver));
  PetscCheck(*solver, PETSC_COMM_SELF, PETSC_ERR_ARG_WRONG, "the KSP is not of type " KSPRPCG);
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* r, p, q, z and one for checks. */
static PetscErrorCode set_up(KSP ksp) {
  PetscFunctionBegin;
  PetscCall(KSPSetWorkVecs(ksp, 5));
  for (PetscInt i = 0; i < ksp->nwork; i++) PetscCall(memory_move_to_huge_pages(ksp->work[i]));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode reset(KSP ksp) {
  Solver *solver = ksp->data;

  PetscFunctionBegin;
  PetscCall(system_reset(&solver->system));
  PetscCall(checkpoints_reset(&solver->checkpoints));
  PetscCall(detector_close(&solver->detector));
  PetscCall(injector_reset(&solver->injector));
  PetscCall(VecDestroy(&solver->guess));
  PetscCall(VecDestroy(&solver->refinement.best));
  PetscCall(PetscFree(solver->lanczos.steps));
  solver->lanczos = (Lanczos){0};
  audit_end(&solver->audit);
  output_discard(&solver->trace);
  scheduler_forget_costs(solver->scheduler);
  solver->outcome.finished = false;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode destroy(KSP ksp) {
  Solver *solver = ksp->data;

  PetscFunctionBegin;
  PetscCall(reset(ksp));
  scheduler_destroy(solver->scheduler);
  PetscCall(settings_destroy(&solver->settings));
  PetscCall(watch_destroy(solver));
  PetscCall(PetscFree(solver->plans));
  PetscCall(PetscFree(ksp->data));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* An iteration that broke down has α = 0, and tells nothing. */
static PetscInt recorded_steps(KSP ksp) {
  const Lanczos *lanczos = &((Solver *)ksp->data)->lanczos;
  const PetscInt n = lanczos->steps ? PetscMax(ksp->its - lanczos->first, 0) : 0;
  return n > 0 && lanczos->steps[n - 1].alpha == 0 ? n - 1 : n;
}

static PetscErrorCode extreme_singular_values(KSP ksp, PetscReal *largest, PetscReal *smallest) {
  const Solver *solver = ksp->data;
  const PetscInt n = recorded_steps(ksp);
  *largest = n ? lanczos_eigenvalue(&solver->lanczos, n, n - 1) : 1;
  *smallest = n ? lanczos_eigenvalue(&solver->lanczos, n, 0) : 1;
  return PETSC_SUCCESS;
}

static PetscErrorCode eigenvalues(KSP ksp, PetscInt room, PetscReal *real, PetscReal *imaginary,
                                  PetscInt *count) {
  const Solver *solver = ksp->data;

  PetscFunctionBegin;
  *count = recorded_steps(ksp);
  PetscCheck(room >= *count, PetscObjectComm((PetscObject)ksp), PETSC_ERR_ARG_SIZ,
             "there are %" PetscInt_FMT " eigenvalues, and room for %" PetscInt_FMT, *count, room);
  for (PetscInt k = 0; k < *count; k++) {
    real[k] = lanczos_eigenvalue(&solver->lanczos, *count, k);
    imaginary[k] = 0;
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode create(KSP ksp) {
  Solver *solver;

  PetscFunctionBegin;
  PetscCall(PetscNew(&solver));
  solver->ksp = ksp;
  solver->scheduler = scheduler_create();
  PetscCheck(solver->scheduler, PETSC_COMM_SELF, PETSC_ERR_MEM, "no memory for the scheduler");
  PetscCall(settings_default(&solver->settings));
  ksp->data = solver;

  /* KSPCG's norms, in its order of preference. */
  PetscCall(KSPSetSupportedNorm(ksp, KSP_NORM_PRECONDITIONED, PC_LEFT, 3));
  PetscCall(KSPSetSupportedNorm(ksp, KSP_NORM_UNPRECONDITIONED, PC_LEFT, 2));
  PetscCall(KSPSetSupportedNorm(ksp, KSP_NORM_NATURAL, PC_LEFT, 2));
  PetscCall(KSPSetSupportedNorm(ksp, KSP_NORM_NONE, PC_LEFT, 1));

  ksp->ops->setup = set_up;
  ksp->ops->solve = solver_solve;
  ksp->ops->reset = reset;
  ksp->ops->destroy = destroy;
  ksp->ops->view = solver_view;
  ksp->ops->setfromoptions = solver_set_from_options;
  ksp->ops->buildsolution = KSPBuildSolutionDefault;
  ksp->ops->buildresidual = KSPBuildResidualDefault;
  ksp->ops->computeextremesingularvalues = extreme_singular_values;
  ksp->ops->computeeigenvalues = eigenvalues;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* PETSc replaces a type, and finds an event, that is registered twice. */
PetscErrorCode RpcgInitializePackage(void) {
  PetscFunctionBegin;
  PetscCall(petsc_version_check());
  PetscCall(KSPRegister(KSPRPCG, create));
  PetscCall(PetscLogEventRegister("RpcgCheckpoint", KSP_CLASSID, &event_checkpoint));
  PetscCall(PetscLogEventRegister("RpcgVerify", KSP_CLASSID, &event_verify));
  PetscCall(PetscLogEventRegister("RpcgRecover", KSP_CLASSID, &event_recover));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* What -dll_append looks for in a library named librpcg. */
RPCG_EXTERN PetscErrorCode PetscDLLibraryRegister_rpcg(void);

PetscErrorCode PetscDLLibraryRegister_rpcg(void) {
  return RpcgInitializePackage();
}
