/* Mends a fault of Open MPI 5.0, seen in 5.0.11. A new communicator is listed before it is
   "activated", which takes a reduction and gives it its table of collectives. News of a member's
   death, or a revocation, that arrives meanwhile calls through the missing table: all survivors
   crash. No call of MPI can prevent that, and a recovery has to create communicators.

   So the command defines two of libmpi's own functions, which the dynamic linker then prefers, to
   hold the revocation back until the activation is over. They pass everything on and read no
   structure. They are not in librpcg, which is loaded into programs that never asked for it. */
#define _GNU_SOURCE /* RTLD_NEXT */
#include <dlfcn.h>
#include <mpi.h>
#include <stdbool.h>

#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION == 5 && OMPI_MINOR_VERSION == 0

#define REPLACES_OPEN_MPI __attribute__((visibility("default")))

typedef bool Revoke(MPI_Comm comm, bool collectives_only);
typedef int Activate(MPI_Comm *made, MPI_Comm parent, MPI_Comm bridge, const void *local_leader,
                     const void *remote_leader, bool send_first, int mode);
REPLACES_OPEN_MPI Revoke ompi_comm_revoke_local;
REPLACES_OPEN_MPI Activate ompi_comm_activate;

/* An activation can create further communicators, so these form a stack. */
typedef struct Activation {
  MPI_Comm comm;
  bool revoked, fully;
  struct Activation *outer;
} Activation;

static Activation *innermost;

bool ompi_comm_revoke_local(MPI_Comm comm, bool collectives_only) {
  for (Activation *activation = innermost; activation; activation = activation->outer) {
    if (activation->comm != comm) continue;
    const bool is_news = collectives_only ? !activation->revoked : !activation->fully;
    activation->revoked = true;
    activation->fully = activation->fully || !collectives_only;
    return is_news;
  }
  return ((Revoke *)dlsym(RTLD_NEXT, __func__))(comm, collectives_only);
}

int ompi_comm_activate(MPI_Comm *made, MPI_Comm parent, MPI_Comm bridge, const void *local_leader,
                       const void *remote_leader, bool send_first, int mode) {
  Activation activation = {.comm = *made, .outer = innermost};
  innermost = &activation;
  const int error = ((Activate *)dlsym(RTLD_NEXT, __func__))(made, parent, bridge, local_leader,
                                                             remote_leader, send_first, mode);
  innermost = activation.outer;
  if (!error && activation.revoked) (void)ompi_comm_revoke_local(*made, !activation.fully);
  return error;
}

#endif
