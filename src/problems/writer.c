#include "problems/writer.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <string.h>

#include "problems/collective.h"
#include "problems/formats.h"
#include "store/file.h"

static const struct {
  const char *ending;
  int filter;
} compressions[] = {{".gz", ARCHIVE_FILTER_GZIP},
                    {".bz2", ARCHIVE_FILTER_BZIP2},
                    {".xz", ARCHIVE_FILTER_XZ},
                    {".zst", ARCHIVE_FILTER_ZSTD},
                    {"", ARCHIVE_FILTER_NONE}};

typedef struct {
  OutputFile file;
  struct archive *archive;
  bool binary;
  int error; /* the first errno value; nothing is written after it */
} Writer;

static void note_outcome(Writer *writer, bool success) {
  if (success || writer->error) return;
  writer->error = archive_errno(writer->archive) > 0 ? archive_errno(writer->archive) : EIO;
}

static void put_bytes(Writer *writer, const void *bytes, int count) {
  if (writer->error) return;
  note_outcome(writer, archive_write_data(writer->archive, bytes, (size_t)count) == count);
}

static void put_big_endian(Writer *writer, uint64_t word, int size) {
  unsigned char bytes[sizeof word];
  for (int i = 0; i < size; i++) bytes[i] = (unsigned char)(word >> 8 * (size - 1 - i));
  put_bytes(writer, bytes, size);
}

static void put_header(Writer *writer, PetscInt length) {
  if (writer->binary) {
    put_big_endian(writer, BINARY_VECTOR_ID, sizeof length);
    put_big_endian(writer, (uint64_t)length, sizeof length);
    return;
  }
  char text[80];
  put_bytes(writer, text,
            snprintf(text, sizeof text,
                     "%%%%MatrixMarket matrix array real general\n%" PetscInt_FMT " 1\n", length));
}

static void put_values(Writer *writer, PetscInt count, const PetscScalar values[]) {
  for (PetscInt i = 0; i < count; i++) {
    char text[32];
    uint64_t word;
    memcpy(&word, &values[i], sizeof word);
    if (writer->binary)
      put_big_endian(writer, word, sizeof word);
    else
      put_bytes(writer, text, snprintf(text, sizeof text, "%.16e\n", values[i]));
  }
}

static void writer_open(Writer *writer, const char *path) {
  size_t kind = 0;
  while (!text_ends_with(path, compressions[kind].ending)) kind++;
  char stem[PETSC_MAX_PATH_LEN];
  snprintf(stem, sizeof stem, "%.*s", (int)(strlen(path) - strlen(compressions[kind].ending)),
           path);
  writer->binary = text_ends_with(stem, ".petsc") || text_ends_with(stem, ".bin") ||
                   text_ends_with(stem, ".dat");
  writer->error = output_open(&writer->file, path);
  if (writer->error) return;

  struct archive *archive = writer->archive = archive_write_new();
  struct archive_entry *entry = archive_entry_new();
  archive_entry_set_filetype(entry, AE_IFREG);
  note_outcome(writer, archive_write_add_filter(archive, compressions[kind].filter) == ARCHIVE_OK &&
                           archive_write_set_format_raw(archive) == ARCHIVE_OK &&
                           archive_write_set_bytes_in_last_block(archive, 1) == ARCHIVE_OK &&
                           archive_write_open_FILE(archive, writer->file.stream) == ARCHIVE_OK &&
                           archive_write_header(archive, entry) == ARCHIVE_OK);
  archive_entry_free(entry);
}

static void writer_close(Writer *writer) {
  if (!writer->archive) return;
  note_outcome(writer, archive_write_close(writer->archive) == ARCHIVE_OK);
  archive_write_free(writer->archive);
  if (writer->error)
    output_discard(&writer->file);
  else
    writer->error = output_commit(&writer->file);
}

static PetscErrorCode put_other_parts(Writer *writer, MPI_Comm comm, PetscLayout layout, int tag) {
  int ranks;
  PetscFunctionBeginUser;
  PetscCallMPI(MPI_Comm_size(comm, &ranks));
  for (int rank = 1; rank < ranks; rank++) {
    const int count = (int)(layout->range[rank + 1] - layout->range[rank]);
    PetscScalar *part;
    PetscCall(PetscMalloc1(count, &part));
    PetscCallMPI(MPI_Recv(part, count, MPIU_SCALAR, rank, tag, comm, MPI_STATUS_IGNORE));
    put_values(writer, count, part);
    PetscCall(PetscFree(part));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode writer_save_vector(Vec vector, const char *path) {
  const MPI_Comm comm = PetscObjectComm((PetscObject)vector);
  Writer writer = {0};
  const PetscScalar *values;
  PetscLayout layout;
  int tag;
  PetscFunctionBeginUser;
  PetscCall(VecGetLayout(vector, &layout));
  PetscCall(PetscObjectGetNewTag((PetscObject)vector, &tag));
  PetscCall(VecGetArrayRead(vector, &values));
  if (collective_is_root(comm)) {
    writer_open(&writer, path);
    put_header(&writer, layout->N);
    put_values(&writer, layout->n, values);
    const PetscErrorCode code = put_other_parts(&writer, comm, layout, tag);
    if (code) writer.error = EIO;
    writer_close(&writer);
    PetscCall(code);
  } else {
    PetscCallMPI(MPI_Send(values, (int)layout->n, MPIU_SCALAR, 0, tag, comm));
  }
  PetscCall(VecRestoreArrayRead(vector, &values));
  PetscCall(collective_check_written(comm, path, writer.error));
  PetscFunctionReturn(PETSC_SUCCESS);
}
