/* The JSON report on the last solve and on all of them, and when it goes to its file. */

#include "compat/versions.h"
#include "ksp/solver.h"

enum { REPORT_VERSION = 1 };
/* A program of a few solves may read the file after each. Past those, the time until the next write
   is this multiple of what the last one took. */
enum { PROMPT_WRITES = 5, PAUSE_PER_WRITE = 200 };

static json_t *describe_options(const Settings *settings, const Facts *facts) {
  json_t *options = describe_settings(settings);
  json_object_update_new(options, json_pack("{so ss so so sI}",                          //
                                            "pc_type", json_text(facts->preconditioner), //
                                            "norm_type", KSPNormTypes[facts->norm_type], //
                                            "rtol", json_number_or_null(facts->rtol),    //
                                            "atol", json_number_or_null(facts->atol),    //
                                            "max_it", (json_int_t)facts->max_iterations));
  return options;
}

/* The keys that one solve and the totals have in common. */
static json_t *describe_work(const Totals *work) {
  static const struct {
    const char *key;
    int count;
  } keys[] = {{"iterations", COUNT_ITERATIONS},
              {"executed_iterations", RPCG_COUNT_EXECUTED_ITERATIONS},
              {"faults_injected", RPCG_COUNT_FAULTS_INJECTED},
              {"alarms", RPCG_COUNT_ALARMS},
              {"false_alarms", RPCG_COUNT_FALSE_ALARMS},
              {"rollbacks", RPCG_COUNT_ROLLBACKS},
              {"restarts", RPCG_COUNT_RESTARTS},
              {"restarts_after_alarms", COUNT_ALARM_RESTARTS},
              {"repairs", RPCG_COUNT_REPAIRS},
              {"verifications", RPCG_COUNT_VERIFICATIONS},
              {"checkpoints", RPCG_COUNT_CHECKPOINTS},
              {"attempts", RPCG_COUNT_ATTEMPTS},
              {"process_failures", RPCG_COUNT_PROCESS_FAILURES}};
  json_t *object = json_object();
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(keys); i++)
    json_object_set_new(object, keys[i].key, json_integer(work->counts[keys[i].count]));
  json_object_update_new(
      object, json_pack("{s{sI sI} sf sf}", "segments",                                        //
                        "partial", (json_int_t)work->counts[RPCG_COUNT_PARTIAL_SEGMENTS],      //
                        "replicate", (json_int_t)work->counts[RPCG_COUNT_REPLICATED_SEGMENTS], //
                        "solve_seconds", work->seconds,                                        //
                        "lost_seconds", totals_lost_seconds(work)));
  return object;
}

static json_t *describe_totals(const Run *run) {
  const Series *series = &run->series;
  /* A rank that has been retired keeps its own. */
  const int64_t lasting = series->lasting_faults + run->keep.survival.suspect.lasting;
  const Totals *totals = &series->totals;
  json_t *object =
      json_pack("{sI sI sI sI sI sI}",                                                //
                "solves", (json_int_t)totals->counts[RPCG_COUNT_SOLVES],              //
                "unconverged_solves", (json_int_t)totals->counts[COUNT_UNCONVERGED],  //
                "faults_undone", (json_int_t)totals->counts[COUNT_FAULTS_UNDONE],     //
                "faults_harmless", (json_int_t)totals->counts[COUNT_FAULTS_HARMLESS], //
                "lasting_faults", (json_int_t)lasting,                                //
                "unannounced_changes", (json_int_t)series->unannounced_changes);
  json_object_update_new(object, describe_work(totals));
  return object;
}

static json_t *describe_unwritten(const Series *series) {
  const int trace = series->trace.error, report = series->report.error;
  return json_pack("{ss* ss*}", "trace", trace ? strerror(trace) : NULL, "report",
                   report ? strerror(report) : NULL);
}

static json_t *describe_suspect(const Suspect *suspect) {
  return json_pack("{si so si ss* sI sI}", "rank", suspect->world_rank, "host",
                   json_text(suspect->host), "core", suspect->core, "device",
                   suspect->device[0] ? suspect->device : NULL, "alarms",
                   (json_int_t)suspect->alarms, "lasting_faults", (json_int_t)suspect->lasting);
}

/* A death starts the counts afresh. The rank that was named before it stays in the report. */
static json_t *describe_suspects(const Run *run) {
  const Suspects *suspects = &run->series.suspects;
  const Suspect *earlier = &run->keep.survival.suspect;
  const Suspect *named = suspects->named.alarms ? &suspects->named : earlier;
  json_t *list = json_array();
  bool listed = !earlier->alarms;

  for (size_t i = 0; i < suspects->count; i++) {
    json_array_append_new(list, describe_suspect(&suspects->items[i]));
    listed = listed || suspects->items[i].world_rank == earlier->world_rank;
  }
  if (!listed) json_array_insert_new(list, 0, describe_suspect(earlier));
  return json_pack("{so so}", "suspect_rank",
                   named->alarms ? json_integer(named->world_rank) : json_null(), "alarms_by_rank",
                   list);
}

