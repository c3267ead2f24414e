/* PETSc's AIJ matrix, whose blocks also have their arrays on the device. As on a GPU, a change to
   the host's arrays replaces those, and a change to those leaves the host's as they were. */
#include <petsc/private/matimpl.h>
#include <xxhash.h>

#include "device/simulated.h"

typedef struct {
  uint64_t pattern, values; /* digests of what the host had */
  Rows rows;
} Resident;

static void release(Resident *resident) {
  const void *arrays[] = {resident->rows.starts, resident->rows.columns, resident->rows.values};
  for (int i = 0; i < 3 && arrays[i]; i++) simulated_release((void *)arrays[i]);
}

static PetscErrorCode destroy_resident(void *argument) {
  Resident *resident = CONTAINER_POINTER(argument);
  release(resident);
  return PetscFree(resident);
}

static PetscErrorCode resident_of(Mat block, Resident **resident) {
  PetscContainer container;

  PetscFunctionBeginUser;
  PetscCall(PetscObjectQuery((PetscObject)block, "resident", (PetscObject *)&container));
  if (container) PetscFunctionReturn(PetscContainerGetPointer(container, (void **)resident));
  PetscCall(PetscNew(resident));
  PetscFunctionReturn(ksp_own((KSP)block, "resident", *resident, destroy_resident));
}

static PetscErrorCode upload(const void *from, size_t bytes, const void *result) {
  void **to = (void **)result;

  PetscFunctionBeginUser;
  if (!*to) PetscCall(simulated_allocate(bytes, to));
  ON_DEVICE(simulated_copy(*to, from, bytes));
}

