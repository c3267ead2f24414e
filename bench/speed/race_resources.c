#include "race_resources.h"

#include "kernels/kernels.h"
#include "kernels/memory.h"
#include "multigrid/levels.h"
#include "operator/kinds.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

enum {
  ITERATION_VECTORS = 5, /* x, r, p, q and the diagonal */
  /* The product reads p and writes q; the residual pass reads q, r and the diagonal and writes r;
     the direction pass reads r, the diagonal, x and p and writes x and p. */
  ITERATION_PASSES = 12,
  CYCLE_VECTORS = 5, /* its input and output, and three of its own */
  STREAM_TRIALS = 6,
  STREAM_BYTES_PER_TRIAL = 200 << 20
};

static PetscErrorCode sum_over_ranks(double *value) {
  PetscFunctionBegin;
  PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, value, 1, MPI_DOUBLE, MPI_SUM, PETSC_COMM_WORLD));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The best of several trials, in which a dot product and a vector update take turns. */
static PetscErrorCode streaming_limit(size_t footprint, double *limit) {
  const size_t n = footprint / (16 * sizeof(double)) * 8 + 8, bytes = n * sizeof(double);
  const size_t sweeps = 1 + STREAM_BYTES_PER_TRIAL / (2 * bytes);
  double *a = NULL;
  PetscFunctionBegin;
  PetscCall(memory_allocate(2 * bytes, &a));
  for (size_t i = 0; i < 2 * n; i++) a[i] = 1;
  *limit = 0;
  for (int trial = 0; trial < STREAM_TRIALS; trial++) {
    const int updates = trial % 2;
    PetscCallMPI(MPI_Barrier(PETSC_COMM_WORLD));
    const double start = MPI_Wtime();
    for (size_t sweep = 0; sweep < sweeps; sweep++) {
      if (updates)
        kernels()->residual(n, 1, a, a + n);
      else
        (void)kernels()->dot(n, a, a + n);
    }
    PetscCallMPI(MPI_Barrier(PETSC_COMM_WORLD)); /* so that no rank's rate is from a time alone */
    double rate = (double)((2 + updates) * bytes * sweeps) / (MPI_Wtime() - start);
    PetscCall(sum_over_ranks(&rate));
    *limit = PetscMax(*limit, rate);
  }
  memory_free(a);
  PetscFunctionReturn(PETSC_SUCCESS);
}

static size_t packed_bytes(const Packed *packed) {
  Regions regions = {0};
  packed_list_regions(packed, "", "", &regions);
  const size_t bytes = regions_bytes(&regions);
  regions_clear(&regions);
  return bytes;
}

/* The bytes that one cycle reads and writes on this rank, if no pass finds anything in cache and
   the coarsest solve is free. The counts are those of the passes in multigrid/cycle.c. */
static double cycle_traffic(const Cycle *cycle) {
  double bytes = 0, visits = 1;
  for (int l = cycle->count - 1; l > 0; l--) {
    const Level *level = &cycle->levels[l], *below = level - 1;
    const size_t terms = (size_t)level->smoother.terms;
    /* Scaling takes 3 vectors on the way down and 4 up, the residual 3, and the transfers 3. Each
       further term takes 4 each way, but the first reads u anyway, and the last up also reads x. */
    const size_t vectors = 13 + (terms > 1 ? 8 * (terms - 1) - 1 : 0);
    const size_t matrices =
        2 * terms * packed_bytes(level->A) + packed_bytes(level->P) + packed_bytes(level->R);
    size_t visit = matrices + (vectors * level->rows + 2 * below->rows) * sizeof(double);
    if (level->twice) visit += packed_bytes(below->A) + 3 * below->rows * sizeof(double);
    bytes += visits * (double)visit;
    if (level->twice) visits *= 2;
  }
  return bytes;
}

