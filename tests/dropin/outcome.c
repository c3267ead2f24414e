#include "dropin/outcome.h"

#include <rpcg.h>

/* The cases solve to 1e-10, on matrices whose condition numbers are below 1e4. */
static const double ANSWER_TOLERANCE = 1e-6;

PetscErrorCode outcome_note(Outcome *outcome, Note note) {
  PetscFunctionBeginUser;
  PetscCheck(outcome->note_count < MAX_NOTES, PETSC_COMM_SELF, PETSC_ERR_PLIB, "Too many notes");
  outcome->notes[outcome->note_count++] = note;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode outcome_note_answer(Outcome *outcome, Vec x) {
  PetscFunctionBeginUser;
  PetscCheck(outcome->vector_count < MAX_VECTORS, PETSC_COMM_SELF, PETSC_ERR_PLIB, "Too many");
  Vec *copy = &outcome->vectors[outcome->vector_count++];
  PetscCall(VecDuplicate(x, copy));
  PetscCall(VecCopy(x, *copy));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode outcome_note_solver(Outcome *outcome, KSP ksp) {
  KSPConvergedReason reason;
  PetscInt iterations;
  PetscBool is_rpcg;
  PetscInt64 faults = 0, alarms = 0;
  PetscFunctionBeginUser;
  PetscCall(KSPGetConvergedReason(ksp, &reason));
  PetscCall(KSPGetIterationNumber(ksp, &iterations));
  PetscCall(outcome_note(outcome, (Note){"reason", reason, 0, ALWAYS}));
  PetscCall(outcome_note(outcome, (Note){"iterations", iterations, 0, UNDER_REPLICATION}));
  PetscCall(PetscObjectTypeCompare((PetscObject)ksp, KSPRPCG, &is_rpcg));
  if (is_rpcg) PetscCall(KSPRpcgGetCount(ksp, RPCG_COUNT_FAULTS_INJECTED, &faults));
  /* A breakdown raises an alarm, since only a replay tells it from a fault. */
  if (is_rpcg && reason > 0) PetscCall(KSPRpcgGetCount(ksp, RPCG_COUNT_ALARMS, &alarms));
  PetscCall(outcome_note(outcome, (Note){"alarms", (double)alarms, 0, WITHOUT_FAULTS}));
  outcome->faults += faults;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static int notes_differ(const Outcome *expected, const Outcome *actual, Holds level) {
  int e = 0, a = 0;
  for (;; e++, a++) {
    while (e < expected->note_count && expected->notes[e].holds > level) e++;
    while (a < actual->note_count && actual->notes[a].holds > level) a++;
    if (e == expected->note_count || a == actual->note_count) break;
    const Note *want = &expected->notes[e], *got = &actual->notes[a];
    if (strcmp(want->name, got->name) == 0 && fabs(want->value - got->value) <= want->tolerance)
      continue;
    fprintf(stderr, "note %d: cg has %s %.12g, rpcg has %s %.12g\n", e, want->name, want->value,
            got->name, got->value);
    return 1;
  }
  if (e == expected->note_count && a == actual->note_count) return 0;
  fprintf(stderr, "cg made %d notes, rpcg %d\n", expected->note_count, actual->note_count);
  return 1;
}

PetscErrorCode outcome_compare(const Outcome *expected, const Outcome *actual, Holds level,
                               int *differences) {
  PetscFunctionBeginUser;
  *differences = notes_differ(expected, actual, level);
  for (int i = 0; i < expected->vector_count && expected->answers_hold <= level; i++) {
    PetscReal size, error;
    PetscCall(VecAXPY(actual->vectors[i], -1, expected->vectors[i]));
    PetscCall(VecNorm(actual->vectors[i], NORM_2, &error));
    PetscCall(VecNorm(expected->vectors[i], NORM_2, &size));
    if (error <= ANSWER_TOLERANCE * size) continue;
    fprintf(stderr, "answer %d, of norm %g, is off by %g\n", i, size, error);
    ++*differences;
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode outcome_destroy(Outcome *outcome) {
  PetscFunctionBeginUser;
  for (int i = 0; i < outcome->vector_count; i++) PetscCall(VecDestroy(&outcome->vectors[i]));
  PetscFunctionReturn(PETSC_SUCCESS);
}
