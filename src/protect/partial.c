/* Partial detection: run M iterations, verify, checkpoint. Of the k = ⌈(D − 1)/M⌉ + 1 checkpoints
   only the oldest is verified, and an alarm goes back to it. */
#include <string.h>

#include "protect/run.h"

enum {
  /* An operator that never repeats its bits never gives the same alarm twice. This many alarms in
     one place count as one that has returned. */
  ALARMS_AS_RETURN = 16,
  /* Restarts that did not keep alarms from returning, before the test itself is blamed. */
  RESTARTS_AS_PROOF = 8,
  /* Failures from one checkpoint before D is halved. Until then the model's slowdown is bearable.
   */
  FAILURES_TO_HALVE_LATENCY = 64
};

/* A replay stops where the alarm was raised, or it could not be recognised there. */
static long length_to_next_suspect(const Run *run, long length) {
  for (int i = 0; i < run->suspect_count; i++) {
    const long distance = run->suspects[i].position - run->position;
    if (distance > 0 && distance < length) length = distance;
  }
  return length;
}

static void drop_suspect(Run *run, int index) {
  run->suspect_count--;
  memmove(&run->suspects[index], &run->suspects[index + 1],
          (size_t)(run->suspect_count - index) * sizeof(Suspect));
}

static void convict(Run *run, int index) {
  drop_suspect(run, index);
  run->lesson.faults++;
  run->fault_seen = true;
}

/* The alarms that the run has now got past were the work of faults. */
static void convict_passed(Run *run) {
  for (int i = run->suspect_count - 1; i >= 0; i--)
    if (run->suspects[i].position <= run->position) convict(run, i);
}

/* Tells whether this alarm has been raised before. If not, it is remembered. */
static bool has_returned(Run *run, Digest digest) {
  int here = 0;
  for (int i = 0; i < run->suspect_count; i++) {
    if (run->suspects[i].position != run->position) continue;
    if (!digest_equal(run->suspects[i].digest, digest)) {
      here++;
      continue;
    }
    drop_suspect(run, i);
    run->lesson.acquittals++;
    return true;
  }
  if (here >= ALARMS_AS_RETURN && !run->settings->persevere) {
    run->suspect_count = 0;
    return true;
  }
  if (run->suspect_count == MEMORY) convict(run, 0);
  run->suspects[run->suspect_count++] = (Suspect){run->position, digest};
  run->lesson.suspicions++;
  return false;
}

/* With sound data, an alarm that returns is false, or comes from a fault older than every
   checkpoint, which a restart clears. */
static int judge_returned_alarm(Run *run, bool *excused) {
  const bool certain = run->ring.entries[ring_base(&run->ring)].fresh ||
                       run->unexcused >= (run->fault_seen ? RESTARTS_AS_PROOF : 1);
  Relaxation excuse = RELAXATION_REFUSED;
  if (run->computation->relax) TRY(run->computation->relax(run->context, certain, &excuse));
  *excused = excuse != RELAXATION_REFUSED;
  if (!*excused) {
    run->unexcused++;
    run->tally->alarm_restarts++;
    TRY(run_rollback(run));
    return run_restart(run, RESTART_HERE);
  }
  if (certain) run->unexcused = 0;
  if (excuse == RELAXATION_BLINDS && run->settings->schedule.mode == MODE_AUTO &&
      run->only == MODE_AUTO)
    run->only = MODE_REPLICATE;
  run->tally->false_alarms++;
  return run_notify(run, NOTICE_FALSE_ALARM);
}

/* Below this M the ring cannot span the latency, so halving would only add checks. */
static long shortest_segment(const Run *run) {
  const long span = run->latency - 1, gaps = run->ring.capacity - 1;
  return span > 0 && gaps > 0 ? (span + gaps - 1) / gaps : 1;
}

/* Most faults show at once, so the newest checkpoint is likely sound, and D − 1 iterations from it
   and a verification prove it so. That spares replaying the segments before it. If it fails, the
   second alarm goes back to the verified checkpoint. */
static int roll_back(Run *run) {
  Ring *ring = &run->ring;
  const Checkpoint *newest = &ring->entries[ring->count - 1];
  const long trial = run->latency - 1;
  const long spared = newest->position - ring->entries[ring_base(ring)].position;
  const bool promising = run->plan.tries_newest && run->failures == 1 &&
                         newest->position + trial < run->position &&
                         (double)spared > run->plan.checkpoint + run->plan.verification;
  if (!promising) return run_rollback(run);

  bool intact = false;
  TRY(run->computation->restore(run->context, newest->slot, &intact));
  if (!intact) {
    ring_remove(ring, ring->count - 1);
    return run_rollback(run);
  }
  run->position = newest->position;
  run->trial = trial;
  run->tally->rollbacks++;
  return run_notify(run, NOTICE_ROLLBACK);
}

static int answer_alarm(Run *run, Verdict verdict, long length, bool *excused) {
  Digest digest = {0};
  bool damaged = false;
  *excused = false;
  TRY(run->computation->digest(run->context, &digest));
  const bool returned = has_returned(run, digest);
  if (!returned) TRY(run_alarm(run));
  run_lose_patience(run, length, shortest_segment(run));
  /* Whatever M is, D iterations must pass without an alarm before a checkpoint is verified. If they
     hardly ever do, risk the few faults that show late: each costs only a restart. */
  if (run->failures % FAILURES_TO_HALVE_LATENCY == 0 && !run->settings->persevere &&
      run->latency > 3)
    run->latency /= 2;

  /* Most alarms pass with one rollback, so stored data is looked at from the second on. */
  if (returned || run->failures > 1) TRY(run_repair(run, &damaged));
  if (damaged) return 0;
  if (!returned) return roll_back(run);
  if (verdict == VERDICT_BREAKDOWN) return run_judge_breakdown(run, digest);
  return judge_returned_alarm(run, excused);
}

static int keep_segment(Run *run, bool cut, bool vouching) {
  Ring *ring = &run->ring;
  const int latency = run->latency;

  /* With D = 1 the state in hand is verified already. A ring of one has to take it so. */
  const bool at_once = latency <= 1 || ring->capacity == 1;
  const bool matured = ring_mature(ring, run->position, latency);
  while (at_once && ring->count > 0) ring_remove(ring, 0);
  /* A ring that is too small for this M skips checkpoints, rather than lose the verified one. */
  if (ring->count < ring->capacity && !vouching) TRY(run_checkpoint(run));
  run->ripening = cut && !at_once;
  if (at_once) ring->entries[0].verified = true;
  return matured || at_once ? run_verified(run) : 0;
}

int partial_segment(Run *run, long length) {
  Result result = {0};
  /* A checkpoint that the hand-over waits for is verified once the latency has passed, so the
     segment after it goes just that far. */
  const bool vouching = run->ripening;
  const long span = run->latency - 1;
  const long wanted = run->trial ? run->trial : vouching && span < length ? span : length;
  const bool may_cut = !vouching && !run->trial;
  run->trial = 0;
  run->ripening = false;
  TRY(run_segment(run, length_to_next_suspect(run, wanted), may_cut, NULL, &result));

  if (result.alarm || result.verdict == VERDICT_BREAKDOWN) {
    bool excused = false;
    TRY(answer_alarm(run, result.verdict, length, &excused));
    if (!excused) return 0;
  }
  convict_passed(run);
  run->tally->partial_segments++;
  TRY(run_notify(run, NOTICE_SEGMENT));

  bool settled = false;
  if (result.verdict == VERDICT_FINISHED) TRY(run_confirm(run, &settled));
  return settled ? 0 : keep_segment(run, result.cut, vouching);
}
