#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier): for asprintf()
#include "cli/record/repetition.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/options/command_line.h"
#include "cli/options/output_folder.h"
#include "cli/record/record.h"
#include "cli/record/words.h"
#include "problems/formats/text.h"
#include "store/file.h"

/* Beside a run's arguments: the program, the command, -out and -report with their values,
   -skip_petscrc, and the NULL at the end. */
enum { MORE_WORDS = 8 };

typedef struct {
  json_t *model;
  char *directory, *matrix_path; /* or NULL */
  char **words;
  int count;
} RecordedRun;

static struct {
  Complaint complaint;
  json_t *file;
  RecordedRun *runs;
  size_t count, next;
  char start[PATH_MAX]; /* the user's directory */
  char *matrix_path;    /* the user's, or NULL */
  char *out, *report;   /* absolute */
} repetition;

static char *joined(const char *first, const char *between, const char *second) {
  char *text = NULL;
  return asprintf(&text, "%s%s%s", first, between, second) < 0 ? NULL : text;
}

/* Returns the operand, or NULL. */
static const char *read_words(int count, char *words[]) {
  static const char *const advice = "see rpcg repeat --help";
  const int operands = command_line_separate(count, words);
  for (int i = operands; i < count; i += 2) {
    char **path = strcmp(words[i], "-out") == 0      ? &repetition.out
                  : strcmp(words[i], "-report") == 0 ? &repetition.report
                                                     : NULL;
    const char *value = i + 1 < count ? words[i + 1] : "";
    if (!path)
      complaint_set(&repetition.complaint, words[i], "the record has the options; %s", advice);
    if (!value[0] || value[0] == '-')
      complaint_set(&repetition.complaint, words[i], "needs a value");
    if (path) free(*path);
    if (path) *path = value[0] == '/' ? strdup(value) : joined(repetition.start, "/", value);
  }
  if (operands != 1 || !repetition.out)
    complaint_set(&repetition.complaint, "repeat", "needs one DIR or record, and -out; %s", advice);
  return repetition.complaint.text[0] ? NULL : words[0];
}

static int is_record(const struct dirent *file) {
  return text_ends_with(file->d_name, RECORD_ENDING);
}

/* The operand itself, or the one record in that folder. The caller frees the path. */
static char *find_record(const char *operand) {
  struct dirent **files = NULL;
  const int count = scandir(operand, &files, is_record, alphasort);
  char *path = count < 0 ? strdup(operand) : NULL;
  if (count < 0 && errno != ENOTDIR)
    complaint_set(&repetition.complaint, operand, "%s", strerror(errno));
  if (count == 0)
    complaint_set(&repetition.complaint, operand,
                  "holds no COMMAND" RECORD_ENDING ", which releases up to 0.2.0 did not write");
  if (count == 1) path = joined(operand, "/", files[0]->d_name);
  if (count > 1)
    complaint_set(&repetition.complaint, operand, "holds %d records; name one, such as %s/%s",
                  count, operand, files[0]->d_name);
  for (int i = 0; i < count; i++) free(files[i]);
  free(files);
  return path;
}

static void refuse_own_folder(const char *path) {
  char *beside = joined(repetition.out, "/", file_name_in(path));
  if (beside && output_replaces(beside, path))
    complaint_set(&repetition.complaint, "-out", "would replace the results that it is to repeat");
  free(beside);
}

/* False if the model is no run. */
static bool unpack_run(char *program, json_t *model, RecordedRun *run) {
  const json_t *arguments = json_object_get(model, "arguments");
  char **words = calloc(json_array_size(arguments) + MORE_WORDS, sizeof *words);
  *run = (RecordedRun){model, word_unpack(json_object_get(model, "directory")),
                       word_unpack(json_object_get(model, "matrix_path")), words, 0};
  if (!words || !json_is_array(arguments)) return false;
  words[run->count++] = program;
  words[run->count++] = word_unpack(json_object_get(repetition.file, "command"));
  for (size_t i = 0; i < json_array_size(arguments); i++)
    words[run->count++] = word_unpack(json_array_get(arguments, i));
  char *const more[] = {"-out", repetition.out, "-skip_petscrc", "-report", repetition.report};
  for (size_t i = 0; i < (repetition.report ? 5 : 3); i++) words[run->count++] = more[i];
  for (int i = 0; i < run->count; i++)
    if (!words[i]) return false;
  return strcmp(words[1], "repeat") != 0;
}

static void unpack_runs(char *program, const char *path) {
  const json_t *runs = json_object_get(repetition.file, "runs");
  repetition.count = json_array_size(runs);
  repetition.runs = calloc(repetition.count, sizeof *repetition.runs);
  for (size_t i = 0; i < repetition.count; i++)
    if (!repetition.runs || !unpack_run(program, json_array_get(runs, i), &repetition.runs[i]))
      complaint_set(&repetition.complaint, path, "run %zu is not as rpcg records it", i + 1);
}

void repetition_load(int count, char *words[]) {
  const char *matrix_path = getenv("RPCG_MATRIX_PATH");
  if (!getcwd(repetition.start, sizeof repetition.start))
    complaint_set(&repetition.complaint, "the current directory", "%s", strerror(errno));
  repetition.matrix_path = strdup(matrix_path ? matrix_path : "");
  const char *operand = read_words(count - 2, words + 2);
  char *path = operand ? find_record(operand) : NULL;
  if (!path) return;
  repetition.file = record_read(path, &repetition.complaint);
  if (repetition.file) refuse_own_folder(path);
  if (repetition.file) unpack_runs(words[0], path);
  free(path);
  /* The record has all that these once gave. */
  unsetenv("PETSC_OPTIONS");
  unsetenv("PETSC_OPTIONS_YAML");
}

const char *repetition_complaint(void) {
  return repetition.complaint.text;
}

bool repetition_next(int *count, char ***words) {
  if (repetition.complaint.text[0] || repetition.next == repetition.count) return false;
  RecordedRun *run = &repetition.runs[repetition.next++];
  /* On another machine, the user's own directory and path have to lead to the inputs. */
  if (!run->directory || chdir(run->directory) != 0) {
    free(run->directory);
    run->directory = strdup(chdir(repetition.start) == 0 ? repetition.start : ".");
  }
  const char *recorded = run->matrix_path ? run->matrix_path : "", *own = repetition.matrix_path;
  char *both = strcmp(recorded, own) == 0 ? NULL : joined(recorded, ":", own);
  if (both) setenv("RPCG_MATRIX_PATH", both, 1);
  free(both);
  *count = run->count;
  *words = run->words;
  return true;
}

json_t *repetition_model(void) {
  return repetition.next ? repetition.runs[repetition.next - 1].model : NULL;
}

void repetition_announce(void) {
  if (!repetition.next) return;
  const RecordedRun *run = &repetition.runs[repetition.next - 1];
  if (repetition.next == 1 && json_is_true(json_object_get(run->model, "continues")))
    (void)fputs("rpcg: warning: the folder was begun by runs that left no record\n", stderr);
  printf("Repeating run %zu of %zu: cd ", repetition.next, repetition.count);
  word_print(stdout, run->directory);
  printf(" && rpcg");
  for (int i = 1; i < run->count; i++) {
    putchar(' ');
    word_print(stdout, run->words[i]);
  }
  printf("\n\n");
  (void)fflush(stdout);
}
