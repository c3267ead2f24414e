#include "protect/protocol.h"

#include "protect/run.h"

static void teach(Run *run) {
  run->lesson.mode = run->plan.mode;
  scheduler_learn(run->scheduler, &run->lesson);
  run->lesson = (Observation){0};
}

static int replan(Run *run) {
  const Plan old = run->plan;
  run->plan = scheduler_plan(run->scheduler, run->only, run->remaining);
  if (run->plan.mode == old.mode && run->plan.segment == old.segment) return 0;
  return run_notify(run, NOTICE_PLAN);
}

static int run_to_end(Run *run) {
  TRY(run_checkpoint(run));
  run->ring.entries[0].verified = true;
  run->ring.entries[0].fresh = run->position == 0;

  while (!run->ended) {
    if (!run->ripening) TRY(replan(run));
    const bool limited = run->limit && run->limit < run->plan.segment;
    const long length = limited ? run->limit : run->plan.segment;
    TRY(run->plan.mode == MODE_REPLICATE ? replicate_segment(run, length)
                                         : partial_segment(run, length));
    teach(run);
    if (!run->ended && run_exhausted(run)) TRY(run_give_up(run, ENDING_EXHAUSTED));
  }
  return 0;
}

int protocol_run(const Computation *computation, void *context, Scheduler *scheduler,
                 const ProtocolSettings *settings, long position, Tally *tally, Ending *ending) {
  Run run = {.computation = computation,
             .context = context,
             .scheduler = scheduler,
             .settings = settings,
             .tally = tally,
             .position = position,
             .farthest = position,
             .latency = settings->schedule.profile.latency,
             .inherited = tally->alarms + tally->restarts,
             .ending = ENDING_CONFIRMED};

  /* Partial detection needs D checkpoints at most, when M = 1, and replication two. */
  const SchedulerSettings *schedule = &settings->schedule;
  const int useful = schedule->profile.latency > 2 ? schedule->profile.latency : 2;
  if (!ring_create(&run.ring,
                   schedule->max_checkpoints < useful ? schedule->max_checkpoints : useful))
    return PROTOCOL_OUT_OF_MEMORY;

  scheduler_begin(scheduler, schedule);
  const int error = run_to_end(&run);
  ring_destroy(&run.ring);
  *ending = run.ending;
  return error;
}
