#include "study/campaign/summary.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "problems/errors/unwritten.h"
#include "store/csv.h"
#include "store/file.h"
#include "store/profile.h"
#include "study/campaign/tally.h"

enum { SUMMARY_VERSION = 1 };
enum { MAX_TARGETS = 32 }; /* twice what the injector has */

/* A group of trials has a tally for each detector. Groups are numbered: all trials, each bit, each
   target, each matrix. */
enum { GROUP_ALL, GROUP_BIT, GROUP_TARGET = GROUP_BIT + TRIAL_BITS };
enum { GROUP_MATRIX = GROUP_TARGET + MAX_TARGETS };

typedef struct {
  const Campaign *campaign;
  const Roster *roster;
  DetectorTally *tallies;
  json_t *targets, *matrices; /* from a name to its group */
} Groups;

static DetectorTally *tallies_of(const Groups *groups, json_int_t group) {
  return groups->tallies + group * groups->roster->count;
}

static const char *add_row(const TableRow *row, void *context) {
  Groups *groups = context;
  const size_t targets = json_object_size(groups->targets);
  if (!json_object_get(groups->targets, row->target) &&
      (targets == MAX_TARGETS ||
       json_object_set_new(groups->targets, row->target,
                           json_integer(GROUP_TARGET + (json_int_t)targets))))
    return "not a target of the injector";
  const json_int_t members[] = {GROUP_ALL, GROUP_BIT + row->bit,
                                json_integer_at(groups->targets, row->target),
                                json_integer_at(groups->matrices, row->matrix)};
  for (size_t m = 0; m < PETSC_STATIC_ARRAY_LENGTH(members); m++)
    for (int i = 0; i < groups->roster->count; i++)
      if (!tally_add_trial(&tallies_of(groups, members[m])[i], row, &row->findings[i]))
        return strerror(ENOMEM);
  return NULL;
}

static void add_matrices(Groups *groups, json_t *matrices) {
  const char *key;
  json_t *facts;
  json_int_t group = GROUP_MATRIX;
  json_object_foreach(matrices, key, facts) {
    for (int i = 0; i < groups->roster->count; i++) {
      const json_t *baseline = facts_of_detector(facts, roster_get(groups->roster, i)->name);
      tally_add_fault_free(&tallies_of(groups, group)[i], baseline);
      /* A real breakdown raises alarms that are not false. */
      if (!json_object_get(facts, "skipped"))
        tally_add_fault_free(&tallies_of(groups, GROUP_ALL)[i], baseline);
    }
    json_object_set_new(groups->matrices, key, json_integer(group++));
  }
}

static json_t *describe_group(const Groups *groups, json_int_t group) {
  json_t *detectors = json_object();
  for (int i = 0; i < groups->roster->count; i++) {
    const char *name = roster_get(groups->roster, i)->name;
    const DetectorTally *tally = &tallies_of(groups, group)[i];
    json_t *description = tally_describe(tally, groups->roster);
    if (group == GROUP_ALL || group >= GROUP_MATRIX)
      json_object_update_new(
          description,
          tally_describe_solves(tally, groups->roster, campaign_threshold(groups->campaign, name)));
    json_object_set_new(detectors, name, description);
  }
  return json_pack("{sO so}", "trials",
                   json_object_get(json_object_iter_value(json_object_iter(detectors)), "trials"),
                   "detectors", detectors);
}

/* `facts` may hold more to say of each, by name. */
static json_t *describe_named(const Groups *groups, json_t *names, const json_t *facts) {
  json_t *descriptions = json_object(), *group;
  const char *name;
  json_object_foreach(names, name, group) {
    json_t *description = facts ? json_copy(json_object_get(facts, name)) : json_object();
    json_object_update_new(description, describe_group(groups, json_integer_value(group)));
    json_object_set_new(descriptions, name, description);
  }
  return descriptions;
}

