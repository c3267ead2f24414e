/* Numbers without a banner, as spreadsheets, NumPy and structural codes write them: a matrix as
   triplets of row, column and value, and vectors as columns or rows. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "problems/formats.h"

/* A comma separates only if the first field ends at it; else it is within a number. Quotes mark the
   cells of a CSV file, even of one column. */
static Separator find_separator(const char *line) {
  if (line[strcspn(line, ";%#")] == ';') return BY_SEMICOLON;
  line += strspn(line, " \t");
  if (*line == '"') return BY_COMMA;
  line += strcspn(line, " \t,");
  return line[strspn(line, " \t")] == ',' ? BY_COMMA : BY_SPACE;
}

/* A title, the columns' names or empty cells. A line that looks like numbers in any way is data,
   so that a mistake in the first value is refused and not passed over. */
static bool is_heading(const char *line) {
  line += strspn(line, " \t\",;");
  if (fields_at_end(line, BY_SPACE)) return true;
  const size_t word = strcspn(line, " \t\",;");
  const bool dash = word == 1 && *line == '-'; /* in a row of units */
  if ((!dash && strchr("0123456789+-.#", *line)) || strncmp(line, "−", strlen("−")) == 0 ||
      (word == 3 && (strncasecmp(line, "nan", 3) == 0 || strncasecmp(line, "inf", 3) == 0)))
    return false;
  int numbers = 0;
  for (line += word; *(line += strspn(line, " \t\",;")); line += strcspn(line, " \t\",;")) {
    if (!is_digit(line[strspn(line, "+-.")])) return true;
    numbers++;
  }
  return numbers < 2;
}

/* A heading that names the row, the column and the value says where each stands. */
static void read_names(Reader *reader, char *heading) {
  static const char *const names[3][5] = {{"row", "rows", "irow", "i"},
                                          {"col", "cols", "column", "jcol", "j"},
                                          {"value", "values", "val", "data", "v"}};
  int places[] = {-1, -1, -1};
  Fields fields;
  fields_split(heading, find_separator(heading), &fields);
  for (int i = 0; i < fields.count && i < FIELD_CAPACITY; i++)
    for (int part = 0; part < 3; part++)
      for (size_t k = 0; k < sizeof *names / sizeof **names && names[part][k]; k++)
        if (strcasecmp(fields.text[i], names[part][k]) == 0) places[part] = i;
  if (places[0] < 0 || places[1] < 0 || places[2] < 0) return;
  memcpy(reader->table.places, places, sizeof places);
  reader->table.width = fields.count;
}

static char *find_data(Reader *reader, char *line) {
  for (; line && is_heading(line); line = stream_line(&reader->stream)) {
    if (fields_at_end(line, BY_SPACE)) continue;
    reader->table.heading_line = reader->stream.line;
    read_names(reader, line);
  }
  if (line)
    reader->table.separator = find_separator(line);
  else
    stream_refuse(&reader->stream, "no Matrix Market banner, and no line of numbers");
  return line;
}

/* ---- Triplets ---- */

/* The indices stay as they are written. */
static bool parse_triplet(Reader *reader, const Fields *fields, Entry *entry) {
  Stream *stream = &reader->stream;
  const int *places = reader->table.places, width = reader->table.width;
  const bool has_all = width > 3 && fields->count <= width && fields->count > places[0] &&
                       fields->count > places[1] && fields->count > places[2];
  return (has_all ||
          fields_expect(stream, fields, width,
                        width > 3
                            ? "the columns that the heading names"
                            : "a row, a column and a value (there is no Matrix Market banner)")) &&
         field_integer(stream, fields->text[places[0]], &entry->row) &&
         field_integer(stream, fields->text[places[1]], &entry->column) &&
         field_real(stream, fields->text[places[2]], &entry->value) &&
         ((entry->row >= 0 && entry->column >= 0) || stream_refuse(stream, "a negative index"));
}

