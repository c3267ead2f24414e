#include "problems/fields.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool is_space(char letter) {
  return letter == ' ' || letter == '\t' || letter == '\f' || letter == '\v';
}

static bool is_digit(char letter) {
  return letter >= '0' && letter <= '9';
}

void fields_split(char *line, Fields *fields) {
  fields->count = 0;
  for (;;) {
    while (is_space(*line)) line++;
    if (!*line || *line == '%' || *line == '#') return;
    if (fields->count < FIELD_CAPACITY) fields->text[fields->count] = line;
    fields->count++;
    while (*line && !is_space(*line)) line++;
    if (*line) *line++ = '\0';
  }
}

bool fields_next(Stream *stream, Fields *fields) {
  for (char *line; (line = stream_line(stream));) {
    fields_split(line, fields);
    if (fields->count) return true;
  }
  return false;
}

static bool is_ascii(const char *text) {
  for (; *text; text++)
    if ((unsigned char)*text > 127) return false;
  return true;
}

static bool refuse_as_not_ascii(Stream *stream, const char *text) {
  return stream_refuse(stream,
                       "'%.40s' holds a character outside ASCII, such as a no-break space or a "
                       "typographic minus; retype it",
                       text);
}

bool fields_expect(Stream *stream, const Fields *fields, int count, const char *meaning) {
  if (fields->count == count) return true;
  bool separators = false;
  for (int i = 0; i < fields->count && i < FIELD_CAPACITY; i++) {
    if (!is_ascii(fields->text[i])) return refuse_as_not_ascii(stream, fields->text[i]);
    if (strpbrk(fields->text[i], ",;")) separators = true;
  }
  return stream_refuse(stream, "expected %s, but the line has %d field%s%s", meaning, fields->count,
                       fields->count == 1 ? "" : "s",
                       separators ? "; separate fields by spaces, not by commas or semicolons"
                                  : "");
}

static bool refuse_as_number(Stream *stream, const char *text) {
  char *end;
  const double value = strtod(text, &end);
  if (!*end && isnan(value)) return stream_refuse(stream, "'%.40s': NaN is not allowed", text);
  if (!*end && isinf(value)) return stream_refuse(stream, "'%.40s': infinity is not allowed", text);
  if (!is_ascii(text)) return refuse_as_not_ascii(stream, text);
  const char *comma = strchr(text, ',');
  if (comma && is_digit(comma[1]))
    return stream_refuse(stream,
                         "'%.40s' has a decimal comma, or commas between digits; write one number "
                         "with a decimal point, as in 1234.5",
                         text);
  return stream_refuse(stream, "'%.40s' is not a number", text);
}

bool field_real(Stream *stream, char *text, double *value) {
  /* strtod() alone would also take hexadecimal, NaN and infinity. */
  char *exponent = text;
  while (is_digit(*exponent) || *exponent == '.' || *exponent == '-' || *exponent == '+')
    exponent++;
  const char letter = *exponent;
  if (letter && !strchr("eEdD", letter)) return refuse_as_number(stream, text);

  char *end;
  if (letter) *exponent = 'e';
  *value = strtod(text, &end);
  *exponent = letter;
  if (*end || end == text) return refuse_as_number(stream, text);
  return isfinite(*value) || stream_refuse(stream, "'%.40s' is too large for a double", text);
}

bool field_integer(Stream *stream, char *text, int64_t *value) {
  enum { SAFE_DIGITS = 18 }; /* 10^18 < 2^63 */
  int digits = 0;
  for (*value = 0; digits < SAFE_DIGITS && is_digit(text[digits]); digits++)
    *value = 10 * *value + (text[digits] - '0');
  if (!text[digits]) return true;

  double real = 0;
  if (!field_real(stream, text, &real)) return false;
  if (real != floor(real)) return stream_refuse(stream, "'%.40s' is not a whole number", text);
  if (fabs(real) > 0x1p53)
    return stream_refuse(stream, "'%.40s' is beyond the limit for a size or an index", text);
  *value = (int64_t)real;
  return true;
}
