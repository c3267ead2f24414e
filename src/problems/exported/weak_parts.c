#include "problems/exported/weak_parts.h"

#include <float.h>

#include "problems/exported/null_space.h"
#include "problems/exported/parts.h"

/* The most that a typical tie of a weak part is of its mean diagonal entry, and a light row of the
   heaviest. Joints and mixed units give ordinary stiffness matrices ratios down to about this. */
static const double WEAK = 1e-5;
/* The largest of many single entries of r is mostly chance, which the sum over a part is not. */
static const double ROW_WEIGHT = 0.1;

/* What is summed over the rows of a part. */
enum {
  ROWS,
  DIAGONAL,
  STIFFNESS, /* K, the sum of the ties: each row's sum within the part */
  TIES,      /* their sizes */
  TIE_SQUARES,
  CUT, /* the sizes of each row's links to other parts */
  CUT_SQUARES,
  POSITIVE_LINKS, /* within the part; without them it can only move by a constant */
  LOOSE_ROWS,     /* whose diagonal entry does not dominate */
  LOAD,           /* the sizes of b */
  FORCE,          /* F */
  FORCE_SQUARES,
  SUMS
};

/* The factors keep squares in range. */
typedef struct {
  const PetscScalar *b, *residual;
  double of_entries; /* of S */
  double of_forces;  /* to the same units, for an x of size 1 */
} Forces;

static void add_row(const Parts *parts, PetscInt row, Forces forces, double sums[SUMS]) {
  const LocalRows *local = &parts->local;
  double diagonal = 0, positive = 0, negative = 0, cut = 0;
  for (const RowBlock *block = local->blocks; block < local->blocks + local->block_count; block++)
    for (PetscInt k = block->starts[row]; k < block->starts[row + 1]; k++) {
      const PetscInt column = block->offset + block->columns[k];
      const double entry = block->values[k];
      if (column == row) {
        diagonal = entry;
      } else if (parts->labels[column] != parts->labels[row]) {
        cut += fabs(entry);
      } else {
        positive += PetscMax(entry, 0);
        negative += PetscMin(entry, 0);
      }
    }
  const double scale = forces.of_entries, tie = scale * (diagonal + negative + positive),
               force = forces.of_forces * forces.residual[row];
  sums[ROWS]++;
  sums[DIAGONAL] += scale * diagonal;
  sums[STIFFNESS] += tie;
  sums[TIES] += fabs(tie);
  sums[TIE_SQUARES] += PetscSqr(tie);
  sums[CUT] += scale * cut;
  sums[CUT_SQUARES] += PetscSqr(scale * cut);
  sums[POSITIVE_LINKS] += positive > 0;
  sums[LOOSE_ROWS] += positive - negative > (1 + NULL_TO_PRINTING) * diagonal;
  sums[LOAD] += forces.of_forces * fabs(forces.b[row]);
  sums[FORCE] += force;
  sums[FORCE_SQUARES] += PetscSqr(force);
}

static void judge_part(const double sums[SUMS], bool singular, HiddenError *error) {
  const double mean = sums[DIAGONAL] / sums[ROWS];
  const double net = fabs(sums[FORCE]), gross = fmax(net, sqrt(sums[FORCE_SQUARES]));
  const bool scalar = sums[POSITIVE_LINKS] == 0;
  double stiffness, likely = gross;
  if (sums[TIE_SQUARES] <= WEAK * mean * sums[TIES]) {
    /* Ties that are tiny, or that cancel, are those of rounding or printing. A part that has only
       such, and no links, is free to lie anywhere. */
    const bool untied = sums[TIE_SQUARES] <= NULL_TO_ROUNDING * mean * sums[TIES] ||
                        sums[STIFFNESS] <= sums[TIES] / 2;
    if (sums[CUT] == 0 ? untied || singular : untied && singular && !scalar) return;
    stiffness = sums[STIFFNESS] > 0 ? sums[STIFFNESS] : sums[CUT];
    if (scalar) likely = net;
    /* If they outweigh its links, rounding decides where it lies. */
    if (untied && sums[CUT] < fmax(sqrt(sums[TIE_SQUARES]) / 2, DBL_EPSILON * mean))
      likely = INFINITY;
  } else if (sums[LOOSE_ROWS] > 0 && sums[CUT] > DBL_EPSILON * mean &&
             sums[CUT_SQUARES] <= WEAK * mean * sums[CUT]) {
    /* It may move otherwise than by a constant, as with scaled unknowns or about a hinge. So it is
       judged as a system of its own, by the loads and links that act on it. */
    stiffness = sums[CUT] + sums[LOAD];
  } else {
    return;
  }
  error->found = true;
  error->likely = fmax(error->likely, likely / stiffness);
  error->possible = fmax(error->possible, fmax(likely, gross) / stiffness);
}

