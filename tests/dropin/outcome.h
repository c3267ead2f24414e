/* What a program can observe of a solver, recorded so that two solvers can be compared. */
#ifndef RPCG_TESTS_DROPIN_OUTCOME_H
#define RPCG_TESTS_DROPIN_OUTCOME_H

#include "compat/petsc.h"

/* How long a value must stay KSPCG's. A flip too small to detect changes the path to the answer,
   and a replay calls the monitors again. */
typedef enum { ALWAYS, UNDER_REPLICATION, WITHOUT_FAULTS } Holds;

enum { MAX_NOTES = 512, MAX_VECTORS = 8 };

typedef struct {
  const char *name;
  double value, tolerance; /* absolute */
  Holds holds;
} Note;

typedef struct {
  Note notes[MAX_NOTES];
  Vec vectors[MAX_VECTORS];
  int note_count, vector_count;
  Holds answers_hold; /* an x that met no tolerance depends on the path */
  PetscInt64 faults;
} Outcome;

PetscErrorCode outcome_note(Outcome *outcome, Note note);
/* Keeps a copy of x. Collective, as are the next two. */
PetscErrorCode outcome_note_answer(Outcome *outcome, Vec x);
/* The reason, the iterations, the alarms and the injected faults of the last solve. */
PetscErrorCode outcome_note_solver(Outcome *outcome, KSP ksp);
/* Prints each difference in what must hold at that level, and counts them. */
PetscErrorCode outcome_compare(const Outcome *expected, const Outcome *actual, Holds level,
                               int *differences);
PetscErrorCode outcome_destroy(Outcome *outcome);

#endif
