/* The random field against its covariance, and the method's intervals against the exact mean. */
#include <slepcsys.h>

#include "model/check.h"
#include "study/darcy/darcy.h"
#include "study/darcy/field.h"
#include "study/mlmc/estimate.h"
#include "study/mlmc/mlmc.h"

#include <rpcg.h>

#define CALL(call) assert_int_equal(call, PETSC_SUCCESS)

/* Mercer's theorem. */
static void all_the_modes_sum_to_the_covariance(PETSC_UNUSED void **state) {
  const double a[] = {0.1, 0.95}, b[] = {0.4, 0.55};
  DarcyModes modes;
  double sum = 0;
  CALL(darcy_modes_compute(DARCY_MAX_MODES, &modes));
  for (int mode = 0; mode < modes.count; mode++) {
    const int x = modes.along_x[mode], y = modes.along_y[mode];
    sum += darcy_modes_factor(&modes, x, a[0]) * darcy_modes_factor(&modes, y, a[1]) *
           darcy_modes_factor(&modes, x, b[0]) * darcy_modes_factor(&modes, y, b[1]);
  }
  assert_close(sum, exp(-0.5 * 0.5 / (2 * 0.3 * 0.3)), 1e-5);
  assert_close(darcy_modes_share(&modes), 1, 1e-6);
}

static void modes_have_a_fixed_sign_and_order(PETSC_UNUSED void **state) {
  const int x[] = {0, 0, 1, 1, 0, 2, 1, 2}, y[] = {0, 1, 0, 1, 2, 0, 2, 1};
  DarcyModes modes;
  CALL(darcy_modes_compute(8, &modes));
  assert_memory_equal(modes.along_x, x, sizeof x);
  assert_memory_equal(modes.along_y, y, sizeof y);
  for (int factor = 0; factor < DARCY_FACTORS; factor++)
    assert_true(darcy_modes_factor(&modes, factor, 0) > 0);
}

static void log_k_has_the_deviation_asked_and_is_the_same_on_all_meshes(PETSC_UNUSED void **state) {
  enum { DRAWS = 20000 };
  const int counts[] = {0, 1, 8};
  for (size_t i = 0; i < COUNT(counts); i++) {
    DarcyModes modes;
    DarcyField coarse, fine;
    SampleMean corner = {0}, inside = {0};
    CALL(darcy_modes_compute(counts[i], &modes));
    CALL(darcy_field_create(&modes, 8, &coarse));
    CALL(darcy_field_create(&modes, 32, &fine));
    for (uint64_t seed = 0; seed < DRAWS; seed++) {
      darcy_field_draw(&coarse, 0.7, seed);
      darcy_field_draw(&fine, 0.7, seed);
      assert_close(darcy_field_at(&fine, 12, 20), darcy_field_at(&coarse, 3, 5), 0);
      sample_mean_add(&corner, darcy_field_at(&coarse, 0, 0));
      sample_mean_add(&inside, darcy_field_at(&coarse, 3, 5));
    }
    assert_close(sqrt(sample_mean_variance(&corner)), 0.7, 4 / sqrt(2 * DRAWS));
    assert_close(sqrt(sample_mean_variance(&inside)), 0.7, 4 / sqrt(2 * DRAWS));
    CALL(darcy_field_destroy(&coarse));
    CALL(darcy_field_destroy(&fine));
  }
}

static PetscErrorCode create_solver(Mat matrix, KSP *ksp) {
  PC pc;
  PetscFunctionBeginUser;
  PetscCall(KSPCreate(PETSC_COMM_SELF, ksp));
  PetscCall(KSPSetType(*ksp, KSPRPCG));
  PetscCall(KSPGetPC(*ksp, &pc));
  PetscCall(PCSetType(pc, PCJACOBI));
  PetscCall(KSPSetOperators(*ksp, matrix, matrix));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode write_nothing(PETSC_UNUSED const MlmcResult *result,
                                    PETSC_UNUSED void *context) {
  return PETSC_SUCCESS;
}

/* A true 95% interval covers fewer than 88 times in 100 with a chance of 0.15%, and one of half the
   width, which should cover 67 times, more than 81 times with a chance of 0.1%. */
static void intervals_cover_the_exact_mean_as_often_as_they_should(PETSC_UNUSED void **state) {
  const Darcy darcy = {.cells = 6, .sigma = 0.3, .split = 10000, .create_solver = create_solver};
  const MlmcSampler sampler = darcy_sampler(&darcy, 2);
  const double exact = 0.0351443 * exp(0.3 * 0.3 / 2);
  int covered = 0, covered_by_half = 0;
  for (uint64_t seed = 1; seed <= 100; seed++) {
    const MlmcSettings settings = {
        .seed = seed, .samples = {60, 6}, .saves = 1, .write = write_nothing};
    MlmcResult result;
    CALL(mlmc_run(PETSC_COMM_SELF, &sampler, &settings, &result));
    const MlmcEstimate estimate = mlmc_estimate(&sampler, &result.tally.scalars);
    const double error = fabs(estimate.value + estimate.mesh_bias - exact);
    covered += error <= estimate.half_width;
    covered_by_half += error <= estimate.half_width / 2;
    CALL(mlmc_tally_destroy(&result.tally));
  }
  assert_true(covered >= 88);
  assert_true(covered_by_half <= 81);
}

int main(int count, char *words[]) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(all_the_modes_sum_to_the_covariance),
      cmocka_unit_test(modes_have_a_fixed_sign_and_order),
      cmocka_unit_test(log_k_has_the_deviation_asked_and_is_the_same_on_all_meshes),
      cmocka_unit_test(intervals_cover_the_exact_mean_as_often_as_they_should)};
  PetscCall(SlepcInitialize(&count, &words, NULL, NULL));
  PetscCall(RpcgInitializePackage());
  const int failures = cmocka_run_group_tests(tests, NULL, NULL);
  PetscCall(SlepcFinalize());
  return failures;
}
