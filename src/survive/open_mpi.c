/* Besides settings, this mends a fault of Open MPI 5.0, seen in 5.0.11. A new communicator is
   listed before it is "activated", which takes a reduction and gives it its table of collectives.
   News of a member's death, or a revocation, that arrives meanwhile calls through the missing
   table: all survivors crash. No call of MPI can prevent that, and a recovery has to create
   communicators.

   So librpcg defines two of libmpi's own functions, which the dynamic linker then prefers, to hold
   the revocation back until the activation is over. They read no structure, and in a program that
   has not asked to survive they only pass the call on. */
#define _GNU_SOURCE /* RTLD_NEXT */
#include "survive/open_mpi.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "compat/petsc.h"
#include "liveness/launcher.h"

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

#define HAN_PRIORITY "OMPI_MCA_coll_han_priority"

#if defined(OMPI_HAVE_MPI_EXT_FTMPI) && OMPI_MAJOR_VERSION == 5 && OMPI_MINOR_VERSION == 0

#define REPLACES_OPEN_MPI __attribute__((visibility("default")))

typedef bool Revoke(MPI_Comm comm, bool collectives_only);
typedef int Activate(MPI_Comm *made, MPI_Comm parent, MPI_Comm bridge, const void *local_leader,
                     const void *remote_leader, bool send_first, int mode);
REPLACES_OPEN_MPI Revoke ompi_comm_revoke_local;
REPLACES_OPEN_MPI Activate ompi_comm_activate;

/* An activation can create further communicators, and other threads may make theirs. */
typedef struct Activation {
  MPI_Comm comm;
  bool revoked, fully;
  struct Activation *next;
} Activation;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Activation *activations;
static bool wanted, saw_activation, saw_revocation;

bool ompi_comm_revoke_local(MPI_Comm comm, bool collectives_only) {
  bool is_news = false;
  pthread_mutex_lock(&lock);
  saw_revocation = true;
  Activation *activation = activations;
  while (activation && activation->comm != comm) activation = activation->next;
  if (activation) {
    is_news = collectives_only ? !activation->revoked : !activation->fully;
    activation->revoked = true;
    activation->fully = activation->fully || !collectives_only;
  }
  pthread_mutex_unlock(&lock);
  return activation ? is_news : ((Revoke *)dlsym(RTLD_NEXT, __func__))(comm, collectives_only);
}

int ompi_comm_activate(MPI_Comm *made, MPI_Comm parent, MPI_Comm bridge, const void *local_leader,
                       const void *remote_leader, bool send_first, int mode) {
  Activate *const activate = (Activate *)dlsym(RTLD_NEXT, __func__);
  if (!wanted) return activate(made, parent, bridge, local_leader, remote_leader, send_first, mode);

  pthread_mutex_lock(&lock);
  saw_activation = true;
  Activation activation = {.comm = *made, .next = activations}, **link = &activations;
  activations = &activation;
  pthread_mutex_unlock(&lock);
  const int error = activate(made, parent, bridge, local_leader, remote_leader, send_first, mode);
  pthread_mutex_lock(&lock);
  while (*link != &activation) link = &(*link)->next;
  *link = activation.next;
  pthread_mutex_unlock(&lock);
  if (!error && activation.revoked) (void)ompi_comm_revoke_local(*made, !activation.fully);
  return error;
}

/* Under ULFM, mpirun ignores an abort on another host, and reports success if every rank aborts.
   Only there can a job outlive a rank that aborts alone. */
REPLACES_OPEN_MPI int MPI_Abort(MPI_Comm comm, int errorcode) {
  launcher_tell_abort(errorcode, comm != MPI_COMM_NULL && wanted && ranks_in(comm) == 1);
  return PMPI_Abort(comm, errorcode);
}

/* Only a trial shows whose functions libmpi calls. */
static const char *find_obstacle(void) {
  MPI_Comm trial;
  wanted = true;
  if (MPI_Comm_dup(MPI_COMM_SELF, &trial) == MPI_SUCCESS) {
    (void)MPIX_Comm_revoke(trial);
    (void)MPI_Comm_free(&trial);
  }
  return saw_activation && saw_revocation
             ? NULL
             : "link librpcg before libmpi, and use a libmpi built without -Bsymbolic-functions";
}

#else

static const char *find_obstacle(void) {
  return "it is made for Open MPI 5.0, and rpcg was built with another version";
}

#endif

static bool prepared;

/* The user's own settings win. */
void open_mpi_prepare(void) {
  if (!getenv("OMPI_MCA_mpi_ft_enable")) return;
  /* Or MPI_Finalize() can wait for the dead. */
  setenv("OMPI_MCA_async_mpi_finalize", "1", 0);
  /* The other message layers do not notice them. */
  setenv("OMPI_MCA_pml", "ob1", 0);
  /* Microseconds between looks for news of a death, in place of 10,000. */
  setenv("OMPI_MCA_mpi_event_tick_rate", "1000", 0);
  /* A star. In the default tree, an agreement can hang when a rank dies and then its sibling. */
  setenv("OMPI_MCA_coll_ftagree_era_topology", "2", 0);
  /* The collectives for several hosts crash after two deaths close together. This turns them off,
     and leaves the user's choice among the others alone. */
  setenv(HAN_PRIORITY, "-1", 0);
  prepared = true;
}

void open_mpi_mend(void) {
  const char *priority = getenv(HAN_PRIORITY), *obstacle = find_obstacle();
  sigset_t broken_pipe;

  /* A write to a dead peer's socket raises SIGPIPE. PETSc replaces handlers, but not the mask. */
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, NULL);

  if (obstacle)
    first_rank_says(MPI_COMM_WORLD,
                    "warning: a death during a recovery may crash Open MPI, since rpcg's mend for "
                    "that is not in force: %s",
                    obstacle);
  if (!priority || strtol(priority, NULL, 10) >= 0)
    first_rank_says(MPI_COMM_WORLD,
                    "warning: on several hosts, two deaths may crash Open MPI's coll/han: %s",
                    prepared ? "leave coll_han_priority unset"
                             : "launch with --mca coll_han_priority -1, or let "
                               "RpcgSurviveInitialize() start MPI");
}
