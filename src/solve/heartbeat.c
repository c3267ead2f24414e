#define _GNU_SOURCE /* RTLD_DEFAULT */
#include "solve/heartbeat.h"

#include <dlfcn.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <xxhash.h>

#include "solve/stall.h"
#include "store/launcher.h"

#define VARIABLE "RPCG_SILENCE_SECONDS"
/* As long as a recovery may take: far more than a loaded host keeps a woken thread waiting. */
#define DEFAULT_SECONDS 60.0
#define MOST_SECONDS 1e6
/* Silence is counted in unanswered calls and not by the clock, so a job that is suspended whole
   misses one call at most. */
enum { CALLS = 5 };
/* A caller's operator may pause for a reason of its own, so a stall first gets a warning. It ends
   the job when it has lasted this many times as long. */
enum { STALL_PATIENCE = 5 };
enum { SILENT_STATUS = 3, ABORT_SECONDS = 3 };

static struct {
  pid_t process; /* 0 until it is started; a forked child has another */
  double seconds;
  int rank, ranks;
  bool whole;                  /* it has all ranks of the job, so no other can hold a solve up */
  Endpoint *_Atomic endpoints; /* by rank; NULL if there is no ring */
} ring;

static double now(void) {
  struct timespec time = {0};
  (void)clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void sleep_until(double moment) {
  const struct timespec time = {(time_t)moment, (long)(1e9 * (moment - floor(moment)))};
  (void)clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

/* The next rank that is not known to be gone. */
typedef struct {
  int rank;
  bool located;
  struct sockaddr_in address;
  News news;
  const char *reached_host; /* the last other host that has taken or refused a connection */
} Successor;

static bool is_here(const Endpoint *endpoint) {
  return strcmp(endpoint->host, ring.endpoints[ring.rank].host) == 0;
}

/* Moves on past those that are gone. The successor of the last rank alive is itself. */
static Reply call(Successor *next, double seconds) {
  for (; next->rank != ring.rank;
       next->rank = (next->rank + 1) % ring.ranks, next->located = false) {
    const Endpoint *endpoint = &ring.endpoints[next->rank];
    if (!endpoint->port) continue;
    if (!next->located)
      next->located = ping_locate(&ring.endpoints[ring.rank], endpoint, &next->address);
    const Reply reply = next->located ? ping(&next->address, endpoint->number, seconds, &next->news)
                                      : REPLY_UNREACHED;
    if (reply != REPLY_UNREACHED && reply != REPLY_NOT_ASKED && !is_here(endpoint))
      next->reached_host = endpoint->host;
    if (reply != REPLY_GONE) return reply;
  }
  return REPLY_GONE;
}

static Successor first_successor(void) {
  return (Successor){.rank = ring.endpoints ? (ring.rank + 1) % ring.ranks : ring.rank};
}

/* Under ULFM, Open MPI 5.0's mpirun takes a plain exit for one more death, unless it is the last,
   and reports success if the last aborts. MPI_Abort() is not for threads, but PMIx_Abort(), which
   it comes down to, is. mpirun hangs if ranks exit while it answers that. It hears of an abort on
   another host only when all ranks there have gone, so a rank that outlives its abort waits for
   its predecessor to call, and to do likewise. Other launchers end a job when any rank fails. */
void heartbeat_end_job(int status, const char *host, bool alone) {
  typedef int Abort(int status, const char *message, void *processes, size_t count);
  Abort *const abort_job = (Abort *)dlsym(RTLD_DEFAULT, "PMIx_Abort");
  Successor next = first_successor();

  launcher_tell_failure(status, host);
  const bool is_last = alone || (!host && ring.endpoints && call(&next, 1) == REPLY_GONE);
  alarm(2 * ABORT_SECONDS); /* the abort itself hangs on a host that is cut off */
  if (!abort_job || is_last || abort_job(status, "", NULL, 0) != 0) _exit(status);
  alarm(0);
  sleep(ABORT_SECONDS);
  ping_tell_ending(status);
  if (ring.endpoints) sleep_until(now() + 2 * ring.seconds / CALLS);
  _exit(status);
}

static _Noreturn void end_for_silence(const Endpoint *silent, Reply reply) {
  dprintf(STDERR_FILENO, "rpcg: rank %d on %s has been silent for %g s (%s): ending the job\n",
          (int)silent->rank, silent->host, ring.seconds,
          reply == REPLY_FROZEN ? "it is frozen or stopped" : "its host cannot be reached");
  heartbeat_end_job(SILENT_STATUS, silent->host, false);
}

/* No host is blamed, since a rank may be in an operator only because it waits for another. */
static void answer_stall(Stall *stall, double interval) {
  const Endpoint *culprit;
  char place[160] = "";

  if (!stall_look(stall) || !ring.whole || stall->unchanged < stall->last ||
      !stall_confirm(stall, ring.endpoints, ring.ranks, ring.rank, interval, &culprit))
    return;
  if (culprit)
    (void)snprintf(place, sizeof place, " (only rank %d on %s is in an operator)",
                   (int)culprit->rank, culprit->host);
  if (stall->last) {
    dprintf(STDERR_FILENO, "rpcg: a solve has made no progress for %g s%s: ending the job\n",
            (double)stall->unchanged * interval, place);
    heartbeat_end_job(SILENT_STATUS, NULL, ring.ranks == 1);
  }
  stall->last = STALL_PATIENCE * stall->unchanged;
  dprintf(STDERR_FILENO,
          "rpcg: warning: a solve has made no progress for %g s%s, and the job ends at %g s\n",
          (double)stall->unchanged * interval, place, (double)stall->last * interval);
}

/* A rank's successor is on another host once those between them have died. */
static const char *try_next_host(double seconds) {
  Successor next = first_successor();
  while (next.rank != ring.rank && is_here(&ring.endpoints[next.rank]))
    next.rank = (next.rank + 1) % ring.ranks;
  (void)call(&next, seconds);
  return next.reached_host;
}

/* A host that was never reached may be behind a firewall, so its silence proves nothing. */
static void *watch(void *unused) {
  const double period = ring.seconds / CALLS;
  Successor next = first_successor();
  bool blind = !ring.endpoints;
  Stall stall = {0};

  next.reached_host = try_next_host(period);
  for (int missed = 0;;) {
    const double begun = now();
    const int before = next.rank;
    const Reply reply = blind ? REPLY_NOT_ASKED : call(&next, period);
    if (next.news.ending) heartbeat_end_job(next.news.ending, NULL, false);
    const bool silent = reply == REPLY_FROZEN || reply == REPLY_UNREACHED;
    missed = !silent ? 0 : next.rank == before ? missed + 1 : 1;
    /* The highest living rank speaks for all. */
    if (next.rank <= ring.rank) launcher_tell_alive(ring.seconds);
    answer_stall(&stall, period);
    sleep_until(begun + period);
    if (missed < CALLS) continue;
    const Endpoint *endpoint = &ring.endpoints[next.rank];
    if (is_here(endpoint) || (next.reached_host && strcmp(next.reached_host, endpoint->host) == 0))
      end_for_silence(endpoint, reply);
    dprintf(STDERR_FILENO,
            "rpcg: warning: no TCP connection can be made to %s, so the job will hang if rank %d "
            "freezes; " VARIABLE "=0 turns the attempt off\n",
            endpoint->host, (int)endpoint->rank);
    blind = true;
  }
  return unused;
}

static void tell_end(int status, void *unused) {
  (void)unused;
  if (getpid() != ring.process) return;
  (void)fflush(NULL);
  launcher_tell_end(status);
}

/* In milliseconds, or -1 if it is not given. */
static int64_t given_timeout(void) {
  const char *text = getenv(VARIABLE);
  char *end;
  if (!text) return -1;
  const double seconds = strtod(text, &end);
  if (end > text && !*end && seconds >= 0) return (int64_t)ceil(1e3 * fmin(seconds, MOST_SECONDS));
  if (ring.rank == 0)
    (void)fprintf(stderr,
                  "rpcg: warning: " VARIABLE " is '%s', and no number of seconds: using %g\n", text,
                  DEFAULT_SECONDS);
  return -1;
}

static int form_ring(MPI_Comm comm, Endpoint *own, bool local) {
  Endpoint *endpoints = calloc((size_t)ring.ranks, sizeof *endpoints);
  if (!endpoints) return MPI_ERR_NO_MEM;
  (void)MPI_Comm_rank(MPI_COMM_WORLD, &own->rank);
  ping_serve(own, local);
  if (!own->port)
    (void)fprintf(stderr,
                  "rpcg: warning: rank %d cannot open a TCP port, so the job will hang if "
                  "it freezes\n",
                  (int)own->rank);
  const int error =
      MPI_Allgather(own, sizeof *own, MPI_BYTE, endpoints, sizeof *own, MPI_BYTE, comm);
  if (error)
    free(endpoints);
  else
    ring.endpoints = endpoints;
  return error;
}

/* mpirun passes the variable to other hosts only if it is asked to, so the ranks agree on it. */
int heartbeat_start(MPI_Comm comm) {
  enum { STARTED, TIMEOUT, HOST, NEGATED_HOST, COUNT };
  const bool started = ring.process != 0;
  Endpoint own;

  memset(&own, 0, sizeof own);
  (void)gethostname(own.host, sizeof own.host - 1);
  if (!started) {
    int world;
    (void)MPI_Comm_size(MPI_COMM_WORLD, &world);
    (void)MPI_Comm_rank(comm, &ring.rank);
    (void)MPI_Comm_size(comm, &ring.ranks);
    ring.whole = ring.ranks == world;
    ring.process = getpid();
    if (launcher_is_present()) (void)on_exit(tell_end, NULL);
  }
  const int64_t host = (int64_t)(XXH3_64bits(own.host, sizeof own.host) >> 1);
  int64_t most[COUNT] = {started, started ? -1 : given_timeout(), host, -host};
  int error = MPI_Allreduce(MPI_IN_PLACE, most, COUNT, MPI_INT64_T, MPI_MAX, comm);
  if (error || most[STARTED]) return error;
  ring.seconds = most[TIMEOUT] < 0 ? DEFAULT_SECONDS : 1e-3 * (double)most[TIMEOUT];
  if (ring.rank == 0) launcher_tell_alive(ring.seconds);
  if (most[TIMEOUT] == 0) return MPI_SUCCESS;
  if (ring.ranks > 1) error = form_ring(comm, &own, most[HOST] == -most[NEGATED_HOST]);
  if (!error && (ring.endpoints || launcher_is_present())) (void)ping_start_thread(watch);
  return error;
}
