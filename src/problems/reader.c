#include "problems/reader.h"

#include <inttypes.h>
#include <string.h>

#include "problems/formats.h"

/* Files that people bring by mistake, known by their first bytes. */
static const struct {
  const char *signature, *cause;
} foreign_formats[] = {
    {"\xFF\xFE", "the text is UTF-16; save it as UTF-8 or ASCII"},
    {"\xFE\xFF", "the text is UTF-16; save it as UTF-8 or ASCII"},
    {"MATLAB ", "a MATLAB file, which rpcg does not read; take the Matrix Market download instead"},
    {"\x89HDF", "an HDF5 file, which rpcg does not read; convert it to Matrix Market"},
    {"\x93NUMPY", "a NumPy file, which rpcg does not read; write it with scipy.io.mmwrite"},
    {"<", "a web page or XML, not Matrix Market; did the download fail?"},
    {"version https://git-lfs", "a Git LFS pointer, not the data; run git lfs pull"},
};

static bool starts_with(Stream *stream, const char *signature) {
  const unsigned char *bytes;
  const size_t length = strlen(signature);
  return stream_peek(stream, length, &bytes) == length && memcmp(bytes, signature, length) == 0;
}

bool reader_open(Reader *reader, const char *path, ReaderRequest request) {
  static const char byte_order_mark[] = "\xEF\xBB\xBF";
  *reader = (Reader){.request = request};
  Stream *stream = &reader->stream;
  if (!stream_open(stream, path, request.content, &reader->complaint)) return false;
  if (binary_recognises(stream)) return binary_open(reader);
  for (size_t i = 0; i < sizeof foreign_formats / sizeof *foreign_formats; i++)
    if (starts_with(stream, foreign_formats[i].signature))
      return stream_refuse(stream, "%s", foreign_formats[i].cause);
  if (starts_with(stream, byte_order_mark)) stream_skip(stream, strlen(byte_order_mark));
  return market_open(reader);
}

static bool accept_vector_size(Reader *reader) {
  const int64_t rows = reader->rows, columns = reader->columns;
  if (rows != 1 && columns != 1)
    return stream_refuse(&reader->stream,
                         "a matrix of %" PRId64 " x %" PRId64 ", where one vector is expected",
                         rows, columns);
  if (rows * columns != reader->request.length)
    return stream_refuse(&reader->stream,
                         "the vector has %" PRId64 " entries, but the matrix has %" PRId64 " rows",
                         rows * columns, reader->request.length);
  if (reader->symmetric && rows != columns)
    return stream_refuse(&reader->stream,
                         "a vector cannot be symmetric; its banner needs 'general'");
  if (reader->dense) reader->stored = rows * columns;
  return true;
}

static bool accept_matrix_size(Reader *reader) {
  Stream *stream = &reader->stream;
  const int64_t rows = reader->rows;
  if (rows != reader->columns)
    return stream_refuse(stream, "the matrix is not square: %" PRId64 " x %" PRId64, rows,
                         reader->columns);
  if (rows > reader->request.max_rows)
    return stream_refuse(stream, "%" PRId64 " rows are beyond the limit of %" PRId64, rows,
                         reader->request.max_rows);
  if (reader->dense && rows > INT32_MAX)
    reader->stored = INT64_MAX;
  else if (reader->dense)
    reader->stored = reader->symmetric ? rows * (rows + 1) / 2 : rows * rows;
  if (reader->stored > reader->request.max_entries)
    return stream_refuse(
        stream, "%" PRId64 " entries are beyond the limit of %" PRId64 " on this many ranks",
        reader->stored, reader->request.max_entries);
  /* So whatever is allocated by the row, once all entries are read, is bounded by real data. */
  if (reader->stored < rows)
    return stream_refuse(stream,
                         "%" PRId64 " rows but only %" PRId64
                         " entries: there is a zero on the diagonal, so the matrix is not SPD",
                         rows, reader->stored);
  return true;
}

bool reader_accept_size(Reader *reader) {
  if (reader->rows < 1 || reader->columns < 1 || reader->stored < 0)
    return stream_refuse(&reader->stream, "the sizes must be positive");
  return reader->request.content == CONTENT_VECTOR ? accept_vector_size(reader)
                                                   : accept_matrix_size(reader);
}

bool reader_next(Reader *reader, Entry *entry) {
  const bool vector = reader->request.content == CONTENT_VECTOR;
  do {
    if (stream_failed(&reader->stream) || !reader->next) return false;
    if (!reader->next(reader, entry)) {
      reader->next = NULL;
      stream_finish(&reader->stream);
      return false;
    }
    reader->taken++;
  } while (reader->dense && !vector && entry->value == 0);
  /* A row vector's index is its column. */
  if (vector) *entry = (Entry){entry->row + entry->column, 0, entry->value};
  return true;
}

void reader_close(Reader *reader) {
  stream_close(&reader->stream);
  stream_close(&reader->binary.row_lengths);
  stream_close(&reader->binary.column_indices);
}
