#include "problems/decimal.h"

#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "problems/text.h"

/* Digits are dropped once the significand has 19, which changes it by less than 1e-18. */
static const uint64_t FULL_SIGNIFICAND = 1000000000000000000;
/* Bounds that loss and the roundings of a long double of 64 bits, with room for powl() to be off
   by several units in its last place. */
static const long double ERROR_BOUND = 0x1p-59L;
enum { LARGEST_POWER = 350, HOPELESS_EXPONENT = 1000000000 };

/* False where the error could change the rounding, as for about one number in fifty. */
static bool round_quickly(uint64_t significand, int64_t power, double *value) {
  static long double powers[2 * LARGEST_POWER + 1];
  if (LDBL_MANT_DIG < 64 || llabs(power) > LARGEST_POWER) return false;
  long double *scale = &powers[power + LARGEST_POWER];
  if (*scale == 0) *scale = powl(10, (long double)power);
  const long double product = (long double)significand * *scale;
  *value = (double)(product * (1 - ERROR_BOUND));
  return *value == (double)(product * (1 + ERROR_BOUND));
}

/* strtod() does not know Fortran's exponents, so it gets a copy. */
static bool round_exactly(const char *digits, int length, int64_t exponent, double *value) {
  const size_t size = (size_t)length + sizeof "e-9223372036854775808";
  char *copy = malloc(size);
  if (!copy) return false;
  snprintf(copy, size, "%.*se%lld", length, digits, (long long)exponent);
  *value = strtod(copy, NULL);
  free(copy);
  return true;
}

/* Returns `text` itself if no exponent starts there. */
static const char *read_exponent(const char *text, bool after_point, int64_t *exponent) {
  const bool lettered = *text == 'e' || *text == 'E' || *text == 'd' || *text == 'D';
  const char *sign = text + lettered, *digits = sign + (*sign == '-' || *sign == '+'),
             *end = digits;
  int64_t size = 0;
  for (; is_digit(*end); end++)
    if (size < HOPELESS_EXPONENT) size = 10 * size + (*end - '0');
  if (lettered ? end == digits : !after_point || end - digits != 3) return text;
  *exponent = *sign == '-' ? -size : size;
  return end;
}

const char *decimal_read(const char *text, double *value) {
  const char *digits = text + (*text == '-' || *text == '+'), *end = digits;
  uint64_t significand = 0;
  int64_t shift = 0, exponent = 0;
  for (; is_digit(*end); end++) {
    if (significand < FULL_SIGNIFICAND)
      significand = 10 * significand + (uint64_t)(*end - '0');
    else
      shift++;
  }
  const bool point = *end == '.';
  if (point) {
    for (end++; is_digit(*end) && significand < FULL_SIGNIFICAND; end++, shift--)
      significand = 10 * significand + (uint64_t)(*end - '0');
    while (is_digit(*end)) end++;
  }
  const int length = (int)(end - digits);
  if (length == point) return NULL;
  end = read_exponent(end, point, &exponent);
  if (!round_quickly(significand, shift + exponent, value) &&
      !round_exactly(digits, length, exponent, value))
    return NULL;
  *value = copysign(*value, *text == '-' ? -1 : 1);
  return end;
}