static bool read_triplet(Reader *reader, Entry *entry) {
  Stream *stream = &reader->stream;
  int64_t indices[2];
  Fields fields;
  const bool in_order =
      reader->table.width == 3 && reader->table.places[0] == 0 && reader->table.places[1] == 1;
  if (!in_order || !fields_next_plain(stream, reader->table.separator, 2, indices, &entry->value))
    return fields_next(stream, reader->table.separator, &fields) &&
           parse_triplet(reader, &fields, entry);
  entry->row = indices[0];
  entry->column = indices[1];
  return true;
}

static bool next_triplet(Reader *reader, Entry *entry) {
  const bool found = read_triplet(reader, entry);
  if (!found && reader->taken == reader->stored) return false;
  if (found) {
    entry->row -= reader->table.first_index;
    entry->column -= reader->table.first_index;
  }
  return (found && entry->row >= 0 && entry->row < reader->rows && entry->column >= 0 &&
          entry->column < reader->rows) ||
         stream_refuse(&reader->stream, "the file has changed while it was read");
}

/* What a first pass finds in the triplets after the first line of numbers. */
typedef struct {
  int64_t count, least, greatest; /* the last two of the indices */
  bool has_last_diagonal;         /* an entry has the greatest index twice */
} Survey;

static void survey_add(Survey *survey, Entry entry) {
  const int64_t low = entry.row < entry.column ? entry.row : entry.column,
                high = entry.row + entry.column - low;
  if (low < survey->least) survey->least = low;
  if (high > survey->greatest) survey->has_last_diagonal = false;
  if (high > survey->greatest) survey->greatest = high;
  if (low == survey->greatest) survey->has_last_diagonal = true;
  survey->count++;
}

/* "N N K" gives the sizes, and is no entry, if the others make a matrix of order N without it, or
   if they lack just one. */
static bool states_sizes(Entry first, const Survey *others) {
  return first.row == first.column && first.value == floor(first.value) &&
         first.value >= (double)first.row && first.row == others->greatest + (others->least == 0) &&
         (others->has_last_diagonal || first.value == (double)others->count + 1);
}

/* A solvable matrix has an entry in its first row, so the least index is the first. */
bool table_open_matrix(Reader *reader, char *line) {
  Stream *stream = &reader->stream;
  Survey survey = {.least = INT64_MAX};
  Entry first, entry;
  Fields fields;
  reader->table.width = 3;
  for (int i = 0; i < 3; i++) reader->table.places[i] = i;
  if (!(line = find_data(reader, line))) return false;
  const int64_t first_line = stream->line;
  fields_split(line, reader->table.separator, &fields);
  if (!parse_triplet(reader, &fields, &first)) return false;
  if (!stream_can_reopen(stream))
    return stream_refuse(stream, "triplets without a Matrix Market banner are read twice, so they "
                                 "cannot come through a pipe");
  while (read_triplet(reader, &entry)) survey_add(&survey, entry);
  if (stream_failed(stream)) return false;

  stream->line = first_line;
  const bool sizes = states_sizes(first, &survey);
  if (sizes && first.value != (double)survey.count)
    return stream_refuse(stream,
                         "this line may give the sizes, but %" PRId64 " entries follow; if it is "
                         "an entry, move it down, and if no entry is missing, delete it",
                         survey.count);
  if (!sizes) survey_add(&survey, first);
  reader->table.first_index = survey.least > 0;
  reader->rows = reader->columns = survey.greatest + 1 - reader->table.first_index;
  reader->stored = survey.count;
  reader->next = next_triplet;
  stream->line = 0;
  if (!sizes_accept(reader) || !stream_reopen(stream)) return false;
  while (stream->line < first_line - !sizes && stream_line(stream)) {
  }
  return !stream_failed(stream);
}

/* ---- Vectors ---- */

/* Counts by cutting a copy, since the line itself is cut as its values are read. */
static bool count_fields(Reader *reader, const char *line) {
  Fields fields;
  char *copy = strdup(line);
  if (!copy) return stream_refuse(&reader->stream, "out of memory");
  fields_split(copy, reader->table.separator, &fields);
  reader->columns = fields.count;
  free(copy);
  return true;
}

