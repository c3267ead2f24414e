#include "problems/algebra/local_rows.h"

PetscErrorCode local_rows_create(Mat matrix, LocalRows *local) {
  Mat blocks[2] = {matrix, NULL};
  PetscInt ghosts = 0;
  PetscFunctionBeginUser;
  *local = (LocalRows){0};
  PetscCall(MatGetLocalSize(matrix, &local->rows, NULL));
  PetscCall(MatGetLayouts(matrix, NULL, &local->layout));
  PetscBool distributed;
  PetscCall(PetscObjectBaseTypeCompare((PetscObject)matrix, MATMPIAIJ, &distributed));
  if (distributed) PetscCall(MatMPIAIJGetSeqAIJ(matrix, &blocks[0], &blocks[1], &local->ghosts));
  if (distributed) PetscCall(MatGetSize(blocks[1], NULL, &ghosts));
  local->columns = local->rows + ghosts;
  for (int i = 0; i < (distributed ? 2 : 1); i++) {
    RowBlock *block = &local->blocks[local->block_count++];
    PetscScalar *values;
    PetscCall(MatSeqAIJGetCSRAndMemType(blocks[i], &block->starts, &block->columns, &values, NULL));
    block->values = values;
    block->offset = i * local->rows;
  }
  PetscCall(PetscSFCreate(comm_of(matrix), &local->owners));
  PetscCall(PetscSFSetGraphLayout(local->owners, local->layout, ghosts, NULL, PETSC_COPY_VALUES,
                                  local->ghosts));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode local_rows_destroy(LocalRows *local) {
  return PetscSFDestroy(&local->owners);
}

PetscErrorCode local_rows_fill_ghosts(const LocalRows *local, MPI_Datatype type, void *values) {
  int size;
  PetscFunctionBeginUser;
  PetscCallMPI(MPI_Type_size(type, &size));
  void *ghosts = values ? (char *)values + (size_t)size * (size_t)local->rows : NULL;
  PetscCall(PetscSFBcastBegin(local->owners, type, values, ghosts, MPI_REPLACE));
  PetscCall(PetscSFBcastEnd(local->owners, type, values, ghosts, MPI_REPLACE));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode local_rows_gather(const LocalRows *local, Vec vector, PetscScalar **values) {
  const PetscScalar *own;
  PetscFunctionBeginUser;
  PetscCall(PetscMalloc1(local->columns, values));
  PetscCall(VecGetArrayRead(vector, &own));
  PetscCall(PetscArraycpy(*values, own, local->rows));
  PetscCall(VecRestoreArrayRead(vector, &own));
  PetscCall(local_rows_fill_ghosts(local, MPIU_SCALAR, *values));
  PetscFunctionReturn(PETSC_SUCCESS);
}
