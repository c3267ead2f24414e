#include "problems/generated.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "problems/collective.h"
#include "problems/complaint.h"

/* Each neighbour has the weight −1, and the centre the number of neighbours of an inner point. */
typedef struct {
  const char *prefix;
  int dimensions;
  int reach; /* along how many axes at once a neighbour may be displaced */
  int points;
} Stencil;

static const Stencil stencils[] = {
    {"poisson2d:", 2, 1, 5},
    {"poisson3d:", 3, 1, 7},
    {"stencil27:", 3, 3, 27},
};

enum { MOST_POINTS = 27 };

typedef struct {
  PetscInt extent[3];
  int points;
  int offsets[MOST_POINTS][3]; /* in the order of their columns */
} Grid;

static const Stencil *find_stencil(const char *name) {
  for (size_t i = 0; i < sizeof stencils / sizeof *stencils; i++)
    if (strncmp(name, stencils[i].prefix, strlen(stencils[i].prefix)) == 0) return &stencils[i];
  return NULL;
}

PetscBool generated_recognises(const char *name) {
  return find_stencil(name) ? PETSC_TRUE : PETSC_FALSE;
}

static Grid make_grid(const Stencil *stencil, PetscInt side) {
  const int depth = stencil->dimensions == 3;
  Grid grid = {.extent = {side, side, depth ? side : 1}};
  for (int z = -depth; z <= depth; z++)
    for (int y = -1; y <= 1; y++)
      for (int x = -1; x <= 1; x++)
        if (abs(x) + abs(y) + abs(z) <= stencil->reach)
          memcpy(grid.offsets[grid.points++], (int[]){x, y, z}, sizeof *grid.offsets);
  return grid;
}

/* In rising order. Returns their count. */
static PetscInt row_columns(const Grid *grid, PetscInt row, PetscInt columns[]) {
  const PetscInt *extent = grid->extent;
  const PetscInt centre[] = {row % extent[0], row / extent[0] % extent[1],
                             row / extent[0] / extent[1]};
  PetscInt count = 0;
  for (int i = 0; i < grid->points; i++) {
    const int *offset = grid->offsets[i];
    const PetscInt x = centre[0] + offset[0], y = centre[1] + offset[1], z = centre[2] + offset[2];
    if (x >= 0 && x < extent[0] && y >= 0 && y < extent[1] && z >= 0 && z < extent[2])
      columns[count++] = x + extent[0] * (y + extent[1] * z);
  }
  return count;
}

/* The kernel grants more memory than there is, and kills the process that then uses it. */
static PetscErrorCode check_limits(MPI_Comm comm, const char *name, double rows, int points) {
  const double memory = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
  Complaint complaint = {""};
  int ranks, ranks_here;
  MPI_Comm node;
  PetscFunctionBeginUser;
  PetscCallMPI(MPI_Comm_size(comm, &ranks));
  PetscCallMPI(MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node));
  PetscCallMPI(MPI_Comm_size(node, &ranks_here));
  PetscCallMPI(MPI_Comm_free(&node));
  const double entries = ceil(rows / ranks) * points;
  const double needed = ranks_here * entries * (sizeof(PetscScalar) + sizeof(PetscInt));
  if (rows > PETSC_MAX_INT || entries > PETSC_MAX_INT)
    complaint_set(&complaint, name,
                  "%.3g rows, with %.3g nonzeros a rank, are beyond the limit of %" PetscInt_FMT
                  " for either",
                  rows, entries, (PetscInt)PETSC_MAX_INT);
  else if (memory > 0 && needed > memory)
    complaint_set(&complaint, name,
                  "the matrix needs %.3g GB on a node, beyond the limit of its memory, %.3g GB",
                  needed / 1e9, memory / 1e9);
  PetscCall(collective_refuse(comm, complaint.text));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode preallocate(const Grid *grid, Mat matrix, PetscInt first, PetscInt end) {
  PetscInt *own, *foreign, columns[MOST_POINTS];
  PetscFunctionBeginUser;
  PetscCall(PetscCalloc2(end - first, &own, end - first, &foreign));
  for (PetscInt row = first; row < end; row++) {
    const PetscInt count = row_columns(grid, row, columns);
    for (PetscInt i = 0; i < count; i++)
      (columns[i] >= first && columns[i] < end ? own : foreign)[row - first]++;
  }
  PetscCall(MatXAIJSetPreallocation(matrix, 1, own, foreign, NULL, NULL));
  PetscCall(PetscFree2(own, foreign));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode fill(const Grid *grid, Mat matrix, PetscInt first, PetscInt end) {
  PetscInt columns[MOST_POINTS];
  PetscScalar values[MOST_POINTS];
  PetscFunctionBeginUser;
  for (PetscInt row = first; row < end; row++) {
    const PetscInt count = row_columns(grid, row, columns);
    for (PetscInt i = 0; i < count; i++) values[i] = columns[i] == row ? grid->points - 1 : -1;
    PetscCall(MatSetValues(matrix, 1, &row, count, columns, values, INSERT_VALUES));
  }
  PetscCall(MatAssemblyBegin(matrix, MAT_FINAL_ASSEMBLY));
  PetscCall(MatAssemblyEnd(matrix, MAT_FINAL_ASSEMBLY));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode generated_build(MPI_Comm comm, const char *name, Mat *matrix) {
  const Stencil *stencil = find_stencil(name);
  const char *digits = name + strlen(stencil->prefix);
  const double side = strtod(digits, NULL);
  PetscFunctionBeginUser;
  PetscCheck(!digits[strspn(digits, "0123456789")] && side >= 1, comm, PETSC_ERR_USER_INPUT,
             "%s: expected a whole number of points a side, 1 or more, as in %s48", name,
             stencil->prefix);
  PetscCall(check_limits(comm, name, pow(side, stencil->dimensions), stencil->points));

  const Grid grid = make_grid(stencil, (PetscInt)side);
  PetscInt rows = grid.extent[0] * grid.extent[1] * grid.extent[2], local = PETSC_DECIDE, end;
  PetscCall(PetscSplitOwnership(comm, &local, &rows));
  PetscCallMPI(MPI_Scan(&local, &end, 1, MPIU_INT, MPI_SUM, comm));
  PetscCall(MatCreate(comm, matrix));
  PetscCall(MatSetSizes(*matrix, local, local, rows, rows));
  PetscCall(MatSetType(*matrix, MATAIJ));
  PetscCall(preallocate(&grid, *matrix, end - local, end));
  PetscCall(fill(&grid, *matrix, end - local, end));
  PetscCall(MatSetOption(*matrix, MAT_SPD, PETSC_TRUE));
  PetscFunctionReturn(PETSC_SUCCESS);
}
