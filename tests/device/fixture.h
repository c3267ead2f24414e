/* The fixture of the solver's tests, on the device. */
#ifndef RPCG_TESTS_DEVICE_FIXTURE_H
#define RPCG_TESTS_DEVICE_FIXTURE_H

#include "device/chosen.h"
#include "solver/fixture.h"

/* Takes over A. */
static inline Fixture device_fixture_on(Mat A, const char *options) {
  Mat converted;
  OK(MatConvert(A, chosen_matrix_type(), MAT_INITIAL_MATRIX, &converted) || MatDestroy(&A));
  return fixture_on(converted, options);
}

static inline Fixture device_fixture(PetscInt side, const char *options) {
  return device_fixture_on(diffusion(PETSC_COMM_WORLD, side, 1), options);
}

static inline Solved solve_on_device(PetscInt side, const char *options) {
  Fixture f = device_fixture(side, options);
  const Solved solved = solve(&f);
  fixture_destroy(&f);
  return solved;
}

static const char *const ways[] = {"", "-ksp_rpcg_mode partial", "-ksp_rpcg_mode replicate",
                                   "-ksp_rpcg_mode partial -ksp_cg_single_reduction",
                                   "-pc_type gamg"};

#endif
