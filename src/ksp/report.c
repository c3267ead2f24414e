/* The JSON report on a solve. */
#include "compat/versions.h"
#include "ksp/solver.h"
#include "solve/first_rank.h"

enum { REPORT_VERSION = 1 };

static json_t *describe_options(KSP ksp, const Settings *settings, const char *preconditioner) {
  json_t *options = describe_settings(settings);
  json_object_update_new(options, json_pack("{so ss so so sI}",                       //
                                            "pc_type", json_text(preconditioner),     //
                                            "norm_type", KSPNormTypes[ksp->normtype], //
                                            "rtol", json_number_or_null(ksp->rtol),   //
                                            "atol", json_number_or_null(ksp->abstol), //
                                            "max_it", (json_int_t)ksp->max_it));
  return options;
}

static json_t *describe_plans(const Outcome *outcome) {
  json_t *plans = json_array();
  for (PetscInt64 i = 0; i < outcome->plan_count && i < MAX_RECORDED_PLANS; i++) {
    const RecordedPlan *recorded = &outcome->plans[i];
    const Plan *plan = &recorded->plan;
    json_array_append_new(
        plans,
        json_pack("{sI sI ss sI si so so so}",                         //
                  "iteration", (json_int_t)recorded->iteration,        //
                  "executed", (json_int_t)recorded->executed,          //
                  "mode", mode_names[plan_mode(plan)],                 //
                  "segment", (json_int_t)plan->segment,                //
                  "checkpoints", plan->checkpoints,                    //
                  "error_rate", json_number_or_null(plan->error_rate), //
                  "slowdown", json_number_or_null(plan->slowdown),     //
                  "costs", describe_costs(plan->checkpoint, plan->recovery, plan->verification)));
  }
  return plans;
}

/* ‖b − Ax‖ / ‖b‖, or ‖Ax‖ if b = 0. Since the solve, PETSc may have put back the caller's own
   operator and vectors. */
static PetscErrorCode true_relative_residual(KSP ksp, double *relative) {
  const Vec residual = ksp->work[0];
  double norm, b_norm;
  Vote vote = {0};
  Digest digest;
  Mat A;

  PetscFunctionBegin;
  PetscCall(KSPGetOperators(ksp, &A, NULL));
  do {
    PetscCall(KSP_MatMult(ksp, A, ksp->vec_sol, residual));
    PetscCall(VecAYPX(residual, -1, ksp->vec_rhs));
    PetscCall(VecNorm(residual, NORM_2, &norm));
    digest = digest_of(&norm, sizeof norm);
    PetscCall(digest_combine(PetscObjectComm((PetscObject)ksp), &digest));
  } while (vote_again(&vote, digest));
  PetscCall(VecNorm(ksp->vec_rhs, NORM_2, &b_norm));
  *relative = b_norm > 0 ? norm / b_norm : norm;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode describe(KSP ksp, json_t **report) {
  const Solver *solver = ksp->data;
  const Outcome *outcome = &solver->run.outcome;
  const Tally *tally = &outcome->tally;
  const char *reason;
  PCType preconditioner;
  double residual = 0;

  PetscFunctionBegin;
  PetscCall(true_relative_residual(ksp, &residual));
  PetscCall(KSPGetConvergedReasonString(ksp, &reason));
  PetscCall(PCGetType(ksp->pc, &preconditioner));
  *report = json_pack(
      "{si sb ss ss sI sI so sI sI sI sI sI sI sI sI sI sI s{sI sI} sI sI sf si ss sI so so so}", //
      "report_version", REPORT_VERSION,                                                           //
      "converged", ksp->reason > 0,                                                               //
      "reason", reason,                                                                           //
      "cause", outcome->cause,                                                                    //
      "iterations", (json_int_t)ksp->its,                                                         //
      "executed_iterations", (json_int_t)outcome->executed,                                       //
      "true_relative_residual", json_number_or_null(residual),                                    //
      "faults_injected", (json_int_t)outcome->faults,                                             //
      "alarms", (json_int_t)tally->alarms,                                                        //
      "false_alarms", (json_int_t)tally->false_alarms,                                            //
      "rollbacks", (json_int_t)tally->rollbacks,                                                  //
      "restarts", (json_int_t)tally->restarts,                                                    //
      "restarts_after_alarms", (json_int_t)tally->alarm_restarts,                                 //
      "repairs", (json_int_t)outcome->repairs,                                                    //
      "verifications", (json_int_t)tally->verifications,                                          //
      "checkpoints", (json_int_t)tally->checkpoints,                                              //
      "attempts", (json_int_t)tally->attempts,                                                    //
      "segments", "partial", (json_int_t)tally->partial_segments,                                 //
      "replicate", (json_int_t)tally->replicated_segments,                                        //
      "process_failures", (json_int_t)outcome->process_failures,                                  //
      "resumed_from_iteration", (json_int_t)outcome->resumed_from,                                //
      "solve_seconds", outcome->seconds,                                                          //
      "ranks", solver->run.system.ranks,                                                          //
      "path", solver->run.system.copy ? "tuned" : "general",                                      //
      "seed", (json_int_t)solver->settings.faults.seed,                                           //
      "versions", describe_versions(),                                                            //
      "options", describe_options(ksp, &solver->settings, preconditioner),                        //
      "plans", describe_plans(outcome));
  PetscCheck(*report, PETSC_COMM_SELF, PETSC_ERR_MEM, "no memory for the report");
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode KSPRpcgGetReport(KSP ksp, char *json[]) {
  Solver *solver;
  json_t *report;

  PetscFunctionBegin;
  PetscCall(solver_required(ksp, &solver));
  PetscCheck(solver->run.outcome.finished, PetscObjectComm((PetscObject)ksp), PETSC_ERR_ORDER,
             "there is no report before a solve has finished");
  PetscCall(describe(ksp, &report));
  const size_t length = json_dumpb(report, NULL, 0, JSON_INDENT(2));
  PetscCall(PetscCalloc1(length + 1, json));
  json_dumpb(report, *json, length, JSON_INDENT(2));
  json_decref(report);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode report_save(KSP ksp) {
  const Solver *solver = ksp->data;
  const char *path = solver->settings.report_path;
  json_t *report;

  PetscFunctionBegin;
  PetscCall(describe(ksp, &report));
  const int error = first_rank_is_here(solver->run.system.comm) ? output_json(path, report) : 0;
  json_decref(report);
  PetscCall(first_rank_wrote(solver->run.system.comm, path, error));
  PetscFunctionReturn(PETSC_SUCCESS);
}
