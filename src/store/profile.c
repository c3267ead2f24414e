#include "store/profile.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "model/model.h"
#include "store/file.h"

#define FORMAT "rpcg-profile"
enum {
  VERSION = 2,                       /* 1 has no late_cost, missed_cost or false_alarm_rate */
  MAX_BYTES = 64 * MODEL_MAX_LATENCY /* a generous line for each measured latency */
};

typedef struct {
  char *text;
  size_t size;
} Cause;

__attribute__((format(printf, 2, 3))) static bool refuse(Cause cause, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(cause.text, cause.size, format, arguments);
  va_end(arguments);
  return false;
}

static bool is_chance(const json_t *value) {
  return json_is_number(value) && json_number_value(value) >= 0 && json_number_value(value) <= 1;
}

static bool read_chance(const json_t *document, const char *key, double *chance, Cause cause) {
  const json_t *value = json_object_get(document, key);
  if (!is_chance(value)) return refuse(cause, "\"%s\" must be a number from 0 to 1", key);
  *chance = json_number_value(value);
  return true;
}

static bool read_cost(const json_t *document, const char *key, double *cost, Cause cause) {
  const json_t *value = json_object_get(document, key);
  *cost = json_number_value(value);
  if (json_is_number(value) && *cost >= 0 && *cost <= MODEL_MAX_COST) return true;
  return refuse(cause, "\"%s\" must be a number of iterations from 0 to %g", key, MODEL_MAX_COST);
}

/* The name goes into a message, so it keeps no control characters. */
static void read_name(const json_t *document, char name[PROFILE_NAME_SIZE]) {
  const char *text = json_string_value(json_object_get(document, "detector"));
  (void)snprintf(name, PROFILE_NAME_SIZE, "%s", text ? text : "");
  for (; *name; name++)
    if (iscntrl((unsigned char)*name)) *name = '?';
}

static bool read_survival(const json_t *list, Profile *profile, Cause cause) {
  const size_t length = (size_t)profile->latency;
  if (!list || json_is_null(list)) return true;
  if (json_array_size(list) != length)
    return refuse(cause, "\"survival\" must list %zu numbers, as \"latency\" says", length);
  profile->survival = malloc(length * sizeof(double));
  if (!profile->survival) return refuse(cause, "%s", strerror(ENOMEM));
  for (size_t d = 0; d < length; d++) {
    const json_t *entry = json_array_get(list, d);
    const double chance = json_number_value(entry);
    if (!is_chance(entry) || (d ? chance > profile->survival[d - 1] : chance != 1))
      return refuse(cause, "\"survival\" must fall from 1 towards 0, and entry %zu does not", d);
    profile->survival[d] = chance;
  }
  return true;
}

static bool read_document(const json_t *document, Profile *profile, Cause cause) {
  const char *format = json_string_value(json_object_get(document, "format"));
  if (!format || strcmp(format, FORMAT) != 0)
    return refuse(cause, "not a detector's profile: \"format\" is not \"" FORMAT "\"");
  const double version = json_number_value(json_object_get(document, "version"));
  if (version != 1 && version != VERSION)
    return refuse(cause, "this rpcg reads only profiles of \"version\" 1 and %d", VERSION);
  const double latency = json_number_value(json_object_get(document, "latency"));
  if (latency < 1 || latency > MODEL_MAX_LATENCY || latency != (int)latency)
    return refuse(cause, "\"latency\" must be a whole number from 1 to %d", MODEL_MAX_LATENCY);
  profile->latency = (int)latency;
  if (!read_chance(document, "recall", &profile->recall, cause) ||
      !read_chance(document, "detected_share", &profile->detected_share, cause) ||
      !read_chance(document, "masked_share", &profile->masked_share, cause) ||
      !read_chance(document, "false_alarm", &profile->false_alarm, cause))
    return false;
  if (profile->false_alarm == 1) return refuse(cause, "\"false_alarm\" must be below 1");
  const bool assumed = version > 1 && json_is_null(json_object_get(document, "late_cost"));
  if (assumed) model_assume_late_cost(profile);
  if (version > 1 &&
      ((!assumed && !read_cost(document, "late_cost", &profile->late_cost, cause)) ||
       !read_cost(document, "missed_cost", &profile->missed_cost, cause) ||
       !read_chance(document, "false_alarm_rate", &profile->false_alarm_rate, cause)))
    return false;
  read_name(document, profile->detector);
  return read_survival(json_object_get(document, "survival"), profile, cause);
}

static bool parse(const char *text, size_t length, Profile *profile, Cause cause) {
  const size_t skip = byte_order_mark(text, length);
  json_error_t syntax;
  json_t *document = json_loadb(text + skip, length - skip, JSON_REJECT_DUPLICATES, &syntax);
  if (!document) return refuse(cause, "line %d: not JSON in UTF-8: %s", syntax.line, syntax.text);
  const bool valid = read_document(document, profile, cause);
  json_decref(document);
  if (!valid) profile_free(profile);
  return valid;
}

int profile_read(const char *path, Profile *out, char *error, size_t error_size) {
  Profile profile = {0};
  char *text = malloc(MAX_BYTES);
  FILE *stream = text ? fopen(path, "rb") : NULL;
  const size_t length = stream ? fread(text, 1, MAX_BYTES, stream) : 0;
  int status = !stream || ferror(stream) ? errno : length == MAX_BYTES ? EFBIG : 0;
  if (stream) (void)fclose(stream);
  if (status)
    (void)snprintf(error, error_size, "%s", strerror(status));
  else if (!parse(text, length, &profile, (Cause){error, error_size}))
    status = EINVAL;
  if (!status) *out = profile;
  free(text);
  return status;
}

json_t *profile_describe(const Profile *profile) {
  return json_pack("{sf si sf sf sf sf sf sf}", "recall", profile->recall, "latency",
                   profile->latency, "detected_share", profile->detected_share, "masked_share",
                   profile->masked_share, "false_alarm", profile->false_alarm, "false_alarm_rate",
                   profile->false_alarm_rate, "late_cost", profile->late_cost, "missed_cost",
                   profile->missed_cost);
}

int profile_write(const char *path, const char *detector, const Profile *profile) {
  json_t *survival = profile->survival ? json_array() : NULL;
  for (int d = 0; survival && d < profile->latency; d++)
    json_array_append_new(survival, json_number_or_null(profile->survival[d]));
  json_t *document = json_pack("{ss si so}", "format", FORMAT, "version", VERSION, "detector",
                               json_text(detector));
  json_object_update_new(document, profile_describe(profile));
  if (profile->late_cost_assumed) json_object_set_new(document, "late_cost", json_null());
  if (survival) json_object_set_new(document, "survival", survival);
  Profile read_back = {0};
  const bool valid = read_document(document, &read_back, (Cause){NULL, 0});
  const int status = valid ? output_json(path, document) : EINVAL;
  profile_free(&read_back);
  json_decref(document);
  return status;
}

void profile_free(Profile *profile) {
  free(profile->survival);
  profile->survival = NULL;
}
