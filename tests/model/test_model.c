#include "model/check.h"

#include <string.h>

#include "model/model.h"

enum { MOST = 64 }; /* checkpoints, and iterations of latency, in the chain below */

static Model geometric(double rate, double recall, int latency) {
  return (Model){.error_rate = rate,
                 .profile = {.recall = recall, .latency = latency, .detected_share = 1},
                 .costs = {3, 2, 1, MODEL_STORED_ATTEMPTS}};
}

static Prediction partial(const Model *model, long segment, int cap) {
  Prediction prediction;
  assert_true(model_partial(model, segment, cap, &prediction));
  return prediction;
}

/* waits[t] is the chance that the next fault shows in t iterations, and waits[D] that there is
   none. chances[x] = P(X = x + 1). */
static void chain_iterate(double *waits, const double *chances, int latency, double rate) {
  double next[MOST] = {0};
  for (int wait = 0; wait <= latency; wait++) {
    const int left = wait == latency || wait == 0 ? wait : wait - 1;
    next[left] += waits[wait] * (1 - rate);
    for (int x = 0; x < latency; x++) next[x < left ? x : left] += waits[wait] * rate * chances[x];
  }
  memcpy(waits, next, sizeof next);
}

/* The oracle shares no formula with the model. It follows the protocol as a Markov chain over the
   unverified checkpoints and the wait for an alarm, and divides time by progress once the chain
   has settled. */
static double chain_slowdown(const Model *model, const double *chances, int segment) {
  const int latency = model->profile.latency;
  const Costs *costs = &model->costs;
  int k = 1;
  while ((k - 1) * segment < latency - 1) k++;
  double states[MOST][MOST] = {{0}}, time = 0, progress = 0;
  states[0][latency] = 1;
  for (int step = 0; step < 600; step++) {
    double next[MOST][MOST] = {{0}};
    time = segment + costs->verification;
    progress = 0;
    for (int held = 0; held < k; held++) {
      for (int i = 0; i < segment; i++)
        chain_iterate(states[held], chances, latency,
                      model->error_rate * model->profile.detected_share);
      for (int wait = 0; wait <= latency; wait++) {
        const double quiet = wait ? states[held][wait] * (1 - model->profile.false_alarm) : 0;
        const double alarm = states[held][wait] - quiet;
        next[0][latency] += alarm;
        next[held + 1 < k ? held + 1 : held][wait] += quiet;
        time += alarm * costs->recovery + quiet * costs->checkpoint;
        if (held == k - 1) progress += quiet * segment;
      }
    }
    memcpy(states, next, sizeof next);
  }
  return time / progress;
}

static void partial_detection_agrees_with_a_markov_chain(void **state) {
  (void)state;
  const struct {
    double rate, recall, false_alarm, share;
    int latency, segment;
  } cases[] = {{0.01, 0.9, 0, 1, 1, 12},    {1e-3, 0.99, 0, 0.6, 2, 40},
               {0.01, 0.2, 0, 1, 11, 5},    {0.02, 0.05, 0, 1, 27, 2},
               {0.05, 0.3, 0.1, 1, 6, 1},   {0.01, 0.4, 0.02, 1, 9, 30},
               {0.3, 0.5, 0.01, 0.5, 4, 3}, {1e-9, 1, 0.05, 1, 5, 2}};
  for (size_t i = 0; i < COUNT(cases); i++) {
    Model model = geometric(cases[i].rate, cases[i].recall, cases[i].latency);
    model.profile.false_alarm = cases[i].false_alarm;
    model.profile.detected_share = cases[i].share;
    double chances[MOST] = {0}, rest = 1;
    for (int x = 0; x < cases[i].latency; x++) {
      chances[x] = x + 1 < cases[i].latency ? rest * cases[i].recall : rest;
      rest -= chances[x];
    }
    assert_close(partial(&model, cases[i].segment, 0).slowdown,
                 chain_slowdown(&model, chances, cases[i].segment), 1e-10);
  }
}

