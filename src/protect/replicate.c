/* Replication: run the segment from its checkpoint until some result has come up twice. Only the
   attempts' digests are kept: once the state in hand matches one, it is the result. */
#include "protect/run.h"

typedef struct {
  Digest digests[MEMORY]; /* the latest ones */
  long count;
} Attempts;

/* Records the digest, and tells whether it was there already. */
static bool matches_earlier(Attempts *attempts, Digest digest) {
  bool found = false;
  for (long i = 0; i < attempts->count && i < MEMORY; i++)
    found = found || digest_equal(attempts->digests[i], digest);
  attempts->digests[attempts->count++ % MEMORY] = digest;
  return found;
}

/* The checkpoint before stays too, in case the new one is damaged while it waits. */
static int keep_segment(Run *run) {
  Ring *ring = &run->ring;
  while (ring->count > 1 || ring->count == ring->capacity) ring_remove(ring, 0);
  TRY(run_checkpoint(run));
  ring->entries[ring->count - 1].verified = true;
  return run_verified(run);
}

/* A start, a restart or a loss leaves one checkpoint, and its loss would force a restart. */
static int double_lone_checkpoint(Run *run) {
  Ring *ring = &run->ring;
  if (ring->count > 1 || ring->capacity == 1 || run->settings->persevere) return 0;
  TRY(run_checkpoint(run));
  ring->entries[1].verified = true;
  ring->entries[1].fresh = ring->entries[0].fresh;
  return 0;
}

static int accept(Run *run, Verdict verdict, Digest digest) {
  if (verdict == VERDICT_BREAKDOWN) return run_judge_breakdown(run, digest);
  run->tally->replicated_segments++;
  TRY(run_notify(run, NOTICE_SEGMENT));

  bool settled = false;
  if (verdict == VERDICT_FINISHED) TRY(run_confirm(run, &settled));
  return settled ? 0 : keep_segment(run);
}

/* Tells whether to leave this segment for a shorter one, or for partial detection. */
static bool abandon(Run *run, long length, const Attempts *attempts) {
  if (run_lose_patience(run, length, 1) || run_exhausted(run)) return true;
  if (run->settings->persevere || attempts->count < MEMORY) return false;
  /* Not even one iteration repeats its bits, so no attempt ever will. */
  run->only = MODE_PARTIAL;
  run->limit = 0;
  run->lesson.suspicions = 0;
  return true;
}

int replicate_segment(Run *run, long length) {
  /* An unverified checkpoint may hold a fault, which every attempt would then repeat. */
  const Checkpoint *newest = &run->ring.entries[run->ring.count - 1];
  if (!newest->verified || newest->position != run->position) TRY(run_recover(run));
  TRY(double_lone_checkpoint(run));
  run->suspect_count = 0;

  const long start = run->position;
  const int64_t restarts = run->tally->restarts;
  Attempts attempts = {0};
  for (bool leave = false; !leave;) {
    Result result = {0};
    Digest digest = {0};
    TRY(run_segment(run, length, attempts.count == 0, &digest, &result));
    if (result.cut) length = run->position - start;
    const bool matched = matches_earlier(&attempts, digest);

    if (attempts.count == 1) {
      TRY(run_recover(run));
    } else {
      bool damaged = false;
      if (!matched) {
        run->lesson.suspicions++;
        TRY(run_alarm(run));
      }
      /* Damaged data gives the same wrong result every time. */
      TRY(run_repair(run, &damaged));
      if (matched && !damaged) {
        run->lesson.faults += (int)attempts.count - 2;
        run->fault_seen = run->fault_seen || attempts.count > 2;
        return accept(run, result.verdict, digest);
      }
      if (!damaged) TRY(run_rollback(run));
      leave = run->ended || abandon(run, length, &attempts);
    }
    /* After a damaged checkpoint or a restart, the attempts so far began somewhere else. */
    leave = leave || run->position != start || run->tally->restarts != restarts;
  }
  if (run->only != MODE_PARTIAL) run->lesson.faults += (int)attempts.count - 1;
  return 0;
}
