/* A linear operator that a solve applies: the matrix A, or the preconditioner M⁻¹. Each kind is one
   file, which fills in a table of operations, and one row of a table in formats.c. */
#ifndef RPCG_OPERATOR_OPERATOR_H
#define RPCG_OPERATOR_OPERATOR_H

#include "backend/backend.h"
#include "operator/halo.h"

typedef struct Operator Operator;

/* What an operator is made from. All of it is borrowed, and PETSc has set it up. */
typedef struct {
  Mat A;
  PC pc;
  const Backend *backend;
  Vec model;        /* has the layout of the vectors to come */
  Vec work;         /* one of those, for the diagonal to overwrite while it is made */
  bool insist;      /* make the operator even where it is unlikely to be faster than PETSc's */
  bool keep_double; /* store no value in single precision */
  bool transposed;  /* the solve is with Aᵀ and M⁻ᵀ */
} Source;

/* The one that is removed from M⁻¹r, or NULL. */
static inline PetscErrorCode source_null_space(const Source *source, MatNullSpace *null_space) {
  return source->transposed ? MatGetTransposeNullSpace(source->A, null_space)
                            : MatGetNullSpace(source->A, null_space);
}

/* Sets `*result`, or else sets it to NULL, on all ranks alike. It then sets `*refusal` to a
   constant clause such as "its smoother is not a polynomial", unless the source is not of its kind
   at all. Collective. */
typedef PetscErrorCode OperatorCreate(const Source *source, Operator **result,
                                      const char **refusal);

/* All are collective but list_regions(). The same input gives the same bits, whatever the
   addresses. Unless it trusts its indices, no content of the regions makes an operation crash, hang
   or write outside its output.
 */
typedef struct {
  /* It rests on more than its regions, and calls code that may not bear a NaN. */
  bool opaque;
  /* It passes its indices to PETSc's kernels, which a damaged one can crash. */
  bool trusts_indices;
  /* It reads the arrays that the caller's matrix has on a device. */
  bool reads_device;
  /* The level that its type is known to have, or 0: see trust.h. */
  double noise;

  /* out ← B·in, for two different vectors */
  PetscErrorCode (*apply)(Operator *self, Vec in, Vec out);
  /* Appends all the memory of this rank that apply() reads and never writes. */
  PetscErrorCode (*list_regions)(const Operator *self, Regions *regions);

  /* The rest may be NULL. */
  /* Lets go of what it owns, but for its struct, which is from PetscNew(). */
  PetscErrorCode (*release)(Operator *self);
  /* After a write to its regions, which PETSc may have a second copy of. Not collective. */
  void (*regions_written)(const Operator *self);
  /* out ← Bᵀ·in, of an operator that is not meant to be symmetric. */
  PetscErrorCode (*apply_transpose)(Operator *self, Vec in, Vec out);
  /* Takes new values from a source whose patterns are as they were. If it cannot, `*done` is false
     on all ranks and the operator is fit only to be destroyed. */
  PetscErrorCode (*refill)(Operator *self, const Source *source, bool *done);
  /* apply(), and this rank's part of inᵀout in the same pass. */
  PetscErrorCode (*apply_and_dot)(Operator *self, Vec in, Vec out, double *dot);
  /* That sum alone, with the same bits. Needed with apply_and_dot(). */
  PetscErrorCode (*dot)(const Operator *self, Vec in, Vec out, double *dot);
  /* All three or none, of a preconditioner that is cheaper to apply twice than to store z = Br. See
     the functions of the same names below. The first two give those functions' bits. */
  PetscErrorCode (*update_residual)(Operator *self, double alpha, Vec q, Vec r,
                                    double sums[STEP_SUMS]);
  PetscErrorCode (*update_direction)(Operator *self, double alpha, double beta, Vec r, Vec x,
                                     Vec p);
  PetscErrorCode (*z_square)(const Operator *self, Vec r, double *square);
  /* Σⱼ|bᵢⱼ| for each row, and the most terms that this rank adds up for one. */
  PetscErrorCode (*row_sums)(const Operator *self, Vec sums, PetscInt *longest);
  /* Where this rank's k-th entry stands among the values of the regions, when entries are counted
     row by row and by global column. Without it, that is the k-th place. Not collective. */
  PetscErrorCode (*place_of_entry)(const Operator *self, size_t k, size_t *place);
} OperatorOps;

/* The first member of each kind's own struct. */
struct Operator {
  const OperatorOps *ops;
  const char *name;       /* for -ksp_view; lives as long as the operator */
  const Backend *backend; /* for what it does not fuse; whoever asked for the operator sets it */
  Halo *halo;             /* through which it receives, if that is within reach; or NULL */
};

/* Takes NULL too. */
PetscErrorCode operator_destroy(Operator **self);
PetscErrorCode operator_list_regions(const Operator *self, Regions *regions);
/* Where a rank's input holds NaN or is large enough to overflow, an opaque operator is given zeros
   instead, and its output is NaN: an inner solver or a debug PETSc would raise an error. */
PetscErrorCode operator_apply(Operator *self, Vec in, Vec out);
/* Takes an operator without a transpose to be symmetric. */
PetscErrorCode operator_apply_transpose(Operator *self, Vec in, Vec out);

/* Whether it is other code than a sparse product or a copy of rpcg's, which are linear. */
static inline bool operator_may_be_noisy(const Operator *self) {
  return self->ops->opaque && !self->ops->row_sums;
}

/* From here on apply() shows the tap, which may be NULL, what it receives of other ranks' input.
   Returns the number of those entries, or 0 if they are out of reach. Not collective. */
static inline size_t operator_tap_halo(Operator *self, const Tap *tap) {
  if (self->halo) self->halo->tap = tap;
  return self->halo ? self->halo->count : 0;
}

/* The steps of a recurrence, which an operator may fuse. Sums are this rank's parts. */

/* out ← B·in, and inᵀout */
PetscErrorCode operator_apply_and_dot(Operator *self, Vec in, Vec out, double *dot);
/* inᵀout, with the bits of the above */
PetscErrorCode operator_dot(const Operator *self, Vec in, Vec out, double *dot);
/* r ← r − αq, z ← Br, and at least the first `count` of their sums. `z` means something only to the
 * next functions. */
PetscErrorCode operator_update_residual(Operator *self, double alpha, Vec q, Vec r, Vec z,
                                        int count, double sums[STEP_SUMS]);
/* x ← x + αp, p ← z + βp */
PetscErrorCode operator_update_direction(Operator *self, double alpha, double beta, Vec r, Vec z,
                                         Vec x, Vec p);
/* zᵀz once more, after those two. Not collective. */
PetscErrorCode operator_z_square(const Operator *self, Vec r, Vec z, double *square);

#endif
