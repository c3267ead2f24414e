/* The trace's file: of the last solve, or of the whole run. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "observe/events.h"

#define COLUMNS "event,iteration,executed,norm,mode,segment,detail"
#define RUN_COLUMNS COLUMNS ",solve\n"

/* Copies the file if it is the trace of a run, less a last line that a kill has cut short. */
static bool copy_run_trace(const char *path, FILE *copy) {
  FILE *stream = fopen(path, "r");
  char *line = NULL;
  size_t size = 0;
  if (!stream) return false;
  ssize_t length = getline(&line, &size, stream);
  const bool is_trace = length > 0 && strcmp(line, RUN_COLUMNS) == 0;
  for (; is_trace && length > 0 && line[length - 1] == '\n'; length = getline(&line, &size, stream))
    (void)fputs(line, copy);
  free(line);
  (void)fclose(stream);
  return is_trace;
}

/* It grows in its place, so that a job which is killed leaves what it had. One that continues is a
   new file too, since a part of the earlier job may still have the old one open. */
static int open_run_trace(OutputFile *trace, const char *path, bool continues) {
  int error = output_open(trace, path);
  if (error) return error;
  if (!continues || !trace->temporary || !copy_run_trace(path, trace->stream))
    (void)fputs(RUN_COLUMNS, trace->stream);
  if (trace->temporary) error = output_publish(trace);
  if (error) output_discard(trace);
  return error;
}

static int open_trace(Events *events, bool takes_over) {
  const Settings *settings = events->settings;
  Series *series = events->series;
  const bool continues = takes_over || (settings->resume && settings->restart_path &&
                                        access(settings->restart_path, F_OK) == 0);

  if (settings->trace_run && series->trace.checked) return series->trace.error;
  if (settings->trace_run) return open_run_trace(&series->run_trace, series->trace.path, continues);
  const int error = output_open(&events->trace, series->trace.path);
  if (!error) (void)fputs(COLUMNS "\n", events->trace.stream);
  return error;
}

/* A path that cannot be written is found before the first solve, not after it. */
PetscErrorCode trace_begin(Events *events, bool takes_over) {
  const char *path = events->settings->trace_path;
  const MPI_Comm comm = comm_of(events->caller->ksp);
  OutputStatus *status = &events->series->trace;

  PetscFunctionBegin;
  PetscCheck(path || !events->settings->trace_run || series_solve_number(events->series) > 1, comm,
             PETSC_ERR_USER_INPUT, "-ksp_rpcg_trace_run needs -ksp_rpcg_trace");
  if (!path) PetscFunctionReturn(PETSC_SUCCESS);
  const int error = first_rank_is_here(comm) ? open_trace(events, takes_over) : 0;
  if (!status->checked) PetscCall(first_rank_wrote(comm, status->path, error));
  status->checked = true;
  if (error) series_note_write(status, error);
  PetscFunctionReturn(PETSC_SUCCESS);
}

void trace_end(Events *events, bool finished) {
  Series *series = events->series;

  if (!finished) {
    output_discard(&events->trace);
    return;
  }
  if (events->trace.stream) series_note_write(&series->trace, output_commit(&events->trace));
  const int error = series->run_trace.stream ? output_publish(&series->run_trace) : 0;
  if (error) {
    series_note_write(&series->trace, error);
    output_discard(&series->run_trace); /* it ends here, rather than have a hole */
  }
}

/* No detail holds a comma or a quote. A failed write shows when the solve ends. */
void trace_event(const Events *events, const char *kind, const RpcgEvent *event) {
  FILE *stream = trace_stream(events);
  if (!stream) return;
  (void)fprintf(stream, "%s,%" PetscInt_FMT ",%" PetscInt64_FMT ",%.17g,%s,%" PetscInt_FMT ",%s",
                kind, event->iteration, event->executed, event->norm, mode_names[event->mode],
                event->segment, event->detail);
  if (events->settings->trace_run)
    (void)fprintf(stream, ",%lld", (long long)series_solve_number(events->series));
  (void)fputc('\n', stream);
}
