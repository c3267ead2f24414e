/* Spreads a campaign's trials over teams of ranks. Rank 0 alone has the folder. */
#include "study/campaign/campaign.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "problems/errors/collective.h"
#include "problems/files/writer.h"
#include "problems/problem.h"
#include "store/file.h"
#include "study/campaign/subject.h"
#include "study/campaign/summary.h"

/* Ranks meet after a batch of about this long, which is also what an interruption loses. */
#define BATCH_SECONDS 1.0
/* Between progress lines that go to a file, where they cannot replace each other. */
#define LOG_SECONDS 10.0
enum { MAX_BATCH = 1024 }; /* trials of one team */

typedef struct {
  MPI_Comm comm;
  int rank;
  MPI_Comm team_comm; /* the ranks that share a trial */
  int team, teams;
  const Campaign *campaign;
  int count;
  const MatrixName *matrices;
  Folder folder;
  double last_line;
} Study;

static PetscErrorCode agree(Study *study) {
  return collective_refuse(study->comm, study->folder.complaint.text);
}

static const json_t *facts_of(const Study *study, const char *key) {
  return json_object_get(folder_matrices(&study->folder), key);
}

static long trials_missing(const Study *study, const char *key) {
  if (json_object_get(facts_of(study, key), "skipped")) return 0;
  return PetscMax(study->campaign->trials - folder_trials(&study->folder, key), 0);
}

/* One trial, from the fault-free solve. */
static double expected_seconds(const Study *study, const char *key) {
  const json_t *facts = facts_of(study, key);
  return json_number_at(facts, "iterations") * json_number_at(facts, "iteration_seconds");
}

/* `pace` is the time that trials take over what expected_seconds() says. */
static void show_progress(Study *study, const char *key, double pace) {
  const bool terminal = isatty(STDERR_FILENO);
  double seconds = 0;
  long missing = 0;

  if (!terminal && MPI_Wtime() - study->last_line < LOG_SECONDS) return;
  study->last_line = MPI_Wtime();
  for (int i = 0; i < study->count; i++) {
    char other[KEY_SIZE];
    folder_key(study->matrices[i].label, other);
    const long count = trials_missing(study, other);
    missing += count;
    if (count) seconds += pace * (double)count * expected_seconds(study, other);
  }
  const long total = study->count * study->campaign->trials, left = lround(seconds);
  (void)fprintf(stderr, "%s%s: %ld of %ld trials done, about %ld:%02ld:%02ld left%s",
                terminal ? "\r" : "", key, total - missing, total, left / 3600, left / 60 % 60,
                left % 60, terminal ? "\033[K" : "\n");
}

/* The arguments of `rpcg`, to which a row's faults are appended. No others may strike. */
static json_t *describe_replay(const Study *study, const char *name, const char *rhs,
                               const json_t *facts) {
  const long long limit = json_integer_at(facts, "limit");
  json_t *words = json_pack("[soso]", "solve", json_text(name), "-rhs", json_text(rhs));
  json_t *last = json_pack("[sosss]", "-ksp_max_it", json_sprintf("%lld", limit), "-ksp_rpcg_mode",
                           "none", "-ksp_rpcg_inject_at");
  json_array_extend(words, study->campaign->options);
  for (size_t i = 0; i < json_array_size(words); i++)
    if (!strcasecmp(json_string_value(json_array_get(words, i)), "-ksp_rpcg_inject_rate"))
      json_array_set_new(words, i + 1, json_string("0"));
  json_array_extend(words, last);
  json_decref(last);
  return words;
}

/* On the first team. Collections name their own right-hand sides NAME_b.mtx too, and those must be
   kept. */
