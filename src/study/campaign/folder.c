#include "study/campaign/folder.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

#include "store/file.h"

#define FORMAT "rpcg-campaign"
#define ADVICE "; choose another -out"

void folder_check(Folder *folder, const char *path, int error) {
  if (error) complaint_set(&folder->complaint, path, "%s", strerror(error));
}

void folder_key(const char *label, char key[KEY_SIZE]) {
  json_t *text = json_text(label);
  (void)snprintf(key, KEY_SIZE, "%s", json_string_value(text));
  json_decref(text);
  for (char *letter = key; *letter; letter++)
    if (iscntrl((unsigned char)*letter) || strchr(letter == key ? ",;\"/=+-@ " : ",;\"/", *letter))
      *letter = '_';
}

void folder_file(const char *folder, const char *stem, const char *ending,
                 char path[PETSC_MAX_PATH_LEN]) {
  (void)snprintf(path, PETSC_MAX_PATH_LEN, "%s/%s%s", folder, stem, ending);
}

/* All that decides a trial, but for the system. */
static json_t *describe_settings(const Campaign *campaign) {
  json_t *names = json_array();
  for (int i = 0; i < detectors_count(); i++)
    json_array_append_new(names, json_string(detectors_get(i)->name));
  return json_pack("{sI sI sI sI sO so}", "seed", (json_int_t)campaign->seed, "segment",
                   (json_int_t)campaign->segment, "follow", (json_int_t)campaign->follow,
                   "fault_free", (json_int_t)campaign->fault_free, "options", campaign->options,
                   "detectors", names);
}

static void compare_settings(Folder *folder, json_t *settings) {
  const char *name;
  json_t *value;
  json_object_foreach(settings, name, value) {
    const json_t *old = json_object_get(json_object_get(folder->record, "settings"), name);
    if (json_equal(old, value)) continue;
    char *was = json_dumps(old, JSON_ENCODE_ANY), *is = json_dumps(value, JSON_ENCODE_ANY);
    complaint_set(&folder->complaint, folder->path, "holds a campaign with %s %s, not %s" ADVICE,
                  name, was ? was : "unknown", is);
    free(was);
    free(is);
  }
}

json_t *folder_matrices(const Folder *folder) {
  return json_object_get(folder->record, "matrices");
}

static void load_record(Folder *folder, json_t *settings) {
  char path[PETSC_MAX_PATH_LEN];
  json_error_t error;

  folder_file(folder->path, CAMPAIGN_RECORD, "", path);
  folder->record = json_load_file(path, 0, &error);
  if (!folder->record && json_error_code(&error) == json_error_cannot_open_file && errno == ENOENT)
    folder->record = json_pack("{ss si sO s{}}", "format", FORMAT, "version", CAMPAIGN_VERSION,
                               "settings", settings, "matrices");
  if (!folder->record)
    complaint_set(&folder->complaint, path, "line %d: %s", error.line, error.text);
  const char *format = json_string_value(json_object_get(folder->record, "format"));
  if (!format || strcmp(format, FORMAT) != 0 ||
      json_integer_value(json_object_get(folder->record, "version")) != CAMPAIGN_VERSION ||
      !json_is_object(folder_matrices(folder)))
    complaint_set(&folder->complaint, path, "not a campaign of version %d" ADVICE,
                  CAMPAIGN_VERSION);
  compare_settings(folder, settings);
}

static void count_trials(Folder *folder, const char *key, long count) {
  json_object_set_new(folder->lengths, key, json_integer(folder_trials(folder, key) + count));
}

static const char *count_row(const TableRow *row, void *context) {
  Folder *folder = context;
  if (!json_object_get(folder_matrices(folder), row->matrix))
    return "a matrix that campaign.json does not know";
  if (row->number != folder_trials(folder, row->matrix))
    return "a trial out of its order: rows were sorted, repeated or removed";
  count_trials(folder, row->matrix, 1);
  return NULL;
}

void folder_open(Folder *folder, const Campaign *campaign) {
  folder->path = campaign->folder;
  folder->lengths = json_object();
  if (strlen(folder->path) >= PETSC_MAX_PATH_LEN - 2 * (size_t)KEY_SIZE) {
    folder_check(folder, folder->path, ENAMETOOLONG);
    return;
  }
  folder_file(folder->path, CAMPAIGN_TABLE, "", folder->table_path);
  folder->table = fopen(folder->table_path, "a+");
  if (!folder->table) folder_check(folder, folder->table_path, errno);
  /* Any other failure is a file system without locks. */
  else if (flock(fileno(folder->table), LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
    complaint_set(&folder->complaint, folder->path, "another campaign is writing there");
  json_t *settings = describe_settings(campaign);
  load_record(folder, settings);
  json_decref(settings);
  folder_visit_trials(folder, count_row, folder);
}

void folder_close(Folder *folder) {
  if (folder->table) (void)fclose(folder->table);
  json_decref(folder->record);
  json_decref(folder->lengths);
}

long folder_trials(const Folder *folder, const char *key) {
  return (long)json_integer_value(json_object_get(folder->lengths, key));
}

static json_t *describe_digest(uint64_t digest) {
  return json_sprintf("%016" PRIx64, digest);
}

bool folder_knows(Folder *folder, const char *key, uint64_t digest) {
  const json_t *facts = json_object_get(folder_matrices(folder), key);
  json_t *text = describe_digest(digest);
  if (facts && !json_equal(json_object_get(facts, "digest"), text))
    complaint_set(&folder->complaint, folder->path,
                  "holds another matrix or right-hand side named %s" ADVICE, key);
  json_decref(text);
  return facts != NULL;
}

/* Rises with each release whose solves have other bits. Release 0.1.0 recorded none. */
enum { ARITHMETIC = 2 };

void folder_add_facts(Folder *folder, const char *key, uint64_t digest, json_t *facts) {
  static const char *const telling[] = {"iterations", "true_relative_residual"};
  const json_t *old = json_object_get(folder_matrices(folder), key);
  char path[PETSC_MAX_PATH_LEN];

  /* Each trial is judged against its own solver's fault-free solve, so a campaign outlasts a
     release that rounds otherwise. Within one, other bits mean another build or machine. */
  const bool comparable = json_integer_value(json_object_get(old, "arithmetic")) == ARITHMETIC;
  for (size_t i = 0; comparable && i < PETSC_STATIC_ARRAY_LENGTH(telling); i++)
    if (!json_equal(json_object_get(old, telling[i]), json_object_get(facts, telling[i])))
      complaint_set(&folder->complaint, folder->path,
                    "begun on a build or machine that rounds %s otherwise" ADVICE, key);
  if (old || folder->complaint.text[0]) return;
  json_object_set_new(facts, "arithmetic", json_integer(ARITHMETIC));
  json_object_set_new(facts, "digest", describe_digest(digest));
  json_object_set(folder_matrices(folder), key, facts);
  folder_file(folder->path, CAMPAIGN_RECORD, "", path);
  folder_check(folder, path, output_json(path, folder->record));
}

void folder_add_trials(Folder *folder, const char *key, long count, const char *rows) {
  if (folder->complaint.text[0]) return;
  if (fputs(rows, folder->table) < 0 || fflush(folder->table))
    folder_check(folder, folder->table_path, errno);
  count_trials(folder, key, count);
}

void folder_visit_trials(Folder *folder, TableVisitor visit, void *context) {
  long line;
  const char *cause =
      folder->complaint.text[0] ? NULL : table_read(folder->table, visit, context, &line);
  if (cause) complaint_set(&folder->complaint, folder->table_path, "line %ld: %s", line, cause);
}
