/* Properties of the protocols under seeded settings and faults, on a computation that knows which
   of its states are sound. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "model/random.h"
#include "protect/protocol.h"

enum { CASES = 3000, SLOTS = 12 };

typedef struct {
  long position;
  uint64_t taint; /* 0 while sound; else a hash of the faults in it */
  long shows_at;  /* the first iteration at which a verification sees one of them */
} State;

typedef struct {
  uint64_t seed, draws;
  long length;
  int longest_latency;
  double fault_rate, rot_rate; /* an iteration; a checkpoint that is restored */
  bool fickle;                 /* its digests never repeat */

  State state, slots[SLOTS];
  bool saved[SLOTS];
  int highest_slot;
  long executed, unsound_hand_overs, unsound_ends;
} Toy;

static double uniform(Toy *toy) {
  return random_uniform(toy->seed, 0, toy->draws++);
}

static long between(Toy *toy, long low, long high) {
  return low + (long)(uniform(toy) * (double)(high - low + 1));
}

static int advance(void *context, long count, Progress *progress) {
  Toy *toy = context;
  State *state = &toy->state;
  assert_true(count >= 1);
  const bool may_cut = progress->may_cut;
  for (*progress = (Progress){0};
       progress->done < count && state->position < toy->length && !progress->cut;
       progress->done++) {
    /* One case in four keeps asking for checkpoints to hand over. */
    progress->cut = may_cut && toy->seed % 4 == 3 && uniform(toy) < 0.05;
    state->position++;
    toy->executed++;
    if (uniform(toy) >= toy->fault_rate) continue;
    const long shows_at = state->position - 1 + between(toy, 1, toy->longest_latency);
    if (!state->taint || shows_at < state->shows_at) state->shows_at = shows_at;
    state->taint = random_bits(state->taint, 1, toy->draws);
  }
  if (state->position == toy->length) progress->verdict = VERDICT_FINISHED;
  return 0;
}

static int verify(void *context, bool *alarm) {
  const State *state = &((Toy *)context)->state;
  *alarm = state->taint && state->position >= state->shows_at;
  return 0;
}

static int save(void *context, int slot) {
  Toy *toy = context;
  assert_true(slot >= 0 && slot <= toy->highest_slot + 1 && slot < SLOTS);
  if (slot > toy->highest_slot) toy->highest_slot = slot;
  toy->slots[slot] = toy->state;
  toy->saved[slot] = true;
  return 0;
}

static int restore(void *context, int slot, bool *intact) {
  Toy *toy = context;
  assert_true(toy->saved[slot]); /* nor is one asked for again once it has rotted */
  *intact = toy->saved[slot] = uniform(toy) >= toy->rot_rate;
  if (*intact) toy->state = toy->slots[slot];
  return 0;
}

static int digest(void *context, Digest *result) {
  Toy *toy = context;
  *result =
      (Digest){toy->state.taint + (toy->fickle ? toy->draws++ : 0), (uint64_t)toy->state.position};
  return 0;
}

static int confirm(void *context, Confirmation *confirmation) {
  Toy *toy = context;
  toy->unsound_ends += toy->state.taint != 0;
  *confirmation = toy->state.taint ? CONFIRM_RESTART : CONFIRMED;
  return 0;
}

static int restart(void *context, Origin origin, long *position) {
  Toy *toy = context;
  *position = origin == RESTART_HERE ? toy->state.position : 0;
  toy->state = (State){.position = *position};
  return 0;
}

static double seconds(void *context) {
  return (double)((Toy *)context)->executed;
}

static int hand_over(void *context, int slot, bool *stop) {
  *stop = false;
  Toy *toy = context;
  toy->unsound_hand_overs += toy->slots[slot].taint != 0;
  return 0;
}

static const Computation computation = {.advance = advance,
                                        .verify = verify,
                                        .save = save,
                                        .restore = restore,
                                        .digest = digest,
                                        .confirm = confirm,
                                        .restart = restart,
                                        .clock = seconds,
                                        .hand_over = hand_over};

