/* The distribution of work and the estimator, against the paper's layout and sums done by hand. */
#include "model/check.h"
#include "study/darcy/darcy.h"
#include "study/mlmc/estimate.h"
#include "study/mlmc/placement.h"

static const Darcy DARCY = {.cells = 16, .split = 10000};

static void every_level_has_two_groups_and_every_rank_one(PETSC_UNUSED void **state) {
  const long samples[][MLMC_MAX_LEVELS] = {
      {64, 32, 16, 8, 4, 2, 2, 2}, {1, 1, 1, 1, 1, 1, 1, 1}, {1000000000, 9, 9, 9, 9, 9, 9, 1}};
  for (size_t set = 0; set < COUNT(samples); set++)
    for (int levels = 1; levels <= MLMC_MAX_LEVELS; levels++)
      for (int ranks = 1; ranks <= 50; ranks++) {
        const MlmcSampler sampler = darcy_sampler(&DARCY, levels);
        const MlmcLayout layout = mlmc_layout_choose(&sampler, samples[set], ranks);
        int level = 0, rank = 0;
        for (int i = 0; i < layout.team_count; i++) {
          const MlmcTeam *team = &layout.teams[i];
          assert_int_equal(team->first_level, level);
          assert_int_equal(team->first_rank, rank);
          assert_true(team->groups >= (ranks > 1 ? 2 : 1));
          int group = 0;
          for (; rank < team->first_rank + team->ranks; rank++) {
            assert_int_equal(mlmc_layout_team(&layout, rank), i);
            const int step = mlmc_layout_group(team, rank) - group;
            assert_true(step == 0 || (step == 1 && rank > team->first_rank));
            group += step;
          }
          assert_int_equal(group, team->groups - 1);
          level = team->end_level;
        }
        assert_int_equal(level, levels);
        assert_int_equal(rank, ranks);
      }
}

/* Its Figure 4: 46 ranks and 126 samples, the two finest of them on 16 ranks each. */
static void the_papers_job_gets_a_layout_like_the_papers(PETSC_UNUSED void **state) {
  const MlmcSampler sampler = darcy_sampler(&DARCY, 6);
  const MlmcLayout layout = mlmc_layout_choose(&sampler, (long[]){64, 32, 16, 8, 4, 2}, 46);
  const MlmcTeam *finest = &layout.teams[layout.team_count - 1];
  assert_true(layout.team_count >= 4);
  assert_int_equal(layout.teams[0].ranks, 2);
  assert_int_equal(finest->first_level, 5);
  assert_int_equal(finest->groups, 2);
  assert_close(finest->ranks, 32, 0.15);
}

/* Means 10, 1 and 0.25; variances 4, 0.5 and 0.02. */
static MlmcScalars three_levels(void) {
  static const double values[3][3] = {{8, 10, 12}, {0.5, 1.5}, {0.15, 0.35}};
  MlmcScalars scalars = {0};
  for (int level = 0; level < 3; level++)
    for (int i = 0; i < (level ? 2 : 3); i++)
      sample_mean_add(&scalars.levels[level].correction, values[level][i]);
  return scalars;
}

static MlmcEstimate estimate_with(int level, SampleMean correction) {
  const MlmcSampler sampler = darcy_sampler(&DARCY, 3);
  MlmcScalars scalars = three_levels();
  scalars.levels[level].correction = correction;
  return mlmc_estimate(&sampler, &scalars);
}

static void means_and_squared_errors_add(PETSC_UNUSED void **state) {
  const MlmcEstimate estimate = estimate_with(0, three_levels().levels[0].correction);
  assert_close(estimate.value, 11.25, 1e-14);
  assert_close(estimate.standard_error, sqrt(4.0 / 3 + 0.25 + 0.01), 1e-14);
  assert_close(estimate.half_width, sqrt(pow(4.303, 2) * 4 / 3 + pow(12.706, 2) * 0.26), 1e-3);
  assert_close(estimate.mesh_bias, 0.25 / 3, 1e-14);
}

static void a_single_sample_takes_its_neighbours_variance(PETSC_UNUSED void **state) {
  const SampleMean one = {.count = 1, .mean = 2};
  assert_close(estimate_with(2, one).standard_error, sqrt(4.0 / 3 + 0.25 + 0.5 / 16), 1e-14);
  assert_close(estimate_with(1, one).standard_error, sqrt(4.0 / 3 + 0.02 * 16 + 0.01), 1e-14);
  assert_close(estimate_with(0, one).value, 3.25, 1e-14);
  assert_true(isnan(estimate_with(0, one).standard_error));
}

static void a_lost_level_adds_its_likely_size_to_the_error(PETSC_UNUSED void **state) {
  const MlmcEstimate estimate = estimate_with(2, (SampleMean){0});
  assert_close(estimate.value, 11, 1e-14);
  assert_close(estimate.standard_error, sqrt(4.0 / 3 + 0.25 + (0.5 + 1) / 16), 1e-14);
  assert_close(estimate.mesh_bias, 0.25 / 3, 1e-14);
  assert_true(isnan(estimate_with(0, (SampleMean){0}).value));
}

