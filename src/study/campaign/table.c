#include "study/campaign/table.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

static const char *const outcome_names[OUTCOMES] = {"masked", "harmless", "harmful", "wrong"};

/* Scripts may read columns by their number, so those of later versions come last. */
static char *make_header(const Roster *roster) {
  char *header = NULL;
  size_t size;
  FILE *stream = open_memstream(&header, &size);
  if (!stream) return NULL;
  (void)fputs("version,matrix,trial,fault,target,bit,outcome,reason,iterations,residual", stream);
  for (int i = 0; i < roster->count; i++) {
    const RpcgDetector *detector = roster_get(roster, i);
    const char *name = detector->name;
    (void)fprintf(stream, ",%s.first_alarm,%s.latency,%s.false_alarms,%s.score", name, name, name,
                  name);
    for (int test = 0; test < detectors_test_count(detector); test++)
      (void)fprintf(stream, ",%s.max.%s", name, detector->tests[test].name);
  }
  if (roster->version > 1) (void)fputs(",error", stream);
  for (int i = 0; roster->version > 1 && i < roster->count; i++)
    (void)fprintf(stream, ",%s.sweep", roster_get(roster, i)->name);
  (void)fclose(stream);
  return header;
}

void table_write_row(FILE *stream, const Roster *roster, const char *matrix, const Trial *trial) {
  const char *target = strchr(trial->fault, ':') + 1, *bit = strrchr(trial->fault, ':') + 1;
  (void)fprintf(stream, "%d,%s,%ld,%s,%.*s,%s,%s,%s,%" PetscInt_FMT ",%.17g", roster->version,
                matrix, trial->number, trial->fault, (int)strcspn(target, ":"), target, bit,
                outcome_names[trial->outcome], KSPConvergedReasons[trial->reason],
                trial->iterations, fabs(trial->residual));
  for (int i = 0; i < roster->count; i++) {
    const Finding *finding = &trial->findings[i];
    if (finding->latency)
      (void)fprintf(stream, ",%ld,%ld", trial->iteration + finding->latency - 1, finding->latency);
    else
      (void)fputs(",,", stream);
    (void)fprintf(stream, ",%ld,%.9g", finding->false_alarms, finding->score);
    for (int test = 0; test < detectors_test_count(roster_get(roster, i)); test++)
      (void)fprintf(stream, ",%.6g", finding->values[test]);
  }
  if (roster->version > 1) (void)fprintf(stream, ",%.6g", trial->error);
  for (int i = 0; roster->version > 1 && i < roster->count; i++) {
    (void)fputc(',', stream);
    for (int step = 0; step < SWEEP_STEPS; step++)
      (void)fputc(trial->findings[i].swept[step] ? 'y' : 'n', stream);
  }
  (void)fputc('\n', stream);
}

typedef struct {
  char *rest; /* NULL past the last cell */
  bool bad;
} Cells;

static const char *next_text(Cells *cells) {
  const char *cell = strsep(&cells->rest, ",");
  cells->bad |= !cell;
  return cell ? cell : "";
}

/* An empty cell reads as 0. */
static double next_number(Cells *cells, double most) {
  char *end;
  const double number = strtod(next_text(cells), &end);
  cells->bad |= *end || !(number >= 0 && number <= most);
  return cells->bad ? 0 : number;
}

static void skip(Cells *cells, int count) {
  for (int i = 0; i < count; i++) next_text(cells);
}

static void next_sweep(Cells *cells, bool swept[SWEEP_STEPS]) {
  const char *letters = next_text(cells);
  cells->bad |= strspn(letters, "yn") != SWEEP_STEPS || letters[SWEEP_STEPS];
  for (int step = 0; !cells->bad && step < SWEEP_STEPS; step++) swept[step] = letters[step] == 'y';
}

static const char *parse_row(Cells cells, const Roster *roster, Finding *findings, TableRow *row) {
  if (next_number(&cells, INFINITY) != roster->version) return "not a row of this version";
  *row = (TableRow){.matrix = next_text(&cells), .findings = findings};
  row->number = (long)next_number(&cells, INT32_MAX);
  skip(&cells, 1); /* fault */
  row->target = next_text(&cells);
  row->bit = (int)next_number(&cells, TRIAL_BITS - 1);
  const char *outcome = next_text(&cells);
  while (row->outcome < OUTCOMES && strcmp(outcome, outcome_names[row->outcome]) != 0)
    row->outcome++;
  skip(&cells, 3); /* reason, iterations, residual */
  for (int i = 0; i < roster->count; i++) {
    skip(&cells, 1); /* first_alarm */
    findings[i].latency = (long)next_number(&cells, INT32_MAX);
    findings[i].false_alarms = (long)next_number(&cells, INT32_MAX);
    findings[i].score = next_number(&cells, INFINITY);
    skip(&cells, detectors_test_count(roster_get(roster, i)));
  }
  if (roster->version > 1) row->error = next_number(&cells, INFINITY);
  for (int i = 0; roster->version > 1 && i < roster->count; i++)
    next_sweep(&cells, findings[i].swept);
  const bool sound = !cells.bad && !cells.rest && row->outcome < OUTCOMES;
  return sound ? NULL : "not a trial as the campaign writes it";
}

static const char *check_header(const char *text, const char *header) {
  const size_t mark = strlen(BYTE_ORDER_MARK);
  if (strncmp(text, BYTE_ORDER_MARK, mark) == 0) text += mark;
  return strcmp(text, header) == 0 ? NULL : "not the columns that this campaign writes";
}

bool table_begin(FILE *stream, const Roster *roster) {
  if (ftello(stream) != 0) return true;
  char *header = make_header(roster);
  const bool written = header && fprintf(stream, "%s\n", header) > 0 && fflush(stream) == 0;
  free(header);
  return written;
}

const char *table_read(FILE *stream, const Roster *roster, TableVisitor visit, void *context,
                       long *line) {
  Finding *findings = calloc((size_t)roster->count + 1, sizeof *findings);
  char *header = make_header(roster), *text = NULL;
  const char *complaint = NULL;
  off_t whole = 0; /* bytes in finished lines */
  size_t capacity = 0;
  TableRow row;

  *line = 0;
  if (!findings || !header) {
    free(findings);
    free(header);
    return strerror(ENOMEM);
  }
  if (fseek(stream, 0, SEEK_SET)) complaint = strerror(errno);
  while (!complaint) {
    const ssize_t length = getline(&text, &capacity, stream);
    if (length <= 0 || text[length - 1] != '\n') break;
    whole += length;
    text[strcspn(text, "\r\n")] = '\0';
    if (++*line == 1) {
      complaint = check_header(text, header);
    } else if (text[0]) {
      complaint = parse_row((Cells){text, false}, roster, findings, &row);
      if (!complaint) complaint = visit(&row, context);
    }
  }
  /* A first line without its end is ours only if it is the start of the header. */
  if (!complaint && *line == 0 && text && ftello(stream) > 0 && strstr(header, text) != header) {
    *line = 1;
    complaint = check_header(text, header);
  }
  if (!complaint &&
      (ferror(stream) || ftruncate(fileno(stream), whole) || fseek(stream, 0, SEEK_END)))
    complaint = strerror(errno);
  free(findings);
  free(header);
  free(text);
  return complaint;
}
