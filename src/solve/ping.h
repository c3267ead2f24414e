/* Asks whether another process is running, without MPI. Each process has a thread that accepts TCP
   connections, writes its number and its news, and hangs up. It reads nothing. So a process
   answers however long its main thread computes or waits for a disk, the kernel of a dead one
   refuses, and one that is frozen or cut off is silent. */
#ifndef RPCG_SOLVE_PING_H
#define RPCG_SOLVE_PING_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

/* Where a process answers. */
typedef struct {
  char host[65];   /* Linux's longest name, and a zero */
  uint16_t port;   /* in the network's byte order; 0 if it does not answer */
  int32_t rank;    /* in MPI_COMM_WORLD */
  uint64_t number; /* tells it from a later user of the port */
} Endpoint;

typedef enum {
  REPLY_ANSWERS,
  REPLY_GONE,      /* it has ended or died */
  REPLY_FROZEN,    /* its host takes the connection, and it says nothing */
  REPLY_UNREACHED, /* its host says nothing */
  REPLY_NOT_ASKED  /* this process has no socket to ask with */
} Reply;

typedef enum {
  STANDING_BUSY, /* or not known yet */
  STANDING_NO_SOLVE,
  STANDING_LATE_IN_OPERATOR,
  STANDING_LATE_IN_REDUCTION
} Standing;

typedef struct {
  int32_t standing;
  int32_t ending; /* the status with which it is ending the job, or 0 */
} News;

/* Starts to answer, on the loopback interface alone if `local`, and fills in the port and the
   number. */
void ping_serve(Endpoint *own, bool local);
/* What it answers with from now on. For any thread. */
void ping_tell_standing(Standing standing);
void ping_tell_ending(int status);
/* False if the endpoint's host has no address. */
bool ping_locate(const Endpoint *own, const Endpoint *other, struct sockaddr_in *address);
/* Waits for `seconds` at most to connect, and as long for the answer. `news` is zeros unless it
   answers. */
Reply ping(const struct sockaddr_in *address, uint64_t number, double seconds, News *news);
/* Runs a function in a detached thread, which gets no signals. */
bool ping_start_thread(void *(*function)(void *));

#endif
