#include "study/latencies.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/model.h"

bool latencies_add(Latencies *latencies, long latency) {
  const long longest = latencies->longest;
  if (latency > longest) {
    long *grown = realloc(latencies->counts, (size_t)latency * sizeof *grown);
    if (!grown) return false;
    memset(grown + longest, 0, (size_t)(latency - longest) * sizeof *grown);
    latencies->counts = grown;
    latencies->longest = latency;
  }
  latencies->counts[latency - 1]++;
  latencies->total++;
  return true;
}

void latencies_free(Latencies *latencies) {
  free(latencies->counts);
  *latencies = (Latencies){0};
}

static long count_of(const Latencies *latencies, long latency) {
  return latency <= latencies->longest ? latencies->counts[latency - 1] : 0;
}

bool latencies_fit(const Latencies *latencies, double covered, int least, Profile *profile) {
  const double total = (double)latencies->total;
  double *survival = malloc((size_t)(latencies->longest + least) * sizeof *survival);
  long shown = 0;
  int d = 0;

  if (!survival) return false;
  while (d < least || ((double)shown < covered * total && d < MODEL_MAX_LATENCY)) {
    survival[d] = d == 0 ? 1 : (total - (double)shown) / fmax(total, 1);
    shown += count_of(latencies, ++d);
  }
  /* The model takes no recall of 0, so one fault counts as seen at once. */
  profile->recall = fmax((double)count_of(latencies, 1), 1) / fmax(total, 1);
  profile->latency = d;
  profile->survival = survival;
  return true;
}
