/* The detectors, their registry, and watching an unprotected solve. */
#include <rpcg_detector.h>

#include "solver/fixture.h"

#define WATCHED "-ksp_rpcg_mode none -ksp_rpcg_segment 10 "

/* What the watcher said at the ends of segments. */
typedef struct {
  bool peeks, peeking;
  int verifications, peeked;
  PetscInt first_alarm, last_iteration;
  double sum; /* of all values over their thresholds */
} Log;

static PetscErrorCode observe(KSP ksp, const RpcgEvent *event, void *context) {
  Log *log = context;
  if (event->kind == RPCG_EVENT_ITERATION && log->peeks) {
    log->peeking = true;
    OK(KSPRpcgPeek(ksp));
    log->peeking = false;
  }
  if (event->kind != RPCG_EVENT_VERIFICATION) return PETSC_SUCCESS;
  log->peeked += log->peeking;
  if (log->peeking) return PETSC_SUCCESS;
  log->verifications++;
  log->last_iteration = event->iteration;
  if (event->alarm && !log->first_alarm) log->first_alarm = event->iteration;
  for (int test = 0; test < event->tests; test++)
    log->sum += event->values[test] / event->thresholds[test];
  return PETSC_SUCCESS;
}

static Solved watch(const char *detector, const char *options, Log *log) {
  Fixture f = fixture(options);
  OK(KSPRpcgAddWatcher(f.ksp, detector));
  OK(KSPRpcgAddObserver(f.ksp, observe, log));
  const Solved solved = solve(&f);
  fixture_destroy(&f);
  return solved;
}

static const char *const builtin[] = {"scaled", "chen", "gap_alpha"};

TEST(watchers_change_no_bit_and_see_each_segment_and_the_end) {
  const Solved plain = solve_with(WATCHED);
  for (int i = 0; i < 3; i++) {
    Log log = {.peeks = true};
    const Solved watched = watch(builtin[i], WATCHED, &log);
    assert_true(watched.residual == plain.residual);
    assert_int_equal(log.verifications, (plain.iterations + 9) / 10);
    assert_int_equal(log.last_iteration, plain.iterations);
    assert_int_equal(log.peeked, plain.iterations);
    assert_int_equal(log.first_alarm, 0);
  }
}

TEST(peeks_teach_a_detector_nothing) {
  for (int i = 0; i < 3; i++) {
    Log with = {.peeks = true}, without = {0};
    watch(builtin[i], WATCHED "-ksp_rpcg_inject_at 13:p:70:30", &with);
    watch(builtin[i], WATCHED "-ksp_rpcg_inject_at 13:p:70:30", &without);
    assert_true(with.sum > 0 && with.sum == without.sum);
  }
}

TEST(a_watcher_sees_what_the_protected_solve_sees) {
  Log watched = {0}, protected = {0};
  watch("scaled", WATCHED, &watched);
  watch("scaled", "-ksp_rpcg_mode partial -ksp_rpcg_segment 10", &protected);
  assert_int_equal(watched.verifications, protected.verifications);
  assert_true(watched.sum == protected.sum);
}

static PetscInt first_alarm(const char *detector, const char *fault) {
  char options[256];
  Log log = {0};
  OK(PetscSNPrintf(options, sizeof options, WATCHED "-ksp_rpcg_inject_at %s", fault));
  watch(detector, options, &log);
  return log.first_alarm;
}

/* A flip in p moves x and r alike, so it leaves no gap. */
TEST(each_detector_sees_the_invariants_that_it_tests) {
  for (int i = 0; i < 3; i++) assert_int_equal(first_alarm(builtin[i], "13:x:70:45"), 20);
  assert_int_equal(first_alarm("scaled", "13:p:70:45"), 20);
  assert_int_equal(first_alarm("chen", "13:p:70:45"), 20);
  assert_int_equal(first_alarm("gap_alpha", "13:p:70:45"), 0);
}

/* Bit 27 is 3e-8 of one entry of 144, far below any fixed threshold that suits all matrices. */
TEST(scaled_is_sharp_from_its_first_segment) {
  assert_int_equal(first_alarm("scaled", "3:z:70:27"), 10);
}

