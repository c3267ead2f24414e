#include "problems/distribute.h"

#include "problems/collective.h"
#include "problems/reader.h"
#include "problems/triplets.h"

/* A megabyte of triplets: large enough to hide the latency of a round, and still in cache. */
enum { BATCH_SIZE = 65536 };

/* Rank 0's means of dealing. */
typedef struct {
  Reader reader;
  Triplet *batch, *by_owner;
  int *owners, *bytes, *offsets;
  bool more;
} Dealer;

static int owner_of(PetscLayout layout, int ranks, PetscInt row) {
  int low = 0, high = ranks;
  while (high - low > 1) {
    const int middle = (low + high) / 2;
    if (row < layout->range[middle])
      high = middle;
    else
      low = middle;
  }
  return low;
}

/* Reads a batch, mirror images included, and orders it by owner. */
static void prepare_batch(Dealer *dealer, PetscLayout layout, int ranks) {
  Entry entry;
  int count = 0;
  while (count + 2 <= BATCH_SIZE && (dealer->more = reader_next(&dealer->reader, &entry))) {
    const PetscInt row = (PetscInt)entry.row, column = (PetscInt)entry.column;
    dealer->batch[count++] = (Triplet){row, column, entry.value};
    if (dealer->reader.symmetric && row != column)
      dealer->batch[count++] = (Triplet){column, row, entry.value};
  }
  for (int rank = 0; rank < ranks; rank++) dealer->bytes[rank] = 0;
  for (int i = 0; i < count; i++) {
    dealer->owners[i] = owner_of(layout, ranks, dealer->batch[i].row);
    dealer->bytes[dealer->owners[i]] += (int)sizeof(Triplet);
  }
  for (int rank = 0, end = 0; rank < ranks; rank++)
    dealer->offsets[rank] = end += dealer->bytes[rank];
  for (int i = count - 1; i >= 0; i--) {
    const int offset = dealer->offsets[dealer->owners[i]] -= (int)sizeof(Triplet);
    dealer->by_owner[offset / (int)sizeof(Triplet)] = dealer->batch[i];
  }
}

/* Ends early if the file is refused or a rank is full; either leaves a complaint in the reader. */
static PetscErrorCode deal(Dealer *dealer, const char *path, PetscLayout layout, Triplets *own) {
  const MPI_Comm comm = layout->comm;
  const PetscBool root = collective_is_root(comm);
  Complaint *complaint = &dealer->reader.complaint;
  int ranks;
  PetscFunctionBeginUser;
  PetscCallMPI(MPI_Comm_size(comm, &ranks));
  if (root)
    PetscCall(PetscMalloc5(BATCH_SIZE, &dealer->batch, BATCH_SIZE, &dealer->by_owner, BATCH_SIZE,
                           &dealer->owners, ranks, &dealer->bytes, ranks, &dealer->offsets));
  for (;;) {
    int bytes;
    if (root) prepare_batch(dealer, layout, ranks);
    PetscCallMPI(MPI_Scatter(dealer->bytes, 1, MPI_INT, &bytes, 1, MPI_INT, 0, comm));
    const size_t count = (size_t)bytes / sizeof(Triplet);
    const char *shortage = triplets_reserve(own, count);
    if (shortage) complaint_set(complaint, path, "%s", shortage);
    int any[] = {complaint->text[0] != '\0', dealer->more};
    PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, any, 2, MPI_INT, MPI_LOR, comm));
    if (any[0]) break;
    PetscCallMPI(MPI_Scatterv(dealer->by_owner, dealer->bytes, dealer->offsets, MPI_BYTE,
                              own->items + own->count, bytes, MPI_BYTE, 0, comm));
    own->count += count;
    if (!any[1]) break;
  }
  if (root)
    PetscCall(PetscFree5(dealer->batch, dealer->by_owner, dealer->owners, dealer->bytes,
                         dealer->offsets));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static void open_on_root(MPI_Comm comm, Dealer *dealer, const char *path, Content content,
                         PetscInt length) {
  int ranks = 1;
  MPI_Comm_size(comm, &ranks);
  const int64_t entries = sizeof(PetscInt) == 4 ? (int64_t)INT32_MAX * ranks : INT64_MAX / 2;
  const ReaderRequest request = {content, length, PETSC_MAX_INT, entries};
  if (collective_is_root(comm)) reader_open(&dealer->reader, path, request);
}

/* Closes the file and, if any rank has a complaint, fails on all. */
static PetscErrorCode close_or_refuse(MPI_Comm comm, Dealer *dealer, Triplets *own) {
  reader_close(&dealer->reader);
  const PetscErrorCode code = collective_refuse(comm, dealer->reader.complaint.text);
  if (code) triplets_free(own);
  return code;
}

PetscErrorCode distribute_matrix(MPI_Comm comm, const char *path, Mat *matrix) {
  Dealer dealer = {0};
  Triplets own = {0};
  PetscLayout layout = NULL;
  PetscFunctionBeginUser;
  open_on_root(comm, &dealer, path, CONTENT_MATRIX, 0);
  PetscInt header[] = {dealer.reader.complaint.text[0] ? 0 : (PetscInt)dealer.reader.rows,
                       dealer.reader.symmetric};
  PetscCallMPI(MPI_Bcast(header, 2, MPIU_INT, 0, comm));
  const PetscInt rows = header[0], symmetric = header[1];
  PetscCall(PetscLayoutCreateFromSizes(comm, PETSC_DECIDE, rows, 1, &layout));
  if (rows) PetscCall(deal(&dealer, path, layout, &own));
  const PetscInt first = layout->rstart, local = layout->n;
  PetscCall(PetscLayoutDestroy(&layout));
  PetscCall(close_or_refuse(comm, &dealer, &own));
  PetscCall(triplets_to_matrix(&own, comm, path, first, local, matrix));
  if (symmetric) PetscCall(MatSetOption(*matrix, MAT_SYMMETRIC, PETSC_TRUE));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode distribute_vector(const char *path, Vec vector) {
  const MPI_Comm comm = PetscObjectComm((PetscObject)vector);
  Dealer dealer = {0};
  Triplets own = {0};
  PetscLayout layout;
  PetscFunctionBeginUser;
  PetscCall(VecGetLayout(vector, &layout));
  open_on_root(comm, &dealer, path, CONTENT_VECTOR, layout->N);
  PetscCall(deal(&dealer, path, layout, &own));
  PetscCall(close_or_refuse(comm, &dealer, &own));
  PetscCall(triplets_to_vector(&own, path, vector));
  PetscFunctionReturn(PETSC_SUCCESS);
}