static json_t *describe_bits(const Groups *groups) {
  json_t *bits = json_object();
  for (int bit = 0; bit < TRIAL_BITS; bit++) {
    char name[16];
    json_t *description = describe_group(groups, GROUP_BIT + bit);
    (void)snprintf(name, sizeof name, "%d", bit);
    if (json_integer_at(description, "trials")) json_object_set(bits, name, description);
    json_decref(description);
  }
  return bits;
}

static void write_profiles(Folder *folder, const Groups *groups, json_t *detectors) {
  for (int i = 0; i < groups->roster->count && !folder->complaint.text[0]; i++) {
    const char *name = roster_get(groups->roster, i)->name;
    char path[PETSC_MAX_PATH_LEN];
    Profile profile;
    if (!tally_profile(&tallies_of(groups, GROUP_ALL)[i], &profile)) continue;
    folder_file(folder->path, name, ".profile.json", path);
    unwritten_note(path, profile_write(path, name, &profile));
    json_object_set_new(json_object_get(detectors, name), "profile", profile_describe(&profile));
    profile_free(&profile);
  }
}

static void write_sweep_of(Csv *csv, const char *matrix, const char *name, const json_t *detector) {
  static const char *const totals[] = {"trials", "harmful", "wrong", "verifications"};
  json_t *point, *value;
  const char *key;
  size_t step;

  json_array_foreach(json_object_get(detector, "sweep"), step, point) do {
    csv_cell(csv, "version", "%d", SUMMARY_VERSION);
    csv_cell(csv, "matrix", "%s", matrix);
    csv_cell(csv, "detector", "%s", name);
    json_object_foreach(point, key, value) csv_json(csv, key, value);
    for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(totals); i++)
      csv_json(csv, totals[i], json_object_get(detector, totals[i]));
  }
  while (csv_end_row(csv))
    ;
}

/* A row for each matrix, detector and threshold, whose sums over the matrices are the summary's.
   Returns 0 or an errno value. */
static int write_sweep(const char *path, json_t *matrices) {
  const char *key, *name;
  json_t *matrix, *detector;
  OutputFile file;

  const int error = output_open(&file, path);
  if (error) return error;
  Csv csv = {file.stream, .naming = true};
  json_object_foreach(matrices, key, matrix) {
    if (json_object_get(matrix, "skipped")) continue;
    json_object_foreach(json_object_get(matrix, "detectors"), name, detector)
        write_sweep_of(&csv, key, name, detector);
  }
  return output_commit(&file);
}

json_t *summary_write(Folder *folder, const Campaign *campaign) {
  json_t *matrices = folder_matrices(folder);
  const size_t count = (GROUP_MATRIX + json_object_size(matrices)) * (size_t)folder->roster.count;
  char path[PETSC_MAX_PATH_LEN];

  folder_file(folder->path, "summary", ".json", path);
  DetectorTally *tallies = calloc(count, sizeof *tallies);
  if (!tallies) {
    folder_check(folder, path, ENOMEM);
    return NULL;
  }
  Groups groups = {campaign, &folder->roster, tallies, json_object(), json_object()};
  add_matrices(&groups, matrices);
  folder_visit_trials(folder, add_row, &groups);

  json_t *summary =
      json_pack("{ss si sO}", "format", "rpcg-campaign-summary", "version", SUMMARY_VERSION,
                "settings", json_object_get(folder->record, "settings"));
  json_object_update_new(summary, describe_group(&groups, GROUP_ALL));
  json_object_set_new(summary, "matrices", describe_named(&groups, groups.matrices, matrices));
  json_object_set_new(summary, "targets", describe_named(&groups, groups.targets, NULL));
  json_object_set_new(summary, "bits", describe_bits(&groups));
  write_profiles(folder, &groups, json_object_get(summary, "detectors"));
  if (!folder->complaint.text[0]) unwritten_note(path, output_json(path, summary));
  folder_file(folder->path, CAMPAIGN_SWEEP, "", path);
  if (!folder->complaint.text[0])
    unwritten_note(path, write_sweep(path, json_object_get(summary, "matrices")));

  for (size_t i = 0; i < count; i++) latencies_free(&tallies[i].latencies);
  free(tallies);
  json_decref(groups.targets);
  json_decref(groups.matrices);
  return summary;
}