TEST(a_flip_that_collapses_alpha_does_not_hide_behind_it) {
  /* One of these raises the exponent, by 64, 128 or 256, whatever the entry. */
  static const char *const faults[] = {"3:z:70:58", "3:z:70:59", "3:z:70:60"};
  for (int i = 0; i < 3; i++) {
    char options[256];
    Log log = {0};
    OK(PetscSNPrintf(options, sizeof options, WATCHED "-ksp_rpcg_inject_at %s", faults[i]));
    Fixture f = fixture(options);
    OK(VecScale(f.b, 0x1p40));
    OK(KSPRpcgAddWatcher(f.ksp, "scaled"));
    OK(KSPRpcgAddObserver(f.ksp, observe, &log));
    solve(&f);
    fixture_destroy(&f);
    assert_between(log.first_alarm, 3, 10);
  }
}

/* Flips in these bits straddle the thresholds. An alarm that returned would count as false. */
TEST(flips_that_pass_do_not_pile_up_into_an_alarm_that_returns) {
  PetscInt64 faults = 0, alarms = 0, returned = 0;
  for (int seed = 1; seed <= 10; seed++) {
    const Solved solved =
        solve_with("-ksp_rpcg_mode partial -ksp_rpcg_segment 3 -ksp_rpcg_inject_rate 0.5 "
                   "-ksp_rpcg_inject_bits 8-20 -ksp_rpcg_inject_targets p,z "
                   "-ksp_rpcg_inject_seed %d",
                   seed);
    assert_right(solved);
    faults += solved.faults;
    alarms += solved.alarms;
    returned += solved.false_alarms + solved.restarts;
  }
  assert_between(alarms, 1, faults / 2);
  assert_int_equal(returned, 0);
}

TEST(a_detector_with_an_unfit_name_or_no_test_is_refused) {
  const RpcgDetector *chen, *found;
  OK(RpcgDetectorFind("chen", &chen));
  RpcgDetector bad[] = {*chen, *chen, *chen};
  bad[0].name = "../up";
  bad[1].tests[1].name = "a,b";
  bad[2].tests[0].name = NULL;
  OK(PetscPushErrorHandler(PetscReturnErrorHandler, NULL));
  for (int i = 0; i < 3; i++) assert_int_equal(RpcgDetectorRegister(&bad[i]), PETSC_ERR_ARG_WRONG);
  assert_int_equal(RpcgDetectorFind("../up", &found), PETSC_ERR_ARG_UNKNOWN_TYPE);
  OK(PetscPopErrorHandler());
}

TEST(a_peek_outside_a_solve_is_refused) {
  Fixture f = fixture(WATCHED);
  OK(KSPRpcgAddWatcher(f.ksp, "scaled"));
  OK(PetscPushErrorHandler(PetscReturnErrorHandler, NULL));
  assert_int_equal(KSPRpcgPeek(f.ksp), PETSC_ERR_ARG_WRONGSTATE);
  solve(&f);
  assert_int_equal(KSPRpcgPeek(f.ksp), PETSC_ERR_ARG_WRONGSTATE);
  OK(KSPReset(f.ksp));
  assert_int_equal(KSPRpcgPeek(f.ksp), PETSC_ERR_ARG_WRONGSTATE);
  OK(PetscPopErrorHandler());
  fixture_destroy(&f);
}

RUN_TESTS(cmocka_unit_test(watchers_change_no_bit_and_see_each_segment_and_the_end),
          cmocka_unit_test(peeks_teach_a_detector_nothing),
          cmocka_unit_test(a_watcher_sees_what_the_protected_solve_sees),
          cmocka_unit_test(each_detector_sees_the_invariants_that_it_tests),
          cmocka_unit_test(scaled_is_sharp_from_its_first_segment),
          cmocka_unit_test(a_flip_that_collapses_alpha_does_not_hide_behind_it),
          cmocka_unit_test(flips_that_pass_do_not_pile_up_into_an_alarm_that_returns),
          cmocka_unit_test(a_detector_with_an_unfit_name_or_no_test_is_refused),
          cmocka_unit_test(a_peek_outside_a_solve_is_refused))