/* The starts leave out empty rows, as PETSc's do where there are many. */
static PetscErrorCode arrays(Mat block, Rows *rows) {
  const PetscInt *starts, *columns;
  PetscInt height, kept = 0, *compressed;
  Resident *resident = NULL;
  double *values;

  PetscFunctionBeginUser;
  PetscCall(resident_of(block, &resident));
  PetscCall(MatGetLocalSize(block, &height, NULL));
  PetscCall(MatSeqAIJGetCSRAndMemType(block, &starts, &columns, &values, NULL));
  const size_t count = (size_t)starts[height];
  const uint64_t pattern = XXH3_64bits_withSeed(
      columns, count * sizeof *columns, XXH3_64bits(starts, (size_t)height * sizeof *starts));
  const uint64_t digest = XXH3_64bits(values, count * sizeof *values);
  if (pattern != resident->pattern) {
    release(resident);
    *resident = (Resident){.pattern = pattern};
    PetscCall(PetscCalloc1(height + 1, &compressed));
    for (PetscInt i = 0; i < height; i++)
      if (starts[i + 1] > starts[i]) compressed[++kept] = starts[i + 1];
    PetscCall(upload(compressed, (size_t)(kept + 1) * sizeof *starts, &resident->rows.starts));
    PetscCall(upload(columns, count * sizeof *columns, &resident->rows.columns));
    PetscCall(PetscFree(compressed));
  }
  if (digest != resident->values)
    PetscCall(upload(values, count * sizeof *values, &resident->rows.values));
  resident->values = digest;
  rows->starts = resident->rows.starts;
  rows->columns = resident->rows.columns;
  rows->values = resident->rows.values;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The host's values are replaced at once, where PETSc would wait until they are read. */
static void discard_host_copy(PetscObject object) {
  Resident *resident = NULL;
  double *values = NULL;
  MatInfo info;

  if (object->classid == VEC_CLASSID) {
    simulated_discard_host_copy((Vec)object);
    return;
  }
  PetscCallAbort(PETSC_COMM_SELF, resident_of((Mat)object, &resident));
  PetscCallAbort(PETSC_COMM_SELF, MatGetInfo((Mat)object, MAT_LOCAL, &info));
  PetscCallAbort(PETSC_COMM_SELF,
                 MatSeqAIJGetCSRAndMemType((Mat)object, NULL, NULL, &values, NULL));
  const size_t bytes = (size_t)info.nz_used * sizeof *values;
  PetscCallAbort(PETSC_COMM_SELF, simulated_copy(values, resident->rows.values, bytes));
  resident->values = XXH3_64bits(values, bytes);
}

const Driver simulated_driver = {.vector_type = "simulated",
                                 .start = simulated_start,
                                 .allocate = simulated_allocate,
                                 .release = simulated_release,
                                 .zero = simulated_zero,
                                 .copy = simulated_copy,
                                 .launch = simulated_launch,
                                 .collect = simulated_collect,
                                 .open = simulated_open,
                                 .close = simulated_close,
                                 .discard_host_copy = discard_host_copy,
                                 .arrays = arrays};

/* ---- The type ---- */

static struct _MatOps plain[2]; /* of sequential and parallel ones */

static const struct _MatOps *plain_of(Mat A) {
  return &plain[HAS_TYPE(A, "mpiaijsimulated")];
}

static PetscErrorCode multiply(Mat A, Vec x, Vec y) {
  ON_DEVICE(plain_of(A)->mult(A, x, y));
}

/* cuSPARSE adds up a transpose's terms in any order, so no two calls round alike. */
static PetscErrorCode multiply_transpose(Mat A, Vec x, Vec y) {
  static unsigned calls;
  const double factor = 1 + 0x1p-10 * (++calls % 1000);

  PetscFunctionBeginUser;
  PetscCall(plain_of(A)->multtranspose(A, x, y));
  PetscCall(VecScale(y, factor));
  PetscFunctionReturn(VecScale(y, 1 / factor));
}

static PetscErrorCode take_over(Mat A);

/* Assembly may install PETSc's products for rows with equal columns. */
static PetscErrorCode end_assembly(Mat A, MatAssemblyType type) {
  PetscFunctionBeginUser;
  PetscCall(plain_of(A)->assemblyend(A, type));
  PetscFunctionReturn(take_over(A));
}

static PetscErrorCode take_over(Mat A) {
  A->ops->mult = multiply;
  A->ops->multtranspose = multiply_transpose;
  A->ops->assemblyend = end_assembly;
  return MatSetVecType(A, "simulated");
}

/* In place or not, as MatConvert() and MatSetType() ask for it. */
static PetscErrorCode convert(Mat A, PETSC_UNUSED MatType type, MatReuse reuse, Mat *result) {
  const bool parallel = HAS_TYPE(A, MATMPIAIJ);

  PetscFunctionBeginUser;
  if (reuse == MAT_INITIAL_MATRIX) PetscCall(MatDuplicate(A, MAT_COPY_VALUES, result));
  PetscCall(PetscObjectChangeTypeName((PetscObject)*result,
                                      parallel ? "mpiaijsimulated" : "seqaijsimulated"));
  PetscCall(simulated_name_driver(*result));
  PetscFunctionReturn(take_over(*result));
}

static PetscErrorCode create_as(Mat A, bool parallel) {
  PetscFunctionBeginUser;
  PetscCall(MatSetType(A, parallel ? MATMPIAIJ : MATSEQAIJ));
  plain[parallel] = *A->ops;
  PetscCall(PetscObjectComposeFunction((PetscObject)A,
                                       parallel ? "MatConvert_mpiaij_mpiaijsimulated_C"
                                                : "MatConvert_seqaij_seqaijsimulated_C",
                                       convert));
  PetscFunctionReturn(convert(A, NULL, MAT_INPLACE_MATRIX, &A));
}

static PetscErrorCode create_sequential(Mat A) {
  return create_as(A, false);
}

static PetscErrorCode create_parallel(Mat A) {
  return create_as(A, true);
}

PetscErrorCode simulated_register(void) {
  PetscFunctionBeginUser;
  PetscCall(simulated_register_vectors());
  PetscCall(MatRegisterRootName("aijsimulated", "seqaijsimulated", "mpiaijsimulated"));
  PetscCall(MatRegister("seqaijsimulated", create_sequential));
  PetscFunctionReturn(MatRegister("mpiaijsimulated", create_parallel));
}

PetscErrorCode PetscDLLibraryRegister_simulated(void);

PetscErrorCode PetscDLLibraryRegister_simulated(void) {
  return simulated_register();
}
