#include "store/restart.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "store/file.h"

#define MAGIC "rpcg-rst"
enum { VERSION = 1 };

/* Sums in another order move a fingerprint by a few units of rounding; this leaves room for an
   assembly that cancels some digits too. */
#define SAME 1e-11
/* A b that was computed as a product with A has rounding errors of A's size, not of its own. They
   are allowed for, up to a limit relative to b. */
#define PRODUCT_ROUNDING 1e-14
#define MOST_RHS_ROUNDING 1e-4

/* Eight-byte words in the machine's order. Every version starts with the first two and, since they
   are covered by `own_digest`, keeps that in its place. */
typedef struct {
  char magic[8];
  uint64_t version;
  StateHeader header;
  uint64_t vectors_digest, own_digest;
} Preamble;

_Static_assert(sizeof(Preamble) == 288, "version 1 has a preamble of 36 words");

const char *restart_explain(int error) {
  switch (error) {
  case RESTART_FOREIGN:
    return "it is not a restart file";
  case RESTART_NEWER:
    return "its format version is newer than this rpcg";
  case RESTART_DAMAGED:
    return "it is damaged: a digest does not match";
  case RESTART_TRUNCATED:
    return "it is damaged: its length is wrong";
  case RESTART_OTHER_MATRIX:
    return "it belongs to another system: the matrix differs";
  case RESTART_OTHER_RHS:
    return "it belongs to another system: the right-hand side differs";
  default:
    return strerror(error);
  }
}

static uint64_t digest_preamble(const Preamble *preamble) {
  return XXH3_64bits(preamble, offsetof(Preamble, own_digest));
}

uint64_t restart_digest(RowRange share, const double *values) {
  uint64_t sum = 0;
  for (int64_t vector = 0; vector < share.vectors; vector++)
    for (int64_t row = share.first; row < share.first + share.count; row++)
      sum += XXH3_64bits_withSeed(values++, sizeof *values, (uint64_t)(vector * share.rows + row));
  return sum;
}

static off_t offset_of(int64_t entry) {
  return (off_t)sizeof(Preamble) + (off_t)sizeof(double) * entry;
}

/* Only a read changes `data`. */
static int transfer(int file, bool writing, const void *data, size_t bytes, off_t offset) {
  for (size_t done = 0; done < bytes;) {
    char *at = (char *)data + done;
    const ssize_t count = writing ? pwrite(file, at, bytes - done, offset + (off_t)done)
                                  : pread(file, at, bytes - done, offset + (off_t)done);
    if (count == 0) return RESTART_TRUNCATED;
    if (count < 0 && errno != EINTR) return errno;
    if (count > 0) done += (size_t)count;
  }
  return 0;
}

static int finish(int file, bool writing, int error) {
  if (writing && !error && fsync(file) != 0) error = errno;
  if (close(file) != 0 && !error) error = errno;
  return error;
}

static int transfer_share(const char *path, bool writing, RowRange share, const double *values) {
  const int file = open(path, writing ? O_WRONLY : O_RDONLY);
  int error = 0;
  if (file < 0) return errno;
  for (int64_t vector = 0; vector < share.vectors && !error; vector++)
    error =
        transfer(file, writing, values + vector * share.count, (size_t)share.count * sizeof *values,
                 offset_of(vector * share.rows + share.first));
  return finish(file, writing, error);
}

/* The draft's name is fixed, so that jobs killed while writing leave one at most. It stands beside
   what a symbolic link points to, which is what gets replaced. */
typedef struct {
  char final[PATH_MAX], draft[PATH_MAX + sizeof ".part"];
} Names;

static Names names_of(const char *path) {
  Names names;
  output_follow_links(path, names.final);
  snprintf(names.draft, sizeof names.draft, "%s.part", names.final);
  return names;
}

int restart_create(const char *path) {
  const Names names = names_of(path);
  struct stat old;
  (void)unlink(names.draft);
  const int file = open(names.draft, O_WRONLY | O_CREAT | O_EXCL, 0666);
  if (file < 0) return errno;
  if (stat(path, &old) == 0) (void)fchmod(file, (old.st_mode & 0777) | S_IWUSR);
  return finish(file, false, 0);
}

int restart_write_share(const char *path, RowRange share, const double *values) {
  const Names names = names_of(path);
  return transfer_share(names.draft, true, share, values);
}

int restart_commit(const char *path, const StateHeader *header, uint64_t digest) {
  const Names names = names_of(path);
  Preamble preamble = {.version = VERSION, .header = *header, .vectors_digest = digest};
  memcpy(preamble.magic, MAGIC, sizeof preamble.magic);
  preamble.own_digest = digest_preamble(&preamble);

  const int file = open(names.draft, O_WRONLY);
  if (file < 0) return errno;
  const int error = finish(file, true, transfer(file, true, &preamble, sizeof preamble, 0));
  if (error) return error;
  return rename(names.draft, names.final) == 0 ? 0 : errno;
}

void restart_discard(const char *path) {
  const Names names = names_of(path);
  (void)unlink(names.draft);
}

int restart_read_header(const char *path, int64_t vectors, StateHeader *header, uint64_t *digest) {
  Preamble preamble = {0};
  struct stat status;

  if (stat(path, &status) != 0) return errno;
  if (!S_ISREG(status.st_mode)) return S_ISDIR(status.st_mode) ? EISDIR : RESTART_FOREIGN;
  if (status.st_size == 0) return ENOENT; /* as mktemp leaves it */
  const int file = open(path, O_RDONLY);
  if (file < 0) return errno;
  const int error = finish(file, false, transfer(file, false, &preamble, sizeof preamble, 0));
  if (error > 0) return error;
  if (memcmp(preamble.magic, MAGIC, sizeof preamble.magic) != 0) return RESTART_FOREIGN;
  if (error) return error;
  if (preamble.own_digest != digest_preamble(&preamble)) return RESTART_DAMAGED;
  if (preamble.version != VERSION) return RESTART_NEWER;
  if (preamble.header.rows < 0 || preamble.header.rows > status.st_size ||
      status.st_size != offset_of(vectors * preamble.header.rows))
    return RESTART_TRUNCATED;
  *header = preamble.header;
  *digest = preamble.vectors_digest;
  return 0;
}

int restart_read_share(const char *path, RowRange share, double *values) {
  return transfer_share(path, false, share, values);
}

int restart_check_writable(const char *path) {
  StateHeader header;
  uint64_t digest;
  int error = restart_read_header(path, 0, &header, &digest);
  if (error == RESTART_FOREIGN || (error > 0 && error != ENOENT)) return error;
  if (error != ENOENT && access(path, W_OK) != 0) return errno;
  error = restart_create(path);
  restart_discard(path);
  return error;
}

static bool near(double a, double b, double tolerance) {
  return fabs(a - b) <= tolerance;
}

int restart_check_system(const StateHeader *header, int64_t rows, Fingerprint system) {
  const Fingerprint *saved = &header->system;
  const double of_matrix = SAME * system.product_norm;
  const double of_rhs = SAME * system.rhs_norm + fmin(PRODUCT_ROUNDING * system.product_norm,
                                                      MOST_RHS_ROUNDING * system.rhs_norm);
  if (header->rows != rows || !near(saved->product, system.product, of_matrix) ||
      !near(saved->product_norm, system.product_norm, of_matrix))
    return RESTART_OTHER_MATRIX;
  if (!near(saved->rhs, system.rhs, of_rhs) || !near(saved->rhs_norm, system.rhs_norm, of_rhs))
    return RESTART_OTHER_RHS;
  return 0;
}
