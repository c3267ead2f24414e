#include "world.h"

bool world_is_on_device(void) {
  PetscBool given = PETSC_FALSE;
  (void)PetscOptionsHasName(NULL, NULL, "-device", &given);
  return given;
}

unsigned world_traits(const World *world) {
  const System *system = &world->system;
  const Format *format = world->format;
  PetscMPIInt ranks;

  MPI_Comm_size(PETSC_COMM_WORLD, &ranks);
  unsigned traits = (ranks == 1 ? ONE_RANK : 0) | (world->faulty ? FAULTY : HEALTHY) |
                    (system->singular ? SINGULAR : REGULAR) |
                    (system->unsymmetric ? 0 : SYMMETRIC) | (system->rows <= 60 ? FEW_ROWS : 0);
  /* KSPCG's trust region and objective hold only from x = 0. */
  if (world->radius == 0 && world->objective_target == 0) traits |= MAY_GUESS;
  if (!world->single_reduction) traits |= TWO_REDUCTIONS;
  if (system->edge_count > 0) traits |= HAS_EDGES;
  if (!format || !world->op) return traits;

  const Noise noise = world->op->noise;
  traits |= format->traits;
  if (noise.entrywise + noise.by_difference + noise.by_norm == 0) traits |= EXACT;
  if (world->P_is == P_IS_SEPARATE) traits |= P_AIJ | P_ROWS | P_TRIANGLE | P_ASSEMBLED;
  if (world->P && world->P == world->stored) traits |= format->traits_as_P;
  /* PETSc crashes when it factors an SBAIJ block without rows. */
  if (world->fewest_rows == 0 && !(traits & P_AIJ)) traits &= ~P_TRIANGLE;
  if (!world->preconditioner) return traits;

  traits |= world->preconditioner->traits;
  /* PETSc cannot view a GAMG that has been reset, and in older versions cannot set it up again. */
  const bool gamg = strcmp(world->preconditioner->type, PCGAMG) == 0;
  if (!gamg || !world->just_reset) traits |= VIEWABLE;
  if (!gamg || PETSC_VERSION_GE(3, 26, 0)) traits |= RESETTABLE;
  if (!world->op->multiply && world->A != world->stored) traits &= ~TRANSPOSES;
  return traits;
}

