/* A system's entries in PETSc's matrix types. */
#include "world.h"

#include <xxhash.h>

static const Format formats[] = {
    {{"aij", 12, 0}, MATAIJ, STORED_AIJ | SETTABLE, P_AIJ | P_ROWS | P_TRIANGLE | P_ASSEMBLED},
    {{"baij", 2, 0}, MATBAIJ, SETTABLE, P_ROWS | P_ASSEMBLED},
    {{"sbaij", 2, SYMMETRIC}, MATSBAIJ, SETTABLE, P_TRIANGLE | P_ASSEMBLED},
    {{"dense", 1, FEW_ROWS}, MATDENSE, SETTABLE, P_ASSEMBLED},
    {{"nest", 0.5, 0}, MATNEST, 0, P_ASSEMBLED},
};

const Format *format_draw(Draw *draw, unsigned traits) {
  return DRAW_ROW(draw, formats, traits);
}

PetscErrorCode assemble(Mat matrix) {
  PetscFunctionBegin;
  PetscCall(MatAssemblyBegin(matrix, MAT_FINAL_ASSEMBLY));
  PetscCall(MatAssemblyEnd(matrix, MAT_FINAL_ASSEMBLY));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Room for a block for each edge, which is more than enough. */
static PetscErrorCode preallocate(const System *system, Mat matrix) {
  const PetscInt block = system->block, all = system->rows / block;
  PetscInt *degree, *near, *far;
  PetscLayout rows;
  PetscBool triangle;

  PetscFunctionBegin;
  PetscCall(MatGetLayouts(matrix, &rows, NULL));
  PetscCall(PetscLayoutSetUp(rows));
  const PetscInt first = rows->rstart / block, here = rows->n / block;
  PetscCall(PetscCalloc3(all, &degree, here, &near, here, &far));
  for (PetscInt k = 0; k < system->edge_count; k++) {
    degree[system->edges[k].i / block]++;
    degree[system->edges[k].j / block]++;
  }
  for (PetscInt i = 0; i < here; i++) {
    near[i] = PetscMin(degree[first + i] + 1, here);
    far[i] = PetscMin(degree[first + i], all - here);
  }
  PetscCall(MatXAIJSetPreallocation(matrix, block, near, far, near, far));
  PetscCall(PetscFree3(degree, near, far));
  PetscCall(MatSetUp(matrix));
  PetscCall(MatSetOption(matrix, MAT_NEW_NONZERO_ALLOCATION_ERR, PETSC_FALSE));
  PetscCall(
      PetscObjectTypeCompareAny((PetscObject)matrix, &triangle, MATSEQSBAIJ, MATMPISBAIJ, ""));
  if (triangle) PetscCall(MatSetOption(matrix, MAT_IGNORE_LOWER_TRIANGULAR, PETSC_TRUE));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode format_add_edge(const System *system, Edge edge, Mat matrix) {
  const PetscInt ends[] = {edge.i, edge.j};
  const double across = -edge.weight * (system->nodes[edge.i].scale * system->nodes[edge.j].scale);
  PetscInt first, end;

  PetscFunctionBegin;
  PetscCall(MatGetOwnershipRange(matrix, &first, &end));
  for (int k = 0; k < 2; k++) {
    const PetscInt row = ends[k];
    const Node *node = &system->nodes[row];
    if (row < first || row >= end || node->boundary) continue;
    PetscCall(MatSetValue(matrix, row, ends[1 - k], across, ADD_VALUES));
    PetscCall(MatSetValue(matrix, row, row, fabs(edge.weight) * PetscSqr(node->scale), ADD_VALUES));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode format_fill(const System *system, Mat matrix) {
  PetscInt first, end;

  PetscFunctionBegin;
  PetscCall(preallocate(system, matrix));
  PetscCall(MatGetOwnershipRange(matrix, &first, &end));
  for (PetscInt i = first; i < end; i++) {
    const Node *node = &system->nodes[i];
    PetscCall(MatSetValue(matrix, i, i, node->extra * PetscSqr(node->scale), ADD_VALUES));
  }
  for (PetscInt k = 0; k < system->edge_count; k++)
    PetscCall(format_add_edge(system, system->edges[k], matrix));
  PetscCall(assemble(matrix));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Two fields, of each rank's first and second half. */
static PetscErrorCode split_into_nest(PetscInt block, Mat *matrix) {
  PetscInt first, end;
  IS fields[2];
  Mat parts[4];

  PetscFunctionBegin;
  PetscCall(MatGetOwnershipRange(*matrix, &first, &end));
  const PetscInt half = (end - first) / block / 2 * block;
  PetscCall(ISCreateStride(PETSC_COMM_WORLD, half, first, 1, &fields[0]));
  PetscCall(ISCreateStride(PETSC_COMM_WORLD, end - first - half, first + half, 1, &fields[1]));
  for (int k = 0; k < 4; k++)
    PetscCall(
        MatCreateSubMatrix(*matrix, fields[k / 2], fields[k % 2], MAT_INITIAL_MATRIX, &parts[k]));
  PetscCall(MatDestroy(matrix));
  PetscCall(MatCreateNest(PETSC_COMM_WORLD, 2, fields, 2, fields, parts, matrix));
  for (int k = 0; k < 4; k++) PetscCall(MatDestroy(&parts[k]));
  for (int k = 0; k < 2; k++) PetscCall(ISDestroy(&fields[k]));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode format_create(const World *world, MatType type, Mat *matrix) {
  const System *system = &world->system;
  const bool nest = strcmp(type, MATNEST) == 0;

  PetscFunctionBegin;
  PetscCall(MatCreate(PETSC_COMM_WORLD, matrix));
  PetscCall(MatSetSizes(*matrix, world->local_rows, world->local_rows, system->rows, system->rows));
  PetscCall(MatSetBlockSize(*matrix, system->block));
  PetscCall(MatSetType(*matrix, world_is_on_device() && strcmp(type, MATAIJ) == 0 ? "aijsimulated"
                                : nest                                            ? MATAIJ
                                                                                  : type));
  PetscCall(format_fill(system, *matrix));
  if (nest) PetscCall(split_into_nest(system->block, matrix));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode digest_rows(Mat matrix, uint64_t *digest) {
  PetscInt first, end, count;
  const PetscInt *columns;
  const PetscScalar *values;

  PetscFunctionBegin;
  PetscCall(MatGetOwnershipRange(matrix, &first, &end));
  PetscCall(MatGetRowUpperTriangular(matrix));
  for (PetscInt i = first; i < end; i++) {
    PetscCall(MatGetRow(matrix, i, &count, &columns, &values));
    *digest = XXH3_64bits_withSeed(columns, (size_t)count * sizeof *columns, *digest);
    *digest = XXH3_64bits_withSeed(values, (size_t)count * sizeof *values, *digest);
    PetscCall(MatRestoreRow(matrix, i, &count, &columns, &values));
  }
  PetscCall(MatRestoreRowUpperTriangular(matrix));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode format_digest(Mat matrix, uint64_t *digest) {
  PetscBool nest;
  Mat **parts;

  PetscFunctionBegin;
  PetscCall(PetscObjectTypeCompare((PetscObject)matrix, MATNEST, &nest));
  if (!nest) PetscFunctionReturn(digest_rows(matrix, digest));
  PetscCall(MatNestGetSubMats(matrix, NULL, NULL, &parts));
  for (int k = 0; k < 4; k++) PetscCall(digest_rows(parts[k / 2][k % 2], digest));
  PetscFunctionReturn(PETSC_SUCCESS);
}
