#include "inject/injector.h"

#include <inttypes.h>
#include <string.h>

#include "guard/cells.h"

/* A solve may have more checks than iterations, so each has a range of numbers for them. */
enum { CHECK_BITS = 20 };

/* ---- Striking ---- */

static PetscErrorCode append(Strikes *strikes, Strike strike) {
  PetscFunctionBegin;
  if (strikes->count == strikes->capacity) {
    strikes->capacity = 2 * strikes->capacity + 4;
    PetscCall(PetscRealloc(strikes->capacity * sizeof(Strike), &strikes->items));
  }
  strikes->items[strikes->count++] = strike;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A cell belongs to the memory behind an address, so it stays behind when its page is moved. */
static bool holds_data(const Strike *strike) {
  return strike->cell.address && !cells_moved_since(strike->cell.address, strike->moves);
}

static bool in_system(const Strike *strike) {
  return target_table[strike->fault.target].lasting && strike->fault.target != TARGET_CHECKPOINT;
}

static PetscErrorCode damage_word(const Injector *injector, Word word, Strike *strike) {
  PetscFunctionBegin;
  PetscCall(remote_copy(word.remote, &strike->before, word.address, sizeof strike->before));
  strike->after = strike->before;
  faults_damage(injector->settings, &strike->fault, &strike->after);
  PetscFunctionReturn(remote_copy(word.remote, word.address, &strike->after, sizeof strike->after));
}

static PetscErrorCode damage_stored(Injector *injector, Strike strike) {
  Word word;

  PetscFunctionBegin;
  PetscCall(stored_locate(&injector->places.stored, &strike.fault, &word));
  /* An operator that has been made again may lie elsewhere. */
  if (!word.address || (strike.cell.address && word.address != strike.cell.address))
    PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(damage_word(injector, word, &strike));
  if (in_system(&strike) && strike.after != strike.before)
    PetscCall(append(&injector->lasting, strike));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Two faults in one rank's results of reductions could outvote the sound copy. The ranks would then
   wait for each other for ever, so the second never strikes. */
static bool meet_in_vote(const Injector *injector, const Fault *one, const Fault *other) {
  const uint64_t words = injector->places.received;
  return one->target == TARGET_REDUCTION && other->target == TARGET_REDUCTION &&
         one->index / words == other->index / words;
}

/* Lasting faults strike at once. Others wait for their site in the coming iteration or check. */
static PetscErrorCode strike_number(Injector *injector, Strike strike) {
  const Target target = strike.fault.target;

  PetscFunctionBegin;
  if (!target_table[target].lasting)
    PetscFunctionReturn(
        append(target == TARGET_VERIFY ? &injector->in_check : &injector->in_iteration, strike));
  PetscCall(damage_stored(injector, strike));
  if (injector->settings->stuck_at == NOT_STUCK) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(stored_locate(&injector->places.stored, &strike.fault, &strike.cell));
  PetscCall(append(&injector->in_storage, strike));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode launch(Injector *injector, Fault fault) {
  const FaultSettings *settings = injector->settings;
  /* A block in a reduction's result could outvote the sound copy too. */
  int left = fault.target == TARGET_REDUCTION ? 1 : settings->block;
  Strike strike = {.fault = fault,
                   .executed = injector->executed,
                   .check = fault.target == TARGET_VERIFY ? injector->checks : 0,
                   .moves = cells_moves()};

  PetscFunctionBegin;
  if (fault.target == TARGET_CHECKPOINT && injector->places.stored.checkpoints->used == 0)
    PetscFunctionReturn(PETSC_SUCCESS);
  for (size_t i = 0; i < injector->in_iteration.count; i++)
    if (meet_in_vote(injector, &fault, &injector->in_iteration.items[i].fault))
      PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(append(&injector->news, strike));
  do PetscCall(strike_number(injector, strike));
  while (--left > 0 && places_step(&injector->places, settings->stride, &strike.fault));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode schedule(Injector *injector, Fault fault) {
  if (fault.target != TARGET_VERIFY) return launch(injector, fault);
  return append(&injector->waiting, (Strike){.fault = fault});
}

/* Leaves only the bits that are still stuck, or the faults that wait for their trigger. */
static void expire(const Injector *injector, Strikes *strikes) {
  const FaultSettings *settings = injector->settings;
  const bool return_later = settings->stuck_at != NOT_STUCK || settings->trigger_bits > 0;
  size_t left = 0;
  for (size_t i = 0; i < strikes->count && return_later; i++)
    if (settings->stuck_iterations == 0 ||
        injector->executed - strikes->items[i].executed < settings->stuck_iterations)
      strikes->items[left++] = strikes->items[i];
  strikes->count = left;
}

/* Those of vectors and checkpoints, whose memory lasts for the solve. */
static void stick_in_vectors(const Injector *injector) {
  const Strikes *const lists[] = {&injector->in_iteration, &injector->in_check,
                                  &injector->in_storage};
  for (size_t k = 0; k < PETSC_STATIC_ARRAY_LENGTH(lists); k++)
    for (size_t i = 0; i < lists[k]->count; i++) {
      Strike strike = lists[k]->items[i];
      /* A device that fails here fails the next pass too. */
      if (holds_data(&strike) && !in_system(&strike))
        (void)damage_word(injector, strike.cell, &strike);
    }
}

static PetscErrorCode stick_again(void *context) {
  Injector *injector = context;

  PetscFunctionBegin;
  expire(injector, &injector->in_storage);
  stick_in_vectors(injector);
  for (size_t i = 0; i < injector->in_storage.count; i++) {
    const Strike *strike = &injector->in_storage.items[i];
    if (holds_data(strike) && in_system(strike)) PetscCall(damage_stored(injector, *strike));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A product's input gets its old bits back, the latest first in case two faults met. */
static void restore_input(const Injector *injector, double *values, size_t count) {
  for (size_t i = injector->in_iteration.count; i-- > 0;) {
    const Strike *strike = &injector->in_iteration.items[i];
    double *value =
        places_aim(&injector->places, &strike->fault, SITE_PRODUCT_INPUT, values, count, 0);
    if (value && !strike->cell.address) memcpy(value, &strike->before, sizeof *value);
  }
}

/* The same operands give the same sound result, so that stands for them. */
static bool is_triggered(const FaultSettings *settings, Strike *strike) {
  if (!strike->primed) strike->trigger = strike->before;
  strike->primed = true;
  return settings->trigger_bits == 0 ||
         (strike->before ^ strike->trigger) << (64 - settings->trigger_bits) == 0;
}

/* Other back ends may show the probe a copy of a vector. */
static bool sticks_in_cell(const Injector *injector, Site site) {
  return injector->settings->stuck_cell && injector->settings->stuck_at != NOT_STUCK &&
         (site <= SITE_P || site == SITE_CHECK_PRODUCT) &&
         injector->places.stored.system->backend.ops == &backend_host;
}

static void visit_site(void *context, Site site, double *values, size_t count) {
  Injector *injector = context;
  const bool of_check = site == SITE_CHECK_PRODUCT || site == SITE_CHECK_SUMS;
  const Strikes *strikes = of_check ? &injector->in_check : &injector->in_iteration;
  size_t *shown = site == SITE_CONTRIBUTION ? &injector->sums
                  : site == SITE_REDUCTION  ? &injector->received
                                            : NULL;

  if (site == SITE_PRODUCT_INPUT_DONE) restore_input(injector, values, count);
  for (size_t i = 0; i < strikes->count; i++) {
    Strike *strike = &strikes->items[i];
    double *value =
        places_aim(&injector->places, &strike->fault, site, values, count, shown ? *shown : 0);
    if (!value || strike->cell.address) continue;
    if (sticks_in_cell(injector, site)) strike->cell.address = value;
    memcpy(&strike->before, value, sizeof *value);
    if (is_triggered(injector->settings, strike))
      faults_damage(injector->settings, &strike->fault, value);
  }
  if (shown) *shown += count;
  stick_in_vectors(injector);
}

/* ---- Where faults come from ---- */

static PetscErrorCode schedule_exact(Injector *injector, PetscInt kept) {
  const FaultSettings *settings = injector->settings;

  PetscFunctionBegin;
  for (size_t i = 0; i < settings->exact_count; i++) {
    if (injector->spent[i] || settings->exact[i].iteration != kept) continue;
    injector->spent[i] = true;
    PetscCall(schedule(injector, settings->exact[i]));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode schedule_random(Injector *injector, PetscInt kept) {
  Arrivals *arrivals = injector->stream.arrivals;
  const uint64_t now = (uint64_t)(injector->stream.earlier_draws + injector->executed);

  PetscFunctionBegin;
  PetscCall(arrivals_advance(arrivals, injector->settings, now));
  for (size_t i = 0; i < arrivals->count; i++) {
    const Due *due = &arrivals->due[i];
    const int draw = due->member ? DRAW_BURST + due->member : DRAW_ITERATION;
    Fault fault;
    if (due->time != now || !faults_pick(injector->settings, draw, due->arrival, &fault) ||
        !places_fit(&injector->places, &fault))
      continue;
    fault.iteration = kept;
    /* Random faults do not queue up for the checks, or a long segment would doom the next few. */
    const bool queues = fault.target == TARGET_VERIFY && injector->waiting.count > 0;
    if (!queues && (kept > 0 || target_table[fault.target].lasting))
      PetscCall(schedule(injector, fault));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode schedule_users(Injector *injector, PetscInt kept) {
  const FaultSettings *settings = injector->settings;
  const char *list = settings->draw(kept, injector->executed, settings->context);
  Fault *faults;
  size_t count;

  PetscFunctionBegin;
  if (!list) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(fault_parse_list(injector->places.stored.system->comm, list, kept, &faults, &count));
  for (size_t i = 0; i < count; i++)
    if (places_fit(&injector->places, &faults[i])) PetscCall(schedule(injector, faults[i]));
  PetscCall(PetscFree(faults));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* An iteration that another rank's wish to stop has cut short begins again under the same number,
   and keeps the faults that it had. */
static PetscErrorCode before_iteration(void *context, PetscInt kept, PetscInt64 executed,
                                       bool *visit) {
  Injector *injector = context;
  const bool first_time = executed > injector->executed;

  PetscFunctionBegin;
  injector->executed = executed;
  injector->sums = injector->received = 0;
  if (first_time) expire(injector, &injector->in_iteration);
  PetscCall(stick_again(injector));
  if (injector->settings->replay.path) {
    for (const Fault *fault; (fault = playback_iteration(&injector->playback, executed));)
      PetscCall(launch(injector, *fault));
  } else {
    PetscCall(schedule_exact(injector, kept));
    if (first_time) PetscCall(schedule_random(injector, kept));
    if (first_time && kept > 0 && injector->settings->draw)
      PetscCall(schedule_users(injector, kept));
  }
  *visit = injector->in_iteration.count > 0 ||
           (injector->in_check.count > 0 && sticks_in_cell(injector, SITE_CHECK_PRODUCT));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static uint64_t number_of_check(const Injector *injector, uint64_t in_solve) {
  return in_solve + ((uint64_t)injector->stream.earlier_draws << CHECK_BITS);
}

static bool draw_for_check(Injector *injector, PetscInt kept, Fault *fault) {
  const FaultSettings *settings = injector->settings;
  const uint64_t counter = number_of_check(injector, injector->check_draws++);
  if (!faults_chance(settings, DRAW_CHECK, counter, settings->rate) ||
      !faults_pick(settings, DRAW_CHECK, counter, fault))
    return false;
  fault->iteration = kept;
  return places_fit(&injector->places, fault);
}

/* A check takes one waiting fault. A recomputed residual, which no iteration may precede, is also
   struck at the rate of an iteration. */
static PetscErrorCode before_check(void *context, Check check, PetscInt kept, bool *visit) {
  Injector *injector = context;
  Strikes *waiting = &injector->waiting;
  Fault fault;

  PetscFunctionBegin;
  injector->checks++;
  expire(injector, &injector->in_check);
  PetscCall(stick_again(injector));
  if (injector->settings->replay.path) {
    const Fault *recorded =
        playback_check(&injector->playback, injector->checks, injector->executed);
    if (recorded) PetscCall(launch(injector, *recorded));
  } else if (waiting->count > 0) {
    PetscCall(launch(injector, waiting->items[0].fault));
    waiting->count--;
    memmove(waiting->items, waiting->items + 1, waiting->count * sizeof(Strike));
  } else if (check == CHECK_RESIDUAL && draw_for_check(injector, kept, &fault)) {
    PetscCall(launch(injector, fault));
  }
  *visit = injector->in_check.count > 0 ||
           (injector->in_iteration.count > 0 && sticks_in_cell(injector, SITE_CHECK_PRODUCT));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static void see_verdict(void *context, bool *alarm) {
  Injector *injector = context;
  const uint64_t counter = number_of_check(injector, injector->verdicts++);
  *alarm |= faults_chance(injector->settings, DRAW_FALSE_ALARM, counter,
                          injector->settings->false_alarms);
}

/* ---- A solve ---- */

Probe injector_probe(Injector *injector) {
  return (Probe){before_iteration, before_check, visit_site, see_verdict, stick_again, injector};
}

static PetscErrorCode check_exact(const Injector *injector, const Fault *fault) {
  const uint64_t size = places_size(&injector->places, fault->target);
  const MPI_Comm comm = injector->places.stored.system->comm;
  char text[FAULT_TEXT_SIZE];

  PetscFunctionBegin;
  fault_format(fault, text, sizeof text);
  PetscCheck(size > 0, comm, PETSC_ERR_USER_INPUT,
             "the fault '%s' cannot strike: %s within the injector's reach", text,
             target_table[fault->target].lasting
                 ? "this type of matrix, vector or preconditioner has no data"
                 : "this solve has no such message");
  PetscCheck(fault->index < size, comm, PETSC_ERR_USER_INPUT,
             "the fault '%s' cannot strike: the indices of %s run from 0 to %" PRIu64, text,
             target_table[fault->target].name, size - 1);
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode check_exact_list(const Injector *injector) {
  const Fault *exact = injector->settings->exact;
  char text[FAULT_TEXT_SIZE];

  PetscFunctionBegin;
  for (size_t i = 0; i < injector->settings->exact_count; i++) {
    PetscCall(check_exact(injector, &exact[i]));
    for (size_t k = 0; k < i && exact[i].target == TARGET_REDUCTION; k++) {
      if (exact[k].iteration != exact[i].iteration || !meet_in_vote(injector, &exact[k], &exact[i]))
        continue;
      fault_format(&exact[i], text, sizeof text);
      SETERRQ(injector->places.stored.system->comm, PETSC_ERR_USER_INPUT,
              "the fault '%s' cannot strike: a second one in the same rank's reductions could hang "
              "the job",
              text);
    }
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode injector_begin(Injector *injector, const FaultSettings *settings, FaultStream stream,
                              const Pcg *pcg, const Checkpoints *checkpoints) {
  bool visit;

  PetscFunctionBegin;
  PetscCall(injector_reset(injector));
  injector->settings = settings;
  injector->stream = stream;
  injector->executed = -1;
  injector->playback = playback_of(&settings->replay, stream.solve);
  PetscCall(places_begin(&injector->places, pcg, checkpoints, settings));
  PetscCall(check_exact_list(injector));
  for (size_t i = 0; i < injector->playback.fault_count; i++)
    PetscCall(check_exact(injector, &injector->playback.faults[i].fault));
  PetscCall(PetscCalloc1(settings->exact_count, &injector->spent));
  PetscCall(before_iteration(injector, 0, 0, &visit));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode injector_end(Injector *injector) {
  PetscFunctionBegin;
  while (injector->lasting.count > 0) {
    const Strike *strike = &injector->lasting.items[--injector->lasting.count];
    uint64_t now = 0;
    Word word;
    PetscCall(stored_locate(&injector->places.stored, &strike->fault, &word));
    if (!word.address) continue;
    PetscCall(remote_copy(word.remote, &now, word.address, sizeof now));
    if (now == strike->after)
      PetscCall(remote_copy(word.remote, word.address, &strike->before, sizeof now));
    system_note_written(injector->places.stored.system,
                        strike->fault.target == TARGET_RHS ? PART_RHS : PART_MATRIX);
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode injector_reset(Injector *injector) {
  PetscFunctionBegin;
  PetscCall(PetscFree(injector->spent));
  PetscCall(PetscFree(injector->in_iteration.items));
  PetscCall(PetscFree(injector->in_check.items));
  PetscCall(PetscFree(injector->in_storage.items));
  PetscCall(PetscFree(injector->waiting.items));
  PetscCall(PetscFree(injector->lasting.items));
  PetscCall(PetscFree(injector->news.items));
  *injector = (Injector){0};
  PetscFunctionReturn(PETSC_SUCCESS);
}
