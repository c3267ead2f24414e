/* The steps of a segment, with their counts and times. */
#include "protect/run.h"

static double now(const Run *run) {
  return run->computation->clock(run->context);
}

int run_notify(Run *run, Notice notice) {
  if (!run->computation->notify) return 0;
  return run->computation->notify(run->context, notice, &run->plan);
}

/* One reduction settles all that is local, so that a flip on one rank cannot split the ranks. */
static int agree(Run *run, Progress progress, bool alarm, Result *result) {
  enum { VERDICT, ALARM, REMAINING, ITERATION, CHECKPOINT, RECOVERY, VERIFICATION, DIGEST, COUNT };
  double values[COUNT] = {[VERDICT] = progress.verdict,
                          [ALARM] = alarm,
                          [REMAINING] = (double)progress.remaining,
                          [ITERATION] = run->timings.iteration_seconds,
                          [CHECKPOINT] = run->timings.checkpoint_seconds,
                          [RECOVERY] = run->timings.recovery_seconds,
                          [VERIFICATION] = run->timings.verification_seconds,
                          [DIGEST] = run->timings.digest_seconds};
  if (run->computation->agree) TRY(run->computation->agree(run->context, values, COUNT));
  *result = (Result){
      .verdict = (Verdict)values[VERDICT], .alarm = values[ALARM] != 0, .cut = progress.cut};
  run->remaining = (long)values[REMAINING];
  run->timings = (Observation){0};

  Observation *lesson = &run->lesson;
  if (values[ITERATION] > 0) lesson->iteration_seconds = values[ITERATION];
  if (values[CHECKPOINT] > 0) lesson->checkpoint_seconds = values[CHECKPOINT];
  if (values[RECOVERY] > 0) lesson->recovery_seconds = values[RECOVERY];
  if (values[VERIFICATION] > 0) lesson->verification_seconds = values[VERIFICATION];
  if (values[DIGEST] > 0) lesson->digest_seconds = values[DIGEST];
  return 0;
}

int run_segment(Run *run, long length, bool may_cut, Digest *digest, Result *result) {
  Progress progress = {.may_cut = may_cut};
  bool alarm = false;

  const double begun = now(run);
  TRY(run->computation->advance(run->context, length, &progress));
  const double advanced = now(run);
  if (progress.done) run->timings.iteration_seconds = (advanced - begun) / (double)progress.done;
  run->position += progress.done;
  if (run->position > run->farthest) run->farthest = run->position;
  run->tally->executed += progress.done;
  run->lesson.executed += progress.done;

  if (digest) {
    TRY(run->computation->digest(run->context, digest));
    run->timings.digest_seconds = now(run) - advanced;
    run->tally->attempts++;
  } else {
    TRY(run->computation->verify(run->context, &alarm));
    run->timings.verification_seconds = now(run) - advanced;
    run->tally->verifications++;
  }
  return agree(run, progress, alarm, result);
}

int run_checkpoint(Run *run) {
  const double begun = now(run);
  TRY(run->computation->save(run->context, ring_push(&run->ring, run->position)->slot));
  run->timings.checkpoint_seconds = now(run) - begun;
  run->tally->checkpoints++;
  return 0;
}

int run_verified(Run *run) {
  run->failures = 0;
  if (run->limit && ++run->successes % PATIENCE == 0) {
    run->limit *= 2;
    if (run->limit >= run->plan.segment) run->limit = 0;
  }
  if (!run->computation->hand_over || run->ripening) return 0;
  bool stop = false;
  TRY(run->computation->hand_over(run->context, run->ring.entries[ring_base(&run->ring)].slot,
                                  &stop));
  return stop ? run_give_up(run, ENDING_STOPPED) : 0;
}

int run_alarm(Run *run) {
  run->tally->alarms++;
  return run_notify(run, NOTICE_ALARM);
}

bool run_lose_patience(Run *run, long length, long shortest) {
  run->successes = 0;
  if (++run->failures % PATIENCE != 0 || run->settings->persevere) return false;
  if (length <= shortest) return false;
  run->limit = length / 2 > shortest ? length / 2 : shortest;
  return true;
}