static void a_measured_latency_agrees_with_the_chain_too(void **state) {
  (void)state;
  const double chances[] = {0.1, 0, 0, 0.6, 0, 0.1, 0.2};
  double survival[] = {1, 0.9, 0.9, 0.9, 0.3, 0.3, 0.2};
  Model model = geometric(0.02, 0.1, 7);
  model.profile.survival = survival;
  for (int segment = 1; segment < 9; segment++)
    assert_close(partial(&model, segment, 0).slowdown, chain_slowdown(&model, chances, segment),
                 1e-10);
}

/* The second clean attempt is the n-th with chance (n − 1)·s²·(1 − s)^(n−2). */
static void replication_agrees_with_a_sum_over_attempts(void **state) {
  (void)state;
  Model model = geometric(0.02, 1, 1);
  model.profile.masked_share = 0.25;
  const double clean = pow(1 - 0.015, 30);
  double stored = 0, digested = 0;
  for (int n = 2; n < 200; n++) {
    const double chance = (n - 1) * clean * clean * pow(1 - clean, n - 2);
    stored += chance * (n * (30 + 3) + (n - 1) * 2);
    digested += chance * (n * (30 + 0.5) + (n - 1) * 2 + 3);
  }
  assert_close(model_replicate(&model, 30).slowdown, stored / 30, 1e-12);
  model.costs.digest = 0.5;
  assert_close(model_replicate(&model, 30).slowdown, digested / 30, 1e-12);
}

static void the_papers_table_of_latencies_is_reproduced(void **state) {
  (void)state;
  const double recalls[] = {0.2, 0.4, 0.9};
  const int at_millionth[] = {62, 28, 6}, at_billionth[] = {93, 41, 9};
  for (size_t i = 0; i < COUNT(recalls); i++) {
    assert_int_equal(model_latency_at_risk(recalls[i], 1e-6), at_millionth[i]);
    assert_int_equal(model_latency_at_risk(recalls[i], 1e-9), at_billionth[i]);
  }
  assert_int_equal(model_latency_at_risk(1, 1e-9), 1);
  assert_int_equal(model_latency_at_risk(1e-300, 1e-9), MODEL_MAX_LATENCY + 1);
}

static void no_segment_beats_the_best(void **state) {
  (void)state;
  const double rates[] = {1e-4, 2e-3, 0.02, 0.5}, recalls[] = {0.01, 0.4, 1};
  const int latencies[] = {1, 2, 11, 70, 200}, caps[] = {0, 2, 8};
  for (size_t r = 0; r < COUNT(rates) * COUNT(recalls); r++)
    for (size_t l = 0; l < COUNT(latencies) * COUNT(caps); l++) {
      const Model model = geometric(rates[r % COUNT(rates)], recalls[r / COUNT(rates)],
                                    latencies[l % COUNT(latencies)]);
      const int cap = caps[l / COUNT(latencies)];
      double detected = INFINITY, replicated = INFINITY;
      for (long segment = 1; segment < 500; segment++) {
        detected = fmin(detected, partial(&model, segment, cap).slowdown);
        replicated = fmin(replicated, model_replicate(&model, segment).slowdown);
      }
      assert_close(partial(&model, 0, cap).slowdown, detected, 1e-14);
      assert_close(model_replicate(&model, 0).slowdown, replicated, 1e-14);
    }
}

/* To first order a fault costs k segments, or in replication one attempt of two. */
static void rare_faults_give_youngs_square_root(void **state) {
  (void)state;
  const double rate = 1e-15;
  Model model = geometric(rate, 0.4, 10000);
  assert_close((double)partial(&model, 0, 0).segment, sqrt((3 + 1) / (2 * rate)), 1e-3);
  assert_close((double)model_replicate(&model, 0).segment, sqrt((2 * 3 + 2) / (2 * rate)), 1e-3);
  model.profile.latency = 1;
  assert_close((double)partial(&model, 0, 0).segment, sqrt((3 + 1) / rate), 1e-3);
}

static void a_hopeless_detector_gives_infinity_not_nan(void **state) {
  (void)state;
  Model model = geometric(0.5, 0.4, MODEL_MAX_LATENCY);
  model.costs = (Costs){0};
  assert_true(isinf(partial(&model, 0, 0).slowdown));
  assert_true(isinf(model_replicate(&model, MODEL_MAX_SEGMENT).slowdown));
  assert_close(model_replicate(&model, 0).slowdown, 4, 1e-12);
}

