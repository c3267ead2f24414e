/* Matrix Market text, and the bare column of numbers that is an array without its header. */
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "problems/fields.h"
#include "problems/formats.h"

static bool same_word(const char *word, const char *other) {
  return strcasecmp(word, other) == 0;
}

/* The fields of the next entry. False at the end, which must come just where the header says. */
static bool next_fields(Reader *reader, Fields *fields) {
  const bool found = fields_next(&reader->stream, fields);
  if (found && reader->taken == reader->stored)
    return stream_refuse(&reader->stream,
                         "the file is too long: it goes on after the %" PRId64
                         " entries that its size line announces",
                         reader->stored);
  if (!found && reader->taken < reader->stored)
    return stream_refuse(&reader->stream,
                         "the file is too short: it ends after %" PRId64 " of its %" PRId64
                         " entries",
                         reader->taken, reader->stored);
  return found;
}

static bool read_index(Stream *stream, char *text, const char *axis, int64_t size, int64_t *index) {
  if (!field_integer(stream, text, index)) return false;
  if (*index < 1 || *index > size)
    return stream_refuse(stream, "%s index %" PRId64 " is out of range 1 to %" PRId64 "%s", axis,
                         *index, size, *index == 0 ? "; Matrix Market counts from 1" : "");
  --*index;
  return true;
}

/* Mirroring both triangles would double the entries, and dropping one might lose some. */
static bool keeps_to_one_triangle(Reader *reader, const Entry *entry) {
  if (!reader->symmetric || entry->row == entry->column) return true;
  const bool above = entry->row < entry->column;
  int64_t *first_line = reader->text.triangle_line;
  if (!first_line[above]) first_line[above] = reader->stream.line;
  if (!first_line[!above]) return true;
  return stream_refuse(&reader->stream,
                       "a symmetric file holds both triangles (see also line %" PRId64
                       "); keep one, or change the banner to 'general'",
                       first_line[!above]);
}

static bool next_coordinate(Reader *reader, Entry *entry) {
  Stream *stream = &reader->stream;
  const bool one_index = reader->text.one_index;
  Fields fields;
  entry->column = 0;
  return next_fields(reader, &fields) &&
         fields_expect(stream, &fields, one_index ? 2 : 3,
                       one_index ? "an index and a value" : "a row, a column and a value") &&
         read_index(stream, fields.text[0], "row", reader->rows, &entry->row) &&
         (one_index ||
          read_index(stream, fields.text[1], "column", reader->columns, &entry->column)) &&
         field_real(stream, fields.text[fields.count - 1], &entry->value) &&
         keeps_to_one_triangle(reader, entry);
}

/* Arrays go down the columns; a symmetric one starts each column at the diagonal. */
static bool next_in_array(Reader *reader, Entry *entry) {
  Fields fields;
  *entry = (Entry){reader->row, reader->column, 0};
  if (++reader->row == reader->rows) {
    reader->column++;
    reader->row = reader->symmetric ? reader->column : 0;
  }
  return next_fields(reader, &fields) && fields_expect(&reader->stream, &fields, 1, "one value") &&
         field_real(&reader->stream, fields.text[0], &entry->value);
}

static bool next_in_bare_column(Reader *reader, Entry *entry) {
  Stream *stream = &reader->stream;
  Fields fields = {1, {reader->text.first_value}};
  const bool found = reader->taken == 0 || fields_next(stream, &fields);
  *entry = (Entry){reader->taken, 0, 0};
  if (!found && reader->taken < reader->rows)
    return stream_refuse(stream,
                         "the vector has %" PRId64 " entries, but the matrix has %" PRId64 " rows",
                         reader->taken, reader->rows);
  if (!found || !fields_expect(stream, &fields, 1, "one value") ||
      !field_real(stream, fields.text[0], &entry->value))
    return false;
  return reader->taken < reader->rows ||
         stream_refuse(stream, "the vector has more entries than the matrix's %" PRId64 " rows",
                       reader->rows);
}