static PetscErrorCode destroy_matrices(World *world) {
  PetscFunctionBegin;
  PetscCall(MatDestroy(&world->stored));
  PetscCall(MatDestroy(&world->A));
  PetscCall(MatDestroy(&world->P));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode destroy_system(World *world) {
  PetscFunctionBegin;
  PetscCall(destroy_matrices(world));
  Vec *vectors[] = {&world->b, &world->x, &world->base, &world->work, &world->inner};
  for (size_t k = 0; k < PETSC_STATIC_ARRAY_LENGTH(vectors); k++) PetscCall(VecDestroy(vectors[k]));
  PetscCall(system_destroy(&world->system));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Near to A, and never singular. */
static PetscErrorCode create_separate_P(World *world) {
  PetscFunctionBegin;
  PetscCall(format_create(world, MATAIJ, &world->P));
  PetscCall(MatGetDiagonal(world->P, world->work));
  PetscCall(VecScale(world->work, 0.05));
  PetscCall(MatDiagonalSet(world->P, world->work, ADD_VALUES));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Older versions of PETSc look for the one that they remove from b in P, and newer ones in A. */
PetscErrorCode world_null_space(Draw *draw, World *world) {
  const bool attached = draw_chance(draw, 0.75), also_transposed = draw_chance(draw, 0.5);
  const Mat matrices[] = {world->A, world->P};
  MatNullSpace constants = NULL;

  PetscFunctionBegin;
  if (attached) PetscCall(MatNullSpaceCreate(PETSC_COMM_WORLD, PETSC_TRUE, 0, NULL, &constants));
  for (int k = 0; k < 2; k++) {
    PetscCall(MatSetTransposeNullSpace(matrices[k], also_transposed ? constants : NULL));
    PetscCall(MatSetNullSpace(matrices[k], constants));
  }
  PetscCall(MatNullSpaceDestroy(&constants));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode world_new_matrices(Draw *draw, World *world) {
  PetscFunctionBegin;
  PetscCall(destroy_matrices(world));
  PetscCall(format_create(world, world->format->type, &world->stored));
  PetscCall(world->op->create(world));
  if (world->P_is == P_IS_SEPARATE) {
    PetscCall(create_separate_P(world));
  } else {
    world->P = world->P_is == P_IS_A ? world->A : world->stored;
    PetscCall(PetscObjectReference((PetscObject)world->P));
  }
  if (draw_chance(draw, 0.2) && !world->system.unsymmetric) {
    const Mat matrices[] = {world->A, world->P};
    for (int k = 0; k < 2; k++) {
      PetscCall(MatSetOption(matrices[k], MAT_SYMMETRIC, PETSC_TRUE));
      PetscCall(MatSetOption(matrices[k], MAT_SYMMETRY_ETERNAL, PETSC_TRUE));
    }
  }
  if (world->system.singular) PetscCall(world_null_space(draw, world));
  PetscCall(KSPSetOperators(world->ksp, world->A, world->P));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Evenly, at random, or with all rows on one rank. */
static PetscInt draw_local_rows(Draw *draw, const System *system) {
  const PetscInt blocks = system->rows / system->block;
  const bool even = draw_chance(draw, 0.7), at_random = draw_chance(draw, 0.6);
  PetscMPIInt rank, ranks;
  PetscInt left = blocks, share = 0;

  MPI_Comm_rank(PETSC_COMM_WORLD, &rank);
  MPI_Comm_size(PETSC_COMM_WORLD, &ranks);
  Draw cuts = {draw->seed, ~draw->stream, draw->counter};
  for (PetscMPIInt k = 0; k <= rank; k++, left -= share) {
    share = at_random ? draw_below(&cuts, left + 1) : left * draw_below(&cuts, 2);
    if (even || k == ranks - 1) share = left / (ranks - k);
  }
  return share * system->block;
}

PetscErrorCode world_new_system(Draw *draw, World *world) {
  PetscFunctionBegin;
  PetscCall(KSPReset(world->ksp));
  PetscCall(destroy_system(world));
  PetscCall(system_draw(draw, &world->system));
  world->local_rows = draw_local_rows(draw, &world->system);
  PetscCallMPI(MPI_Allreduce(&world->local_rows, &world->fewest_rows, 1, MPIU_INT, MPI_MIN,
                             PETSC_COMM_WORLD));
  world->format = format_draw(draw, world_traits(world));
  world->op =
      operator_draw(draw, world->format->traits | (world->system.edge_count > 0 ? HAS_EDGES : 0));
  world->P_is = draw_chance(draw, 0.12)  ? P_IS_SEPARATE
                : draw_chance(draw, 0.6) ? P_IS_STORED
                                         : P_IS_A;

  PetscCall(VecCreate(PETSC_COMM_WORLD, &world->b));
  PetscCall(VecSetSizes(world->b, world->local_rows, world->system.rows));
  PetscCall(VecSetBlockSize(world->b, world->system.block));
  PetscCall(VecSetType(world->b, world_is_on_device() ? "simulated" : VECSTANDARD));
  Vec *others[] = {&world->x, &world->base, &world->work, &world->inner};
  for (size_t k = 0; k < PETSC_STATIC_ARRAY_LENGTH(others); k++)
    PetscCall(VecDuplicate(world->b, others[k]));
  PetscCall(draw_vector(draw, 0.5, 1, world->base));

  PetscCall(world_new_matrices(draw, world));
  PetscCall(preconditioner_choose(draw, world));
  PetscCall(world_new_rhs(draw, world));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* KSPCG can solve a system with boundary rows if nothing excites them. */
PetscErrorCode world_clear_boundary(const World *world, Vec vector) {
  PetscInt first;
  PetscScalar *values;

  PetscFunctionBegin;
  PetscCall(VecGetOwnershipRange(vector, &first, NULL));
  PetscCall(VecGetArray(vector, &values));
  for (PetscInt i = 0; i < world->local_rows; i++)
    if (world->system.nodes[first + i].boundary) values[i] = 0;
  PetscCall(VecRestoreArray(vector, &values));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static const struct Magnitude {
  Row row;
  double low, high; /* powers of ten */
} magnitudes[] = {
    {{"plain_b", 80, 0}, 0, 0},        {{"scaled_b", 10, 0}, -8, 8},
    {{"tiny_b", 4, EXACT}, -170, -30}, {{"huge_b", 3, EXACT}, 30, 160},
    {{"zero_b", 3, 0}, -1000, -1000},
};

PetscErrorCode world_new_rhs(Draw *draw, World *world) {
  const struct Magnitude *magnitude = DRAW_ROW(draw, magnitudes, world_traits(world));
  const bool is_product = draw_chance(draw, 0.5);
  MatNullSpace removed_from_b;
  PetscScalar sum;

  PetscFunctionBegin;
  world->b_size = draw_decades(draw, magnitude->low, magnitude->high);
  PetscCall(draw_vector(draw, draw_chance(draw, 0.5) ? -1 : 0, 1, world->work));
  if (draw_chance(draw, 0.8)) PetscCall(world_clear_boundary(world, world->work));
  PetscCall(is_product ? MatMult(world->stored, world->work, world->b)
                       : VecCopy(world->work, world->b));
  PetscCall(MatGetTransposeNullSpace(world->A, &removed_from_b));
  if (world->system.singular && !removed_from_b) {
    PetscCall(VecSum(world->b, &sum));
    PetscCall(VecShift(world->b, -sum / world->system.rows));
  }
  PetscCall(VecScale(world->b, world->b_size));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode world_create(Draw *draw, World *world) {
  PetscFunctionBegin;
  world->timed = draw_chance(draw, 0.05);
  PetscCall(KSPCreate(PETSC_COMM_WORLD, &world->ksp));
  PetscCall(settings_set_type(draw, world));
  PetscCall(world_new_system(draw, world));
  PetscCall(settings_norm(draw, world));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode world_destroy(World *world) {
  PetscFunctionBegin;
  PetscCall(KSPDestroy(&world->ksp));
  PetscCall(destroy_system(world));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode scale_to_unit(Vec vector, double *unit) {
  PetscReal largest;

  PetscFunctionBegin;
  PetscCall(VecNorm(vector, NORM_INFINITY, &largest));
  *unit = isnormal(largest) ? ldexp(1, ilogb(largest)) : 1;
  PetscCall(VecScale(vector, 1 / *unit));
  PetscFunctionReturn(PETSC_SUCCESS);
}
