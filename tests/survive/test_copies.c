/* The buddies' copies on 4 ranks, where each rank's buddy is the next. A rank "dies" by being left
   out of a communicator, so this runs without ULFM too. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "survive/copies.h"

#define OK(call) assert_int_equal((call), 0)

enum { RANKS = 4, ROWS = 23, VECTORS = 4, ALL = 0xF, NOTHING = 0 };

static double entry(int64_t iteration, int64_t vector, int64_t row) {
  return (double)(1000 * iteration + 100 * vector + row);
}

/* The ranks whose bits are set in `members`, with shares of very unequal size, the first empty. */
typedef struct {
  MPI_Comm outer, comm; /* MPI_COMM_NULL on the others */
  State state;
  double values[VECTORS * ROWS];
} Team;

static bool join(Team *team, Copies *copies, int members) {
  int rank, ranks;
  OK(MPI_Comm_rank(PETSC_COMM_WORLD, &rank));
  OK(MPI_Comm_split(PETSC_COMM_WORLD, members >> rank & 1 ? 0 : MPI_UNDEFINED, rank, &team->outer));
  if (team->outer == MPI_COMM_NULL) return false;
  OK(PetscCommDuplicate(team->outer, &team->comm, NULL));
  OK(MPI_Comm_rank(team->comm, &rank));
  OK(MPI_Comm_size(team->comm, &ranks));
  const int first = ROWS * rank * rank * rank / (ranks * ranks * ranks);
  const int end = ROWS * (rank + 1) * (rank + 1) * (rank + 1) / (ranks * ranks * ranks);
  team->state = (State){.share = {ROWS, first, end - first, VECTORS}, .values = team->values};
  OK(copies_join(copies, team->comm));
  return true;
}

static void leave(Team *team) {
  OK(PetscCommDestroy(&team->comm));
  OK(MPI_Comm_free(&team->outer));
}

static void keep(Copies *copies, int members, int64_t iteration) {
  Team team;
  if (!join(&team, copies, members)) return;
  const RowRange share = team.state.share;
  team.state.header = (StateHeader){.rows = ROWS, .iteration = iteration};
  for (int64_t i = 0; i < VECTORS * share.count; i++)
    team.values[i] = entry(iteration, i / share.count, share.first + i % share.count);
  OK(copies_keep(copies, team.comm, &team.state));
  leave(&team);
}

static void expect(Copies *copies, int members, int64_t iteration) {
  Team team;
  bool found, lost;
  if (!join(&team, copies, members)) return;
  const RowRange share = team.state.share;
  OK(copies_fetch(copies, team.comm, &team.state, &found, &lost));
  leave(&team);
  assert_int_equal(found, iteration != NOTHING);
  assert_int_equal(lost, !found);
  if (!found) return;
  assert_int_equal(team.state.header.iteration, iteration);
  for (int64_t i = 0; i < VECTORS * share.count; i++)
    assert_true(team.values[i] == entry(iteration, i / share.count, share.first + i % share.count));
}

static void any_survivors_get_the_newest_state_unless_a_rank_died_with_its_buddy(void **state) {
  (void)state;
  for (int members = 1; members <= ALL; members++) {
    const int dead = ALL & ~members, dead_buddies = dead >> 1 | (dead & 1) << (RANKS - 1);
    Copies copies = {0};
    for (int iteration = 1; iteration <= 3; iteration++) keep(&copies, ALL, iteration);
    expect(&copies, members, dead & dead_buddies ? NOTHING : 3);
    copies_destroy(&copies);
  }
}

static void a_damaged_copy_gives_way_to_its_twin_and_then_to_the_older_state(void **state) {
  Copies copies = {0};
  int rank;
  (void)state;
  OK(MPI_Comm_rank(PETSC_COMM_WORLD, &rank));
  keep(&copies, ALL, 1);
  keep(&copies, ALL, 2);
  if (rank == 2) copies.pieces[PAIR + OWN].values[4] *= -1;
  expect(&copies, ALL, 2);
  if (rank == 3) copies.pieces[PAIR + WARD].head.header.iteration = 6;
  expect(&copies, ALL, 1);
  /* The state that served must not be the one that the next copy overwrites. */
  keep(&copies, ALL, 3);
  assert_int_equal(copies.pieces[OWN].head.header.iteration, 1);
  copies_destroy(&copies);
}

static void ranks_can_die_in_turn_and_a_spare_can_step_in(void **state) {
  Copies copies = {0};
  (void)state;
  keep(&copies, 0x7, 1);
  expect(&copies, 0xE, 1);
  keep(&copies, 0xE, 2);
  expect(&copies, 0xC, 2);
  keep(&copies, 0xC, 3);
  expect(&copies, 0x8, 3);
  copies_destroy(&copies);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(any_survivors_get_the_newest_state_unless_a_rank_died_with_its_buddy),
      cmocka_unit_test(a_damaged_copy_gives_way_to_its_twin_and_then_to_the_older_state),
      cmocka_unit_test(ranks_can_die_in_turn_and_a_spare_can_step_in)};
  setenv("CMOCKA_TEST_ABORT", "1", 1); /* or the other ranks would wait for a failed one */
  PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
  const int failed = cmocka_run_group_tests(tests, NULL, NULL);
  PetscCall(PetscFinalize());
  return failed;
}
