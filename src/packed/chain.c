#include "packed/chain.h"

#include <string.h>

/* A pass while it runs. */
typedef struct {
  const Pass *pass;
  const double *p;
  size_t rows, windows;
  size_t next;         /* the first window that the joint sweep has not come to */
  unsigned char *done; /* for each window */
} Advance;

size_t chain_work_bytes(size_t rows) {
  return CHAIN_MAX_PASSES * window_count(rows);
}

static bool needs_halo(const Advance *progress, size_t window) {
  return progress->pass->matrix && packed_needs_halo(progress->pass->matrix, window);
}

static void multiply_window(const Advance *progress, int block, const double *p, size_t window) {
  const Pass *pass = progress->pass;
  if (!pass->matrix) return;
  kernels()->product(&pass->matrix->blocks[block], window, p, pass->out + window * WINDOW_ROWS);
}

static void complete_window(Advance *progress, size_t window) {
  const Pass *pass = progress->pass;
  const size_t first = window * WINDOW_ROWS, end = PetscMin(first + WINDOW_ROWS, progress->rows);
  if (pass->combination.alpha != 0)
    kernels()->combine(&pass->combination, first, end, pass->matrix ? pass->out : progress->p,
                       pass->out);
  progress->done[window] = true;
}

/* Takes a pass as far as the one before allows. It leaves out the windows that need a halo, and
   those that read a window which was left out. */
static void follow(const Advance *before, Advance *progress) {
  const Packed *matrix = progress->pass->matrix;
  for (; progress->next < progress->windows; progress->next++) {
    const size_t window = progress->next;
    size_t first = matrix ? matrix->blocks[BLOCK_OWN].windows[window].first_read : window;
    size_t last = matrix ? matrix->blocks[BLOCK_OWN].windows[window].last_read : window;
    if (progress->rows == before->rows) { /* for the vectors of the combination */
      first = PetscMin(first, window);
      last = PetscMax(last, window);
    }
    if (last >= before->next) return;
    if (first > last || needs_halo(progress, window) ||
        memchr(before->done + first, false, last - first + 1))
      continue;
    multiply_window(progress, BLOCK_OWN, progress->p, window);
    complete_window(progress, window);
  }
}

/* All that can be done without communication. */
static void sweep_together(int count, Advance *progress) {
  for (size_t window = 0; window < progress[0].windows; window++) {
    if (!needs_halo(&progress[0], window)) {
      multiply_window(&progress[0], BLOCK_OWN, progress[0].p, window);
      complete_window(&progress[0], window);
    }
    progress[0].next++;
    for (int i = 1; i < count; i++) follow(&progress[i - 1], &progress[i]);
  }
}

/* The other windows of a pass whose p is complete. Collective. */
static PetscErrorCode finish(Advance *progress) {
  const Packed *matrix = progress->pass->matrix;
  const double *p = progress->p;
  PetscFunctionBegin;
  if (matrix) PetscCall(halo_begin(&matrix->halo, p));
  for (size_t window = 0; window < progress->windows; window++) {
    if (progress->done[window]) continue;
    multiply_window(progress, BLOCK_OWN, p, window);
    if (!needs_halo(progress, window)) complete_window(progress, window);
  }
  if (!matrix) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(PetscLogFlops(2.0 * (double)matrix->nonzeros));
  PetscCall(halo_end(&matrix->halo, p));
  for (size_t window = 0; window < progress->windows; window++) {
    if (progress->done[window]) continue;
    multiply_window(progress, BLOCK_OUTER, matrix->halo.values, window);
    complete_window(progress, window);
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode chain_run(const Chain *chain, unsigned char *work) {
  Advance progress[CHAIN_MAX_PASSES] = {{0}};
  const double *p = chain->input;
  size_t rows = chain->rows;
  PetscFunctionBegin;
  for (int i = 0; i < chain->count; i++) {
    const Pass *pass = &chain->passes[i];
    if (pass->matrix) rows = pass->matrix->rows;
    progress[i] = (Advance){pass, p, rows, window_count(rows), 0, work};
    memset(work, false, progress[i].windows);
    work += progress[i].windows;
    p = pass->out;
  }
  sweep_together(chain->count, progress);
  for (int i = 0; i < chain->count; i++) PetscCall(finish(&progress[i]));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode chain_run_on_device(const Chain *chain) {
  const double *p = chain->input;
  size_t rows = chain->rows;
  PetscFunctionBegin;
  for (const Pass *pass = chain->passes; pass < chain->passes + chain->count; p = pass++->out) {
    if (pass->matrix) rows = pass->matrix->rows;
    PetscCall(pass->matrix ? device_matrix_run(pass->matrix->on_device, PRODUCT_WHOLE,
                                               pass->combination, p, pass->out, NULL)
                           : device_combine(pass->combination, rows, p, pass->out));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}
