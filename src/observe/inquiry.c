/* Traces an alarm to the rank that its fault struck. That is the rank on which the replay first
   differs. A fault that the replay repeats is traced by where the gap lies, unless it has been
   found. All the evidence is the solver's own, and the ranks talk of it only after an alarm. */
#include "observe/inquiry.h"

#include "device/device.h"

/* A gap above this part of the rounding scale is a million times what one rounding leaves. */
#define BEYOND_ROUNDING 1e-10
/* Of the gap's square. A fault in x shows in the rows of the neighbours too. */
#define MOST_OF_THE_GAP 0.9

/* What a rank is charged with. */
typedef enum { CHARGE_ALARM, CHARGE_STUCK_CELL, CHARGE_WRONG_ROW } Charge;

/* A rank whose data has left a stuck cell is as good as a spare. */
static PetscErrorCode answer_suspect(Inquiry *inquiry, Charge charge) {
  const Suspects *suspects = inquiry->suspects;
  const Suspect *suspect = &suspects->named;
  const MPI_Comm comm = inquiry->pcg->system->comm;
  const bool retires = inquiry->settings->retire_suspect && charge != CHARGE_STUCK_CELL;
  char unbound[64] = "", share[128];

  PetscFunctionBegin;
  if (suspect->cores > 1)
    snprintf(unbound, sizeof unbound, " (one of %d that it may run on)", suspect->cores);
  snprintf(share, sizeof share,
           "It caused %lld of the %lld alarms that were traced to one of the %d ranks",
           (long long)suspect->alarms, (long long)suspects->alarms, inquiry->pcg->system->ranks);
  const char *const grounds[] = {[CHARGE_ALARM] = share,
                                 [CHARGE_STUCK_CELL] = "A cell of its memory is stuck",
                                 [CHARGE_WRONG_ROW] = "It computes one row wrongly time and again"};
  first_rank_says(comm, "warning: rank %d may be on failing hardware: host %s, core %d%s%s%s. %s%s",
                  suspect->world_rank, suspect->host, suspect->core, unbound,
                  suspect->device[0] ? ", device " : "", suspect->device, grounds[charge],
                  !retires          ? ""
                  : inquiry->retire ? "; retiring it, for a spare to take its place"
                                    : "; it stays, since retiring it needs ULFM and a spare");
  if (retires && inquiry->retire) PetscCall(inquiry->retire(comm, suspect->rank));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Counts it against the one rank on which it is `here`. */
static PetscErrorCode count_against(Inquiry *inquiry, bool here, Charge charge) {
  const System *system = inquiry->pcg->system;
  Suspect suspect = {0};
  PetscInt rows;
  bool named;

  PetscFunctionBegin;
  PetscCall(VecGetSize(system->b, &rows));
  if (here) PetscCall(suspect_here(system->comm, (double)system->n / (double)rows, &suspect));
  if (here && system->backend.ops == &backend_device)
    memcpy(suspect.device, device_facts()->name, sizeof suspect.device);
  PetscCallMPI(
      MPI_Allreduce(MPI_IN_PLACE, &suspect, sizeof suspect, MPI_BYTE, MPI_BOR, system->comm));
  suspect.lasting = charge != CHARGE_ALARM;
  PetscCall(suspects_add(inquiry->suspects, &suspect, system->ranks, &named));
  if (named) PetscCall(answer_suspect(inquiry, charge));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Each rank has some findings against itself, a bit for each. The first that is true of one rank
   alone counts against it. */
static PetscErrorCode accuse(Inquiry *inquiry, unsigned findings, bool *traced) {
  double ranks_with[JOURNAL_WORDS];
  int finding = 0;

  PetscFunctionBegin;
  for (int i = 0; i < JOURNAL_WORDS; i++) ranks_with[i] = findings >> i & 1;
  PetscCall(system_reduce(inquiry->pcg->system, MPI_SUM, ranks_with, JOURNAL_WORDS));
  while (finding < JOURNAL_WORDS && ranks_with[finding] != 1) finding++;
  *traced = finding < JOURNAL_WORDS;
  if (*traced) PetscCall(count_against(inquiry, findings >> finding & 1, CHARGE_ALARM));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode inquiry_lasting_fault(Inquiry *inquiry, bool here, bool of_memory) {
  inquiry->open = false;
  return count_against(inquiry, here, of_memory ? CHARGE_STUCK_CELL : CHARGE_WRONG_ROW);
}

/* This rank's part of the gap's square, or 0 unless only a fault can explain it. */
static double gap_from_faults(const Pcg *pcg) {
  if (operator_may_be_noisy(pcg->system->matrix)) return 0;
  if (!isfinite(pcg->own_gap)) return INFINITY;
  return sqrt(pcg->own_gap) > BEYOND_ROUNDING * pcg->scale ? pcg->own_gap : 0;
}

static PetscErrorCode close_by_gap(Inquiry *inquiry) {
  const double own = inquiry->gap;
  double all = own;
  bool traced;

  PetscFunctionBegin;
  if (!inquiry->open) PetscFunctionReturn(PETSC_SUCCESS);
  inquiry->open = false;
  PetscCall(system_reduce(inquiry->pcg->system, MPI_SUM, &all, 1));
  PetscCall(accuse(inquiry, own > 0 && own >= MOST_OF_THE_GAP * all, &traced));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode close_if_replay_differs(Inquiry *inquiry) {
  Journal *journal = inquiry->pcg->journal;
  const Difference own = journal->first;
  double place = own.words ? (double)own.place : INFINITY;
  bool traced = false;

  PetscFunctionBegin;
  PetscCall(system_reduce(inquiry->pcg->system, MPI_MIN, &place, 1));
  if (isinf(place)) PetscFunctionReturn(PETSC_SUCCESS);
  /* All later differences follow from this one. */
  journal->first.words = 0;
  journal->comparing = false;
  /* A replay with a fault of its own differs there both from the run before it and from the next.
     That fault has been counted then, in place of the one behind the alarm before. */
  if (inquiry->counted && place == inquiry->last_place)
    inquiry->gap = inquiry->earlier_gap;
  else
    PetscCall(accuse(inquiry, (double)own.place == place ? own.words : 0, &traced));
  inquiry->counted = true;
  inquiry->last_place = place;
  inquiry->open = !traced;
  PetscCall(close_by_gap(inquiry));
  PetscFunctionReturn(PETSC_SUCCESS);
}

void inquiry_mark(const Inquiry *inquiry, Digest own, bool has_gap) {
  const Pcg *pcg = inquiry->pcg;
  if (pcg->journal)
    journal_mark(pcg->journal, (Mark){pcg->scalars.iteration, own, has_gap ? pcg->own_gap : 0});
}

void inquiry_mended(Inquiry *inquiry, bool here) {
  inquiry->gap = here;
}

PetscErrorCode inquiry_verified(Inquiry *inquiry, bool has_gap) {
  Digest own = {0};

  PetscFunctionBegin;
  if (!inquiry->open) PetscFunctionReturn(PETSC_SUCCESS);
  if (inquiry->pcg->scalars.iteration == inquiry->pcg->journal->mark.position) {
    PetscCall(pcg_digest(inquiry->pcg, &own));
    inquiry_mark(inquiry, own, has_gap);
  }
  PetscCall(close_if_replay_differs(inquiry));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode inquiry_notice(Inquiry *inquiry, Notice notice, bool has_gap) {
  const Pcg *pcg = inquiry->pcg;

  PetscFunctionBegin;
  if (!pcg->journal) PetscFunctionReturn(PETSC_SUCCESS);
  if (notice == NOTICE_ALARM) {
    inquiry->open = true;
    inquiry->position = pcg->scalars.iteration;
    inquiry->earlier_gap = inquiry->gap;
    inquiry->gap = has_gap ? gap_from_faults(pcg) : 0;
    PetscCall(close_if_replay_differs(inquiry)); /* as two attempts do */
  } else if (notice == NOTICE_RESTART) {
    journal_clear(pcg->journal);
    PetscCall(close_by_gap(inquiry));
  } else if (notice == NOTICE_SEGMENT && pcg->scalars.iteration >= inquiry->position) {
    if (inquiry->open) PetscCall(close_if_replay_differs(inquiry)); /* if no verification has */
    PetscCall(close_by_gap(inquiry));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}
