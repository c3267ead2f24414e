/* cmocka, and a comparison of doubles that its older versions lack. */
#ifndef RPCG_TESTS_MODEL_CHECK_H
#define RPCG_TESTS_MODEL_CHECK_H

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

#define assert_close(actual, expected, relative)                                                   \
  do {                                                                                             \
    const double actual_ = (actual), expected_ = (expected);                                       \
    if (!(fabs(actual_ - expected_) <= fabs(expected_) * (relative)))                              \
      fail_msg("%s is %.15g, not %.15g", #actual, actual_, expected_);                             \
  } while (0)

#endif
