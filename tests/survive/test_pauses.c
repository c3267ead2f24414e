/* Which pauses of a solve are too long, counted in looks of the heartbeat's thread. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "linear/activity.h"
#include "solve/stall.h"

enum { NEVER = -1, MANY = 1000 };

/* After how many intervals a pause in this activity is too long, if it lasts for `intervals`. */
static int overdue_after(Stall *stall, Activity activity, int intervals) {
  (void)activity_switch(activity);
  for (int i = 0; i <= intervals; i++)
    if (stall_look(stall)) return i;
  return NEVER;
}

static void only_operators_and_reductions_are_timed(void **state) {
  (void)state;
  (void)stall_take_role(STALL_JUDGE);
  assert_int_equal(overdue_after(&(Stall){0}, ACTIVITY_OPERATOR, MANY), 10);
  assert_int_equal(overdue_after(&(Stall){0}, ACTIVITY_REDUCTION, MANY), 10);
  assert_int_equal(overdue_after(&(Stall){0}, ACTIVITY_UNTIMED, MANY), NEVER);
  assert_int_equal(overdue_after(&(Stall){0}, ACTIVITY_NO_SOLVE, MANY), NEVER);
}

static void a_slow_first_iteration_lengthens_the_limit_and_the_program_does_not(void **state) {
  Stall stall = {0};
  (void)state;
  (void)stall_take_role(STALL_EXEMPT);
  assert_int_equal(overdue_after(&stall, ACTIVITY_NO_SOLVE, MANY), NEVER);
  assert_int_equal(overdue_after(&stall, ACTIVITY_OPERATOR, 29), NEVER);
  (void)stall_take_role(STALL_JUDGE);
  assert_int_equal(overdue_after(&stall, ACTIVITY_OPERATOR, MANY), 300);
}

static void a_rank_that_does_not_answer_leaves_a_stall_unconfirmed(void **state) {
  Endpoint endpoints[2] = {{.host = "here"}};
  const Endpoint *culprit;
  Stall stall = {0};
  (void)state;
  ping_serve(&endpoints[0], true);
  endpoints[1] = endpoints[0];
  (void)stall_take_role(STALL_JUDGE);
  assert_int_equal(overdue_after(&stall, ACTIVITY_OPERATOR, MANY), 10);
  assert_true(stall_confirm(&stall, endpoints, 1, 0, 60, &culprit));
  assert_ptr_equal(culprit, &endpoints[0]);
  assert_true(stall_confirm(&stall, endpoints, 2, 0, 60, &culprit));
  assert_null(culprit); /* two are in an operator */
  endpoints[1].number++;
  assert_false(stall_confirm(&stall, endpoints, 2, 0, 60, &culprit));
  (void)activity_switch(ACTIVITY_OPERATOR); /* it moves on while the others are asked */
  assert_false(stall_confirm(&stall, endpoints, 1, 0, 60, &culprit));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(only_operators_and_reductions_are_timed),
      cmocka_unit_test(a_slow_first_iteration_lengthens_the_limit_and_the_program_does_not),
      cmocka_unit_test(a_rank_that_does_not_answer_leaves_a_stall_unconfirmed)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
