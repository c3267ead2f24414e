#include "problems/problem.h"

#include "problems/algebra/structure.h"
#include "problems/files/distribute.h"
#include "problems/files/names.h"
#include "problems/generated/generated.h"

/* The command reads a matrix's arrays as those of AIJ, so the type must derive from that. */
static PetscErrorCode check_type(MPI_Comm comm, MatType type) {
  PetscBool sequential = PETSC_FALSE, parallel = PETSC_FALSE;
  Mat model;
  PetscFunctionBeginUser;
  PetscCall(MatCreate(comm, &model));
  PetscCall(MatSetSizes(model, 0, 0, 0, 0));
  PetscCall(PetscPushErrorHandler(PetscReturnErrorHandler, NULL));
  const PetscErrorCode error = MatSetType(model, type);
  PetscCall(PetscPopErrorHandler());
  if (error != PETSC_ERR_ARG_UNKNOWN_TYPE) PetscCall(error);
  PetscCall(PetscObjectBaseTypeCompare((PetscObject)model, MATSEQAIJ, &sequential));
  PetscCall(PetscObjectBaseTypeCompare((PetscObject)model, MATMPIAIJ, &parallel));
  PetscCall(MatDestroy(&model));
  PetscCheck(sequential || parallel, comm, PETSC_ERR_USER_INPUT, "-mat_type %s: %s", type,
             error ? "this PETSc has no such type; aijcusparse needs one built with CUDA"
                   : "give aij, or a kind of it such as aijcusparse");
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode convert_as_told(Mat *matrix) {
  char type[64] = MATAIJ;
  MatNullSpace modes;
  Mat converted;
  PetscFunctionBeginUser;
  PetscCall(PetscOptionsGetString(NULL, NULL, "-mat_type", type, sizeof type, NULL));
  if (strcmp(type, MATAIJ) == 0) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(check_type(comm_of(*matrix), type));
  PetscCall(MatConvert(*matrix, type, MAT_INITIAL_MATRIX, &converted));
  PetscCall(MatGetNearNullSpace(*matrix, &modes));
  PetscCall(MatSetNearNullSpace(converted, modes));
  PetscCall(MatDestroy(matrix));
  *matrix = converted;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode problem_load_blocked(MPI_Comm comm, const char *name, PetscInt block_size,
                                    int further, Mat *matrix, FileContents *contents) {
  char path[PETSC_MAX_PATH_LEN];
  PetscFunctionBeginUser;
  *contents = (FileContents){0};
  if (generated_recognises(name)) {
    PetscCall(generated_build(comm, name, matrix));
  } else {
    PetscCall(names_find_file(comm, name, CONTENT_MATRIX, path));
    PetscCall(distribute_matrix(comm, path, block_size, further, matrix, contents));
  }
  PetscFunctionReturn(convert_as_told(matrix));
}

PetscErrorCode problem_load_matrix(MPI_Comm comm, const char *name, Mat *matrix) {
  Structure structure;
  PetscFunctionBeginUser;
  PetscCall(problem_load_blocked(comm, name, 1, 0, matrix, &(FileContents){0}));
  if (generated_recognises(name)) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(structure_examine(*matrix, 1, &structure));
  if (structure.defect[0]) PetscCall(MatDestroy(matrix));
  PetscCheck(!structure.defect[0], comm, PETSC_ERR_USER_INPUT, "%s: %s", name, structure.defect);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode problem_load_vectors(const char *name, Vec model, int further, VectorList *vectors,
                                    FileContents *contents) {
  char path[PETSC_MAX_PATH_LEN];
  PetscFunctionBeginUser;
  PetscCall(names_find_file(comm_of(model), name, CONTENT_VECTOR, path));
  PetscCall(distribute_vectors(path, model, further, vectors, contents));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode problem_load_vector(const char *name, Vec vector) {
  VectorList found = {0};
  FileContents contents;
  PetscFunctionBeginUser;
  PetscCall(problem_load_vectors(name, vector, 0, &found, &contents));
  PetscCall(VecCopy(found.items[0], vector));
  PetscCall(vectors_destroy(&found));
  PetscCheck(contents.vectors == 1, comm_of(vector), PETSC_ERR_USER_INPUT,
             "%s: %lld vectors, where one vector is expected", name, (long long)contents.vectors);
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode problem_default_rhs(Mat matrix, Vec rhs) {
  return MatGetRowSum(matrix, rhs);
}

PetscErrorCode problem_relative_residual(Mat matrix, Vec rhs, Vec solution, PetscReal *residual) {
  Vec difference;
  PetscReal rhs_norm;
  PetscFunctionBeginUser;
  PetscCall(VecDuplicate(rhs, &difference));
  PetscCall(MatResidual(matrix, rhs, solution, difference));
  PetscCall(vector_norm(difference, residual));
  PetscCall(vector_norm(rhs, &rhs_norm));
  if (rhs_norm > 0) *residual /= rhs_norm;
  PetscCall(VecDestroy(&difference));
  PetscFunctionReturn(PETSC_SUCCESS);
}
