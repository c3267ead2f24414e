/* Where vectors live. A back end is a table of passes over whole vectors, and all work on their
   entries goes through it. Sums are this rank's parts, and repeat their bits. Every rank makes the
   same passes that write, and those that only read need no other rank. */
#ifndef RPCG_BACKEND_BACKEND_H
#define RPCG_BACKEND_BACKEND_H

#include "backend/bits.h"
#include "compat/petsc.h"
#include "device/kernels.h"
#include "guard/digest.h"
#include "guard/region.h"
#include "kernels/kernels.h"
#include "model/magnitudes.h"

typedef struct Backend Backend;

/* A weighted sum, and that of its terms' sizes. */
typedef struct {
  double sum, size;
} Checksum;

/* gap ← b − gap − r, where `gap` held Ax. p and q are NULL before the first step. */
typedef struct {
  Vec x, b, r, p, q, gap;
} GapPass;

/* r ← base + sign·r, which makes it b − Ax. x is NULL if it is 0. `w`, A's signature, may be NULL.
 */
typedef struct {
  Vec x, b, base, w, r;
  double sign;
} ResidualPass;

typedef struct {
  long double balance; /* uᵀ(b − r) − wᵀx; 0 if x lacks a w */
  long double scale, b_square, x_square;
  long double objective; /* −½xᵀ(b + r) */
} ResidualSums;

/* rᵀz, rᵀr and zᵀz, in the order of sums(), and a multiple of each from a second computation. */
typedef struct {
  long double sums[RESIDUAL_SUMS], twins[RESIDUAL_SUMS];
  long double balance; /* uᵀz − wᵀr, for the signature w of M⁻¹; 0 if that is NULL */
} TwinSums;

/* u is the fixed vector. Its entries are random in ±[1, 2): none is small, and no pattern suits a
   particular matrix. A `scale` is ‖s∘|x| + |b|‖² within a factor of 2, for the row sums s, or 0
   without them. */
typedef struct {
  const char *name;
  const Remote *remote; /* the memory of its arrays, or NULL for the host's */

  /* Makes what it keeps for vectors like `model`. Collective, or NULL. */
  PetscErrorCode (*attach)(Backend *self, Vec model);
  /* A copy of, or the very array of, this rank's entries. See Entries. */
  PetscErrorCode (*open)(Vec vector, Access access, double **values);
  PetscErrorCode (*close)(Vec vector, Access access, double **values);
  /* The array in its own memory, for fast operators. NULL if it has no regions. */
  PetscErrorCode (*open_array)(Vec vector, Access access, double **values);
  PetscErrorCode (*close_array)(Vec vector, Access access, double **values);
  /* A vector for a checkpoint, whose entries are not set. Collective. */
  PetscErrorCode (*create)(Vec model, Vec *vector);
  PetscErrorCode (*destroy)(Vec *vector);
  /* Where the entries stay, for guards, and for repairs that must not raise the PETSc state. NULL
     if they are out of reach. Only a back end that has it can have fast operators. */
  PetscErrorCode (*region)(Vec vector, const char *name, Region *region);
  /* After a write to that region, which PETSc may have a second copy of. May be NULL. */
  void (*region_written)(Vec vector);

  PetscErrorCode (*dot)(const Backend *self, Vec a, Vec b, double *dot);
  /* rᵀz, rᵀr and zᵀz */
  PetscErrorCode (*sums)(const Backend *self, Vec r, Vec z, double sums[RESIDUAL_SUMS]);
  /* Those and zᵀq */
  PetscErrorCode (*step_sums)(const Backend *self, Vec r, Vec z, Vec q, double sums[STEP_SUMS]);
  /* out ← αu + v, for a third vector */
  PetscErrorCode (*combine)(const Backend *self, double alpha, Vec u, Vec v, Vec out);
  /* r ← r − αq */
  PetscErrorCode (*update_residual)(const Backend *self, double alpha, Vec q, Vec r);
  /* x ← x + αp, then p ← z + βp */
  PetscErrorCode (*update_direction)(const Backend *self, double alpha, double beta, Vec z, Vec x,
                                     Vec p);

  /* With a z = diagonal∘r that is not stored, and NULL for the identity. The first two give the
     bits of the passes that they fuse. All are NULL if it has no regions. */
  /* update_residual(), and step_sums() */
  PetscErrorCode (*scaled_residual)(const Backend *self, double alpha, Vec q, Vec diagonal, Vec r,
                                    double sums[STEP_SUMS]);
  PetscErrorCode (*scaled_direction)(const Backend *self, double alpha, double beta, Vec diagonal,
                                     Vec r, Vec x, Vec p);
  /* zᵀz */
  PetscErrorCode (*scaled_square)(const Backend *self, Vec diagonal, Vec r, double *square);

  /* vector ← u */
  PetscErrorCode (*fill_fixed)(const Backend *self, Vec vector);
  /* uᵀy − wᵀv */
  PetscErrorCode (*balance)(const Backend *self, Vec w, Vec v, Vec y, double *balance);
  PetscErrorCode (*scale)(const Backend *self, Vec x, Vec b, double *scale);
  /* Adds to `sums`. */
  PetscErrorCode (*gap)(const Backend *self, const GapPass *pass, double sums[GAP_SUMS]);
  PetscErrorCode (*residual)(const Backend *self, const ResidualPass *pass, ResidualSums *sums);
  PetscErrorCode (*twin_sums)(const Backend *self, Vec r, Vec z, Vec w, double multiple,
                              TwinSums *sums);
  PetscErrorCode (*checksum)(const Backend *self, Vec weights, Vec vector, Checksum *checksum);
  /* The largest magnitude of an entry, but for NaN. It leaves no norm in PETSc's cache. */
  PetscErrorCode (*largest)(const Backend *self, Vec vector, double *largest);
  /* Extends a digest by the entries, or else by sums that most changes to them would move. */
  PetscErrorCode (*digest)(const Backend *self, Vec vector, Digest *digest);

  /* Keeps the row sums s, and adds their magnitudes to those given. The next two need them. */
  PetscErrorCode (*take_row_sums)(Backend *self, Vec sums, Magnitudes *magnitudes, double *largest);
  /* Of a true residual and the recurrence's r. */
  PetscErrorCode (*weigh)(const Backend *self, Vec residual, Vec r, Vec b, Vec x,
                          double sums[WEIGHED_SUMS]);
  /* The rows in which |y − w| is not within rounding·(s + |w|). */
  PetscErrorCode (*count_differences)(const Backend *self, Vec w, Vec y, double rounding,
                                      double *count);
} BackendOps;

