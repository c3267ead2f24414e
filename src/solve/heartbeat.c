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

#include "solve/pulse.h"
#include "store/launcher.h"

#define VARIABLE "RPCG_SILENCE_SECONDS"
/* As long as a recovery may take: far more than a loaded host keeps a woken thread waiting. */
#define DEFAULT_SECONDS 60.0
#define MOST_SECONDS 1e6
/* Silence is counted in unanswered calls and not by the clock, so a job that is suspended whole
   misses one call at most. */
enum { CALLS = 5 };
enum { SILENT_STATUS = 3, ABORT_SECONDS = 3 };

static struct {
  pid_t process; /* 0 until it is started; a forked child has another */
  double seconds;
  int rank, ranks;
  Station *_Atomic stations; /* by rank; NULL if there is no ring */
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
} Ward;

/* Moves on past those that are gone. The ward of the last rank alive is itself. */
static Pulse call(Ward *ward, double seconds) {
  for (; ward->rank != ring.rank; *ward = (Ward){.rank = (ward->rank + 1) % ring.ranks}) {
    const Station *station = &ring.stations[ward->rank];
    if (!station->port) continue;
    if (!ward->located)
      ward->located = pulse_locate(&ring.stations[ring.rank], station, &ward->address);
    const Pulse pulse =
        ward->located ? pulse_take(&ward->address, station->number, seconds) : PULSE_UNREACHED;
    if (pulse != PULSE_GONE) return pulse;
  }
  return PULSE_GONE;
}

static Ward first_ward(void) {
  return (Ward){.rank = ring.stations ? (ring.rank + 1) % ring.ranks : ring.rank};
}

/* Under ULFM, Open MPI 5.0's mpirun takes a plain exit for one more death, unless it is the last,
   and reports success if the last aborts. MPI_Abort() is not for threads, but PMIx_Abort(), which
   it comes down to, is. mpirun hangs if ranks exit while it answers that. Other launchers end a job
   when any rank fails. */
void heartbeat_end_job(int status, const char *host) {
  typedef int Abort(int status, const char *message, void *processes, size_t count);
  Abort *const abort_job = (Abort *)dlsym(RTLD_DEFAULT, "PMIx_Abort");
  Ward ward = first_ward();

  launcher_tell_failure(host);
  const bool is_last = !host && ring.stations && call(&ward, 1) == PULSE_GONE;
  alarm(2 * ABORT_SECONDS); /* the abort itself hangs on a host that is cut off */
  if (abort_job && !is_last && abort_job(status, "", NULL, 0) == 0) sleep(ABORT_SECONDS);
  _exit(status);
}

static _Noreturn void end_for_silence(const Station *silent, Pulse pulse) {
  dprintf(STDERR_FILENO, "rpcg: rank %d on %s has been silent for %g s (%s): ending the job\n",
          (int)silent->rank, silent->host, ring.seconds,
          pulse == PULSE_FROZEN ? "it is frozen or stopped" : "its host cannot be reached");
  heartbeat_end_job(SILENT_STATUS, silent->host);
}

/* A host that was never reached is behind a firewall, since MPI has just heard from it. */
static void *watch(void *unused) {
  const double period = ring.seconds / CALLS;
  Ward ward = first_ward();
  bool reached = false, blind = !ring.stations;

  for (int missed = 0;;) {
    const double begun = now();
    const int before = ward.rank;
    const Pulse pulse = blind ? PULSE_NOT_ASKED : call(&ward, period);
    const bool silent = pulse == PULSE_FROZEN || pulse == PULSE_UNREACHED;
    reached = reached || pulse != PULSE_UNREACHED || ward.rank != before;
    missed = !silent ? 0 : ward.rank == before ? missed + 1 : 1;
    if (ward.rank <= ring.rank) launcher_tell_alive(); /* the highest living rank speaks for all */
    sleep_until(begun + period);
    if (missed < CALLS) continue;
    const Station *station = &ring.stations[ward.rank];
    if (reached) end_for_silence(station, pulse);
    dprintf(STDERR_FILENO,
            "rpcg: warning: no TCP connection can be made to %s, so the job will hang if rank %d "
            "freezes; " VARIABLE "=0 turns the attempt off\n",
            station->host, (int)station->rank);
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

static int form_ring(MPI_Comm comm, Station *own, bool local) {
  Station *stations = calloc((size_t)ring.ranks, sizeof *stations);
  if (!stations) return MPI_ERR_NO_MEM;
  (void)MPI_Comm_rank(MPI_COMM_WORLD, &own->rank);
  pulse_serve(own, local);
  if (!own->port)
    (void)fprintf(stderr,
                  "rpcg: warning: rank %d cannot open a TCP port, so the job will hang if "
                  "it freezes\n",
                  (int)own->rank);
  const int error =
      MPI_Allgather(own, sizeof *own, MPI_BYTE, stations, sizeof *own, MPI_BYTE, comm);
  if (error)
    free(stations);
  else
    ring.stations = stations;
  return error;
}

/* mpirun passes the variable to other hosts only if it is asked to, so the ranks agree on it. */
int heartbeat_start(MPI_Comm comm) {
  enum { STARTED, TIMEOUT, HOST, NEGATED_HOST, COUNT };
  const bool started = ring.process != 0;
  Station own;

  memset(&own, 0, sizeof own);
  (void)gethostname(own.host, sizeof own.host - 1);
  if (!started) {
    (void)MPI_Comm_rank(comm, &ring.rank);
    (void)MPI_Comm_size(comm, &ring.ranks);
    ring.process = getpid();
    if (launcher_is_present()) (void)on_exit(tell_end, NULL);
    if (ring.rank == 0) launcher_tell_alive();
  }
  const int64_t host = (int64_t)(XXH3_64bits(own.host, sizeof own.host) >> 1);
  int64_t most[COUNT] = {started, started ? -1 : given_timeout(), host, -host};
  int error = MPI_Allreduce(MPI_IN_PLACE, most, COUNT, MPI_INT64_T, MPI_MAX, comm);
  if (error || most[STARTED] || most[TIMEOUT] == 0) return error;
  ring.seconds = most[TIMEOUT] < 0 ? DEFAULT_SECONDS : 1e-3 * (double)most[TIMEOUT];
  if (ring.ranks > 1) error = form_ring(comm, &own, most[HOST] == -most[NEGATED_HOST]);
  if (!error && (ring.stations || launcher_is_present())) (void)pulse_start_thread(watch);
  return error;
}
