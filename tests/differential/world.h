/* One of two twins: all that a program would own around its KSP. Each function here is collective,
   and does the same to both twins when it is given the same Draw. */
#ifndef TESTS_DIFFERENTIAL_WORLD_H
#define TESTS_DIFFERENTIAL_WORLD_H

#include "systems.h"

#include <float.h>
#include <rpcg.h>

#define KSPCG_HAS_TRUST_REGION PETSC_VERSION_GE(3, 20, 0)

typedef struct World World;

/* What a row of a table may need of a world. */
enum {
  ONE_RANK = 1 << 0,
  HEALTHY = 1 << 1, /* the sequence injects no faults */
  FAULTY = 1 << 2,
  REGULAR = 1 << 3,
  SINGULAR = 1 << 4,
  SYMMETRIC = 1 << 5,
  FEW_ROWS = 1 << 6,
  STORED_AIJ = 1 << 7,
  SETTABLE = 1 << 8, /* the stored matrix takes MatSetValues() */
  P_AIJ = 1 << 9,
  P_ROWS = 1 << 10,     /* P is AIJ or BAIJ */
  P_TRIANGLE = 1 << 11, /* P is AIJ or SBAIJ */
  P_ASSEMBLED = 1 << 12,
  DIAGONAL_PC = 1 << 13, /* and so it keeps nothing of P's pattern */
  TRANSPOSES = 1 << 14,
  MAY_GUESS = 1 << 15,
  EXACT = 1 << 16, /* the operator has no noise */
  HAS_NORM = 1 << 17,
  HAS_EDGES = 1 << 19,
  VIEWABLE = 1 << 20,
  RESETTABLE = 1 << 21,
  TWO_REDUCTIONS = 1 << 18,
};

typedef struct {
  Row row;
  MatType type;
  unsigned traits, traits_as_P;
} Format;

/* An error in entry i of Ax is at most
   entrywise (|A| |x|)_i + by_difference (|A| 1)_i ‖x‖ + by_norm ‖Ax‖. */
typedef struct {
  double entrywise, by_difference, by_norm;
} Noise;

typedef struct {
  Row row;
  PetscErrorCode (*create)(World *);
  PetscErrorCode (*multiply)(World *, Vec x, Vec y);
  Noise noise;
} Operator;

typedef struct {
  Row row;
  PCType type;
  const char *options;
  unsigned traits;
  bool varies; /* it is not a linear map */
} Preconditioner;

typedef enum { OF_B, OF_FIRST_RESIDUAL, OF_B_UNPRECONDITIONED, NO_REFERENCE } Reference;

typedef struct {
  Row row;
  PetscErrorCode (*set)(World *);
  Reference reference; /* what rtol multiplies */
} Test;

enum { OF_OPERATOR, OF_PRECONDITIONER, SHELLS };

struct World {
  bool is_rpcg, faulty, timed;
  /* KSPCG's world. Tests and shell PCs read its matrix: a flip in the indices of rpcg's would crash
     them, as the manual warns. */
  const World *sound;
  System system;
  PetscInt local_rows, fewest_rows; /* here, and on any rank */
  const Format *format;
  const Operator *op;
  const Preconditioner *preconditioner;
  const Test *test;
  KSPNormType norm_type;
  RpcgMode mode;
  const char *mode_name, *path_name;
  enum { P_IS_A, P_IS_STORED, P_IS_SEPARATE } P_is;
  Mat stored; /* the system's entries, which A is or applies */
  Mat A, P;
  Vec b, x;
  KSP ksp;
  Vec base, work, inner; /* of a shell operator; an inner solve leaves its answer in the last */
  double first_norm;     /* of a convergence test */
  double b_size, radius, objective_target;
  bool single_reduction, just_reset;
  bool stored_data_at_risk;                 /* the injector has been allowed to strike it */
  PetscInt64 solves;                        /* since the type was set */
  PetscInt64 applications[SHELLS], set_ups; /* since the last solve was judged */
};

/* world.c */
/* Begins with a world that has only is_rpcg, faulty and sound set. */
PetscErrorCode world_create(Draw *draw, World *world);
PetscErrorCode world_destroy(World *world);
/* With -device, vectors and AIJ matrices are on the simulated one. */
bool world_is_on_device(void);
unsigned world_traits(const World *world);
PetscErrorCode world_new_system(Draw *draw, World *world);
PetscErrorCode world_new_matrices(Draw *draw, World *world);
PetscErrorCode world_new_rhs(Draw *draw, World *world);
/* Attaches one to A, or removes it. */
PetscErrorCode world_null_space(Draw *draw, World *world);
PetscErrorCode world_clear_boundary(const World *world, Vec vector);
/* Divides by a power of two near the largest entry, so that no square leaves a double's range. */
PetscErrorCode scale_to_unit(Vec vector, double *unit);

/* formats.c */
const Format *format_draw(Draw *draw, unsigned traits);
PetscErrorCode format_create(const World *world, MatType type, Mat *matrix);
/* Preallocates an existing matrix anew, and fills it. */
PetscErrorCode format_fill(const System *system, Mat matrix);
PetscErrorCode format_add_edge(const System *system, Edge edge, Mat matrix);
/* Mixes the bits of this rank's entries into a digest. */
PetscErrorCode format_digest(Mat matrix, uint64_t *digest);
PetscErrorCode assemble(Mat matrix);

/* operators.c */
const Operator *operator_draw(Draw *draw, unsigned traits);
PetscErrorCode operator_note_new_values(Draw *draw, World *world);

/* preconditioners.c */
PetscErrorCode preconditioners_insert_options(void);
PetscErrorCode preconditioner_choose(Draw *draw, World *world);
PetscErrorCode preconditioner_there_and_back(Draw *draw, World *world);
PetscErrorCode preconditioner_reuse(Draw *draw, World *world);
PetscErrorCode preconditioner_settle(World *world);
PetscErrorCode preconditioner_adjust(Draw *draw, World *world);

/* settings.c */
PetscErrorCode settings_set_type(Draw *draw, World *world);
PetscErrorCode settings_protection(Draw *draw, World *world);
PetscErrorCode settings_injector(Draw *draw, World *world);
PetscErrorCode settings_norm(Draw *draw, World *world);
PetscErrorCode settings_tolerances(Draw *draw, World *world);
PetscErrorCode settings_test(Draw *draw, World *world);
PetscErrorCode settings_trust_region(Draw *draw, World *world);

/* edits.c */
PetscErrorCode edit_scale(Draw *draw, World *world);
PetscErrorCode edit_shift(Draw *draw, World *world);
PetscErrorCode edit_diagonal_scale(Draw *draw, World *world);
PetscErrorCode edit_set_values(Draw *draw, World *world);
PetscErrorCode edit_new_entries(Draw *draw, World *world);
PetscErrorCode edit_rewire(Draw *draw, World *world);
PetscErrorCode edit_diagonal_silently(Draw *draw, World *world);
PetscErrorCode edit_pair_silently(Draw *draw, World *world);

/* actions.c */
typedef struct {
  Row row;
  PetscErrorCode (*run)(Draw *, World *);
  bool sets_up; /* it gives rpcg cause for a set-up */
} Action;

const Action *action_draw(Draw *draw, unsigned traits);

#endif
