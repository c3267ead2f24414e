#include "linear/factor_source.h"

static PetscErrorCode has_type(void *object, const char *type, bool *result) {
  PetscBool same = PETSC_FALSE;
  PetscFunctionBegin;
  PetscCall(PetscObjectTypeCompare((PetscObject)object, type, &same));
  *result = same;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode factor_source_recognises(PC pc, bool *result) {
  PetscBool known = PETSC_FALSE;
  PetscFunctionBegin;
  PetscCall(PetscObjectTypeCompareAny((PetscObject)pc, &known, PCICC, PCILU, PCBJACOBI, ""));
  *result = known;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Sets `*factor`, or else the verdict. */
static PetscErrorCode find_factor(PC pc, Mat *factor, FactorVerdict *verdict) {
  PetscBool incomplete = PETSC_FALSE, in_place = PETSC_FALSE, native = PETSC_FALSE;
  PetscBool readable = PETSC_FALSE;
  PCFailedReason failure = PC_NOERROR;
  MatSolverType package = NULL;
  Mat matrix = NULL;
  PetscFunctionBegin;
  PetscCall(PetscObjectTypeCompareAny((PetscObject)pc, &incomplete, PCICC, PCILU, ""));
  if (!incomplete) {
    *verdict = FACTOR_OF_OTHER_KIND;
    PetscFunctionReturn(PETSC_SUCCESS);
  }
  PetscCall(pc_local_failure(pc, &failure));
  PetscCall(PCFactorGetUseInPlace(pc, &in_place));
  if (failure != PC_NOERROR || in_place) {
    *verdict = in_place ? FACTOR_IN_PLACE : FACTOR_FAILED;
    PetscFunctionReturn(PETSC_SUCCESS);
  }
  PetscCall(PCFactorGetMatrix(pc, &matrix));
  PetscCall(MatFactorGetSolverType(matrix, &package));
  PetscCall(PetscStrcmp(package, MATSOLVERPETSC, &native));
  PetscCall(PetscObjectTypeCompareAny((PetscObject)matrix, &readable, MATSEQAIJ, MATSEQSBAIJ, ""));
  bool upper = false;
  PetscInt block_size = 1;
  PetscCall(has_type(matrix, MATSEQSBAIJ, &upper));
  if (upper) PetscCall(MatGetBlockSize(matrix, &block_size));
  if (!native)
    *verdict = FACTOR_FOREIGN;
  else if (!readable || block_size > 1)
    *verdict = FACTOR_UNREADABLE;
  else
    *factor = matrix;
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* ICC's factor is SBAIJ, and holds the rows of −Lᵀ, each with its inverse pivot at one end. ILU's
   is AIJ, and its row starts describe L alone. */
static PetscErrorCode borrow(Mat factor, FactorBlock *block) {
  static const PetscInt NO_ROWS[] = {0};
  double *values = NULL;
  PetscBool done = PETSC_FALSE;
  PetscFunctionBegin;
  *block = (FactorBlock){.start = NO_ROWS};
  PetscCall(MatGetLocalSize(factor, &block->rows, NULL));
  if (!block->rows) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(has_type(factor, MATSEQSBAIJ, &block->negated));
  if (block->negated) {
    PetscCall(MatGetRowIJ(factor, 0, PETSC_FALSE, PETSC_TRUE, &block->rows, &block->start,
                          &block->columns, &done));
    PetscCall(MatSeqSBAIJGetArray(factor, &values));
  } else
    PetscCall(MatSeqAIJGetCSRAndMemType(factor, &block->start, &block->columns, &values, NULL));
  block->values = values;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode give_back(Mat factor, FactorBlock *block) {
  double *values = (double *)block->values;
  PetscBool done = PETSC_FALSE;
  PetscFunctionBegin;
  if (!block->negated) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(MatSeqSBAIJRestoreArray(factor, &values));
  PetscCall(MatRestoreRowIJ(factor, 0, PETSC_FALSE, PETSC_TRUE, &block->rows, &block->start,
                            &block->columns, &done));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode add_block(PC pc, FactorSource *source, FactorVerdict *verdict) {
  Mat factor = NULL;
  PetscFunctionBegin;
  PetscCall(find_factor(pc, &factor, verdict));
  if (!factor) PetscFunctionReturn(PETSC_SUCCESS);
  PetscCall(borrow(factor, &source->blocks[source->count]));
  source->matrices[source->count++] = factor;
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode factor_source_open(PC pc, FactorSource *source, FactorVerdict *verdict) {
  bool blocked = false;
  PetscInt count = 1;
  KSP *solvers = NULL;
  PetscFunctionBegin;
  *source = (FactorSource){0};
  *verdict = FACTOR_ACCEPTED;
  PetscCall(has_type(pc, PCBJACOBI, &blocked));
  if (blocked) {
    PetscCall(PCSetUpOnBlocks(pc));
    PetscCall(PCBJacobiGetSubKSP(pc, &count, NULL, &solvers));
  }
  PetscCall(PetscMalloc2(count, &source->matrices, count, &source->blocks));
  for (PetscInt b = 0; b < count && *verdict == FACTOR_ACCEPTED; b++) {
    PC inner = pc;
    bool once = true;
    if (blocked) {
      PetscCall(KSPGetPC(solvers[b], &inner));
      PetscCall(has_type(solvers[b], KSPPREONLY, &once));
    }
    PetscCall(add_block(inner, source, verdict));
    if (*verdict == FACTOR_ACCEPTED && !once) *verdict = FACTOR_ITERATED;
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode read_inverse_pivots(Mat factor, const FactorBlock *block, double *result) {
  Vec pivots = NULL;
  PetscFunctionBegin;
  if (block->negated) {
    for (PetscInt i = 0; i < block->rows; i++) {
      const PetscInt first = block->start[i], last = block->start[i + 1] - 1;
      result[i] = block->values[block->columns[first] == i ? first : last];
    }
  } else if (block->rows) {
    PetscCall(VecCreateSeqWithArray(PETSC_COMM_SELF, 1, block->rows, result, &pivots));
    PetscCall(MatGetDiagonal(factor, pivots));
    PetscCall(VecReciprocal(pivots));
    PetscCall(VecDestroy(&pivots));
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode factor_source_inverse_pivots(const FactorSource *source, double *inverse_pivots) {
  PetscFunctionBegin;
  for (size_t b = 0; b < source->count; inverse_pivots += source->blocks[b++].rows)
    PetscCall(read_inverse_pivots(source->matrices[b], &source->blocks[b], inverse_pivots));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode factor_source_close(FactorSource *source) {
  PetscFunctionBegin;
  for (size_t b = 0; b < source->count; b++)
    PetscCall(give_back(source->matrices[b], &source->blocks[b]));
  PetscCall(PetscFree2(source->matrices, source->blocks));
  PetscFunctionReturn(PETSC_SUCCESS);
}
