/* Tells observers, the monitor and the trace what happens in a solve. */
#include "solve/steps.h"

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

/* Paths that cannot be written are found before the solve, not after it. */
PetscErrorCode events_begin(Solve *solve) {
  const char *trace = solve->settings->trace_path, *report = solve->settings->report_path;
  const MPI_Comm comm = PetscObjectComm((PetscObject)solve->caller->ksp);
  const bool writes = first_rank_is_here(comm);

  PetscFunctionBegin;
  if (report) PetscCall(first_rank_wrote(comm, report, writes ? output_check(report) : 0));
  if (trace)
    PetscCall(first_rank_wrote(comm, trace, writes ? output_open(&solve->trace, trace) : 0));
  if (solve->trace.stream)
    (void)fputs("event,iteration,executed,norm,mode,segment,detail\n", solve->trace.stream);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode events_end(Solve *solve) {
  if (!solve->settings->trace_path) return PETSC_SUCCESS;
  return first_rank_wrote(solve->system->comm, solve->settings->trace_path,
                          solve->trace.stream ? output_commit(&solve->trace) : 0);
}

static bool has_audience(const Solve *solve) {
  return solve->settings->observer_count > 0 || solve->settings->monitor || solve->trace.stream;
}

static RpcgEvent event_now(const Solve *solve, RpcgEventKind kind, const char *detail) {
  return (RpcgEvent){.kind = kind,
                     .iteration = (PetscInt)solve->pcg.scalars.iteration,
                     .executed = solve->outcome->executed,
                     .norm = solve->pcg.scalars.norm,
                     .detail = detail,
                     .mode = plan_mode(&solve->outcome->plan),
                     .segment = (PetscInt)solve->outcome->plan.segment};
}

static PetscErrorCode print_event(const Solve *solve, const RpcgEvent *event) {
  const PetscObject object = (PetscObject)solve->caller->ksp;
  char detail[FAULT_TEXT_SIZE + 64];
  const char *prefix;

  PetscFunctionBegin;
  PetscCall(PetscObjectGetOptionsPrefix(object, &prefix));
  if (event->kind == RPCG_EVENT_PLAN)
    snprintf(detail, sizeof detail, "%s, M = %ld, k = %d, f = %.2g", event->detail,
             solve->outcome->plan.segment, solve->outcome->plan.checkpoints,
             solve->outcome->plan.error_rate);
  else if (event->detail[0])
    snprintf(detail, sizeof detail, "%s", event->detail);
  else
    snprintf(detail, sizeof detail, "residual norm %.6e", event->norm);
  PetscCall(PetscPrintf(PetscObjectComm(object), "%6" PetscInt_FMT " %srpcg %-11s %s\n",
                        event->iteration, prefix ? prefix : "", kind_names[event->kind], detail));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode publish(Solve *solve, const RpcgEvent *event) {
  PetscFunctionBegin;
  for (int i = 0; i < solve->settings->observer_count; i++)
    PetscCall(solve->settings->observers[i].function(solve->caller->ksp, event,
                                                     solve->settings->observers[i].context));
  if (event->kind == RPCG_EVENT_VERIFICATION) PetscFunctionReturn(PETSC_SUCCESS);
  if (solve->settings->monitor && event->kind != RPCG_EVENT_ITERATION)
    PetscCall(print_event(solve, event));
  /* No detail holds a comma or a quote. A failed write shows when the file is committed. */
  if (solve->trace.stream)
    (void)fprintf(solve->trace.stream,
                  "%s,%" PetscInt_FMT ",%" PetscInt64_FMT ",%.17g,%s,%" PetscInt_FMT ",%s\n",
                  kind_names[event->kind], event->iteration, event->executed, event->norm,
                  mode_names[event->mode], event->segment, event->detail);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode events_emit(Solve *solve, RpcgEventKind kind, const char *detail) {
  if (!has_audience(solve)) return PETSC_SUCCESS;
  const RpcgEvent event = event_now(solve, kind, detail);
  return publish(solve, &event);
}

PetscErrorCode events_verification(Solve *solve, const Detector *detector, bool alarm) {
  RpcgEvent event = event_now(solve, RPCG_EVENT_VERIFICATION, detector->type->name);
  event.alarm = (PetscBool)alarm;
  event.tests = detector->tests;
  event.test_names = detector->names;
  event.values = detector->values;
  event.thresholds = detector->thresholds;
  return publish(solve, &event);
}

PetscErrorCode events_faults(Solve *solve) {
  Strikes *news = &solve->injector.news;
  char text[FAULT_TEXT_SIZE];

  PetscFunctionBegin;
  for (size_t i = 0; i < news->count; i++) {
    faults_format(&news->items[i].fault, text, sizeof text);
    solve->outcome->faults++;
    PetscCall(events_emit(solve, RPCG_EVENT_FAULT, text));
  }
  news->count = 0;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode events_plan(Solve *solve, const Plan *plan) {
  PetscFunctionBegin;
  PetscCall(outcome_record_plan(solve->outcome, plan, solve->pcg.scalars.iteration));
  PetscCall(events_emit(solve, RPCG_EVENT_PLAN, mode_names[plan_mode(plan)]));
  PetscFunctionReturn(PETSC_SUCCESS);
}