static bool read_banner(Reader *reader, char *words) {
  Stream *stream = &reader->stream;
  Fields fields;
  fields_split(words, &fields);
  if (!fields_expect(stream, &fields, 5,
                     "a banner such as %%MatrixMarket matrix coordinate real symmetric"))
    return false;
  const char *object = fields.text[1], *format = fields.text[2], *field = fields.text[3],
             *symmetry = fields.text[4];

  reader->text.one_index = same_word(object, "vector");
  if (!reader->text.one_index && !same_word(object, "matrix"))
    return stream_refuse(stream, "unknown object '%.40s'; expected matrix or vector", object);
  if (reader->text.one_index && reader->request.content == CONTENT_MATRIX)
    return stream_refuse(stream, "a vector, where a matrix is expected");

  reader->dense = same_word(format, "array");
  if (!reader->dense && !same_word(format, "coordinate"))
    return stream_refuse(stream, "unknown format '%.40s'; expected coordinate or array", format);

  if (same_word(field, "pattern"))
    return stream_refuse(stream, "a pattern file has no values, only their positions");
  if (same_word(field, "complex"))
    return stream_refuse(stream, "the values are complex, and rpcg solves real systems only");
  if (!same_word(field, "real") && !same_word(field, "double") && !same_word(field, "integer") &&
      !same_word(field, "unsigned-integer"))
    return stream_refuse(stream, "unknown field '%.40s'; expected real or integer", field);

  if (same_word(symmetry, "skew-symmetric"))
    return stream_refuse(stream, "the matrix is skew-symmetric, not symmetric");
  reader->symmetric = same_word(symmetry, "symmetric") || same_word(symmetry, "hermitian");
  if (!reader->symmetric && !same_word(symmetry, "general"))
    return stream_refuse(stream, "unknown symmetry '%.40s'; expected general or symmetric",
                         symmetry);
  return true;
}

static bool read_size_line(Reader *reader) {
  static const char *const meanings[2][2] = {
      {"a size line of rows, columns and entries", "a size line of rows and columns"},
      {"a size line of length and entries", "a size line with the length"}};
  Stream *stream = &reader->stream;
  const bool one_index = reader->text.one_index, dense = reader->dense;
  Fields fields;
  if (!fields_next(stream, &fields))
    return stream_refuse(stream, "the file is too short: it ends before its size line");
  reader->columns = 1;
  reader->next = dense ? next_in_array : next_coordinate;
  return fields_expect(stream, &fields, 3 - one_index - dense, meanings[one_index][dense]) &&
         field_integer(stream, fields.text[0], &reader->rows) &&
         (one_index || field_integer(stream, fields.text[1], &reader->columns)) &&
         (dense || field_integer(stream, fields.text[fields.count - 1], &reader->stored)) &&
         reader_accept_size(reader);
}

/* The Boeing formats have no signature, but their fourth line lists Fortran formats. */
static bool refuse_without_banner(Stream *stream) {
  enum { FORTRAN_FORMATS_LINE = 4 };
  const int64_t first = stream->line;
  const char *line = "";
  while (line && stream->line < FORTRAN_FORMATS_LINE) line = stream_line(stream);
  const bool boeing = line && line[strspn(line, " ")] == '(';
  stream->line = boeing ? 0 : first;
  if (boeing)
    return stream_refuse(stream, "the Harwell-Boeing or Rutherford-Boeing format, which rpcg does "
                                 "not read; take the Matrix Market download instead");
  return stream_refuse(stream, "no Matrix Market banner; the first line must be like "
                               "%%%%MatrixMarket matrix coordinate real symmetric");
}

/* The line from the word MatrixMarket on, if it is a banner. */
static char *banner_words(char *line) {
  static const char keyword[] = "MatrixMarket";
  char *words = line + strspn(line, "% \t");
  return strncasecmp(words, keyword, strlen(keyword)) == 0 ? words : NULL;
}

bool market_open(Reader *reader) {
  Stream *stream = &reader->stream;
  Fields fields = {0};
  while (!fields.count) {
    char *line = stream_line(stream);
    if (!line) return stream_refuse(stream, "the file holds no data");
    char *words = banner_words(line);
    if (words) return read_banner(reader, words) && read_size_line(reader);
    fields_split(line, &fields);
  }
  if (reader->request.content == CONTENT_MATRIX) return refuse_without_banner(stream);
  reader->rows = reader->request.length;
  reader->columns = 1;
  reader->text.first_value = fields.text[0];
  reader->next = next_in_bare_column;
  return fields_expect(stream, &fields, 1, "a Matrix Market banner, or one value a line");
}
