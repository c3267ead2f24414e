#include "system.h"

#include "model/random.h"
#include "problems/problem.h"

static const double TOLERANCE = 1e-8;

PetscErrorCode trial_system_create(const char *problem, TrialSystem *system) {
  PetscFunctionBeginUser;
  PetscCall(problem_load_matrix(PETSC_COMM_WORLD, problem, &system->A));
  PetscCall(MatCreateVecs(system->A, &system->x, &system->b));
  PetscCall(trial_system_set_rhs(system, 0));
  PetscCall(KSPCreate(PETSC_COMM_WORLD, &system->ksp));
  PetscCall(KSPSetOperators(system->ksp, system->A, system->A));
  PetscCall(KSPSetNormType(system->ksp, KSP_NORM_UNPRECONDITIONED));
  PetscCall(KSPSetTolerances(system->ksp, TOLERANCE, PETSC_DEFAULT, PETSC_DEFAULT, PETSC_DEFAULT));
  PetscCall(KSPSetFromOptions(system->ksp));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode trial_system_destroy(TrialSystem *system) {
  PetscFunctionBeginUser;
  PetscCall(KSPDestroy(&system->ksp));
  PetscCall(MatDestroy(&system->A));
  PetscCall(VecDestroy(&system->b));
  PetscCall(VecDestroy(&system->x));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode trial_system_set_rhs(TrialSystem *system, int which) {
  PetscInt first, end;
  double *u;
  PetscFunctionBeginUser;
  PetscCall(VecGetOwnershipRange(system->x, &first, &end));
  PetscCall(VecGetArray(system->x, &u));
  for (PetscInt row = first; row < end; row++)
    u[row - first] = random_uniform(UINT64_MAX, (uint64_t)which, (uint64_t)row);
  PetscCall(VecRestoreArray(system->x, &u));
  PetscCall(MatMult(system->A, system->x, system->b));
  PetscCall(VecSet(system->x, 0));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static void add_array(Landmarks *landmarks, const char *name, const void *start, PetscInt count,
                      size_t size) {
  landmarks->arrays[landmarks->count].name = name;
  landmarks->arrays[landmarks->count++].span = (Span){(char *)start, (size_t)count * size};
}

static PetscErrorCode add_block(Landmarks *landmarks, Mat block) {
  const PetscInt *starts, *columns;
  const double *values;
  PetscInt rows;
  PetscBool done;
  PetscFunctionBeginUser;
  PetscCall(MatGetRowIJ(block, 0, PETSC_FALSE, PETSC_FALSE, &rows, &starts, &columns, &done));
  PetscCall(MatSeqAIJGetArrayRead(block, &values));
  add_array(landmarks, "A's values", values, starts[rows], sizeof *values);
  add_array(landmarks, "A's indices", columns, starts[rows], sizeof *columns);
  add_array(landmarks, "A's indices", starts, rows + 1, sizeof *starts);
  PetscCall(MatSeqAIJRestoreArrayRead(block, &values));
  PetscCall(MatRestoreRowIJ(block, 0, PETSC_FALSE, PETSC_FALSE, &rows, &starts, &columns, &done));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode add_vector(Landmarks *landmarks, const char *name, Vec vector) {
  const double *values;
  PetscInt rows;
  PetscFunctionBeginUser;
  PetscCall(VecGetLocalSize(vector, &rows));
  PetscCall(VecGetArrayRead(vector, &values));
  add_array(landmarks, name, values, rows, sizeof *values);
  PetscCall(VecRestoreArrayRead(vector, &values));
  landmarks->vector_bytes = (size_t)rows * sizeof *values;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode trial_system_landmarks(const TrialSystem *system, Landmarks *landmarks) {
  Mat own = system->A, foreign = NULL;
  PetscBool parallel;
  PetscFunctionBeginUser;
  PetscCall(PetscObjectTypeCompare((PetscObject)system->A, MATMPIAIJ, &parallel));
  if (parallel) PetscCall(MatMPIAIJGetSeqAIJ(system->A, &own, &foreign, NULL));
  PetscCall(add_block(landmarks, own));
  if (foreign) PetscCall(add_block(landmarks, foreign));
  PetscCall(add_vector(landmarks, "b", system->b));
  PetscCall(add_vector(landmarks, "x", system->x));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode trial_system_squares(const TrialSystem *system, const double x[],
                                    double squares[2]) {
  const PetscInt *columns;
  const double *values, *b;
  PetscInt first, end, count;
  PetscFunctionBeginUser;
  PetscCall(MatGetOwnershipRange(system->A, &first, &end));
  PetscCall(VecGetArrayRead(system->b, &b));
  squares[0] = squares[1] = 0;
  for (PetscInt row = first; row < end; row++) {
    double residual = b[row - first];
    PetscCall(MatGetRow(system->A, row, &count, &columns, &values));
    for (PetscInt i = 0; i < count; i++) residual -= values[i] * x[columns[i]];
    PetscCall(MatRestoreRow(system->A, row, &count, &columns, &values));
    squares[0] += residual * residual;
    squares[1] += b[row - first] * b[row - first];
  }
  PetscCall(VecRestoreArrayRead(system->b, &b));
  PetscFunctionReturn(PETSC_SUCCESS);
}
