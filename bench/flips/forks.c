#include "forks.h"

#include <execinfo.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "strike.h"

enum { REAL_TIME_FACTOR = 20, MOST_SEGMENTS = 8 * MOST_RANKS, SIGNAL_OF_HANG = SIGXCPU };

static struct {
  pthread_barrier_t barrier;
  pid_t children[MOST_RANKS];
  Ending endings[MOST_RANKS];
  atomic_int first_failure; /* a rank, or −1 */
  max_align_t board[];
} * common;

/* MPI's shared memory, and rank 0's copy of it. */
static Span segments[MOST_SEGMENTS];
static int segment_count;
static char *saved;

static int rank, ranks;
static bool in_child;

/* A child has lost the thread through which MPI_Abort() would end the job. */
__attribute__((visibility("default"))) int MPI_Abort(MPI_Comm comm, int errorcode) {
  if (in_child) abort();
  return PMPI_Abort(comm, errorcode);
}

// NOLINTNEXTLINE(readability-non-const-parameter): MPI gives the type
static void on_mpi_error(MPI_Comm *comm, int *code, ...) {
  MPI_Abort(*comm, *code);
}

static void on_crash(int signal) {
  Ending *ending = in_child ? &common->endings[rank] : NULL;
  if (ending && !ending->signal) {
    ending->signal = signal;
    ending->calls.count = backtrace(ending->calls.frames, MOST_FRAMES);
  }
  raise(signal);
}

