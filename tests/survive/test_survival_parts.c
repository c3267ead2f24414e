/* The formulas behind survival, against what can be worked out without them. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "inject/kill.h"
#include "survive/pairing.h"

enum { MOST_RANKS = 8, DRAWS = 40000 };

/* Checks that buddies and wards are one permutation, and counts the buddies on their own node. */
static int buddies_at_home(const char *nodes) {
  Pairing pairings[MOST_RANKS];
  int ranks = 0, at_home = 0;
  while (nodes[ranks]) ranks++;
  for (int rank = 0; rank < ranks; rank++) {
    Seat seats[MOST_RANKS];
    for (int i = 0; i < ranks; i++) seats[i] = (Seat){(uint64_t)nodes[i], i};
    pairings[rank] = pairing_find(seats, ranks, rank);
  }
  for (int rank = 0; rank < ranks; rank++) {
    assert_int_not_equal(pairings[rank].buddy, rank);
    assert_int_equal(pairings[pairings[rank].buddy].ward, rank);
    at_home += nodes[pairings[rank].buddy] == nodes[rank];
  }
  assert_int_equal(pairings[0].exposed, at_home);
  return at_home;
}

static void buddies_are_on_another_node_wherever_that_can_be(void **state) {
  (void)state;
  assert_int_equal(buddies_at_home("aaaabbbb"), 0);
  assert_int_equal(buddies_at_home("abababab"), 0);
  assert_int_equal(buddies_at_home("ccabbbac"), 0);
  assert_int_equal(buddies_at_home("aaaaabb"), 3); /* the two b can keep only two copies */
  assert_int_equal(buddies_at_home("aaaa"), 4);
}

/* Under exponential failures, work τ and its copy take M·(exp((τ + C)/M) − 1) on average. */
static double slowdown(double interval, double cost, double mtbf) {
  return mtbf * expm1((interval + cost) / mtbf) / interval;
}

static void no_other_interval_loses_less(void **state) {
  const double mtbf = 30, costs[] = {1e-4, 0.03, 5, 50};
  (void)state;
  for (size_t i = 0; i < sizeof costs / sizeof *costs; i++) {
    const double interval = pairing_interval(costs[i], mtbf);
    assert_true(slowdown(interval, costs[i], mtbf) < slowdown(1.1 * interval, costs[i], mtbf));
    assert_true(slowdown(interval, costs[i], mtbf) < slowdown(0.9 * interval, costs[i], mtbf));
  }
}

static double share_alive(double shape, double seconds) {
  int alive = 0;
  for (int i = 0; i < DRAWS; i++) alive += kill_draw_seconds(2, shape, i / 8, i % 8) > seconds;
  return (double)alive / DRAWS;
}

/* The time to the next failure has the tail ∫ₜ S(s) ds / MTBF. With an MTBF of 2 that is exp(−t/2)
   for shape 1, and (1 + √t)·exp(−√t) for shape ½, where a new machine would have exp(−√t). */
static void the_first_failure_is_that_of_a_machine_already_running(void **state) {
  const double times[] = {0.05, 1, 4, 25}, four_sigma = 2 / sqrt(DRAWS);
  (void)state;
  for (size_t i = 0; i < sizeof times / sizeof *times; i++) {
    const double t = times[i];
    assert_true(fabs(share_alive(1, t) - exp(-t / 2)) < four_sigma);
    assert_true(fabs(share_alive(0.5, t) - (1 + sqrt(t)) * exp(-sqrt(t))) < four_sigma);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(buddies_are_on_another_node_wherever_that_can_be),
      cmocka_unit_test(no_other_interval_loses_less),
      cmocka_unit_test(the_first_failure_is_that_of_a_machine_already_running)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
