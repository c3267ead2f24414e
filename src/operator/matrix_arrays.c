#include "operator/matrix_arrays.h"

#include <petsc/private/petscimpl.h>

#include "device/device.h"

static PetscErrorCode product_of(Mat matrix, void (**product)(void)) {
  return MatGetOperation(matrix, MATOP_MULT, (void *)product);
}

/* PETSc unrolls the products of the block formats for small blocks. This size gets the general one,
   which a duplicate may have at any size. */
enum { GENERAL_BLOCK_SIZE = 17 };

/* Whether a new matrix of this type and block size gets the product, before assembly or after. */
static PetscErrorCode is_product_of(void (*product)(void), MatType type, PetscInt size, bool *is) {
  void (*before)(void), (*after)(void);
  const PetscInt one = 1, none = 0;
  Mat model;

  PetscFunctionBegin;
  PetscCall(MatCreate(PETSC_COMM_SELF, &model));
  PetscCall(MatSetSizes(model, size, size, size, size));
  PetscCall(MatSetOptionsPrefix(model, "rpcg_model_")); /* out of reach of -mat_view */
  PetscCall(MatSetType(model, type));
  PetscCall(MatXAIJSetPreallocation(model, size, &one, &none, &one, &none));
  PetscCall(product_of(model, &before));
  PetscCall(MatAssemblyBegin(model, MAT_FINAL_ASSEMBLY));
  PetscCall(MatAssemblyEnd(model, MAT_FINAL_ASSEMBLY));
  PetscCall(product_of(model, &after));
  PetscCall(MatDestroy(&model));
  *is = product == before || product == after;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Whether the product is one of PETSc's own for the matrix's type. */
static PetscErrorCode has_own_product(Mat matrix, bool *own) {
  enum { REMEMBERED = 16 };
  static void (*known[REMEMBERED])(void);
  static int count;
  void (*product)(void);
  PetscInt size;
  MatType type;

  PetscFunctionBegin;
  PetscCall(product_of(matrix, &product));
  *own = true;
  for (int i = 0; i < count; i++)
    if (known[i] == product) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(MatGetType(matrix, &type));
  PetscCall(MatGetBlockSize(matrix, &size));
  PetscCall(is_product_of(product, type, size, own));
  if (!*own) PetscCall(is_product_of(product, type, GENERAL_BLOCK_SIZE, own));
  if (*own && count < REMEMBERED) known[count++] = product;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode matrix_mirrors_diagonal_tiles(Mat block, bool *mirrors) {
  void (*product)(void);
  bool general;

  PetscFunctionBegin;
  PetscCall(product_of(block, &product));
  PetscCall(is_product_of(product, MATSEQSBAIJ, GENERAL_BLOCK_SIZE, &general));
  *mirrors = !general;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode matrix_stored_layout(Mat matrix, MatrixLayout *layout) {
  static const MatType types[][2] = {[STORAGE_AIJ] = {MATSEQAIJ, MATMPIAIJ},
                                     [STORAGE_BAIJ] = {MATSEQBAIJ, MATMPIBAIJ},
                                     [STORAGE_SBAIJ] = {MATSEQSBAIJ, MATMPISBAIJ}};
  PetscBool serial = PETSC_FALSE, parallel = PETSC_FALSE;
  Storage storage = STORAGE_OTHER;

  PetscFunctionBegin;
  *layout = (MatrixLayout){0};
  while (!serial && !parallel && ++storage <= STORAGE_SBAIJ) {
    PetscCall(PetscObjectBaseTypeCompare((PetscObject)matrix, types[storage][0], &serial));
    PetscCall(PetscObjectBaseTypeCompare((PetscObject)matrix, types[storage][1], &parallel));
  }
  if (!serial && !parallel) PetscFunctionReturn(PETSC_SUCCESS);

  *layout =
      (MatrixLayout){storage, 1, {matrix, NULL}, NULL, serial || storage != STORAGE_SBAIJ, false};
  Mat *blocks = layout->blocks;
  if (storage != STORAGE_AIJ) PetscCall(MatGetBlockSize(matrix, &layout->tile));
  if (parallel && storage == STORAGE_AIJ)
    PetscCall(MatMPIAIJGetSeqAIJ(matrix, &blocks[0], &blocks[1], &layout->outer_columns));
  if (parallel && storage == STORAGE_BAIJ)
    PetscCall(MatMPIBAIJGetSeqBAIJ(matrix, &blocks[0], &blocks[1], &layout->outer_columns));
  if (parallel && storage == STORAGE_SBAIJ) PetscCall(MatGetDiagonalBlock(matrix, &blocks[0]));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode layout_if(bool known, Mat matrix, MatrixLayout *layout) {
  PetscBool assembled;
  MatFactorType factor;
  bool usable = true;

  PetscFunctionBegin;
  *layout = (MatrixLayout){0};
  if (!known) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(MatAssembled(matrix, &assembled));
  PetscCall(MatGetFactorType(matrix, &factor));
  if (assembled && !factor) PetscCall(has_own_product(matrix, &usable));
  if (usable && assembled) PetscCall(matrix_stored_layout(matrix, layout));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode matrix_layout(Mat matrix, MatrixLayout *layout) {
  return layout_if(
      HAS_TYPE(matrix, MATSEQAIJ, MATMPIAIJ, MATSEQBAIJ, MATMPIBAIJ, MATSEQSBAIJ, MATMPISBAIJ),
      matrix, layout);
}

PetscErrorCode matrix_device_layout(Mat matrix, MatrixLayout *layout) {
  PetscFunctionBegin;
  PetscCall(layout_if(sizeof(PetscInt) == sizeof(int32_t) && device_holds(matrix), matrix, layout));
  layout->on_device = layout->storage == STORAGE_AIJ;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode read_device_values(Mat block, Rows *rows) {
  MatInfo info;

  PetscFunctionBegin;
  PetscCall(MatGetInfo(block, MAT_LOCAL, &info));
  *rows = (Rows){.count = (size_t)info.nz_used};
  PetscFunctionReturn(rows->count ? device_driver()->arrays(block, rows) : PETSC_SUCCESS);
}

/* The count is PETSc's own, since the last row's end may be damaged. */
static PetscErrorCode read_values(Mat block, Storage storage, Rows *rows) {
  double *values;
  MatInfo info;

  PetscFunctionBegin;
  PetscCall(MatGetInfo(block, MAT_LOCAL, &info));
  PetscCall(storage == STORAGE_AIJ    ? MatSeqAIJGetArrayRead(block, (const double **)&values)
            : storage == STORAGE_BAIJ ? MatSeqBAIJGetArray(block, &values)
                                      : MatSeqSBAIJGetArray(block, &values));
  *rows = (Rows){.count = (size_t)info.nz_used, .values = values};
  /* The block formats have no read access, but neither do they need a restore. */
  if (storage == STORAGE_AIJ) PetscCall(MatSeqAIJRestoreArrayRead(block, (const double **)&values));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode read_indices(Mat block, Storage storage, Rows *rows) {
  const PetscBool tiled = (PetscBool)(storage != STORAGE_AIJ);
  const PetscInt *starts, *columns;
  PetscInt height, width;
  MatFactorType factor;
  PetscBool done = PETSC_FALSE;

  PetscFunctionBegin;
  PetscCall(MatGetLocalSize(block, &height, &width));
  PetscCall(MatGetFactorType(block, &factor));
  PetscCall(factor && !tiled
                ? MatSeqAIJGetCSRAndMemType(block, &starts, &columns, NULL, NULL)
                : MatGetRowIJ(block, 0, PETSC_FALSE, tiled, &height, &starts, &columns, &done));
  *rows = (Rows){(size_t)height, (size_t)width, rows->count, starts, columns, rows->values};
  if (done)
    PetscCall(MatRestoreRowIJ(block, 0, PETSC_FALSE, tiled, &height, &starts, &columns, &done));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode matrix_read_rows(const MatrixLayout *layout, int block, Rows *rows) {
  PetscFunctionBegin;
  PetscCall(layout->on_device ? read_device_values(layout->blocks[block], rows)
                              : read_values(layout->blocks[block], layout->storage, rows));
  PetscCall(read_indices(layout->blocks[block], layout->storage, rows));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode matrix_list_regions(Mat matrix, const char *values_name, const char *indices_name,
                                   Regions *regions) {
  MatrixLayout layout;
  MatFactorType factor;
  PetscInt height = 0;

  PetscFunctionBegin;
  PetscCall(matrix_layout(matrix, &layout));
  PetscCall(MatGetFactorType(matrix, &factor));
  PetscCall(MatGetLocalSize(matrix, &height, NULL));
  if (factor && !height) PetscFunctionReturn(PETSC_SUCCESS); /* its count of entries is not set */
  for (int i = 0; i < MATRIX_BLOCKS && layout.blocks[i]; i++) {
    Rows rows = {0};
    PetscCall(read_values(layout.blocks[i], layout.storage, &rows));
    regions_add(regions, values_name, CONTENT_DOUBLES, rows.values, rows.count * sizeof(double));
    if (factor && layout.storage != STORAGE_AIJ) continue;
    PetscCall(read_indices(layout.blocks[i], layout.storage, &rows));
    regions_add(regions, indices_name, CONTENT_INDICES, rows.starts,
                (rows.rows + 1) * sizeof(PetscInt));
    regions_add(regions, indices_name, CONTENT_INDICES, rows.columns,
                rows.count / (size_t)PetscSqr(layout.tile) * sizeof(PetscInt));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

typedef PetscErrorCode StateOf(Mat matrix, PetscObjectState *state);

/* A caller may change a block of a parallel matrix, and a new preallocation replaces both. Neither
   need raise the state of the whole. */
static PetscErrorCode digest_states(Mat matrix, StateOf *state_of, Digest *digest) {
  PetscObjectState facts[1 + MATRIX_BLOCKS][3] = {0};
  MatrixLayout layout;

  PetscFunctionBegin;
  PetscCall(matrix_layout(matrix, &layout));
  if (layout.storage == STORAGE_OTHER) PetscCall(matrix_device_layout(matrix, &layout));
  const Mat parts[] = {matrix, layout.blocks[BLOCK_OWN], layout.blocks[BLOCK_OUTER]};
  for (int i = 0; i <= MATRIX_BLOCKS && parts[i]; i++) {
    PetscCall(PetscObjectGetId((PetscObject)parts[i], &facts[i][0]));
    PetscCall(state_of(parts[i], &facts[i][1]));
    facts[i][2] = layout.storage;
  }
  digest_add(digest, facts, sizeof facts);
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode object_state(Mat matrix, PetscObjectState *state) {
  return PetscObjectStateGet((PetscObject)matrix, state);
}

PetscErrorCode matrix_digest_state(Mat matrix, Digest *digest) {
  return digest_states(matrix, object_state, digest);
}

PetscErrorCode matrix_digest_pattern(Mat matrix, Digest *digest) {
  return digest_states(matrix, MatGetNonzeroState, digest);
}