PetscErrorCode forks_catch_crashes(void) {
  static const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGNAL_OF_HANG};
  const struct sigaction action = {.sa_handler = on_crash,
                                   .sa_flags = SA_ONSTACK | SA_RESETHAND | SA_NODEFER};
  MPI_Errhandler handler;
  PetscFunctionBeginUser;
  PetscCall(PetscPopSignalHandler());
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(signals); i++)
    sigaction(signals[i], &action, NULL);
  PetscCallMPI(MPI_Comm_create_errhandler(on_mpi_error, &handler));
  PetscCallMPI(MPI_Comm_set_errhandler(PETSC_COMM_WORLD, handler));
  PetscCallMPI(MPI_Comm_set_errhandler(PETSC_COMM_SELF, handler));
  PetscCallMPI(MPI_Errhandler_free(&handler));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode map_common(size_t bytes) {
  char name[32];
  PetscFunctionBeginUser;
  snprintf(name, sizeof name, "/rpcg-flips-%ld", (long)getpid());
  PetscCallMPI(MPI_Bcast(name, sizeof name, MPI_CHAR, 0, PETSC_COMM_WORLD));
  const int file = shm_open(name, O_RDWR | O_CREAT, S_IRUSR | S_IWUSR);
  PetscCallMPI(MPI_Barrier(PETSC_COMM_WORLD));
  shm_unlink(name);
  PetscCheck(file >= 0 && posix_fallocate(file, 0, (off_t)bytes) == 0, PETSC_COMM_SELF,
             PETSC_ERR_MEM, "Cannot get %zu bytes of shared memory", bytes);
  common = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  PetscCheck(common != MAP_FAILED, PETSC_COMM_SELF, PETSC_ERR_MEM, "Cannot map shared memory");
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Rank 0 maps the segments of all its peers. */
static PetscErrorCode save_segments(void) {
  const Mapping *mappings;
  const size_t count = pages_writable_mappings(&mappings);
  size_t bytes = 1;
  PetscFunctionBeginUser;
  for (size_t i = 0; i < count; i++) {
    if (!mappings[i].shared || mappings[i].span.start == (char *)common) continue;
    PetscCheck(segment_count < MOST_SEGMENTS, PETSC_COMM_SELF, PETSC_ERR_SUP, "Too many segments");
    segments[segment_count++] = mappings[i].span;
    bytes += mappings[i].span.bytes;
  }
  char *copy = saved = pages_set_aside(bytes, MAP_SHARED);
  for (int i = 0; i < segment_count; copy += segments[i++].bytes)
    memcpy(copy, segments[i].start, segments[i].bytes);
  PetscFunctionReturn(PETSC_SUCCESS);
}

static void restore_segments(void) {
  const char *copy = saved;
  for (int i = 0; i < segment_count; copy += segments[i++].bytes)
    if (memcmp(segments[i].start, copy, segments[i].bytes) != 0)
      memcpy(segments[i].start, copy, segments[i].bytes);
}

PetscErrorCode forks_prepare(size_t board_bytes, void *board) {
  pthread_barrierattr_t between_processes;
  MPI_Comm node;
  int ranks_here;
  PetscFunctionBeginUser;
  PetscCallMPI(MPI_Comm_rank(PETSC_COMM_WORLD, &rank));
  PetscCallMPI(MPI_Comm_size(PETSC_COMM_WORLD, &ranks));
  PetscCallMPI(
      MPI_Comm_split_type(PETSC_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node));
  PetscCallMPI(MPI_Comm_size(node, &ranks_here));
  PetscCallMPI(MPI_Comm_free(&node));
  PetscCheck(ranks == ranks_here && ranks <= MOST_RANKS, PETSC_COMM_WORLD, PETSC_ERR_USER_INPUT,
             "Real flips take at most %d ranks, all on one node", MOST_RANKS);
  PetscCall(map_common(sizeof *common + board_bytes));
  *(void **)board = common->board;
  pthread_barrierattr_init(&between_processes);
  pthread_barrierattr_setpshared(&between_processes, PTHREAD_PROCESS_SHARED);
  if (rank == 0) pthread_barrier_init(&common->barrier, &between_processes, (unsigned)ranks);
  PetscCallMPI(MPI_Barrier(PETSC_COMM_WORLD));
  forks_wait();
  if (rank == 0 && ranks > 1) PetscCall(save_segments());
  malloc_trim(0); /* freed memory would only draw harmless flips */
  PetscFunctionReturn(PETSC_SUCCESS);
}

void forks_wait(void) {
  pthread_barrier_wait(&common->barrier);
}

static void become_child(double patience, bool watched) {
  in_child = true;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  timer_start(timer_for_signal(CLOCK_PROCESS_CPUTIME_ID, SIGNAL_OF_HANG), patience);
  if (watched) return;
  timer_start(timer_for_signal(CLOCK_MONOTONIC, SIGNAL_OF_HANG), REAL_TIME_FACTOR * patience);
  /* The handler can hang too, since its backtrace() waits for a lock of the loader. */
  timer_start(timer_for_signal(CLOCK_MONOTONIC, SIGKILL), (REAL_TIME_FACTOR + 1) * patience);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  const int nowhere = open("/dev/null", O_WRONLY);
  dup2(nowhere, STDOUT_FILENO);
  dup2(nowhere, STDERR_FILENO);
}

/* The child is left unreaped, so that its id stays its own while other ranks may signal it. */
static void await_child(void) {
  Ending *ending = &common->endings[rank];
  siginfo_t end = {0};
  int none = -1;
  if (waitid(P_PID, (id_t)common->children[rank], &end, WEXITED | WNOWAIT) != 0) abort();
  if (end.si_code == CLD_EXITED) ending->status = end.si_status;
  if (end.si_code != CLD_EXITED && !ending->signal) ending->signal = end.si_status;
  if (ending->kind == ENDING_RETURNED) return;
  if (ending->signal == SIGNAL_OF_HANG) ending->kind = ENDING_HUNG;
  if (!atomic_compare_exchange_strong(&common->first_failure, &none, rank)) return;
  for (int other = 0; other < ranks; other++) kill(common->children[other], SIGKILL);
}

Ending forks_run(PetscErrorCode (*task)(void *context), void *context, double patience,
                 bool watched) {
  common->endings[rank] = (Ending){.kind = ENDING_CRASHED};
  common->first_failure = -1;
  fflush(stdout);
  forks_wait();
  const pid_t child = fork();
  if (child < 0) abort();
  if (child == 0) {
    become_child(patience, watched);
    const PetscErrorCode error = task(context);
    if (watched) fflush(stdout);
    if (!error) common->endings[rank].kind = ENDING_RETURNED;
    _exit((int)error);
  }
  common->children[rank] = child;
  forks_wait();
  await_child();
  forks_wait();
  waitpid(child, NULL, 0);
  restore_segments();
  const Ending ending = common->endings[PetscMax(common->first_failure, 0)];
  forks_wait();
  return ending;
}