static PetscErrorCode judge_level(const Parts *parts, Forces forces, bool singular,
                                  HiddenError *error) {
  double(*sums)[SUMS];
  PetscFunctionBeginUser;
  PetscCall(PetscCalloc1(parts->count, &sums));
  for (PetscInt row = 0; row < parts->local.rows; row++)
    if (parts->pieces[row] >= 0) add_row(parts, row, forces, sums[parts->pieces[row]]);
  PetscCall(parts_add_up(parts, SUMS, (double *)sums));
  for (PetscInt i = 0; i < parts->count; i++) judge_part(sums[i], singular, error);
  PetscCall(PetscFree(sums));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Light rows count as evidence only if most of them sum to zero, as those of diffusion or of a
   solid do. In beams and shells they belong to unknowns in other units than the largest of x. */
static PetscErrorCode judge_rows(const Prepared *matrix, Vec diagonals, Forces forces,
                                 HiddenError *error) {
  const PetscScalar *diagonal, *sums;
  PetscReal heaviest, of_light = 0;
  PetscInt64 majority = 0;
  PetscInt count;
  Vec row_sums;
  PetscFunctionBeginUser;
  PetscCall(VecDuplicate(diagonals, &row_sums));
  PetscCall(MatGetRowSum(matrix->definite, row_sums));
  PetscCall(VecMax(diagonals, NULL, &heaviest));
  PetscCall(VecGetLocalSize(row_sums, &count));
  PetscCall(VecGetArrayRead(diagonals, &diagonal));
  PetscCall(VecGetArrayRead(row_sums, &sums));
  for (PetscInt i = 0; i < count; i++) {
    if (matrix->rows.kinds[i] >= matrix->eliminated) continue;
    const double own =
        fabs(forces.residual[i]) * forces.of_forces / (forces.of_entries * diagonal[i]);
    error->possible = PetscMax(error->possible, own);
    if (diagonal[i] > WEAK * heaviest || matrix->rows.kinds[i] == ROW_UNIT) continue;
    of_light = PetscMax(of_light, own);
    majority += fabs(sums[i]) <= NULL_TO_PRINTING * diagonal[i] ? 1 : -1;
  }
  PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, &majority, 1, MPIU_INT64, MPI_SUM, comm_of(row_sums)));
  error->found = majority > 0;
  if (error->found) error->likely = ROW_WEIGHT * of_light;
  PetscCall(VecRestoreArrayRead(row_sums, &sums));
  PetscCall(VecRestoreArrayRead(diagonals, &diagonal));
  PetscCall(VecDestroy(&row_sums));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode weak_parts_find_error(const Prepared *matrix, bool singular, Vec b, Vec x,
                                     Vec residual, HiddenError *error) {
  PetscReal size, lightest, heaviest;
  Vec diagonal;
  Forces forces;
  Parts parts;
  PetscFunctionBeginUser;
  *error = (HiddenError){0};
  PetscCall(VecNorm(x, NORM_INFINITY, &size));
  PetscCall(VecDuplicate(x, &diagonal));
  PetscCall(MatGetDiagonal(matrix->definite, diagonal));
  PetscCall(VecMin(diagonal, NULL, &lightest));
  PetscCall(VecMax(diagonal, NULL, &heaviest));
  forces.of_entries = 1 / (sqrt(lightest) * sqrt(heaviest));
  forces.of_forces = ldexp(forces.of_entries, matrix->exponent) / (size > 0 ? size : 1);
  PetscCall(VecGetArrayRead(b, &forces.b));
  PetscCall(VecGetArrayRead(residual, &forces.residual));
  PetscCall(judge_rows(matrix, diagonal, forces, error));
  PetscCall(VecDestroy(&diagonal));
  PetscCall(parts_create(matrix->definite, &parts));
  while (parts.threshold > 0) {
    PetscCall(judge_level(&parts, forces, singular, error));
    PetscCall(parts_next_level(&parts));
  }
  PetscCall(parts_destroy(&parts));
  PetscCall(VecRestoreArrayRead(residual, &forces.residual));
  PetscCall(VecRestoreArrayRead(b, &forces.b));

  double largest[] = {error->found, error->likely, error->possible};
  PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, largest, 3, MPI_DOUBLE, MPI_MAX, comm_of(x)));
  *error = (HiddenError){largest[0] > 0, largest[1], largest[2]};
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode weak_parts_exist(const Prepared *matrix, bool singular, bool *found) {
  const Vec any = matrix->rows.diagonal;
  HiddenError error;
  PetscFunctionBeginUser;
  PetscCall(weak_parts_find_error(matrix, singular, any, any, any, &error));
  *found = error.found;
  PetscFunctionReturn(PETSC_SUCCESS);
}