/* Tables that look like two or more vectors, but may well be fewer. */
static bool refuse_if_ambiguous(Reader *reader) {
  Stream *stream = &reader->stream;
  if (reader->columns == 1 || reader->row == 1) return true;
  stream->line = 0;
  if (reader->table.one_number && reader->columns == 2 && reader->table.separator == BY_COMMA)
    return stream_refuse(stream, "a line such as 1,5 may hold one number with a decimal comma, or "
                                 "two; write a decimal point, or a space between the two");
  if (reader->transposed && reader->row == reader->columns)
    return stream_refuse(stream, "the table is square, so its rows or its columns may be the "
                                 "vectors; write it as a Matrix Market array");
  if (reader->table.numbered && !reader->transposed)
    return stream_refuse(stream, "the first column counts the lines, so it may be an index or a "
                                 "vector; remove it, or write the table as a Matrix Market array");
  return true;
}

/* False at the end of the file, or on a failure. */
static bool next_line_of_values(Reader *reader) {
  Stream *stream = &reader->stream;
  const int64_t length = reader->request.length;
  char **rest = &reader->table.rest;
  while ((*rest = stream_line(stream)) && fields_at_end(*rest, reader->table.separator)) {
  }
  if (*rest) return true;
  if (!reader->transposed && reader->row < length) {
    char heading[64] = "";
    if (reader->table.heading_line)
      snprintf(heading, sizeof heading, "; line %" PRId64 " is no number, and counts as a heading",
               reader->table.heading_line);
    return stream_refuse(
        stream, "the vector has %" PRId64 " entries, but the matrix has %" PRId64 " rows%s",
        reader->row > 1 ? reader->row : reader->columns, length, heading);
  }
  refuse_if_ambiguous(reader);
  return false;
}

static bool next_in_table(Reader *reader, Entry *entry) {
  Stream *stream = &reader->stream;
  if (reader->taken > 0 && reader->column == 0 && !next_line_of_values(reader)) return false;
  const char *text = fields_take(&reader->table.rest, reader->table.separator);
  *entry = (Entry){reader->row, reader->column, 0};
  if (text && !field_real(stream, text, &entry->value)) return false;
  const bool last = ++reader->column == reader->columns;
  if (!text || (last && !fields_at_end(reader->table.rest, reader->table.separator)))
    return stream_refuse(stream, "expected %" PRId64 " value%s, as in the first line of numbers",
                         reader->columns, reader->columns == 1 ? "" : "s");
  if (!reader->transposed && entry->row == reader->request.length)
    return stream_refuse(stream, "the vector has more entries than the matrix's %" PRId64 " rows",
                         reader->request.length);

  reader->contents.vectors = reader->transposed ? entry->row + 1 : reader->columns;
  if (reader->contents.vectors > MOST_VECTORS)
    return stream_refuse(stream,
                         "neither one vector of %" PRId64 " entries, nor up to %d such vectors",
                         reader->request.length, MOST_VECTORS);
  if (reader->taken == 0) reader->table.first_value = entry->value;
  if (entry->column == 0 && (fabs(reader->table.first_value - 0.5) != 0.5 ||
                             entry->value != reader->table.first_value + (double)entry->row))
    reader->table.numbered = false;
  if (strchr(text, '.') || (entry->column > 0 && !is_digit(*text)))
    reader->table.one_number = false;
  if (last) reader->row++;
  if (last) reader->column = 0;
  return true;
}

bool table_open_vectors(Reader *reader, char *line) {
  if (!(line = find_data(reader, line))) return false;
  const char *comma = strchr(line, ',');
  reader->table.one_number = comma && is_digit(comma[1]);
  reader->table.numbered = true;
  reader->table.rest = line;
  reader->next = next_in_table;
  if (!count_fields(reader, line)) return false;
  reader->transposed = reader->columns == reader->request.length && reader->columns > 1;
  return true;
}
