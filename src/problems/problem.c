#include "problems/problem.h"

#include "problems/distribute.h"
#include "problems/generated.h"
#include "problems/names.h"
#include "problems/structure.h"

PetscErrorCode problem_load_unchecked(MPI_Comm comm, const char *name, Mat *matrix) {
  char path[PETSC_MAX_PATH_LEN];
  PetscFunctionBeginUser;
  if (generated_recognises(name)) {
    PetscCall(generated_build(comm, name, matrix));
  } else {
    PetscCall(names_find_file(comm, name, CONTENT_MATRIX, path));
    PetscCall(distribute_matrix(comm, path, matrix));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode problem_load_matrix(MPI_Comm comm, const char *name, Mat *matrix) {
  Structure structure;
  PetscFunctionBeginUser;
  PetscCall(problem_load_unchecked(comm, name, matrix));
  if (generated_recognises(name)) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(structure_examine(*matrix, &structure));
  if (structure.defect[0]) PetscCall(MatDestroy(matrix));
  PetscCheck(!structure.defect[0], comm, PETSC_ERR_USER_INPUT, "%s: %s", name, structure.defect);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode problem_load_vector(const char *name, Vec vector) {
  char path[PETSC_MAX_PATH_LEN];
  PetscFunctionBeginUser;
  PetscCall(names_find_file(PetscObjectComm((PetscObject)vector), name, CONTENT_VECTOR, path));
  PetscCall(distribute_vector(path, vector));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode problem_default_rhs(Mat matrix, Vec rhs) {
  Vec ones;
  PetscFunctionBeginUser;
  PetscCall(VecDuplicate(rhs, &ones));
  PetscCall(VecSet(ones, 1));
  PetscCall(MatMult(matrix, ones, rhs));
  PetscCall(VecDestroy(&ones));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode problem_relative_residual(Mat matrix, Vec rhs, Vec solution, PetscReal *residual) {
  Vec difference;
  PetscReal rhs_norm;
  PetscFunctionBeginUser;
  PetscCall(VecDuplicate(rhs, &difference));
  PetscCall(MatMult(matrix, solution, difference));
  PetscCall(VecAYPX(difference, -1, rhs));
  PetscCall(VecNorm(difference, NORM_2, residual));
  PetscCall(VecNorm(rhs, NORM_2, &rhs_norm));
  if (rhs_norm > 0) *residual /= rhs_norm;
  PetscCall(VecDestroy(&difference));
  PetscFunctionReturn(PETSC_SUCCESS);
}