static PetscErrorCode save_rhs(Study *study, Vec rhs, const char *path) {
  int exists = study->rank == 0 && access(path, F_OK) == 0;
  PetscBool same;
  Vec found;

  PetscFunctionBeginUser;
  PetscCallMPI(MPI_Bcast(&exists, 1, MPI_INT, 0, study->team_comm));
  if (!exists) PetscFunctionReturn(writer_save_vector(rhs, path));
  PetscCall(VecDuplicate(rhs, &found));
  PetscCall(problem_load_vector(path, found));
  PetscCall(VecEqual(rhs, found, &same));
  PetscCall(VecDestroy(&found));
  if (!same)
    complaint_set(&study->folder.complaint, path,
                  "holds another right-hand side; give it as -rhs, or choose another -out");
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode calibrate(Study *study, Subject *subject, const char *name, const char *key,
                                uint64_t digest, bool known) {
  char rhs[PETSC_MAX_PATH_LEN];
  json_t *facts;

  PetscFunctionBeginUser;
  PetscCall(subject_calibrate(subject, &facts));
  folder_file(study->campaign->folder, key, "_b.mtx", rhs);
  const bool measures = study->team == 0 && !json_object_get(facts, "skipped");
  int has_delays = study->rank == 0 && folder_has_delays(&study->folder, key);
  PetscCallMPI(MPI_Bcast(&has_delays, 1, MPI_INT, 0, study->comm));
  if (measures && !known) PetscCall(subject_time(subject, facts));
  if (measures && !has_delays) PetscCall(subject_measure_delays(subject, facts));
  if (study->team == 0 && !known) PetscCall(save_rhs(study, subject_rhs(subject), rhs));
  if (study->rank == 0) {
    json_object_set_new(facts, "replay", describe_replay(study, name, rhs, facts));
    folder_add_facts(&study->folder, key, digest, facts);
  }
  json_decref(facts);
  PetscCall(agree(study));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Rank 0 gets all ranks' text in their order, and frees it with PetscFree(). */
static PetscErrorCode gather_text(const Study *study, const char *text, char **all) {
  const int length = (int)strlen(text), ranks = ranks_in(study->comm);
  int *lengths, *starts, total = 0;

  PetscFunctionBeginUser;
  PetscCall(PetscCalloc2(ranks, &lengths, ranks, &starts));
  PetscCallMPI(MPI_Gather(&length, 1, MPI_INT, lengths, 1, MPI_INT, 0, study->comm));
  for (int rank = 0; rank < ranks; rank++) {
    starts[rank] = total;
    total += lengths[rank];
  }
  PetscCall(PetscCalloc1(total + 1, all));
  PetscCallMPI(
      MPI_Gatherv(text, length, MPI_CHAR, *all, lengths, starts, MPI_CHAR, 0, study->comm));
  PetscCall(PetscFree2(lengths, starts));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode run_batch(Study *study, Subject *subject, const char *key, long first,
                                long count) {
  const long begin = first + count * study->team / study->teams;
  const long end = first + count * (study->team + 1) / study->teams;
  char *rows = NULL, *all;
  size_t size;

  PetscFunctionBeginUser;
  FILE *stream = open_memstream(&rows, &size);
  PetscCheck(stream, PETSC_COMM_SELF, PETSC_ERR_MEM, "no memory for a batch of trials");
  for (long number = begin; number < end; number++) {
    const Trial *trial;
    PetscCall(subject_try(subject, number, &trial));
    if (first_rank_is_here(study->team_comm))
      table_write_row(stream, &study->folder.roster, key, trial);
  }
  PetscCheck(!fclose(stream), PETSC_COMM_SELF, PETSC_ERR_MEM, "no memory for a batch of trials");
  PetscCall(gather_text(study, rows, &all));
  if (study->rank == 0) folder_add_trials(&study->folder, key, count, all);
  free(rows);
  PetscCall(PetscFree(all));
  PetscCall(agree(study));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode run_trials(Study *study, Subject *subject, const char *key) {
  const double start = MPI_Wtime();
  long done = 0, each = 1;

  PetscFunctionBeginUser;
  for (;;) {
    long batch[] = {folder_trials(&study->folder, key),
                    PetscMin(trials_missing(study, key), each * study->teams)};
    PetscCallMPI(MPI_Bcast(batch, 2, MPI_LONG, 0, study->comm));
    if (batch[1] == 0) PetscFunctionReturn(PETSC_SUCCESS);
    PetscCall(run_batch(study, subject, key, batch[0], batch[1]));
    done += batch[1];
    const double seconds = (MPI_Wtime() - start) / (double)done;
    each = (long)fmax(fmin(BATCH_SECONDS / (seconds * study->teams), MAX_BATCH), 1);
    if (study->rank == 0) show_progress(study, key, seconds / expected_seconds(study, key));
  }
}

/* Without `with_trials`, only makes sure that the folder has the matrix's facts. */
static PetscErrorCode visit_matrix(Study *study, const MatrixName *matrix, bool with_trials) {
  char key[KEY_SIZE];
  Subject *subject;
  uint64_t digest;

  PetscFunctionBeginUser;
  folder_key(matrix->label, key);
  int needed = !with_trials || trials_missing(study, key) > 0;
  PetscCallMPI(MPI_Bcast(&needed, 1, MPI_INT, 0, study->comm));
  if (!needed) PetscFunctionReturn(PETSC_SUCCESS);

  PetscCall(subject_create(study->team_comm, study->campaign, &study->folder.roster, matrix->name,
                           key, &subject));
  PetscCall(subject_digest(subject, &digest));
  int known = study->rank == 0 && folder_knows(&study->folder, key, digest);
  PetscCall(agree(study));
  PetscCallMPI(MPI_Bcast(&known, 1, MPI_INT, 0, study->comm));
  if (with_trials || !known) PetscCall(calibrate(study, subject, matrix->name, key, digest, known));
  if (with_trials) PetscCall(run_trials(study, subject, key));
  PetscCall(subject_destroy(&subject));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Every rank gets the folder's roster. */
static PetscErrorCode open_folder(Study *study) {
  const Campaign *campaign = study->campaign;
  Roster *roster = &study->folder.roster;
  bool threshold_applies = campaign->threshold == 0;
  Builds builds;

  PetscFunctionBeginUser;
  if (study->rank == 0) folder_open(&study->folder, campaign);
  PetscCall(agree(study));
  PetscCallMPI(MPI_Bcast(roster, sizeof *roster, MPI_BYTE, 0, study->comm));
  for (int i = 0; i < roster->count; i++)
    threshold_applies |= campaign_threshold(campaign, roster_get(roster, i)->name) > 0;
  PetscCheck(threshold_applies, study->comm, PETSC_ERR_USER_INPUT,
             "-ksp_rpcg_threshold is for the detector %s, which does not watch this campaign: name "
             "another with -ksp_rpcg_detector",
             campaign->detector);
  /* On every rank, so that a detector which fails does so on all. */
  PetscCall(builds_identify(roster, &builds));
  if (study->rank == 0) folder_check_builds(&study->folder, &builds);
  PetscCall(agree(study));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* All fault-free solves come first: they find a bad file before hours are spent on the others, and
   tell how long the trials will take. */
static PetscErrorCode conduct(Study *study, json_t **summary) {
  PetscFunctionBeginUser;
  PetscCall(open_folder(study));
  const bool continues = json_object_size(folder_matrices(&study->folder)) > 0;
  for (int i = 0; i < study->count; i++) PetscCall(visit_matrix(study, &study->matrices[i], false));
  if (study->rank == 0) study->campaign->record(study->campaign->folder, continues);
  for (int i = 0; i < study->count; i++) PetscCall(visit_matrix(study, &study->matrices[i], true));
  if (study->rank == 0) *summary = summary_write(&study->folder, study->campaign);
  PetscCall(agree(study));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode campaign_run(MPI_Comm comm, const Campaign *campaign, int count,
                            const MatrixName matrices[], json_t **summary) {
  Study study = {.comm = comm,
                 .campaign = campaign,
                 .count = count,
                 .matrices = matrices,
                 .last_line = -INFINITY};

  PetscFunctionBeginUser;
  *summary = NULL;
  study.rank = rank_in(comm);
  study.team = study.rank / (int)campaign->trial_ranks;
  study.teams = ranks_in(comm) / (int)campaign->trial_ranks;
  PetscCallMPI(MPI_Comm_split(comm, study.team, study.rank, &study.team_comm));
  const PetscErrorCode error = conduct(&study, summary);
  if (study.rank == 0 && isatty(STDERR_FILENO)) (void)fputs("\r\033[K", stderr);
  folder_close(&study.folder);
  if (!error) PetscCallMPI(MPI_Comm_free(&study.team_comm));
  PetscFunctionReturn(error);
}