static void merged_samples_have_the_variance_of_the_whole(PETSC_UNUSED void **state) {
  SampleMean whole = {0}, parts[3] = {{0}};
  for (int i = 1; i <= 9; i++) sample_mean_add(&parts[i > 2], 1e9 + i);
  for (int i = 2; i >= 0; i--) sample_mean_merge(&whole, &parts[i]);
  assert_close(whole.mean, 1e9 + 5, 1e-15);
  assert_close(sample_mean_variance(&whole), 7.5, 1e-7);
}

/* √(VC) is 2 and 4, so N = 6 √(V/C) / ε². A few iterations more do not change that. */
static void a_tolerance_is_met_with_the_least_work(PETSC_UNUSED void **state) {
  const MlmcSampler sampler = darcy_sampler(&DARCY, 2);
  MlmcScalars scalars = three_levels();
  double samples[2];
  scalars.levels[0].work = 3 * 1.02;
  scalars.levels[1].work = 2 * 31.0;
  mlmc_estimate_samples(&sampler, &scalars, 0.125, samples);
  assert_close(samples[0], 768, 0);
  assert_close(samples[1], 48, 0);
}

/* Whether a group of the team has no rank on that host. */
static bool outlives(const MlmcTeam *team, const uint64_t hosts[], const int rank_at[],
                     uint64_t lost) {
  uint64_t struck = 0;
  for (int place = team->first_rank; place < team->first_rank + team->ranks; place++)
    if (hosts[rank_at[place]] == lost) struck |= UINT64_C(1) << mlmc_layout_group(team, place);
  return struck != (UINT64_C(1) << team->groups) - 1;
}

static void
level_0_outlives_any_of_several_equal_hosts_and_no_team_is_on_one(PETSC_UNUSED void **state) {
  enum { MOST = 48 };
  const MlmcSampler sampler = darcy_sampler(&DARCY, 5);
  uint64_t hosts[MOST];
  int rank_at[MOST];
  for (int count = 1; count <= 6; count++)
    for (int ranks = 2 * count; ranks <= 8 * count; ranks += count) {
      const MlmcLayout layout = mlmc_layout_choose(&sampler, (long[]){9000, 900, 90, 20, 8}, ranks);
      uint64_t taken = 0;
      for (int rank = 0; rank < ranks; rank++) hosts[rank] = (uint64_t)(rank / (ranks / count));
      assert_int_equal(mlmc_placement_choose(&layout, ranks, hosts, rank_at), 0);
      for (int place = 0; place < ranks; place++) {
        taken |= UINT64_C(1) << rank_at[place];
        if (count == 1) assert_int_equal(rank_at[place], place);
      }
      assert_int_equal(taken, (UINT64_C(1) << ranks) - 1);
      for (int lost = 0; lost < count && count > 1; lost++)
        assert_true(outlives(layout.teams, hosts, rank_at, (uint64_t)lost));
      for (int i = 0; i < layout.team_count; i++)
        assert_false(mlmc_placement_is_exposed(&layout.teams[i], ranks, hosts, rank_at));
    }
}

static void a_team_that_has_to_stand_on_one_host_is_found(PETSC_UNUSED void **state) {
  const MlmcLayout layout = {2, {{0, 1, 0, 2, 2}, {1, 2, 2, 2, 2}}};
  const uint64_t hosts[] = {7, 7, 7, 9};
  int rank_at[4];
  assert_int_equal(mlmc_placement_choose(&layout, 4, hosts, rank_at), 0);
  assert_false(mlmc_placement_is_exposed(&layout.teams[0], 4, hosts, rank_at));
  assert_true(mlmc_placement_is_exposed(&layout.teams[1], 4, hosts, rank_at));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_level_has_two_groups_and_every_rank_one),
      cmocka_unit_test(the_papers_job_gets_a_layout_like_the_papers),
      cmocka_unit_test(level_0_outlives_any_of_several_equal_hosts_and_no_team_is_on_one),
      cmocka_unit_test(a_team_that_has_to_stand_on_one_host_is_found),
      cmocka_unit_test(means_and_squared_errors_add),
      cmocka_unit_test(a_single_sample_takes_its_neighbours_variance),
      cmocka_unit_test(a_lost_level_adds_its_likely_size_to_the_error),
      cmocka_unit_test(merged_samples_have_the_variance_of_the_whole),
      cmocka_unit_test(a_tolerance_is_met_with_the_least_work)};
  PetscCall(PetscInitializeNoArguments());
  const int failed = cmocka_run_group_tests(tests, NULL, NULL);
  PetscCall(PetscFinalize());
  return failed;
}