enum { BACKEND_VECTORS = 3 };

/* Starts as {0}. */
struct Backend {
  const BackendOps *ops;
  size_t n; /* local rows */
  PetscMPIInt rank;
  const char *refusal;      /* why it does not run kernels on its vectors' device, or NULL */
  Rough *row_sums;          /* Σⱼ|aᵢⱼ|, in its memory; or NULL */
  Vec own[BACKEND_VECTORS]; /* of one without regions */
  PassArguments shared;     /* of one on a device: what all its passes are given, */
  Regions arrays;           /* and the memory of that */
};

/* One array on the host, one on a device, and any PETSc vector. */
extern const BackendOps backend_host, backend_device, backend_any;

/* One that can open the entries of the vector: the first of those or the last. Not collective. */
const BackendOps *backend_ops_for(Vec vector);
/* Makes it serve vectors like `model` with this table, unless it does. Both are collective. */
PetscErrorCode backend_attach(Backend *backend, const BackendOps *ops, Vec model);
PetscErrorCode backend_reset(Backend *backend);

/* As in kernels/memory.h, but in the back end's memory. */
PetscErrorCode backend_allocate(const BackendOps *ops, size_t bytes, void *result);
void backend_free(const BackendOps *ops, void *array);

static inline void backend_region_written(const BackendOps *ops, Vec vector) {
  if (ops->region_written) ops->region_written(vector);
}

/* They are padded to a whole number of floats. */
static inline size_t row_sums_bytes(const Backend *backend) {
  return (backend->n + 1) / 2 * sizeof(Rough[2]);
}

/* As PASS(backend, dot, a, b, &dot). */
#define PASS(backend, pass, ...) (backend)->ops->pass((backend), __VA_ARGS__)

/* This rank's entries of some vectors, on the host. That may take a copy each way, so it is for
   what is rare: examinations, injected faults and restart files. Writing is collective. */
enum { MOST_ENTRIES = 6 };

typedef struct {
  PetscErrorCode (*open)(Vec, Access, double **), (*close)(Vec, Access, double **);
  const char *access;        /* an Access for each vector */
  Vec vectors[MOST_ENTRIES]; /* any may be NULL, and then so are its entries */
  double *of[MOST_ENTRIES];
} Entries;

#define ENTRIES(ops, letters, ...)                                                                 \
  {                                                                                                \
    (ops)->open, (ops)->close, (letters), {__VA_ARGS__}, {                                         \
      0                                                                                            \
    }                                                                                              \
  }
/* Likewise, but in the back end's own memory, and so without a copy. */
#define ARRAYS(ops, letters, ...)                                                                  \
  {                                                                                                \
    (ops)->open_array, (ops)->close_array, (letters), {__VA_ARGS__}, {                             \
      0                                                                                            \
    }                                                                                              \
  }

static inline PetscErrorCode entries_open(Entries *entries) {
  PetscFunctionBegin;
  for (int i = 0; entries->access[i]; i++)
    if (entries->vectors[i])
      PetscCall(entries->open(entries->vectors[i], entries->access[i], &entries->of[i]));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static inline PetscErrorCode entries_close(Entries *entries) {
  PetscFunctionBegin;
  for (int i = 0; entries->access[i]; i++)
    if (entries->vectors[i])
      PetscCall(entries->close(entries->vectors[i], entries->access[i], &entries->of[i]));
  PetscFunctionReturn(PETSC_SUCCESS);
}

#endif
