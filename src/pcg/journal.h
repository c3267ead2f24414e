/* What this rank put into the reductions of each iteration. Those numbers exist anyway, so keeping
   them costs a few stores. Where two runs of the same iterations differ, the rank whose numbers
   differ first is the one that a fault struck. Nothing here communicates. */
#ifndef RPCG_PCG_JOURNAL_H
#define RPCG_PCG_JOURNAL_H

#include <stdint.h>

#include "compat/petsc.h"

/* The journal keeps the latest JOURNAL_LENGTH iterations, in 4 MiB. */
enum { JOURNAL_WORDS = 8, JOURNAL_LENGTH = 1 << 16 };

typedef struct {
  double words[JOURNAL_WORDS];
} JournalEntry;

/* Starts as {0}. */
typedef struct {
  JournalEntry *entries, *open;
  size_t capacity;
  int used;                      /* words of the open entry */
  uint8_t starts[JOURNAL_WORDS]; /* for each word, the first of those that were noted with it */
} Journal;

/* Begins the entry of the iteration that follows `position`, with this rank's copy of β. This and
   the next take NULL for no journal. */
PetscErrorCode journal_open(Journal *journal, PetscInt64 position, double beta);
/* Adds numbers that were computed with no reduction between them. Those without room are left out.
 */
void journal_note(Journal *journal, const double *values, int count);
PetscErrorCode journal_destroy(Journal *journal);

static inline const JournalEntry *journal_entry(const Journal *journal, PetscInt64 position) {
  return &journal->entries[position % JOURNAL_LENGTH];
}

#endif
