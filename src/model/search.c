#include "model/search.h"

#include <stdbool.h>

/* The minimum is bracketed by doubling from the low end, since long segments overflow and the best
   one is usually short. */
long search_segment(Overhead overhead, const void *context, long low, long high, long uneven) {
  long middle = low;
  double least = overhead(context, middle);
  for (long next = 2 * low; next <= high && next / 2 < uneven; next *= 2) {
    const double value = overhead(context, next);
    if (!(value < least)) continue;
    low = next / 2 + 1;
    middle = next;
    least = value;
  }
  while (middle < high) {
    const long next = middle > high / 2 ? high : 2 * middle;
    const double value = overhead(context, next);
    if (!(value < least)) {
      high = next - 1;
      break;
    }
    low = middle + 1;
    middle = next;
    least = value;
  }
  while (low < high) {
    const bool above = high - middle > middle - low;
    const long probe = above ? middle + (high - middle + 1) / 2 : middle - (middle - low + 1) / 2;
    const double value = overhead(context, probe);
    if (value < least) {
      if (above) low = middle + 1;
      if (!above) high = middle - 1;
      middle = probe;
      least = value;
    } else if (above) {
      high = probe - 1;
    } else {
      low = probe + 1;
    }
  }
  return middle;
}
