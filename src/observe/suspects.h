/* The alarms that were traced to each rank, and whether one rank has far more than its share. Every
   rank keeps the same counts. Nothing here communicates. */
#ifndef RPCG_OBSERVE_SUSPECTS_H
#define RPCG_OBSERVE_SUSPECTS_H

#include <stdbool.h>
#include <stdint.h>

#include "device/driver.h"

/* A process, where it ran at its latest alarm. It is sent as bytes. */
typedef struct {
  int64_t alarms;       /* 0 stands for no process */
  int64_t lasting;      /* of them, those that a lasting fault of its own has been found behind */
  double share;         /* of the faults, if all hardware is alike */
  int rank, world_rank; /* in the KSP's communicator, and in MPI_COMM_WORLD */
  int core, cores;      /* the one that it was on, and how many it may run on */
  char host[MPI_MAX_PROCESSOR_NAME];
  char device[DEVICE_NAME_SIZE]; /* that its kernels ran on, or "" */
} Suspect;

/* Starts as {0}. */
typedef struct {
  Suspect *items; /* in the order of their first alarms */
  size_t count;
  int64_t alarms; /* of them all */
  Suspect named;  /* the first with a lasting fault, or else the first that stood out */
} Suspects;

/* This process, which holds the given share of the rows. */
PetscErrorCode suspect_here(MPI_Comm comm, double rows, Suspect *suspect);
/* Counts an alarm against one of so many ranks, and tells whether that has just `named` it. */
PetscErrorCode suspects_add(Suspects *suspects, const Suspect *suspect, int ranks, bool *named);

#endif
