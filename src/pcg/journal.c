#include "pcg/journal.h"

enum { FIRST_CAPACITY = 64 };

PetscErrorCode journal_open(Journal *journal, PetscInt64 position, double beta) {
  const size_t place = (size_t)(position % JOURNAL_LENGTH);

  PetscFunctionBegin;
  if (!journal) PetscFunctionReturn(PETSC_SUCCESS);
  if (place >= journal->capacity) {
    const size_t capacity = PetscMin(2 * place + FIRST_CAPACITY, (size_t)JOURNAL_LENGTH);
    PetscCall(PetscRealloc(capacity * sizeof(JournalEntry), &journal->entries));
    journal->capacity = capacity;
  }
  journal->open = &journal->entries[place];
  *journal->open = (JournalEntry){{beta}};
  journal->used = 1;
  PetscFunctionReturn(PETSC_SUCCESS);
}

void journal_note(Journal *journal, const double *values, int count) {
  if (!journal) return;
  const int start = journal->used;
  for (int i = 0; i < count && journal->used < JOURNAL_WORDS; i++) {
    journal->starts[journal->used] = (uint8_t)start;
    journal->open->words[journal->used++] = values[i];
  }
}

PetscErrorCode journal_destroy(Journal *journal) {
  PetscFunctionBegin;
  PetscCall(PetscFree(journal->entries));
  *journal = (Journal){0};
  PetscFunctionReturn(PETSC_SUCCESS);
}