PetscErrorCode resources_traffic(Mat A, Traffic *traffic) {
  Packed *packed = NULL;
  PetscInt rows = 0;
  PetscFunctionBegin;
  PetscCall(MatGetLocalSize(A, &rows, NULL));
  PetscCall(packed_create(A, (Packing){.insist = true, .halved = true}, &packed));
  const size_t copy = packed_bytes(packed), vector = (size_t)rows * sizeof(double);
  PetscCall(packed_destroy(&packed));
  traffic->copy_bytes = (double)copy;
  traffic->iteration_bytes = (double)(copy + ITERATION_PASSES * vector);
  PetscCall(sum_over_ranks(&traffic->copy_bytes));
  PetscCall(sum_over_ranks(&traffic->iteration_bytes));
  PetscCall(streaming_limit(copy + ITERATION_VECTORS * vector, &traffic->streaming_limit));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode time_cycle(Operator *cycle, Vec in, Vec out, CycleTraffic *traffic) {
  const int repeats = 1 + (int)(STREAM_BYTES_PER_TRIAL / traffic->application_bytes);
  PetscFunctionBegin;
  traffic->seconds = INFINITY;
  for (int trial = 0; trial < STREAM_TRIALS; trial++) {
    PetscCallMPI(MPI_Barrier(PETSC_COMM_WORLD));
    const double start = MPI_Wtime();
    for (int i = 0; i < repeats; i++) PetscCall(cycle->ops->apply(cycle, in, out));
    PetscCallMPI(MPI_Barrier(PETSC_COMM_WORLD));
    const double seconds = (MPI_Wtime() - start) / repeats;
    traffic->seconds = PetscMin(traffic->seconds, seconds);
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode measure_cycle(Operator *cycle, Vec in, Vec out, CycleTraffic *traffic) {
  Regions regions = {0};
  PetscInt rows = 0;
  PetscFunctionBegin;
  PetscCall(VecGetLocalSize(in, &rows));
  PetscCall(cycle->ops->list_regions(cycle, &regions));
  const size_t copy = regions_bytes(&regions), vector = (size_t)rows * sizeof(double);
  regions_clear(&regions);
  traffic->copy_bytes = (double)copy;
  traffic->application_bytes = cycle_traffic((const Cycle *)cycle);
  PetscCall(sum_over_ranks(&traffic->copy_bytes));
  PetscCall(sum_over_ranks(&traffic->application_bytes));
  PetscCall(VecSet(in, 1));
  PetscCall(time_cycle(cycle, in, out, traffic));
  PetscCall(streaming_limit(copy + CYCLE_VECTORS * vector, &traffic->streaming_limit));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode resources_cycle_traffic(Mat A, PC pc, CycleTraffic *traffic) {
  Operator *cycle = NULL;
  const char *refusal = NULL;
  Vec in = NULL, out = NULL;
  PetscFunctionBegin;
  *traffic = (CycleTraffic){0};
  PetscCall(MatCreateVecs(A, &in, &out));
  PetscCall(cycle_create(
      &(Source){.A = A, .pc = pc, .backend = &(Backend){.ops = &backend_host}, .model = in}, &cycle,
      &refusal));
  if (cycle) PetscCall(measure_cycle(cycle, in, out, traffic));
  PetscCall(operator_destroy(&cycle));
  PetscCall(VecDestroy(&in));
  PetscCall(VecDestroy(&out));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode read_status(const char *key, double *bytes) {
  char line[256];
  PetscFunctionBegin;
  FILE *status = fopen("/proc/self/status", "r");
  PetscCheck(status, PETSC_COMM_SELF, PETSC_ERR_FILE_OPEN, "Cannot read /proc/self/status");
  *bytes = 0;
  while (fgets(line, sizeof line, status))
    if (strncmp(line, key, strlen(key)) == 0) *bytes = 1024 * strtod(line + strlen(key), NULL);
  fclose(status);
  PetscCall(sum_over_ranks(bytes));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode resources_reset_memory(double *resident) {
  PetscFunctionBegin;
  malloc_trim(0);
  FILE *control = fopen("/proc/self/clear_refs", "w");
  PetscCheck(control, PETSC_COMM_SELF, PETSC_ERR_FILE_OPEN, "Cannot write /proc/self/clear_refs");
  fputs("5", control); /* resets VmHWM: see proc(5) */
  PetscCheck(fclose(control) == 0, PETSC_COMM_SELF, PETSC_ERR_FILE_WRITE,
             "Cannot reset the peak of resident memory");
  PetscCall(read_status("VmRSS:", resident));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode resources_peak_memory(double *peak) {
  PetscFunctionBegin;
  PetscCall(read_status("VmHWM:", peak));
  PetscFunctionReturn(PETSC_SUCCESS);
}
