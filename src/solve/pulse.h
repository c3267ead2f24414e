/* Asks whether another process is running, without MPI. Each process has a thread that accepts TCP
   connections, writes its number and hangs up. It reads nothing. So a process answers however long
   its main thread computes or waits for a disk, the kernel of a dead one refuses, and one that is
   frozen or cut off is silent. */
#ifndef RPCG_SOLVE_PULSE_H
#define RPCG_SOLVE_PULSE_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

/* Where a process answers. */
typedef struct {
  char host[65];   /* Linux's longest name, and a zero */
  uint16_t port;   /* in the network's byte order; 0 if it does not answer */
  int32_t rank;    /* in MPI_COMM_WORLD */
  uint64_t number; /* tells it from a later user of the port */
} Station;

typedef enum {
  PULSE_ANSWERS,
  PULSE_GONE,      /* it has ended or died */
  PULSE_FROZEN,    /* its host takes the connection, and it says nothing */
  PULSE_UNREACHED, /* its host says nothing */
  PULSE_NOT_ASKED  /* this process has no socket to ask with */
} Pulse;

/* Starts to answer, on the loopback interface alone if `local`, and fills in the port and the
   number. */
void pulse_serve(Station *own, bool local);
/* False if the station's host has no address. */
bool pulse_locate(const Station *own, const Station *other, struct sockaddr_in *address);
/* Waits for `seconds` at most to connect, and as long for the answer. */
Pulse pulse_take(const struct sockaddr_in *address, uint64_t number, double seconds);
/* Runs a function in a detached thread, which gets no signals. */
bool pulse_start_thread(void *(*function)(void *));

#endif
