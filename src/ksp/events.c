/* Tells observers, the monitor and the trace what happens in a solve. */
#include "ksp/solver.h"

static const char *const kind_names[] = {[RPCG_EVENT_ITERATION] = "iteration",
                                         [RPCG_EVENT_FAULT] = "fault",
                                         [RPCG_EVENT_VERIFICATION] = "verification",
                                         [RPCG_EVENT_SEGMENT] = "segment",
                                         [RPCG_EVENT_ALARM] = "alarm",
                                         [RPCG_EVENT_FALSE_ALARM] = "false_alarm",
                                         [RPCG_EVENT_ROLLBACK] = "rollback",
                                         [RPCG_EVENT_RESTART] = "restart",
                                         [RPCG_EVENT_REPAIR] = "repair",
                                         [RPCG_EVENT_PLAN] = "plan"};

PetscErrorCode KSPRpcgAddObserver(KSP ksp, RpcgObserver observer, void *context) {
  Solver *solver;

  PetscFunctionBegin;
  PetscCall(solver_of(ksp, &solver));
  if (!solver) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCheck(observer && solver->observer_count < MAX_OBSERVERS, PetscObjectComm((PetscObject)ksp),
             PETSC_ERR_ARG_OUTOFRANGE, "a KSP takes up to %d observers, none of them NULL",
             MAX_OBSERVERS);
  solver->observers[solver->observer_count].function = observer;
  solver->observers[solver->observer_count++].context = context;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Paths that cannot be written are found before the solve, not after it. */
PetscErrorCode events_begin(Solver *solver) {
  const char *trace = solver->settings.trace_path, *report = solver->settings.report_path;
  const MPI_Comm comm = PetscObjectComm((PetscObject)solver->ksp);
  const bool writes = first_rank_is_here(comm);

  PetscFunctionBegin;
  output_discard(&solver->trace);
  if (report) PetscCall(first_rank_wrote(comm, report, writes ? output_check(report) : 0));
  if (trace)
    PetscCall(first_rank_wrote(comm, trace, writes ? output_open(&solver->trace, trace) : 0));
  if (solver->trace.stream)
    (void)fputs("event,iteration,executed,norm,mode,segment,detail\n", solver->trace.stream);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode events_end(Solver *solver) {
  if (!solver->settings.trace_path) return PETSC_SUCCESS;
  return first_rank_wrote(solver->system.comm, solver->settings.trace_path,
                          solver->trace.stream ? output_commit(&solver->trace) : 0);
}

static bool has_audience(const Solver *solver) {
  return solver->observer_count > 0 || solver->settings.monitor || solver->trace.stream;
}

static RpcgEvent event_now(const Solver *solver, RpcgEventKind kind, const char *detail) {
  return (RpcgEvent){.kind = kind,
                     .iteration = (PetscInt)solver->pcg.scalars.iteration,
                     .executed = solver->pcg.executed,
                     .norm = solver->pcg.scalars.norm,
                     .detail = detail,
                     .mode = plan_mode(&solver->plan),
                     .segment = (PetscInt)solver->plan.segment};
}

static PetscErrorCode print_event(const Solver *solver, const RpcgEvent *event) {
  const PetscObject object = (PetscObject)solver->ksp;
  char detail[FAULT_TEXT_SIZE + 64];

  PetscFunctionBegin;
  if (event->kind == RPCG_EVENT_PLAN)
    snprintf(detail, sizeof detail, "%s, M = %ld, k = %d, f = %.2g", event->detail,
             solver->plan.segment, solver->plan.checkpoints, solver->plan.error_rate);
  else if (event->detail[0])
    snprintf(detail, sizeof detail, "%s", event->detail);
  else
    snprintf(detail, sizeof detail, "residual norm %.6e", event->norm);
  PetscCall(PetscPrintf(PetscObjectComm(object), "%6" PetscInt_FMT " %srpcg %-11s %s\n",
                        event->iteration, object->prefix ? object->prefix : "",
                        kind_names[event->kind], detail));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode publish(Solver *solver, const RpcgEvent *event) {
  PetscFunctionBegin;
  for (int i = 0; i < solver->observer_count; i++)
    PetscCall(solver->observers[i].function(solver->ksp, event, solver->observers[i].context));
  if (event->kind == RPCG_EVENT_VERIFICATION) PetscFunctionReturn(PETSC_SUCCESS);
  if (solver->settings.monitor && event->kind != RPCG_EVENT_ITERATION)
    PetscCall(print_event(solver, event));
  /* No detail holds a comma or a quote. A failed write shows when the file is committed. */
  if (solver->trace.stream)
    (void)fprintf(solver->trace.stream,
                  "%s,%" PetscInt_FMT ",%" PetscInt64_FMT ",%.17g,%s,%" PetscInt_FMT ",%s\n",
                  kind_names[event->kind], event->iteration, event->executed, event->norm,
                  mode_names[event->mode], event->segment, event->detail);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode events_emit(Solver *solver, RpcgEventKind kind, const char *detail) {
  if (!has_audience(solver)) return PETSC_SUCCESS;
  const RpcgEvent event = event_now(solver, kind, detail);
  return publish(solver, &event);
}

PetscErrorCode events_verification(Solver *solver, const Detector *detector, bool alarm) {
  RpcgEvent event = event_now(solver, RPCG_EVENT_VERIFICATION, detector->type->name);
  event.alarm = (PetscBool)alarm;
  event.tests = detector->tests;
  event.test_names = detector->names;
  event.values = detector->values;
  event.thresholds = detector->thresholds;
  return publish(solver, &event);
}

PetscErrorCode events_faults(Solver *solver) {
  Strikes *news = &solver->injector.news;
  char text[FAULT_TEXT_SIZE];

  PetscFunctionBegin;
  for (size_t i = 0; i < news->count; i++) {
    faults_format(&news->items[i].fault, text, sizeof text);
    solver->outcome.faults++;
    PetscCall(events_emit(solver, RPCG_EVENT_FAULT, text));
  }
  news->count = 0;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Past the limit, each plan replaces the last recorded one. */
PetscErrorCode events_plan(Solver *solver, const Plan *plan) {
  PetscFunctionBegin;
  solver->plan = *plan;
  if (!solver->plans) PetscCall(PetscMalloc1(MAX_RECORDED_PLANS, &solver->plans));
  solver->plans[PetscMin(solver->outcome.plans, MAX_RECORDED_PLANS - 1)] =
      (RecordedPlan){*plan, solver->pcg.scalars.iteration, solver->pcg.executed};
  solver->outcome.plans++;
  PetscCall(events_emit(solver, RPCG_EVENT_PLAN, mode_names[plan_mode(plan)]));
  PetscFunctionReturn(PETSC_SUCCESS);
}
