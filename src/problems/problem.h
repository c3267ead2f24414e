/* The matrices and vectors that a command line names. All functions are collective. Only rank 0
   touches files, and a fault of the input fails on every rank with PETSC_ERR_USER_INPUT. */
#ifndef RPCG_PROBLEMS_PROBLEM_H
#define RPCG_PROBLEMS_PROBLEM_H

#include "problems/algebra/vectors.h"
#include "problems/formats/contents.h"

/* `name` is a file, a name on RPCG_MATRIX_PATH, or a generated problem such as poisson3d:48.
   The matrix is the caller's: AIJ or the kind of it that -mat_type names, with PETSc's default
   distribution of rows. Refuses one that is not symmetric or whose diagonal is not positive. */
PetscErrorCode problem_load_matrix(MPI_Comm comm, const char *name, Mat *matrix);
/* The same for any square matrix, with the further arguments of distribute_matrix(). A generated
 * problem has its own block size, and nothing in `contents`. */
PetscErrorCode problem_load_blocked(MPI_Comm comm, const char *name, PetscInt block_size,
                                    int further, Mat *matrix, FileContents *contents);
/* distribute_vectors() for a file, or a name on RPCG_MATRIX_PATH. */
PetscErrorCode problem_load_vectors(const char *name, Vec model, int further, VectorList *vectors,
                                    FileContents *contents);
/* Fills `vector` from such a file, which must hold just one. */
PetscErrorCode problem_load_vector(const char *name, Vec vector);
/* b = A·1, the right-hand side when none is given. */
PetscErrorCode problem_default_rhs(Mat matrix, Vec rhs);
/* ‖b − Ax‖ / ‖b‖, or ‖Ax‖ if b = 0. */
PetscErrorCode problem_relative_residual(Mat matrix, Vec rhs, Vec solution, PetscReal *residual);

#endif
