/* The ways back from a state that cannot be kept, and the ways to end. */
#include "protect/run.h"

enum {
  /* Executed iterations allowed for each one reached, and a start for solves that are short. */
  WORK_FACTOR = 100,
  WORK_ALLOWANCE = 1000,
  /* Under heavy fire no two runs from the guess have the same bits. This many of them that all
     break down are taken as proof instead. */
  BREAKDOWNS_AS_PROOF = 4
};

/* Sets `restored` unless every checkpoint is damaged. */
static int restore_base(Run *run, bool *restored) {
  Ring *ring = &run->ring;
  *restored = false;
  while (ring->count > 0) {
    const int base = ring_base(ring);
    const double begun = run->computation->clock(run->context);
    TRY(run->computation->restore(run->context, ring->entries[base].slot, restored));
    if (*restored) {
      run->timings.recovery_seconds = run->computation->clock(run->context) - begun;
      while (ring->count > base + 1) ring_remove(ring, base + 1);
      ring->entries[base].verified = true;
      run->position = ring->entries[base].position;
      return 0;
    }
    ring_remove(ring, base);
    /* A fault like any other: shorter segments leave a checkpoint less time to be hit. */
    run->lesson.faults++;
    run->lesson.suspicions++;
    run->fault_seen = true;
  }
  return 0;
}

int run_recover(Run *run) {
  /* The start can be made again with the same bits, which spares the recurrence a restart. */
  const Origin origin = run->ring.entries[0].position == 0 ? RESTART_FROM_GUESS : RESTART_HERE;
  bool restored = false;
  TRY(restore_base(run, &restored));
  return restored ? 0 : run_restart(run, origin);
}

int run_rollback(Run *run) {
  TRY(run_recover(run));
  run->tally->rollbacks++;
  return run_notify(run, NOTICE_ROLLBACK);
}

int run_restart(Run *run, Origin origin) {
  TRY(run->computation->restart(run->context, origin, &run->position));
  while (run->ring.count > 0) ring_remove(&run->ring, run->ring.count - 1);
  run->suspect_count = 0;
  run->tally->restarts++;
  TRY(run_checkpoint(run));
  run->ring.entries[0].verified = run->ring.entries[0].fresh = true;
  TRY(run_notify(run, NOTICE_RESTART));
  return run_verified(run);
}

int run_repair(Run *run, bool *damaged) {
  Repair repair = REPAIR_NEEDLESS;
  if (run->computation->repair) TRY(run->computation->repair(run->context, &repair));
  *damaged = repair != REPAIR_NEEDLESS;
  if (!*damaged) return 0;
  run->fault_seen = true;
  if (repair == REPAIR_IMPOSSIBLE) return run_give_up(run, ENDING_DAMAGED);
  TRY(run_rollback(run));
  /* A fresh checkpoint is taken to be free of faults, but may have been made from the damage. */
  const bool fresh = run->ring.entries[ring_base(&run->ring)].fresh;
  return repair == REPAIR_RENEWED || fresh ? run_restart(run, RESTART_HERE) : 0;
}

int run_confirm(Run *run, bool *settled) {
  Confirmation confirmation = CONFIRMED;
  TRY(run->computation->confirm(run->context, &confirmation));
  *settled = confirmation != CONFIRM_GO_ON;
  run->ended = confirmation == CONFIRMED;
  return confirmation == CONFIRM_RESTART ? run_restart(run, RESTART_HERE) : 0;
}

/* Replay from a checkpoint does not rule out a fault older than that checkpoint. Replay from the
   guess does. */
int run_judge_breakdown(Run *run, Digest digest) {
  /* Getting twice as far shows that the earlier breakdowns were faults, and no proof. */
  if (run->position > 2 * run->breakdown_position) run->breakdowns = 0;
  run->breakdown_position = run->position;
  const bool repeated = run->breakdowns > 0 && digest_equal(digest, run->breakdown);
  run->breakdown = digest;
  if (++run->breakdowns < BREAKDOWNS_AS_PROOF && run->position > 0 && !repeated)
    return run_restart(run, RESTART_FROM_GUESS);

  bool settled = false;
  TRY(run_confirm(run, &settled));
  return settled ? 0 : run_rollback(run);
}

int run_give_up(Run *run, Ending ending) {
  bool restored = false;
  run->ended = true;
  run->ending = ending;
  return restore_base(run, &restored);
}

/* Checks count as work too, so that even segments without an iteration come to an end. */
bool run_exhausted(const Run *run) {
  const Tally *tally = run->tally;
  const double work = (double)(tally->executed + tally->alarms + tally->restarts - run->inherited);
  return !run->settings->persevere && work > WORK_FACTOR * (double)run->farthest + WORK_ALLOWANCE;
}
