/* PCG as the protocols see it. */
#include "ksp/solver.h"

static int advance(void *context, long count, Progress *progress) {
  return solver_advance(context, count, progress);
}

static int verify(void *context, bool *alarm) {
  Solver *solver = context;
  Detector *detector = &solver->detector;
  RpcgState state;

  PetscFunctionBegin;
  PetscCall(PetscLogEventBegin(event_verify, solver->ksp, 0, 0, 0));
  PetscCall(detector_measure(&solver->pcg, &solver->spectrum, detector->type->needs, &state));
  PetscCall(detector_verify(detector, &state, alarm));
  PetscCall(PetscLogEventEnd(event_verify, solver->ksp, 0, 0, 0));

  /* Two flips in the verification itself raise two alarms on one state, which must differ. */
  const double seen[] = {state.gap_norm, state.b_norm, state.p_dot_q,       state.r_dot_p,
                         state.p_norm,   state.q_norm, state.rounding_scale};
  digest_add(&solver->evidence, seen, sizeof seen);
  PetscCall(events_faults(solver));
  PetscCall(events_verification(solver, detector, *alarm));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static int save(void *context, int slot) {
  Solver *solver = context;

  PetscFunctionBegin;
  PetscCall(PetscLogEventBegin(event_checkpoint, solver->ksp, 0, 0, 0));
  PetscCall(checkpoints_save(&solver->checkpoints, slot, &solver->pcg, solver->detector.memory));
  PetscCall(PetscLogEventEnd(event_checkpoint, solver->ksp, 0, 0, 0));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static int restore(void *context, int slot, bool *intact) {
  Solver *solver = context;

  PetscFunctionBegin;
  PetscCall(PetscLogEventBegin(event_recover, solver->ksp, 0, 0, 0));
  PetscCall(checkpoints_check(&solver->checkpoints, slot, &solver->system, intact));
  if (*intact) {
    PetscCall(
        checkpoints_restore(&solver->checkpoints, slot, &solver->pcg, solver->detector.memory));
    solver_rewind(solver);
    /* A NaN that reached an inner solve leaves its mark on the preconditioner. */
    if (!solver->pcg.scalars.reason) PetscCall(PCSetFailedReason(solver->ksp->pc, PC_NOERROR));
  }
  PetscCall(PetscLogEventEnd(event_recover, solver->ksp, 0, 0, 0));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The scalars are in it, since two different flips can stop at the same vectors. */
static int digest(void *context, Digest *result) {
  const Solver *solver = context;
  const Pcg *pcg = &solver->pcg;

  PetscFunctionBegin;
  *result = solver->evidence;
  digest_add(result, &pcg->scalars, sizeof pcg->scalars);
  PetscCall(digest_add_vector(result, pcg->x));
  PetscCall(digest_add_vector(result, pcg->r));
  PetscCall(digest_add_vector(result, pcg->p));
  PetscCall(digest_combine(solver->system.comm, result));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static int confirm(void *context, Confirmation *confirmation) {
  return solver_confirm(context, confirmation);
}

static int restart(void *context, Origin origin, long *position) {
  Solver *solver = context;

  PetscFunctionBegin;
  PetscCall(PCSetFailedReason(solver->ksp->pc, PC_NOERROR));
  PetscCall(solver_restart(solver, origin));
  *position = (long)solver->pcg.scalars.iteration;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static int repair(void *context, Repair *result) {
  return solver_repair(context, AUDIT_ALL, result);
}

static int relax(void *context, bool certain, Relaxation *result) {
  Solver *solver = context;
  return detector_relax(&solver->detector, &solver->system, certain, result);
}

static int agree(void *context, double *values, int count) {
  const Solver *solver = context;
  return system_reduce(&solver->system, MPI_MAX, values, count);
}

static double seconds(PETSC_UNUSED void *context) {
  return MPI_Wtime();
}

static int notify(void *context, Notice notice, const Plan *plan) {
  static const RpcgEventKind kinds[] = {[NOTICE_SEGMENT] = RPCG_EVENT_SEGMENT,
                                        [NOTICE_ALARM] = RPCG_EVENT_ALARM,
                                        [NOTICE_FALSE_ALARM] = RPCG_EVENT_FALSE_ALARM,
                                        [NOTICE_ROLLBACK] = RPCG_EVENT_ROLLBACK,
                                        [NOTICE_RESTART] = RPCG_EVENT_RESTART};
  return notice == NOTICE_PLAN ? events_plan(context, plan)
                               : events_emit(context, kinds[notice], "");
}

static int hand_over(void *context, int slot, bool *stop) {
  return hand_over_checkpoint(context, slot, stop);
}

const Computation pcg_computation = {.advance = advance,
                                     .verify = verify,
                                     .save = save,
                                     .restore = restore,
                                     .digest = digest,
                                     .confirm = confirm,
                                     .restart = restart,
                                     .repair = repair,
                                     .relax = relax,
                                     .agree = agree,
                                     .clock = seconds,
                                     .notify = notify,
                                     .hand_over = hand_over};
