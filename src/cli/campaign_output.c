#include "cli/campaign_output.h"

#include <math.h>
#include <string.h>

static long long count_at(const json_t *object, const char *key) {
  return json_integer_value(json_object_get(object, key));
}

static double number_at(const json_t *object, const char *key) {
  return json_number_value(json_object_get(object, key));
}

static void print_coverage(const json_t *detector, const char *kind) {
  const json_t *coverage = json_object_get(json_object_get(detector, "recall"), kind);
  char text[64] = "-";
  if (json_is_object(coverage))
    (void)snprintf(text, sizeof text, "%.2f (%.1f-%.1f)", 100 * number_at(coverage, "share"),
                   100 * number_at(coverage, "low"), 100 * number_at(coverage, "high"));
  printf("  %-19s", text);
}

static void print_detector(const char *name, const json_t *detector) {
  const json_t *profile = json_object_get(detector, "profile");
  printf("%-12s", name);
  print_coverage(detector, "all");
  print_coverage(detector, "harmful");
  print_coverage(detector, "wrong");
  printf("  %6lld  %5.2f", count_at(detector, "false_alarms"),
         number_at(detector, "verification_cost"));
  if (profile) printf("  %6.3f  %7lld", number_at(profile, "recall"), count_at(profile, "latency"));
  printf("\n");
}

static long long misses_in(const json_t *group, const char *name) {
  const json_t *detector = json_object_get(json_object_get(group, "detectors"), name);
  return count_at(detector, "harmful") - count_at(detector, "harmful_detected");
}

/* A pooled coverage hides whether the misses are spread or all in one matrix. */
static void print_misses(const json_t *summary, const char *name) {
  const char *key, *worst = NULL;
  long long most = 0;
  json_t *matrix;
  json_object_foreach(json_object_get(summary, "matrices"), key, matrix) {
    if (misses_in(matrix, name) <= most) continue;
    most = misses_in(matrix, name);
    worst = key;
  }
  if (worst)
    printf("%-12s  harmful flips missed: %lld, of which %lld in %s\n", name,
           misses_in(summary, name), most, worst);
}

/* A pooled figure also hides the targets that a detector cannot see. */
static void print_targets(const json_t *summary) {
  json_t *detectors = json_object_get(summary, "detectors"), *target, *item;
  const char *key, *name;

  printf("%-12s  %21s  %s\n", "", "", "missed: harmful flips (wrong ones)");
  printf("%-12s  %6s %7s %6s", "target", "flips", "harmful", "wrong");
  json_object_foreach(detectors, name, item) printf("  %12s", name);
  json_object_foreach(json_object_get(summary, "targets"), key, target) {
    json_t *own = json_object_get(target, "detectors");
    const json_t *first = json_object_iter_value(json_object_iter(own));
    printf("\n%-12s  %6lld %7lld %6lld", key, count_at(first, "trials"), count_at(first, "harmful"),
           count_at(first, "wrong"));
    json_object_foreach(own, name, item) {
      char text[64];
      (void)snprintf(text, sizeof text, "%lld (%lld)", misses_in(target, name),
                     count_at(item, "wrong") - count_at(item, "wrong_detected"));
      printf("  %*s", (int)fmax(12, (double)strlen(name)), text);
    }
  }
  printf("\n\n");
}

void campaign_print(const json_t *summary) {
  json_t *detectors = json_object_get(summary, "detectors"), *item;
  json_t *matrices = json_object_get(summary, "matrices");
  const json_t *first = json_object_iter_value(json_object_iter(detectors));
  const char *name;

  json_object_foreach(matrices, name, item) {
    const char *cause = json_string_value(json_object_get(item, "skipped"));
    if (cause) printf("%s is left out: %s\n", name, cause);
  }
  printf("matrices %zu, flips %lld (harmful %lld, wrong %lld, masked %lld), fault-free "
         "verifications %lld\n\n",
         json_object_size(matrices), count_at(first, "trials"), count_at(first, "harmful"),
         count_at(first, "wrong"), count_at(first, "masked"), count_at(first, "verifications"));
  printf("%-12s  %-61s  %6s\n", "", "coverage in %, with its 95% interval", "false");
  printf("%-12s  %-19s  %-19s  %-19s  %6s  %5s  %6s  %7s\n", "detector", "all flips", "harmful",
         "wrong", "alarms", "cost", "prompt", "longest");
  json_object_foreach(detectors, name, item) print_detector(name, item);
  printf("\n");
  if (count_at(first, "trials")) print_targets(summary);
  json_object_foreach(detectors, name, item) print_misses(summary, name);
}
