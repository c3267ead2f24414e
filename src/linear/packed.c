#include "linear/packed.h"

#include "kernels/kernels_table.h"
#include "kernels/memory.h"

#include <petscsf.h>

/* The columns that this rank owns, and those that it gets from others. */
enum { OWNED, HALO, BLOCKS };

/* Stored values for each nonzero. Beyond this, padding costs more than vectorising gains. */
static const double MAX_FILL = 2;

struct Packed {
  size_t rows;
  PetscCount nonzeros;
  PackedBlock blocks[BLOCKS]; /* a SEQAIJ matrix leaves HALO zeroed */
  double *values;             /* of both */
  size_t value_count;
  PetscSF exchange; /* brings the halo of p; NULL for a SEQAIJ matrix */
  double *halo;
  double *window_pq; /* each window's part of pᵀq */
};

/* ---- Building ---- */

static PetscErrorCode rows_get(Mat part, RowView *view) {
  PetscBool done = PETSC_FALSE;
  PetscFunctionBegin;
  PetscCall(MatGetRowIJ(part, 0, PETSC_FALSE, PETSC_FALSE, &view->rows, &view->start,
                        &view->columns, &done));
  PetscCheck(done, PETSC_COMM_SELF, PETSC_ERR_SUP, "The tuned path needs an AIJ matrix");
  PetscCall(MatSeqAIJGetArrayRead(part, &view->values));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode rows_restore(Mat part, RowView *view) {
  PetscBool done = PETSC_FALSE;
  PetscFunctionBegin;
  PetscCall(MatSeqAIJRestoreArrayRead(part, &view->values));
  PetscCall(MatRestoreRowIJ(part, 0, PETSC_FALSE, PETSC_FALSE, &view->rows, &view->start,
                            &view->columns, &done));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode create_exchange(Mat A, Mat halo_part, const PetscInt *global_columns,
                                      Packed *packed) {
  PetscLayout layout = NULL;
  PetscInt count = 0;
  PetscFunctionBegin;
  PetscCall(MatGetLayouts(A, NULL, &layout));
  PetscCall(MatGetLocalSize(halo_part, NULL, &count));
  PetscCall(memory_allocate((size_t)count * sizeof(double), &packed->halo));
  PetscCall(PetscSFCreate(PetscObjectComm((PetscObject)A), &packed->exchange));
  PetscCall(PetscSFSetGraphLayout(packed->exchange, layout, count, NULL, PETSC_OWN_POINTER,
                                  global_columns));
  PetscCall(PetscSFSetUp(packed->exchange));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode plan(int blocks, const RowView views[BLOCKS], Packed *packed) {
  PetscFunctionBegin;
  packed->rows = (size_t)views[OWNED].rows;
  for (int b = 0; b < blocks; b++) {
    PetscCall(block_plan(&views[b], b == HALO, &packed->blocks[b]));
    packed->value_count += block_size(&packed->blocks[b]).values;
    packed->nonzeros += views[b].start[views[b].rows];
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The rank with the most work sets the pace, so the largest counts decide. Collective. */
static PetscErrorCode copy_pays(MPI_Comm comm, const Packed *packed, PetscBool *pays) {
  double most[] = {(double)packed->value_count, (double)packed->nonzeros};
  PetscFunctionBegin;
  PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, most, 2, MPI_DOUBLE, MPI_MAX, comm));
  /* A window's worth of padding takes less time than a call to PETSc. */
  *pays = most[0] <= MAX_FILL * most[1] + WINDOW_ROWS ? PETSC_TRUE : PETSC_FALSE;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode fill(int blocks, const RowView views[BLOCKS], Packed *packed) {
  PetscFunctionBegin;
  PetscCall(memory_allocate(packed->value_count * sizeof(double), &packed->values));
  PetscCall(
      memory_allocate(packed->blocks[OWNED].window_count * sizeof(double), &packed->window_pq));
  double *values = packed->values;
  for (int b = 0; b < blocks; b++) {
    PetscCall(block_fill(&views[b], values, &packed->blocks[b]));
    values += block_size(&packed->blocks[b]).values;
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode packed_create(Mat A, PetscBool force, Packed **packed) {
  Mat parts[BLOCKS] = {A, NULL};
  RowView views[BLOCKS] = {{0}};
  const PetscInt *global_columns = NULL;
  PetscBool parallel = PETSC_FALSE, pays = force;
  PetscFunctionBegin;
  PetscCall(PetscObjectBaseTypeCompare((PetscObject)A, MATMPIAIJ, &parallel));
  if (parallel) PetscCall(MatMPIAIJGetSeqAIJ(A, &parts[OWNED], &parts[HALO], &global_columns));
  const int blocks = parallel ? BLOCKS : 1;
  for (int b = 0; b < blocks; b++) PetscCall(rows_get(parts[b], &views[b]));
  PetscCall(PetscNew(packed));
  PetscCall(plan(blocks, views, *packed));
  if (!force) PetscCall(copy_pays(PetscObjectComm((PetscObject)A), *packed, &pays));
  if (pays) {
    PetscCall(fill(blocks, views, *packed));
    if (parallel) PetscCall(create_exchange(A, parts[HALO], global_columns, *packed));
  } else {
    PetscCall(packed_destroy(packed));
  }
  for (int b = 0; b < blocks; b++) PetscCall(rows_restore(parts[b], &views[b]));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode packed_destroy(Packed **packed) {
  PetscFunctionBegin;
  if (!*packed) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(PetscSFDestroy(&(*packed)->exchange));
  for (int b = 0; b < BLOCKS; b++) block_free(&(*packed)->blocks[b]);
  memory_free((*packed)->values);
  memory_free((*packed)->halo);
  memory_free((*packed)->window_pq);
  PetscCall(PetscFree(*packed));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* ---- Multiplying ---- */

static double window_dot(const Packed *packed, size_t window, const double *p, const double *q) {
  const size_t first = window * WINDOW_ROWS;
  return kernel_dot(PetscMin(packed->rows - first, (size_t)WINDOW_ROWS), p + first, q + first);
}

/* Which of two NaNs an addition keeps is the compiler's choice, and may differ between loops. */
static double add_part(double sum, double part) {
  return isnan(sum + part) ? NAN : sum + part;
}

static bool needs_halo(const Packed *packed, size_t window) {
  return packed->exchange && !block_window_is_empty(&packed->blocks[HALO], window);
}

/* A window's part of pᵀq is taken as soon as its rows of q are complete, while they are in cache.
   The parts are added in order, so the sum does not depend on when that was. */
static PetscErrorCode multiply(Packed *packed, const double *p, double *q, double *local_pq) {
  const KernelTable *kernels = kernel_table();
  const size_t windows = packed->blocks[OWNED].window_count;
  PetscSF exchange = packed->exchange;
  PetscFunctionBegin;
  if (exchange) PetscCall(PetscSFBcastBegin(exchange, MPIU_SCALAR, p, packed->halo, MPI_REPLACE));
  for (size_t w = 0; w < windows; w++) {
    kernels->product(&packed->blocks[OWNED], w, p, q);
    if (!needs_halo(packed, w)) packed->window_pq[w] = window_dot(packed, w, p, q);
  }
  if (exchange) PetscCall(PetscSFBcastEnd(exchange, MPIU_SCALAR, p, packed->halo, MPI_REPLACE));
  *local_pq = 0;
  for (size_t w = 0; w < windows; w++) {
    if (needs_halo(packed, w)) {
      kernels->product(&packed->blocks[HALO], w, packed->halo, q);
      packed->window_pq[w] = window_dot(packed, w, p, q);
    }
    *local_pq = add_part(*local_pq, packed->window_pq[w]);
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode packed_multiply(Packed *packed, Vec p, Vec q, double *local_pq) {
  const double *p_array = NULL;
  double *q_array = NULL;
  PetscFunctionBegin;
  PetscCall(VecGetArrayRead(p, &p_array));
  PetscCall(VecGetArrayWrite(q, &q_array));
  PetscCall(multiply(packed, p_array, q_array, local_pq));
  PetscCall(VecRestoreArrayWrite(q, &q_array));
  PetscCall(VecRestoreArrayRead(p, &p_array));
  PetscCall(PetscLogFlops(2.0 * ((double)packed->nonzeros + (double)packed->rows)));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode packed_dot(const Packed *packed, Vec p, Vec q, double *local_pq) {
  const double *p_array = NULL, *q_array = NULL;
  PetscFunctionBegin;
  PetscCall(VecGetArrayRead(p, &p_array));
  PetscCall(VecGetArrayRead(q, &q_array));
  *local_pq = 0;
  for (size_t w = 0; w < packed->blocks[OWNED].window_count; w++)
    *local_pq = add_part(*local_pq, window_dot(packed, w, p_array, q_array));
  PetscCall(VecRestoreArrayRead(q, &q_array));
  PetscCall(VecRestoreArrayRead(p, &p_array));
  PetscFunctionReturn(PETSC_SUCCESS);
}

double *packed_values(const Packed *packed, size_t *count) {
  *count = packed->value_count;
  return packed->values;
}

size_t packed_bytes(const Packed *packed) {
  return block_bytes(&packed->blocks[OWNED]) +
         (packed->exchange ? block_bytes(&packed->blocks[HALO]) : 0);
}

const char *packed_name(const Packed *packed) {
  (void)packed;
  return kernel_table()->format_name;
}
