#include "inject/injector.h"

#include <inttypes.h>
#include <string.h>

enum { SCALARS = SITE_NORM - SITE_CURVATURE + 1 };
/* A solve may have more checks than iterations, so each has a range of numbers for them. */
enum { CHECK_BITS = 20 };

static uint64_t target_size(const Injector *injector, Target target) {
  const Stored *stored = &injector->stored;
  if (target_table[target].lasting) return stored_size(stored, target);
  if (target == TARGET_SCALAR) return SCALARS * (uint64_t)stored->system->ranks;
  return stored->rows.total * (target == TARGET_VERIFY ? 2 : 1);
}

static PetscErrorCode append(Strikes *strikes, Strike strike) {
  PetscFunctionBegin;
  if (strikes->count == strikes->capacity) {
    strikes->capacity = 2 * strikes->capacity + 4;
    PetscCall(PetscRealloc(strikes->capacity * sizeof(Strike), &strikes->items));
  }
  strikes->items[strikes->count++] = strike;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Lasting faults strike at once. Others wait for their site in the coming iteration or check. */
static PetscErrorCode launch(Injector *injector, Fault fault) {
  Strike strike = {.fault = fault};
  void *value;

  PetscFunctionBegin;
  if (fault.target == TARGET_CHECKPOINT && injector->stored.checkpoints->used == 0)
    PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(append(&injector->news, strike));
  if (!target_table[fault.target].lasting)
    PetscFunctionReturn(append(&injector->transient, strike));

  PetscCall(stored_locate(&injector->stored, &fault, &value));
  if (!value) PetscFunctionReturn(PETSC_SUCCESS);
  memcpy(&strike.before, value, sizeof strike.before);
  faults_flip(value, fault.bit, injector->settings->width);
  memcpy(&strike.after, value, sizeof strike.after);
  if (fault.target != TARGET_CHECKPOINT) PetscCall(append(&injector->lasting, strike));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static bool draw(const Injector *injector, Draw kind, uint64_t counter, PetscInt kept,
                 Fault *fault) {
  counter += injector->first << (kind == DRAW_CHECK ? CHECK_BITS : 0);
  if (!faults_draw(injector->settings, kind, counter, fault)) return false;
  const uint64_t size = target_size(injector, fault->target);
  if (size == 0) return false;
  fault->index %= size;
  fault->iteration = kept;
  return true;
}

static PetscErrorCode schedule(Injector *injector, Fault fault) {
  if (fault.target != TARGET_VERIFY) return launch(injector, fault);
  return append(&injector->waiting, (Strike){.fault = fault});
}

static PetscErrorCode before_iteration(void *context, PetscInt kept, PetscInt64 executed,
                                       bool *visit) {
  Injector *injector = context;
  const FaultSettings *settings = injector->settings;
  Fault fault;

  PetscFunctionBegin;
  injector->transient.count = 0;
  for (size_t i = 0; i < settings->exact_count; i++) {
    if (injector->spent[i] || settings->exact[i].iteration != kept) continue;
    injector->spent[i] = true;
    PetscCall(schedule(injector, settings->exact[i]));
  }
  if (draw(injector, DRAW_ITERATION, (uint64_t)executed, kept, &fault)) {
    /* Random faults do not queue up for the checks, or a long segment would doom the next few. */
    const bool queues = fault.target == TARGET_VERIFY && injector->waiting.count > 0;
    if (!queues && (kept > 0 || target_table[fault.target].lasting))
      PetscCall(schedule(injector, fault));
  }
  *visit = injector->transient.count > 0;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A check takes one waiting fault. A recomputed residual, which no iteration may precede, is also
   struck at the rate of an iteration. */
static PetscErrorCode before_check(void *context, Check check, PetscInt kept) {
  Injector *injector = context;
  Strikes *waiting = &injector->waiting;
  Fault fault;

  PetscFunctionBegin;
  injector->transient.count = 0;
  if (waiting->count > 0) {
    PetscCall(launch(injector, waiting->items[0].fault));
    waiting->count--;
    memmove(waiting->items, waiting->items + 1, waiting->count * sizeof(Strike));
  } else if (check == CHECK_RESIDUAL &&
             draw(injector, DRAW_CHECK, injector->checks++, kept, &fault)) {
    PetscCall(launch(injector, fault));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The number at this site that the fault names, or NULL. */
static double *aim(const Injector *injector, const Fault *fault, Site site, double *values,
                   size_t count) {
  const Site wanted = target_table[fault->target].site;
  const Share rows = injector->stored.rows;
  const uint64_t index = fault->index;

  if (fault->target == TARGET_SCALAR) {
    const bool here = site == wanted + index % SCALARS;
    return here && index / SCALARS == (uint64_t)injector->rank ? values : NULL;
  }
  if (!share_holds(rows, index % rows.total)) return NULL;
  if (index >= rows.total)
    return site == SITE_CHECK_SUMS ? values + (index - rows.total) % count : NULL;
  if (site == SITE_PRODUCT_INPUT_DONE) site = SITE_PRODUCT_INPUT; /* flips it back */
  return site == wanted ? values + (index - rows.first) : NULL;
}

static void visit_site(void *context, Site site, double *values, size_t count) {
  const Injector *injector = context;
  for (size_t i = 0; i < injector->transient.count; i++) {
    const Fault *fault = &injector->transient.items[i].fault;
    double *value = aim(injector, fault, site, values, count);
    if (value) faults_flip(value, fault->bit, injector->settings->width);
  }
}

Probe injector_probe(Injector *injector) {
  return (Probe){before_iteration, before_check, visit_site, injector};
}

static PetscErrorCode check_exact(const Injector *injector, const Fault *fault) {
  const uint64_t size = target_size(injector, fault->target);
  const MPI_Comm comm = injector->stored.system->comm;
  char text[FAULT_TEXT_SIZE];

  PetscFunctionBegin;
  faults_format(fault, text, sizeof text);
  PetscCheck(
      size > 0, comm, PETSC_ERR_USER_INPUT,
      "the fault '%s' cannot strike: this type of matrix, vector or preconditioner has no data "
      "within the injector's reach",
      text);
  PetscCheck(fault->index < size, comm, PETSC_ERR_USER_INPUT,
             "the fault '%s' cannot strike: the indices of %s run from 0 to %" PRIu64, text,
             target_table[fault->target].name, size - 1);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode injector_begin(Injector *injector, const FaultSettings *settings,
                              int64_t earlier_draws, const System *system,
                              const Checkpoints *checkpoints) {
  bool visit;

  PetscFunctionBegin;
  PetscCall(injector_reset(injector));
  injector->settings = settings;
  injector->first = (uint64_t)earlier_draws;
  PetscCallMPI(MPI_Comm_rank(system->comm, &injector->rank));
  PetscCall(stored_begin(&injector->stored, system, checkpoints, settings));
  for (size_t i = 0; i < settings->exact_count; i++)
    PetscCall(check_exact(injector, &settings->exact[i]));
  PetscCall(PetscCalloc1(settings->exact_count, &injector->spent));
  PetscCall(before_iteration(injector, 0, 0, &visit));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode injector_end(Injector *injector) {
  PetscFunctionBegin;
  while (injector->lasting.count > 0) {
    const Strike *strike = &injector->lasting.items[--injector->lasting.count];
    void *value;
    PetscCall(stored_locate(&injector->stored, &strike->fault, &value));
    if (value && memcmp(value, &strike->after, sizeof strike->after) == 0)
      memcpy(value, &strike->before, sizeof strike->before);
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode injector_reset(Injector *injector) {
  PetscFunctionBegin;
  PetscCall(PetscFree(injector->spent));
  PetscCall(PetscFree(injector->transient.items));
  PetscCall(PetscFree(injector->waiting.items));
  PetscCall(PetscFree(injector->lasting.items));
  PetscCall(PetscFree(injector->news.items));
  *injector = (Injector){0};
  PetscFunctionReturn(PETSC_SUCCESS);
}
