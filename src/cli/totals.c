#include "cli/totals.h"

#include <rpcg.h>

static long long count_of(const json_t *object, const char *key) {
  return json_integer_value(json_object_get(object, key));
}

static void add_count(json_t *sums, const json_t *more, const char *key) {
  json_object_set_new(sums, key, json_integer(count_of(sums, key) + count_of(more, key)));
}

static void add_seconds(json_t *sums, const json_t *more, const char *key) {
  json_t *sum = json_object_get(sums, key);
  json_real_set(sum, json_real_value(sum) + json_real_value(json_object_get(more, key)));
}

static void add_report(json_t *totals, const json_t *report) {
  static const char *const counts[] = {"executed_iterations",   "faults_injected", "alarms",
                                       "false_alarms",          "rollbacks",       "restarts",
                                       "restarts_after_alarms", "repairs",         "verifications",
                                       "checkpoints",           "attempts"};
  static const char *const of_all_solves[] = {"totals", "suspect_rank", "alarms_by_rank"};
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(counts); i++)
    add_count(totals, report, counts[i]);
  add_count(json_object_get(totals, "segments"), json_object_get(report, "segments"), "partial");
  add_count(json_object_get(totals, "segments"), json_object_get(report, "segments"), "replicate");
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(of_all_solves); i++)
    json_object_set(totals, of_all_solves[i], json_object_get(report, of_all_solves[i]));
  add_seconds(totals, report, "solve_seconds");
  add_seconds(totals, report, "lost_seconds");
}

PetscErrorCode totals_add(KSP ksp, json_t **totals) {
  char *text;
  PetscFunctionBeginUser;
  PetscCall(KSPRpcgGetReport(ksp, &text));
  json_t *report = json_loads(text, 0, NULL);
  PetscCall(PetscFree(text));
  PetscCheck(report, PETSC_COMM_SELF, PETSC_ERR_PLIB, "the solver's report is not JSON");
  if (*totals) {
    add_report(*totals, report);
    json_decref(report);
  } else {
    *totals = report;
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

bool totals_protected(const json_t *totals) {
  const char *mode = json_string_value(json_object_get(json_object_get(totals, "options"), "mode"));
  return mode && strcmp(mode, "none") != 0;
}

PetscErrorCode totals_print(MPI_Comm comm, const json_t *totals) {
  const json_t *segments = json_object_get(totals, "segments");
  const long long deaths = count_of(totals, "process_failures");
  PetscFunctionBeginUser;
  PetscCall(PetscPrintf(
      comm, "work           iterations executed %lld; segments partial %lld, replicated %lld\n",
      count_of(totals, "executed_iterations"), count_of(segments, "partial"),
      count_of(segments, "replicate")));
  PetscCall(PetscPrintf(comm,
                        "faults         injected %lld, alarms %lld (false %lld), rollbacks %lld, "
                        "restarts %lld, repairs %lld\n",
                        count_of(totals, "faults_injected"), count_of(totals, "alarms"),
                        count_of(totals, "false_alarms"), count_of(totals, "rollbacks"),
                        count_of(totals, "restarts"), count_of(totals, "repairs")));
  if (deaths) PetscCall(PetscPrintf(comm, "processes      %lld died\n", deaths));
  PetscFunctionReturn(PETSC_SUCCESS);
}
