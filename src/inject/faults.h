/* Which faults strike: the user's settings, and the seeded draws that follow from them. */
#ifndef RPCG_INJECT_FAULTS_H
#define RPCG_INJECT_FAULTS_H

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

typedef struct {
  double rate;
  unsigned targets; /* bit t stands for target t */
  int low_bit, high_bit, width;
  PetscInt64 seed;
  Fault *exact; /* owned; freed with PetscFree() */
  size_t exact_count;
} FaultSettings;

FaultSettings faults_default(void);
PetscErrorCode faults_destroy(FaultSettings *settings);
/* Each fails, with the cause, before it changes anything. */
PetscErrorCode faults_parse_targets(MPI_Comm comm, const char list[], FaultSettings *settings);
PetscErrorCode faults_parse_exact(MPI_Comm comm, const char list[], FaultSettings *settings);

typedef enum { DRAW_ITERATION, DRAW_CHECK } Draw;

/* Whether a fault strikes the `counter`-th iteration or check, and which. Its index is a random
   64-bit number, still to be reduced to the target's size. */
bool faults_draw(const FaultSettings *settings, Draw draw, uint64_t counter, Fault *fault);
/* Whether a target can be struck at all. */
bool faults_involve(const FaultSettings *settings, Target target);
/* Flips `width` neighbouring bits of eight bytes from `bit` up, or the top ones if there is no
 * room. */
void faults_flip(void *value, int bit, int width);
/* As ITER:TARGET:INDEX:BIT. */
void faults_format(const Fault *fault, char *text, size_t size);

enum { FAULT_TEXT_SIZE = 64 };

#endif
