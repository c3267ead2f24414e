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

static bool has_audience(const Solve *solve) {
  return solve->settings->observer_count > 0 || solve->settings->monitor || trace_of(solve);
}

static RpcgEvent event_now(const Solve *solve, RpcgEventKind kind, const char *detail) {
  return (RpcgEvent){.kind = kind,
                     .iteration = (PetscInt)solve->pcg.scalars.iteration,
                     .executed = solve->outcome->executed,
                     .norm = solve->pcg.scalars.norm / solve->scaling.factor,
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
  if (trace_of(solve)) trace_event(solve, kind_names[event->kind], event);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode events_emit(Solve *solve, RpcgEventKind kind, const char *detail) {
  outcome_note_event(solve->outcome, kind, solve->pcg.scalars.iteration);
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

/* A row for a replay of the trace, which observers and the monitor do not see. */
static void record(const Solve *solve, const char *kind, const char *detail) {
  const RpcgEvent event = event_now(solve, RPCG_EVENT_FAULT, detail);
  if (trace_of(solve)) trace_event(solve, kind, &event);
}

static void record_check(const Solve *solve, int64_t check) {
  char text[32];
  snprintf(text, sizeof text, "%lld", (long long)check);
  record(solve, RECORDED_CHECK, text);
}

/* In hexadecimal, which keeps every bit, and which a spreadsheet leaves alone. */
void events_times(Solve *solve, double *seconds, int count) {
  const SchedulerSettings *schedule = &solve->settings->schedule;
  char text[RECORDED_TIME_SIZE * MAX_RECORDED_TIMES] = "";

  playback_times(&solve->injector.playback, seconds, count);
  if (!trace_of(solve) || (schedule->costs_given && schedule->mtbf == 0)) return;
  for (int i = 0, used = 0; i < count && i < MAX_RECORDED_TIMES; i++)
    used += snprintf(text + used, RECORDED_TIME_SIZE, i ? " %a" : "%a", seconds[i]);
  record(solve, RECORDED_TIMES, text);
}

PetscErrorCode events_faults(Solve *solve) {
  Strikes *news = &solve->injector.news;
  char text[FAULT_TEXT_SIZE];

  PetscFunctionBegin;
  for (size_t i = 0; i < news->count; i++) {
    const Strike *strike = &news->items[i];
    const Fault *fault = &strike->fault;
    fault_format(fault, text, sizeof text);
    outcome_note_fault(solve->outcome, fault->iteration,
                       target_table[fault->target].lasting && fault->target != TARGET_CHECKPOINT);
    RpcgEvent event = event_now(solve, RPCG_EVENT_FAULT, text);
    event.executed =
        strike->executed; /* which is ahead if a wish to stop cut that iteration short */
    if (strike->check) record_check(solve, strike->check);
    PetscCall(publish(solve, &event));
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
