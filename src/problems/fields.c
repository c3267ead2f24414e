#include "problems/fields.h"

#include <math.h>
#include <stdlib.h>

#include "problems/decimal.h"

enum { SAFE_DIGITS = 18 }; /* 10^18 < 2^63 */

/* A cell whose formula failed, as Excel and LibreOffice write it in English, German and French. */
static bool is_spreadsheet_error(const char *text) {
  static const char *const errors[] = {"#DIV/0!", "#N/A",    "#NAME?",  "#NULL!",   "#NUM!",
                                       "#REF!",   "#VALUE!", "#CALC!",  "#SPILL!",  "#NV",
                                       "#WERT!",  "#ZAHL!",  "#BEZUG!", "#VALEUR!", "#NOMBRE!"};
  for (size_t i = 0; i < sizeof errors / sizeof *errors; i++) {
    const size_t length = strlen(errors[i]);
    if (strncmp(text, errors[i], length) != 0) continue;
    const char next = text[length + strspn(text + length, " \t")];
    if (strchr(",;#+-.0123456789", next)) return true;
  }
  return false;
}

/* A spreadsheet puts quotes around a cell. */
static bool is_padding(char letter, Separator separator) {
  return is_space(letter) || (letter == '"' && separator != BY_SPACE);
}

bool fields_at_end(const char *rest, Separator separator) {
  while (is_padding(*rest, separator) || *rest == (char)separator) rest++;
  return !*rest || *rest == '%' || (*rest == '#' && !is_spreadsheet_error(rest));
}

char *fields_take(char **rest, Separator separator) {
  char *field = *rest;
  if (fields_at_end(field, separator)) return NULL;
  while (is_space(*field)) field++;
  const bool quoted = is_padding(*field, separator) && strchr(field + 1, '"');
  char *end = quoted ? strchr(++field, '"') : field;
  while (*end && (separator == BY_SPACE ? !is_space(*end) : *end != (char)separator)) end++;
  *rest = end + (*end != '\0');
  while (end > field && is_padding(end[-1], separator)) end--;
  *end = '\0';
  char *comma = separator == BY_SEMICOLON && !strchr(field, '.') ? strchr(field, ',') : NULL;
  if (comma) *comma = '.';
  return field;
}

void fields_split(char *line, Separator separator, Fields *fields) {
  fields->count = 0;
  for (char *field; (field = fields_take(&line, separator)); fields->count++)
    if (fields->count < FIELD_CAPACITY) fields->text[fields->count] = field;
}

bool fields_next(Stream *stream, Separator separator, Fields *fields) {
  for (char *line; (line = stream_line(stream));) {
    fields_split(line, separator, fields);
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
  if (!*text) return stream_refuse(stream, "an empty cell; write 0 if that is its value");
  if (*text == '#')
    return stream_refuse(stream, "'%.40s' is a spreadsheet's error, not a number", text);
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

bool field_real(Stream *stream, const char *text, double *value) {
  const char *end = decimal_read(text, value);
  if (!end || *end) return refuse_as_number(stream, text);
  return isfinite(*value) || stream_refuse(stream, "'%.40s' is too large for a double", text);
}

/* Returns the end of the digits that were read. */
static const char *read_digits(const char *text, int64_t *value) {
  const char *end = text;
  int64_t sum = 0;
  for (; is_digit(*end) && end - text < SAFE_DIGITS; end++) sum = 10 * sum + (*end - '0');
  *value = sum;
  return end;
}

bool field_integer(Stream *stream, const char *text, int64_t *value) {
  if (*text && !*read_digits(text, value)) return true;
  double real = 0;
  if (!field_real(stream, text, &real)) return false;
  if (real != floor(real)) return stream_refuse(stream, "'%.40s' is not a whole number", text);
  if (fabs(real) > 0x1p53)
    return stream_refuse(stream, "'%.40s' is beyond the limit for a size or an index", text);
  *value = (int64_t)real;
  return true;
}

static const char *skip_spaces(const char *text) {
  while (*text == ' ' || *text == '\t') text++;
  return text;
}

bool fields_next_plain(Stream *stream, Separator separator, int count, int64_t indices[],
                       double *value) {
  const char *text = skip_spaces(stream_unread(stream));
  for (int i = 0; i < count; i++) {
    const char *end = read_digits(text, &indices[i]), *next = skip_spaces(end);
    if (end == text || (separator == BY_SPACE ? next == end : *next != (char)separator))
      return false;
    text = separator == BY_SPACE ? next : skip_spaces(next + 1);
  }
  text = decimal_read(text, value);
  return text && isfinite(*value) && stream_end_line(stream, skip_spaces(text));
}
