/* Tells observers, the monitor and the trace what happens in a solve. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "solve/steps.h"

#define COLUMNS "event,iteration,executed,norm,mode,segment,detail"
#define RUN_COLUMNS COLUMNS ",solve\n"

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

/* Goes on with the file if it is the trace of a run, whose last line a kill may have cut short. */
static bool append_to_run_trace(OutputFile *trace, const char *path) {
  char line[sizeof RUN_COLUMNS];
  FILE *stream = fopen(path, "r+");
  if (!stream) return false;
  if (!fgets(line, sizeof line, stream) || strcmp(line, RUN_COLUMNS) != 0) {
    (void)fclose(stream);
    return false;
  }
  long back = 1;
  while (fseek(stream, -back, SEEK_END) == 0 && fgetc(stream) != '\n') back++;
  (void)!ftruncate(fileno(stream), ftell(stream));
  (void)fseek(stream, 0, SEEK_END);
  *trace = (OutputFile){.stream = stream};
  return true;
}

/* It grows in its place, so that a job which is killed leaves what it had. */
static int open_run_trace(OutputFile *trace, const char *path, bool continues) {
  int error = output_open(trace, path);
  if (error) return error;
  if (!trace->temporary) return fputs(RUN_COLUMNS, trace->stream) == EOF ? errno : 0;

  OutputFile fresh = *trace;
  *trace = (OutputFile){0};
  if (continues && append_to_run_trace(trace, path)) {
    output_discard(&fresh);
    return 0;
  }
  (void)fputs(RUN_COLUMNS, fresh.stream);
  error = output_commit(&fresh);
  return error || append_to_run_trace(trace, path) ? error : EIO;
}

static int open_trace(Solve *solve) {
  const Settings *settings = solve->settings;
  Series *series = &solve->run->series;
  const bool resumes =
      settings->resume && settings->restart_path && access(settings->restart_path, F_OK) == 0;
  const bool continues = resumes || series->loop.resumed || solve->run->survival.recovering;

  if (settings->trace_run && series->trace.checked) return series->trace.error;
  if (settings->trace_run)
    return open_run_trace(&series->run_trace, settings->trace_path, continues);
  const int error = output_open(&solve->trace, settings->trace_path);
  if (!error) (void)fputs(COLUMNS "\n", solve->trace.stream);
  return error;
}

/* A path that cannot be written is found before the first solve, not after it. */
PetscErrorCode events_begin(Solve *solve) {
  const char *path = solve->settings->trace_path;
  const MPI_Comm comm = PetscObjectComm((PetscObject)solve->caller->ksp);
  OutputStatus *status = &solve->run->series.trace;

  PetscFunctionBegin;
  PetscCheck(path || !solve->settings->trace_run || series_solve_number(&solve->run->series) > 1,
             comm, PETSC_ERR_USER_INPUT, "-ksp_rpcg_trace_run needs -ksp_rpcg_trace");
  if (!path) PetscFunctionReturn(PETSC_SUCCESS);
  const int error = first_rank_is_here(comm) ? open_trace(solve) : 0;
  if (!status->checked) PetscCall(first_rank_wrote(comm, path, error));
  status->checked = true;
  if (error) series_note_write(status, path, error);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode events_end(Solve *solve) {
  const char *path = solve->settings->trace_path;
  Series *series = &solve->run->series;
  FILE *run_trace = series->run_trace.stream;

  if (solve->trace.stream) series_note_write(&series->trace, path, output_commit(&solve->trace));
  errno = 0;
  if (run_trace && (fflush(run_trace) != 0 || ferror(run_trace))) {
    series_note_write(&series->trace, path, errno ? errno : EIO);
    output_discard(&series->run_trace); /* it ends here, rather than have a hole */
  }
  return PETSC_SUCCESS;
}

static FILE *trace_of(const Solve *solve) {
  return solve->trace.stream ? solve->trace.stream : solve->run->series.run_trace.stream;
}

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

/* No detail holds a comma or a quote. A failed write shows when the solve ends. */
static void trace_event(const Solve *solve, FILE *stream, const RpcgEvent *event) {
  (void)fprintf(stream, "%s,%" PetscInt_FMT ",%" PetscInt64_FMT ",%.17g,%s,%" PetscInt_FMT ",%s",
                kind_names[event->kind], event->iteration, event->executed, event->norm,
                mode_names[event->mode], event->segment, event->detail);
  if (solve->settings->trace_run)
    (void)fprintf(stream, ",%lld", (long long)series_solve_number(&solve->run->series));
  (void)fputc('\n', stream);
}

static PetscErrorCode publish(Solve *solve, const RpcgEvent *event) {
  PetscFunctionBegin;
  for (int i = 0; i < solve->settings->observer_count; i++)
    PetscCall(solve->settings->observers[i].function(solve->caller->ksp, event,
                                                     solve->settings->observers[i].context));
  if (event->kind == RPCG_EVENT_VERIFICATION) PetscFunctionReturn(PETSC_SUCCESS);
  if (solve->settings->monitor && event->kind != RPCG_EVENT_ITERATION)
    PetscCall(print_event(solve, event));
  if (trace_of(solve)) trace_event(solve, trace_of(solve), event);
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

PetscErrorCode events_faults(Solve *solve) {
  Strikes *news = &solve->injector.news;
  char text[FAULT_TEXT_SIZE];

  PetscFunctionBegin;
  for (size_t i = 0; i < news->count; i++) {
    const Fault *fault = &news->items[i].fault;
    faults_format(fault, text, sizeof text);
    outcome_note_fault(solve->outcome, fault->iteration,
                       target_table[fault->target].lasting && fault->target != TARGET_CHECKPOINT);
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
