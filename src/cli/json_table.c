#include "cli/json_table.h"

#include <string.h>

#include "store/file.h"

/* An apostrophe keeps a spreadsheet from taking a name for a formula. */
static void write_text(FILE *stream, const char *text) {
  const bool quoted = strpbrk(text, ",\"\r\n") != NULL;
  if (quoted) (void)fputc('"', stream);
  if (text[0] && strchr("=+-@\t\r", text[0])) (void)fputc('\'', stream);
  for (; *text; text++) {
    if (*text == '"') (void)fputc('"', stream);
    (void)fputc(*text, stream);
  }
  if (quoted) (void)fputc('"', stream);
}

static void write_row(FILE *stream, int version, json_t *row, bool header) {
  const char *key;
  json_t *value;
  if (header) {
    (void)fputs("version", stream);
    json_object_foreach(row, key, value) {
      (void)fprintf(stream, ",%s", key);
    }
    (void)fputc('\n', stream);
  }
  (void)fprintf(stream, "%d", version);
  json_object_foreach(row, key, value) {
    (void)fputc(',', stream);
    if (json_is_string(value)) write_text(stream, json_string_value(value));
    if (json_is_integer(value))
      (void)fprintf(stream, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    if (json_is_real(value)) (void)fprintf(stream, "%.9g", json_real_value(value));
    if (json_is_boolean(value)) (void)fputc(json_is_true(value) ? '1' : '0', stream);
  }
  (void)fputc('\n', stream);
}

int json_table_write(const char *path, int version, const json_t *rows) {
  OutputFile file;
  const int error = output_open(&file, path);
  if (error) return error;
  for (size_t i = 0; i < json_array_size(rows); i++)
    write_row(file.stream, version, json_array_get(rows, i), i == 0);
  return output_commit(&file);
}
