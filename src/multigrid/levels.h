/* What a multigrid cycle is made of, shared by the files that build and apply it. Functions
   are collective unless they say otherwise. */
#ifndef RPCG_MULTIGRID_LEVELS_H
#define RPCG_MULTIGRID_LEVELS_H

#include "multigrid/coarse.h"
#include "multigrid/smoother.h"
#include "operator/operator.h"
#include "packed/packed.h"

/* A level's vectors, each followed by PACKED_SLACK entries. Those that are always used come first.
 */
enum {
  LEVEL_U,        /* the scaled residual, which the smoother's polynomial is applied to */
  LEVEL_X,        /* the iterate after the first smoothing */
  LEVEL_T,        /* its residual, and then the iterate after the coarse correction */
  LEVEL_DIAGONAL, /* the smoother's */
  LEVEL_B,        /* the right-hand side, where it is not the caller's */
  LEVEL_OUT,      /* the result, likewise */
  LEVEL_B2,       /* the right-hand side of a W-cycle's second visit */
  LEVEL_E2,       /* its result */
  LEVEL_SUMS,     /* the first of the partial sums of Horner's rule */
  LEVEL_VECTORS = LEVEL_SUMS + SMOOTHER_MAX_TERMS - 2
};

/* The coarsest level has only rows and vectors. */
typedef struct {
  size_t rows;          /* on this rank */
  const Remote *memory; /* of its vectors */
  double *vectors[LEVEL_VECTORS];
  Packed *A, *P, *R; /* P interpolates from the level below, and R = Pᵀ */
  Digest P_state;    /* when it was copied */
  Smoother smoother;
  Operator *factor;   /* the smoother's preconditioner, unless that is a diagonal */
  const char *misfit; /* why the smoother could not be fitted, or NULL */
  bool twice;         /* the level below is visited twice, as in a W-cycle */
} Level;

typedef struct {
  Operator base;
  const BackendOps *on; /* in whose memory its arrays are */
  MPI_Comm comm;
  bool single;       /* the matrices' values are floats */
  bool needs_double; /* floats were tried, and did not suffice */
  int count;
  Level *levels; /* the coarsest first, as in PCMG */
  unsigned char *chain_work;
  Coarse coarse;
} Cycle;

/* Of a PC that has passed cycle_source_examine() on all ranks. Not collective. */
PetscErrorCode levels_finest_matrix(PC pc, Mat *A);
/* These two, in this order, fill a zeroed cycle from such a PC, or
   bring one up to date. After a refusal, the same on all ranks, it is fit only for levels_free().
   The first has PETSc compute z ← M⁻¹b for a random b, and fits the smoothers as it does so. */
PetscErrorCode levels_update_smoothers(PC pc, Vec b, Vec z, Cycle *cycle, const char **refusal);
PetscErrorCode levels_update_copies(const Source *source, bool single, Cycle *cycle,
                                    const char **refusal);
PetscErrorCode levels_free(Cycle *cycle);

#endif
