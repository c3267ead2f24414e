/* One fault: what it can strike, and its text. */
#ifndef RPCG_INJECT_FAULT_H
#define RPCG_INJECT_FAULT_H

#include <stdbool.h>
#include <stdint.h>

#include "pcg/probe.h"

/* A seed's faults depend on this order, so new targets go at the end. */
typedef enum {
  TARGET_X,
  TARGET_R,
  TARGET_P,
  TARGET_Z,
  TARGET_SPMV_OUT,
  TARGET_SPMV_IN,
  TARGET_SCALAR,
  TARGET_MATRIX,
  TARGET_RHS,
  TARGET_PC,
  TARGET_CHECKPOINT,
  TARGET_VERIFY,
  TARGET_INDEX,
  TARGET_HALO, /* "all" names those before this one, so that a seed keeps its faults */
  TARGET_CONTRIBUTION,
  TARGET_REDUCTION,
  TARGETS
} Target;

typedef struct {
  const char *name;
  bool lasting;  /* the flip stays in stored data; else it strikes a number as that is computed */
  bool at_start; /* it can strike before the first iteration */
  Site site;     /* of a flip that does not last */
} TargetInfo;

extern const TargetInfo target_table[TARGETS];

typedef struct {
  PetscInt64 iteration; /* kept; 0 is the start of the solve */
  Target target;
  uint64_t index; /* global */
  int bit;
} Fault;

/* Both fail with the cause, before they change anything. */
/* Bit t of `targets` stands for target t. */
PetscErrorCode fault_parse_targets(MPI_Comm comm, const char list[], unsigned *targets);
/* Of ITER:TARGET:INDEX:BIT, or of TARGET:INDEX:BIT if an `iteration` above 0 is given. The caller
   frees the faults with PetscFree(). */
PetscErrorCode fault_parse_list(MPI_Comm comm, const char list[], PetscInt64 iteration,
                                Fault **faults, size_t *count);
/* As ITER:TARGET:INDEX:BIT. */
void fault_format(const Fault *fault, char *text, size_t size);

enum { FAULT_TEXT_SIZE = 64 };

#endif
