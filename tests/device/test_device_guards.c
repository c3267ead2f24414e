/* Guards of a device's memory. What they restore is compared with a copy on the host. */
#include "backend/choice.h"
#include "device/chosen.h"
#include "device/device.h"
#include "guard/guard.h"
#include "model/random.h"
#include "solver/fixture.h"

enum { PARTS = 4, ON_HOST = 1, LARGE = 3 };
/* Half a word at the end, a whole block, and more than two stretches. */
static const size_t sizes[PARTS] = {100, 5000, BLOCK_BYTES, (2 * STRETCH + 9) * BLOCK_BYTES + 12};

typedef struct {
  unsigned char *sound[PARTS];
  Region parts[PARTS];
  Guard guard;
} Sample;

static void start_device(void) {
  Backend backend = {0};
  Vec vector;
  OK(VecCreate(PETSC_COMM_SELF, &vector) || VecSetSizes(vector, 1, 1));
  OK(VecSetType(vector, chosen_vector_type()) || backend_choose(&backend, vector, true));
  assert_ptr_equal(backend.ops, &backend_device);
  OK(backend_reset(&backend) || VecDestroy(&vector));
}

static void create(Sample *s, bool spare) {
  Regions regions = {0};
  start_device();
  *s = (Sample){0};
  for (int k = 0; k < PARTS; k++) {
    const BackendOps *ops = k == ON_HOST ? &backend_host : &backend_device;
    s->parts[k] = (Region){NULL, sizes[k], "a part", CONTENT_DOUBLES, ops->remote};
    OK(PetscMalloc(sizes[k], &s->sound[k]) ||
       backend_allocate(ops, sizes[k], &s->parts[k].address));
    for (size_t i = 0; i < sizes[k]; i++) s->sound[k][i] = (unsigned char)random_bits(k, 0, i);
    OK(remote_copy(ops->remote, s->parts[k].address, s->sound[k], sizes[k]));
    regions_append(&regions, s->parts[k]);
  }
  assert_true(guard_take(&s->guard, &regions, NULL, spare));
}

static void destroy(Sample *s) {
  guard_clear(&s->guard);
  for (int k = 0; k < PARTS; k++) {
    backend_free(k == ON_HOST ? &backend_host : &backend_device, s->parts[k].address);
    OK(PetscFree(s->sound[k]));
  }
}

static void damage(Region region, size_t byte, size_t count, unsigned char mask) {
  unsigned char *bytes;
  OK(PetscMalloc(count, &bytes));
  OK(remote_copy(region.remote, bytes, (char *)region.address + byte, count));
  for (size_t i = 0; i < count; i++) bytes[i] ^= mask;
  OK(remote_copy(region.remote, (char *)region.address + byte, bytes, count) || PetscFree(bytes));
}

static void assert_mended(Sample *s) {
  const char *name;
  unsigned char *now;
  assert_int_equal(guard_mend(&s->guard, &name), DAMAGE_MENDED);
  for (int k = 0; k < PARTS; k++) {
    OK(PetscMalloc(sizes[k], &now) ||
       remote_copy(s->parts[k].remote, now, s->parts[k].address, sizes[k]));
    assert_true(memcmp(now, s->sound[k], sizes[k]) == 0);
    OK(PetscFree(now));
  }
  assert_int_equal(guard_mend(&s->guard, &name), DAMAGE_NONE);
}

TEST(sound_data_is_checked_where_it_lies) {
  const char *name;
  Sample s;
  create(&s, false);
  simulation.traffic = 0;
  assert_int_equal(guard_mend(&s.guard, &name), DAMAGE_NONE);
  assert_int_equal(guard_flipped_bits(&s.guard), 0);
  assert_int_equal(simulation.traffic, 0);
  destroy(&s);
}

TEST(a_flip_anywhere_is_located_and_mended) {
  Sample s;
  create(&s, false);
  for (uint64_t draw = 0; draw < 10 * PARTS; draw++) {
    const Region part = s.parts[draw % PARTS];
    const size_t byte = draw < PARTS       ? 0
                        : draw < 2 * PARTS ? part.bytes - 1
                                           : random_bits(1, 1, draw) % part.bytes;
    damage(part, byte, 1, 1U << draw % 7);
    const Flip flip = guard_find_flip(&s.guard);
    assert_int_equal(flip.bits, 1);
    assert_ptr_equal(flip.region->address, part.address);
    assert_ptr_equal(flip.address, (char *)part.address + byte / 8 * 8);
    assert_true(flip.mask == UINT64_C(1) << (byte % 8 * 8 + draw % 7));
    assert_mended(&s);
  }
  destroy(&s);
}

TEST(damage_to_several_stretches_and_parts_is_mended_at_once) {
  Sample s;
  create(&s, false);
  for (int k = 0; k < PARTS; k++) damage(s.parts[k], 17, 1, 4);
  damage(s.parts[LARGE], STRETCH * BLOCK_BYTES + 1000, BLOCK_BYTES, 0x55);
  damage(s.parts[LARGE], sizes[LARGE] - 2, 1, 1);
  assert_int_equal(guard_flipped_bits(&s.guard), MANY_BITS);
  assert_mended(&s);
  destroy(&s);
}

TEST(wide_damage_needs_a_spare_copy) {
  for (int spare = 0; spare < 2; spare++) {
    const char *name;
    Sample s;
    create(&s, spare);
    damage(s.parts[LARGE], (STRETCH + 3) * BLOCK_BYTES, 10L * BLOCK_BYTES, 0x3c);
    if (spare)
      assert_mended(&s);
    else
      assert_int_equal(guard_mend(&s.guard, &name), DAMAGE_LASTING);
    destroy(&s);
  }
}

TEST(a_flip_in_the_guard_itself_is_no_damage) {
  const char *name;
  Sample s;
  create(&s, false);
  const Region own = {s.guard.remote_memory, s.guard.remote_bytes, .remote = &device_memory};
  damage(own, 3, 1, 8); /* the first part's digest */
  assert_int_equal(guard_mend(&s.guard, &name), DAMAGE_NONE);
  simulation.traffic = 0;
  assert_int_equal(guard_mend(&s.guard, &name), DAMAGE_NONE);
  assert_int_equal(simulation.traffic, 0);
  damage(own, sizeof(uint64_t) + 50, 1, 8); /* its parity */
  damage(s.parts[0], 9, 1, 1);
  assert_mended(&s);
  destroy(&s);
}

RUN_DEVICE_TESTS(cmocka_unit_test(sound_data_is_checked_where_it_lies),
                 cmocka_unit_test(a_flip_anywhere_is_located_and_mended),
                 cmocka_unit_test(damage_to_several_stretches_and_parts_is_mended_at_once),
                 cmocka_unit_test(wide_damage_needs_a_spare_copy),
                 cmocka_unit_test(a_flip_in_the_guard_itself_is_no_damage))
