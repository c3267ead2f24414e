/* The generated problems without constant coefficients, against what their equations imply. */
#include "problems/problem.h"

#define WORLD PETSC_COMM_WORLD
#define EXPECT(condition) PetscCheck(condition, PETSC_COMM_SELF, PETSC_ERR_PLIB, "%s", #condition)

static PetscErrorCode is_symmetric_and_the_same_as_on_one_rank(const char *name) {
  Mat shared, whole, transposed;
  PetscInt first, end, count, whole_count;
  const PetscInt *columns, *whole_columns;
  const PetscScalar *values, *whole_values;
  PetscBool equal;
  PetscFunctionBeginUser;
  PetscCall(problem_load_matrix(WORLD, name, &shared));
  PetscCall(problem_load_matrix(PETSC_COMM_SELF, name, &whole));
  PetscCall(MatTranspose(whole, MAT_INITIAL_MATRIX, &transposed));
  PetscCall(MatEqual(whole, transposed, &equal));
  EXPECT(equal);
  PetscCall(MatGetOwnershipRange(shared, &first, &end));
  for (PetscInt row = first; row < end; row++) {
    PetscCall(MatGetRow(shared, row, &count, &columns, &values));
    PetscCall(MatGetRow(whole, row, &whole_count, &whole_columns, &whole_values));
    EXPECT(count == whole_count);
    for (PetscInt i = 0; i < count; i++)
      EXPECT(columns[i] == whole_columns[i] && values[i] == whole_values[i]);
    PetscCall(MatRestoreRow(shared, row, &count, &columns, &values));
    PetscCall(MatRestoreRow(whole, row, &whole_count, &whole_columns, &whole_values));
  }
  PetscCall(MatDestroy(&shared));
  PetscCall(MatDestroy(&whole));
  PetscCall(MatDestroy(&transposed));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode has_a_cholesky_factor(const char *name) {
  Mat matrix;
  PC pc;
  Mat factor;
  PetscInt negative, zero, positive;
  PetscFunctionBeginUser;
  PetscCall(problem_load_matrix(PETSC_COMM_SELF, name, &matrix));
  PetscCall(PCCreate(PETSC_COMM_SELF, &pc));
  PetscCall(PCSetType(pc, PCCHOLESKY));
  PetscCall(PCSetOperators(pc, matrix, matrix));
  PetscCall(PCSetUp(pc));
  PetscCall(PCFactorGetMatrix(pc, &factor));
  PetscCall(MatGetInertia(factor, &negative, &zero, &positive));
  EXPECT(negative == 0 && zero == 0 && positive > 0);
  PetscCall(PCDestroy(&pc));
  PetscCall(MatDestroy(&matrix));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The rows in which A·v is more than rounding. */
static PetscErrorCode count_loaded_rows(Mat matrix, Vec v, PetscInt *count) {
  Vec image;
  PetscInt rows;
  const PetscScalar *values;
  PetscFunctionBeginUser;
  PetscCall(VecDuplicate(v, &image));
  PetscCall(MatMult(matrix, v, image));
  PetscCall(VecGetLocalSize(image, &rows));
  PetscCall(VecGetArrayRead(image, &values));
  *count = 0;
  for (PetscInt row = 0; row < rows; row++) *count += fabs(values[row]) > 1e-11;
  PetscCall(VecRestoreArrayRead(image, &values));
  PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, count, 1, MPIU_INT, MPI_SUM, WORLD));
  PetscCall(VecDestroy(&image));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode a_constant_flows_only_at_the_boundary(const char *name, PetscInt boundary) {
  Mat matrix;
  Vec ones;
  PetscInt loaded;
  PetscFunctionBeginUser;
  PetscCall(problem_load_matrix(WORLD, name, &matrix));
  PetscCall(MatCreateVecs(matrix, &ones, NULL));
  PetscCall(VecSet(ones, 1));
  PetscCall(count_loaded_rows(matrix, ones, &loaded));
  EXPECT(loaded == boundary);
  PetscCall(VecDestroy(&ones));
  PetscCall(MatDestroy(&matrix));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode rigid_motions_strain_only_the_clamped_layer(void) {
  Mat matrix;
  MatNullSpace modes;
  const Vec *vectors;
  PetscInt rows, block, count, loaded;
  PetscFunctionBeginUser;
  PetscCall(problem_load_matrix(WORLD, "elasticity3d:4", &matrix));
  PetscCall(MatGetSize(matrix, &rows, NULL));
  PetscCall(MatGetBlockSize(matrix, &block));
  PetscCall(MatGetNearNullSpace(matrix, &modes));
  PetscCall(MatNullSpaceGetVecs(modes, NULL, &count, &vectors));
  EXPECT(rows == 3 * 5 * 5 * 4 && block == 3 && count == 6);
  for (PetscInt i = 0; i < count; i++) {
    PetscCall(count_loaded_rows(matrix, vectors[i], &loaded));
    EXPECT(loaded > 0 && loaded <= 3 * 5 * 5);
  }
  PetscCall(MatDestroy(&matrix));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode diagonal_spans(const char *name, double least, double most) {
  Mat matrix;
  Vec diagonal;
  PetscReal low, high;
  PetscFunctionBeginUser;
  PetscCall(problem_load_matrix(WORLD, name, &matrix));
  PetscCall(MatCreateVecs(matrix, &diagonal, NULL));
  PetscCall(MatGetDiagonal(matrix, diagonal));
  PetscCall(VecMin(diagonal, NULL, &low));
  PetscCall(VecMax(diagonal, NULL, &high));
  EXPECT(high > least * low && high < most * low);
  PetscCall(VecDestroy(&diagonal));
  PetscCall(MatDestroy(&matrix));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode the_mesh_has_irregular_rows_in_no_order(void) {
  Mat matrix;
  PetscInt rows, count, longest = 0, changes = 0, previous = 0, next_to_successor = 0;
  const PetscInt *columns;
  PetscFunctionBeginUser;
  PetscCall(problem_load_matrix(PETSC_COMM_SELF, "mesh3d:14", &matrix));
  PetscCall(MatGetSize(matrix, &rows, NULL));
  for (PetscInt row = 0; row < rows; row++) {
    PetscCall(MatGetRow(matrix, row, &count, &columns, NULL));
    longest = PetscMax(longest, count);
    changes += count != previous;
    previous = count;
    for (PetscInt i = 0; i < count; i++) next_to_successor += columns[i] == row + 1;
    PetscCall(MatRestoreRow(matrix, row, &count, &columns, NULL));
  }
  EXPECT(longest > 15 && changes > rows / 2 && next_to_successor < rows / 10);
  PetscCall(MatDestroy(&matrix));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode bad_names_are_refused(void) {
  static const char *const names[] = {
      "diffusion2d:4:",     "diffusion2d:4:0", "diffusion2d:4:-1",     "diffusion2d:4:nan",
      "diffusion2d:4:1e13", "mesh3d:4:1e8:2",  "mesh3d::1e8",          "poisson2d:4:10",
      "elasticity3d:0",     "mesh3d:4e2",      "elasticity3d:99999999"};
  Mat matrix;
  PetscFunctionBeginUser;
  PetscCall(PetscPushErrorHandler(PetscReturnErrorHandler, NULL));
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(names); i++)
    EXPECT(problem_load_matrix(WORLD, names[i], &matrix) == PETSC_ERR_USER_INPUT);
  PetscCall(PetscPopErrorHandler());
  PetscFunctionReturn(PETSC_SUCCESS);
}

int main(int count, char *words[]) {
  static const char *const names[] = {"diffusion2d:9:1e8",  "diffusion3d:7", "diffusion3d:1",
                                      "mesh3d:13",          "mesh3d:6:1e-4", "mesh3d:1",
                                      "elasticity3d:4:1e8", "elasticity3d:1"};
  PetscCall(PetscInitialize(&count, &words, NULL, NULL));
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(names); i++) {
    PetscCall(is_symmetric_and_the_same_as_on_one_rank(names[i]));
    PetscCall(has_a_cholesky_factor(names[i]));
  }
  PetscCall(a_constant_flows_only_at_the_boundary("diffusion2d:9", 9 * 9 - 7 * 7));
  PetscCall(a_constant_flows_only_at_the_boundary("diffusion3d:7", 7 * 7 * 7 - 5 * 5 * 5));
  PetscCall(a_constant_flows_only_at_the_boundary("mesh3d:14", 14 * 14 * 14 - 12 * 12 * 12));
  PetscCall(rigid_motions_strain_only_the_clamped_layer());
  PetscCall(diagonal_spans("diffusion2d:24", 2, 10));
  PetscCall(diagonal_spans("diffusion2d:24:1e8", 1e8, 1e9));
  PetscCall(diagonal_spans("elasticity3d:12:1e8", 1e8, 1e10));
  PetscCall(the_mesh_has_irregular_rows_in_no_order());
  PetscCall(bad_names_are_refused());
  return (int)PetscFinalize();
}