static json_t *describe_plans(const Outcome *outcome) {
  json_t *plans = json_array();
  for (PetscInt64 i = 0; i < outcome->plan_count && i < MAX_RECORDED_PLANS; i++) {
    const RecordedPlan *recorded = &outcome->plans[i];
    const Plan *plan = &recorded->plan;
    json_array_append_new(
        plans,
        json_pack("{sI sI ss sI si so so so so}",                                       //
                  "iteration", (json_int_t)recorded->iteration,                         //
                  "executed", (json_int_t)recorded->executed,                           //
                  "mode", mode_names[plan_mode(plan)],                                  //
                  "segment", (json_int_t)plan->segment,                                 //
                  "checkpoints", plan->checkpoints,                                     //
                  "latency", plan->latency ? json_integer(plan->latency) : json_null(), //
                  "error_rate", json_number_or_null(plan->error_rate),                  //
                  "slowdown", json_number_or_null(plan->slowdown),                      //
                  "costs", describe_costs(plan->checkpoint, plan->recovery, plan->verification)));
  }
  return plans;
}

PetscErrorCode report_take_facts(KSP ksp) {
  Solver *solver = ksp->data;
  const System *system = &solver->run.system;
  Facts *facts = &solver->facts;
  PCType preconditioner;

  PetscFunctionBegin;
  *facts = (Facts){.reason = ksp->reason,
                   .iterations = ksp->its,
                   .max_iterations = ksp->max_it,
                   .norm_type = ksp->normtype,
                   .rtol = ksp->rtol,
                   .atol = ksp->abstol,
                   .ranks = system->ranks,
                   .tuned = system->copy != NULL};
  PetscCall(PCGetType(ksp->pc, &preconditioner));
  PetscCall(PetscStrncpy(facts->preconditioner, preconditioner, sizeof facts->preconditioner));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* NULL if there is no memory. */
static json_t *describe(Solver *solver) {
  const Facts *facts = &solver->facts;
  Outcome *outcome = &solver->run.outcome;
  Totals work = outcome_totals(outcome);
  json_t *report =
      json_pack("{si sb ss so so}",                           //
                "report_version", REPORT_VERSION,             //
                "converged", facts->reason > 0,               //
                "reason", KSPConvergedReasons[facts->reason], //
                "cause", json_text(outcome->cause),           //
                "true_relative_residual", json_number_or_null(outcome->answer.relative_residual));
  work.counts[COUNT_ITERATIONS] = facts->iterations;
  json_object_update_new(report, describe_work(&work));
  json_object_set_new(report, "lasting_faults", json_integer(outcome->lasting_faults));
  json_object_update_new(report, describe_suspects(&solver->run));
  const int failed = json_object_update_new(
      report, json_pack("{sI si ss sI so so so so so}",                              //
                        "resumed_from_iteration", (json_int_t)outcome->resumed_from, //
                        "ranks", facts->ranks,                                       //
                        "path", facts->tuned ? "tuned" : "general",                  //
                        "seed", (json_int_t)solver->settings.faults.seed,            //
                        "totals", describe_totals(&solver->run),                     //
                        "unwritten", describe_unwritten(&solver->run.series),        //
                        "versions", describe_versions(),                             //
                        "options", describe_options(&solver->settings, facts),       //
                        "plans", describe_plans(outcome)));
  if (failed) json_decref(report);
  return failed ? NULL : report;
}

/* Releases the document. */
static PetscErrorCode give_text(json_t *document, char *json[]) {
  PetscFunctionBegin;
  PetscCheck(document, PETSC_COMM_SELF, PETSC_ERR_MEM, "no memory for the report");
  const size_t length = json_dumpb(document, NULL, 0, JSON_INDENT(2));
  PetscCall(PetscCalloc1(length + 1, json));
  json_dumpb(document, *json, length, JSON_INDENT(2));
  json_decref(document);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgGetOptions(KSP ksp, char *json[]) {
  Solver *solver;

  PetscFunctionBegin;
  PetscCall(solver_required(ksp, &solver));
  PetscCall(give_text(describe_settings(&solver->settings), json));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgGetReport(KSP ksp, char *json[]) {
  Solver *solver;

  PetscFunctionBegin;
  PetscCall(solver_required(ksp, &solver));
  PetscCheck(solver->run.outcome.finished, comm_of(ksp), PETSC_ERR_ORDER,
             "there is no report before a solve has finished");
  PetscCall(give_text(describe(solver), json));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A path that cannot be written is found before the first solve, not after it. */
PetscErrorCode report_check(KSP ksp) {
  Solver *solver = ksp->data;
  const MPI_Comm comm = comm_of(ksp);
  OutputStatus *status = &solver->run.series.report;
  const char *path = status->path;

  PetscFunctionBegin;
  solver->report.behind = false; /* the coming solve replaces that outcome */
  if (!status->checked)
    PetscCall(first_rank_wrote(comm, path, first_rank_is_here(comm) ? output_check(path) : 0));
  status->checked = true;
  PetscFunctionReturn(PETSC_SUCCESS);
}

void report_flush(Solver *solver) {
  OutputStatus *status = &solver->run.series.report;
  const bool writes =
      solver->report.behind && solver->first_rank && !solver->run.keep.loop.mismatch.part;

  solver->report.behind = false;
  if (!writes) return;
  json_t *report = describe(solver);
  json_object_del(json_object_get(report, "unwritten"), "report");
  series_note_write(status, report ? output_json(status->path, report) : ENOMEM);
  json_decref(report);
}

/* The report on a solve that fails is written at once, since the program may end there. */
void report_save(Solver *solver) {
  ReportFile *file = &solver->report;
  const bool prompt = file->writes < PROMPT_WRITES || solver->facts.reason < 0;
  const double now = MPI_Wtime();

  file->behind = true;
  if (file->writes < PROMPT_WRITES) file->writes++;
  if ((!prompt && now < file->due_at) || loop_is_on_trial(&solver->run.keep.loop)) return;
  report_flush(solver);
  file->due_at = now + PAUSE_PER_WRITE * (MPI_Wtime() - now);
}
