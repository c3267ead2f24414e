/* Asks whether another process is running, without MPI. Each process has a thread that accepts TCP
   connections, writes its number and hangs up. It reads nothing. So a process answers however long
   its main thread computes or waits for a disk, the kernel of a dead one refuses, and one that is
   frozen or cut off is silent. */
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

/* Starts to answer, on the loopback interface alone if `local`, and fills in the port and the
   number. */
void ping_serve(Endpoint *own, bool local);
/* False if the endpoint's host has no address. */
bool ping_locate(const Endpoint *own, const Endpoint *other, struct sockaddr_in *address);
/* Waits for `seconds` at most to connect, and as long for the answer. */
Reply ping(const struct sockaddr_in *address, uint64_t number, double seconds);
/* Runs a function in a detached thread, which gets no signals. */
bool ping_start_thread(void *(*function)(void *));

#endif