static void a_ring_too_small_for_the_latency_gives_no_segment(void **state) {
  (void)state;
  const Model model = geometric(1e-3, 0.4, 70);
  assert_int_equal(partial(&model, 0, 1).segment, 0);
  assert_int_equal(partial(&model, 22, 4).segment, 0);
  assert_int_equal(partial(&model, 23, 4).checkpoints, 4);
}

/* With D = 1 and no other cost, a segment of one iteration is as clean as an iteration. A late
   fault takes two clean runs of it, and then delays the solve as a missed one does. */
static void late_and_missed_faults_cost_what_a_hand_count_gives(void **state) {
  (void)state;
  const double rate = 0.01, late = rate * 0.5 * 0.75, early = rate * 0.5 * 0.25;
  const Model model = {.error_rate = rate,
                       .profile = {.recall = 0.25,
                                   .latency = 50,
                                   .detected_share = 0.5,
                                   .late_cost = 40,
                                   .missed_cost = 6},
                       .latencies = {1, 1}};
  const Prediction plan = partial(&model, 1, 0);
  assert_close(plan.late_share, 0.75, 1e-12);
  assert_close(plan.slowdown,
               (1 / (1 - early) + late * 2 / (1 - rate)) * exp(late * 40 + rate * 0.5 * 6), 1e-12);
}

static void a_d_that_covers_every_latency_gives_the_papers_model(void **state) {
  (void)state;
  const Model papers = geometric(2e-3, 0.1, 70);
  Model model = papers;
  model.profile.late_cost = 500;
  model.latencies = (LatencyRange){70, 70};
  for (long segment = 0; segment < 100; segment += 7)
    assert_true(partial(&model, segment, 0).slowdown == partial(&papers, segment, 0).slowdown);
}

/* The second detector sees most faults after just 40 iterations, so its cost has two minima. */
static void no_d_and_segment_beat_the_chosen_ones(void **state) {
  (void)state;
  enum { LONGEST = 120 };
  double step[LONGEST];
  for (int d = 0; d < LONGEST; d++) step[d] = d < 40 ? 1 : 0.01;
  const double rates[] = {1e-4, 2e-3, 0.02}, costs[] = {3, 100, 3000};
  for (size_t i = 0; i < 2 * COUNT(rates) * COUNT(costs); i++) {
    Model model = geometric(rates[i / 2 % COUNT(rates)], 0.1, LONGEST);
    model.profile.survival = i % 2 ? step : NULL;
    model.profile.late_cost = costs[i / 2 / COUNT(rates)];
    const Prediction chosen = partial(&model, 0, 8);
    assert_int_equal(chosen.checkpoints, model_checkpoints(chosen.latency, chosen.segment));
    double least = INFINITY;
    for (int latency = 1; latency <= LONGEST; latency++) {
      model.latencies = (LatencyRange){latency, latency};
      for (long segment = 1; segment < 400; segment++)
        least = fmin(least, partial(&model, segment, 8).slowdown);
    }
    assert_close(chosen.slowdown, least, 1e-12);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(partial_detection_agrees_with_a_markov_chain),
      cmocka_unit_test(a_measured_latency_agrees_with_the_chain_too),
      cmocka_unit_test(replication_agrees_with_a_sum_over_attempts),
      cmocka_unit_test(the_papers_table_of_latencies_is_reproduced),
      cmocka_unit_test(no_segment_beats_the_best),
      cmocka_unit_test(late_and_missed_faults_cost_what_a_hand_count_gives),
      cmocka_unit_test(a_d_that_covers_every_latency_gives_the_papers_model),
      cmocka_unit_test(no_d_and_segment_beat_the_chosen_ones),
      cmocka_unit_test(rare_faults_give_youngs_square_root),
      cmocka_unit_test(a_hopeless_detector_gives_infinity_not_nan),
      cmocka_unit_test(a_ring_too_small_for_the_latency_gives_no_segment)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