/* Any mode, with the segment and the rate given or not, and any cap from 2 up. */
static ProtocolSettings draw_case(Toy *toy, uint64_t seed) {
  *toy = (Toy){.seed = seed, .highest_slot = -1};
  toy->length = between(toy, 0, 400);
  toy->longest_latency = (int)between(toy, 1, 20);
  toy->fault_rate = 0.06 * uniform(toy);
  SchedulerSettings schedule = {
      .profile = {.recall = 0.3, .latency = toy->longest_latency, .detected_share = 1},
      .costs_given = true,
      .checkpoint = 1,
      .recovery = 1,
      .verification = 1};
  schedule.mode = (Mode)between(toy, MODE_AUTO, MODE_REPLICATE);
  schedule.segment = uniform(toy) < 0.5 ? 0 : between(toy, 1, 150);
  schedule.error_rate = uniform(toy) < 0.5 ? -1 : 0.05 * uniform(toy);
  schedule.max_checkpoints = (int)between(toy, 2, SLOTS);
  return (ProtocolSettings){.schedule = schedule};
}

static Tally run_case(Toy *toy, const ProtocolSettings *settings, Ending *ending) {
  Scheduler *scheduler = scheduler_create();
  Tally tally = {0};
  assert_int_equal(protocol_run(&computation, toy, scheduler, settings, 0, &tally, ending), 0);
  scheduler_destroy(scheduler);
  assert_int_equal(tally.executed, toy->executed);
  assert_true(toy->highest_slot < settings->schedule.max_checkpoints);
  if (*ending == ENDING_CONFIRMED) {
    assert_int_equal(toy->state.position, toy->length);
    assert_int_equal(toy->state.taint, 0);
  }
  return tally;
}

static void within_the_latency_bound_no_verified_checkpoint_holds_a_fault(void **state) {
  long both_modes = 0;
  (void)state;
  for (uint64_t seed = 0; seed < CASES; seed++) {
    Toy toy;
    Ending ending;
    const ProtocolSettings settings = draw_case(&toy, seed);
    const Tally tally = run_case(&toy, &settings, &ending);
    assert_int_equal(ending, ENDING_CONFIRMED);
    assert_int_equal(toy.unsound_hand_overs, 0);
    if (settings.schedule.mode == MODE_REPLICATE) assert_int_equal(toy.unsound_ends, 0);
    both_modes += tally.partial_segments && tally.replicated_segments;
  }
  assert_true(both_modes > 20); /* so changes of mode were among the cases */
}

static void later_alarms_and_rotting_checkpoints_still_end_soundly(void **state) {
  long restarts = 0;
  (void)state;
  for (uint64_t seed = 0; seed < CASES; seed++) {
    Toy toy;
    Ending ending;
    ProtocolSettings settings = draw_case(&toy, seed);
    settings.schedule.max_checkpoints--;
    toy.longest_latency *= 3;
    toy.rot_rate = 0.1;
    restarts += run_case(&toy, &settings, &ending).alarm_restarts;
    assert_int_equal(ending, ENDING_CONFIRMED);
  }
  assert_true(restarts > 100);
}

static void replication_of_what_never_repeats_falls_back_on_detection(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < 200; seed++) {
    Toy toy;
    Ending ending;
    ProtocolSettings settings = draw_case(&toy, seed);
    settings.schedule.mode = MODE_REPLICATE;
    toy.fickle = true;
    const Tally tally = run_case(&toy, &settings, &ending);
    assert_int_equal(ending, ENDING_CONFIRMED);
    assert_true(tally.partial_segments > 0 && tally.replicated_segments == 0);
  }
}

static void a_fault_in_every_iteration_ends_within_the_bound_on_work(void **state) {
  long exhausted = 0;
  (void)state;
  for (uint64_t seed = 0; seed < 200; seed++) {
    Toy toy;
    Ending ending;
    const ProtocolSettings settings = draw_case(&toy, seed);
    toy.fault_rate = 1;
    run_case(&toy, &settings, &ending);
    assert_true(toy.executed <= 102 * toy.length + 1000);
    exhausted += ending == ENDING_EXHAUSTED;
  }
  assert_true(exhausted > 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(within_the_latency_bound_no_verified_checkpoint_holds_a_fault),
      cmocka_unit_test(later_alarms_and_rotting_checkpoints_still_end_soundly),
      cmocka_unit_test(replication_of_what_never_repeats_falls_back_on_detection),
      cmocka_unit_test(a_fault_in_every_iteration_ends_within_the_bound_on_work)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
