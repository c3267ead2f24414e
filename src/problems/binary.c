/* PETSc's binary format, all big-endian:
     matrix  id, rows, columns, nonzeros, each row's length, column indices, values
     dense   id, rows, columns, -1, values by rows
     vector  id, length, values
   MatLoad() would allocate what the header claims, and take the indices on trust. */
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "problems/formats.h"

/* The ids of all objects that PETSc writes lie in this range. */
enum { FIRST_ID = 1211211, LAST_ID = 1211299, DENSE_NONZEROS = -1, MATRIX_HEADER_WORDS = 4 };

static uint64_t big_endian(const unsigned char *bytes, int size) {
  uint64_t word = 0;
  for (int i = 0; i < size; i++) word = word << 8 | bytes[i];
  return word;
}

static bool object_follows(Stream *stream, int index_size) {
  const unsigned char *bytes;
  if (stream_peek(stream, (size_t)index_size, &bytes) < (size_t)index_size) return false;
  const uint64_t id = big_endian(bytes, index_size);
  return id >= FIRST_ID && id <= LAST_ID;
}

bool binary_recognises(Stream *stream) {
  return object_follows(stream, sizeof(int32_t)) || object_follows(stream, sizeof(int64_t));
}

static bool skip(Stream *stream, int64_t count, int size) {
  return (count <= INT64_MAX / size && stream_skip(stream, (uint64_t)(count * size))) ||
         stream_refuse(stream, "the file is too short for the sizes in its PETSc binary header");
}

static bool read_word(Stream *stream, int size, uint64_t *word) {
  const unsigned char *bytes;
  *word = stream_peek(stream, (size_t)size, &bytes) == (size_t)size ? big_endian(bytes, size) : 0;
  return skip(stream, 1, size);
}

static bool read_index(const Reader *reader, Stream *stream, int64_t *index) {
  const int size = reader->binary.index_size;
  uint64_t word;
  if (!read_word(stream, size, &word)) return false;
  *index = size == sizeof(int32_t) ? (int32_t)word : (int64_t)word;
  return true;
}

/* The file does not say what its scalars are. Other ones than doubles end in the wrong place. */
static bool next_value(Reader *reader, double *value) {
  Stream *stream = &reader->stream;
  const unsigned char *bytes;
  uint64_t word;
  if (reader->taken == reader->stored) {
    if (stream_peek(stream, 1, &bytes) && !object_follows(stream, reader->binary.index_size))
      stream_refuse(stream, "the file is too long for real values in double precision; is it from "
                            "a complex or quadruple-precision PETSc?");
    return false;
  }
  if (!read_word(stream, sizeof word, &word)) return false;
  memcpy(value, &word, sizeof word);
  return isfinite(*value) || stream_refuse(stream, "value %" PRId64 " is %s", reader->taken + 1,
                                           isnan(*value) ? "NaN" : "infinity");
}

static bool next_dense(Reader *reader, Entry *entry) {
  entry->row = reader->taken / reader->columns;
  entry->column = reader->taken % reader->columns;
  return next_value(reader, &entry->value);
}

/* Goes on to the row of the next entry or, after the last entry, through the remaining rows. */
static bool find_row(Reader *reader) {
  int64_t *left = &reader->binary.left_in_row;
  while (*left == 0 && reader->row + 1 < reader->rows) {
    if (!read_index(reader, &reader->binary.row_lengths, left)) return false;
    reader->row++;
  }
  const int64_t remaining = reader->stored - reader->taken;
  if (*left < 0 || *left > remaining || (*left == 0 && remaining > 0))
    return stream_refuse(&reader->stream,
                         "the row lengths do not add up to the header's %" PRId64 " nonzeros",
                         reader->stored);
  return true;
}

static bool next_sparse(Reader *reader, Entry *entry) {
  if (!find_row(reader) || !next_value(reader, &entry->value) ||
      !read_index(reader, &reader->binary.column_indices, &entry->column))
    return false;
  entry->row = reader->row;
  reader->binary.left_in_row--;
  return (entry->column >= 0 && entry->column < reader->columns) ||
         stream_refuse(&reader->stream,
                       "column index %" PRId64 " in row %" PRId64 " is out of range 0 to %" PRId64,
                       entry->column, entry->row, reader->columns - 1);
}

/* Three streams go through the three arrays side by side, so that none has to be stored. */
static bool open_sparse(Reader *reader) {
  Stream *values = &reader->stream, *lengths = &reader->binary.row_lengths,
         *indices = &reader->binary.column_indices;
  const int size = reader->binary.index_size;
  struct stat status;
  if (stat(values->path, &status) != 0 || !S_ISREG(status.st_mode))
    return stream_refuse(values, "a sparse PETSc binary matrix cannot be read from a pipe");
  reader->row = -1;
  reader->next = next_sparse;
  return skip(values, reader->rows, size) && skip(values, reader->stored, size) &&
         stream_open(lengths, values->path, values->content, values->complaint) &&
         skip(lengths, MATRIX_HEADER_WORDS, size) &&
         stream_open(indices, values->path, values->content, values->complaint) &&
         skip(indices, MATRIX_HEADER_WORDS + reader->rows, size);
}

static bool read_header(Reader *reader, int64_t *id) {
  Stream *stream = &reader->stream;
  reader->columns = 1;
  reader->stored = DENSE_NONZEROS;
  if (!read_index(reader, stream, id)) return false;
  if (*id != BINARY_MATRIX_ID && *id != BINARY_VECTOR_ID)
    return stream_refuse(stream, "a PETSc binary object that is neither a matrix nor a vector");
  if (!read_index(reader, stream, &reader->rows)) return false;
  if (*id == BINARY_MATRIX_ID && !(read_index(reader, stream, &reader->columns) &&
                                   read_index(reader, stream, &reader->stored)))
    return false;
  reader->dense = reader->stored == DENSE_NONZEROS;
  if (reader->dense) reader->stored = 0;
  return true;
}

/* By PETSc's custom, a matrix's right-hand side follows it in the same file. */
static bool skip_to_vector(Reader *reader) {
  Stream *stream = &reader->stream;
  const int size = reader->binary.index_size;
  int64_t id;
  if (reader->rows < 0 || reader->stored < 0)
    return stream_refuse(stream, "the sizes must be positive");
  if (!skip(stream, reader->rows, size) ||
      !skip(stream, reader->stored, size + (int)sizeof(double)))
    return false;
  return (object_follows(stream, size) && read_header(reader, &id) && id == BINARY_VECTOR_ID) ||
         stream_refuse(stream, "a matrix with no vector after it, where a vector is expected");
}

bool binary_open(Reader *reader) {
  Stream *stream = &reader->stream;
  const bool narrow = object_follows(stream, sizeof(int32_t));
  const bool vector_wanted = reader->request.content == CONTENT_VECTOR;
  int64_t id;
  if (!narrow && reader->request.max_rows <= INT32_MAX)
    return stream_refuse(stream, "PETSc binary with 64-bit indices, but this PETSc has 32-bit "
                                 "indices; write the file as Matrix Market");
  reader->binary.index_size = narrow ? sizeof(int32_t) : sizeof(int64_t);
  if (!read_header(reader, &id)) return false;
  if (!vector_wanted && id == BINARY_VECTOR_ID)
    return stream_refuse(stream, "a vector, where a matrix is expected");
  if (vector_wanted && !reader->dense && !skip_to_vector(reader)) return false;
  reader->next = next_dense;
  return reader_accept_size(reader) && (reader->dense || open_sparse(reader));
}
