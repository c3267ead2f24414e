/* One stretch of addresses that is closed to all but kernels and copies. A new array holds NaNs,
   and so does a margin after it, which is checked when the array is released. */
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include "device/simulated.h"
#include "model/random.h"

enum { ALIGNMENT = 256, POISON = 0xff, MOST_ARRAYS = 1 << 14, HUGE_PAGE = 2 << 20 };
static const size_t ARENA_BYTES = (size_t)1 << 33;

Simulation simulation = {.broken = KERNELS};

static char *arena;
static size_t used; /* from its start, in whole huge pages, which are quick to open and close */
static struct { size_t start, bytes; } arrays[MOST_ARRAYS]; /* in ascending order */
static size_t count;

static size_t room_for(size_t bytes) {
  return (bytes + 2 * ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

bool simulated_owns(const void *address) {
  return arena && (size_t)((const char *)address - arena) < ARENA_BYTES;
}

void simulated_unlock(bool unlocked) {
  if (mprotect(arena, used, unlocked ? PROT_READ | PROT_WRITE : PROT_NONE)) abort();
}

static void map_arena(void) {
  arena = mmap(NULL, ARENA_BYTES + HUGE_PAGE, PROT_NONE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (arena == MAP_FAILED) abort();
  arena += -(uintptr_t)arena % HUGE_PAGE;
  (void)madvise(arena, ARENA_BYTES, MADV_HUGEPAGE);
}

PetscErrorCode simulated_allocate(size_t bytes, void **address) {
  size_t place = 0, start = 0;

  PetscFunctionBeginUser;
  if (!arena) map_arena();
  for (; place < count && arrays[place].start - start < room_for(bytes); place++)
    start = arrays[place].start + room_for(arrays[place].bytes);
  PetscCheck(count < MOST_ARRAYS && start + room_for(bytes) <= ARENA_BYTES &&
                 (!simulation.most_bytes || simulation.bytes + bytes <= simulation.most_bytes),
             PETSC_COMM_SELF, PETSC_ERR_MEM, "the simulated device is full");
  memmove(arrays + place + 1, arrays + place, (count++ - place) * sizeof *arrays);
  arrays[place].start = start;
  arrays[place].bytes = bytes;
  simulation.bytes += bytes;
  *address = arena + start;
  while (used < start + room_for(bytes)) used += HUGE_PAGE;
  ASAN_UNPOISON_MEMORY_REGION(arena + start, room_for(bytes));
  simulated_unlock(true);
  memset(arena + start, POISON, room_for(bytes));
  simulated_unlock(false);
  ASAN_POISON_MEMORY_REGION(arena + start + bytes, room_for(bytes) - bytes);
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* The array in which these bytes lie. */
static size_t array_of(const void *address, size_t bytes) {
  const size_t at = (size_t)((const char *)address - arena);
  size_t low = 0, high = count;
  while (high - low > 1) *(arrays[(low + high) / 2].start <= at ? &low : &high) = (low + high) / 2;
  if (!count || at < arrays[low].start || at + bytes > arrays[low].start + arrays[low].bytes)
    SETERRABORT(PETSC_COMM_SELF, PETSC_ERR_PLIB, "no array of the device has these bytes");
  return low;
}

void simulated_release(void *address) {
  const size_t place = array_of(address, 0), bytes = arrays[place].bytes;
  const unsigned char *array = address;

  ASAN_UNPOISON_MEMORY_REGION(array, room_for(bytes));
  simulated_unlock(true);
  for (size_t i = bytes; i < room_for(bytes); i++)
    if (array[i] != POISON)
      SETERRABORT(PETSC_COMM_SELF, PETSC_ERR_PLIB, "a kernel wrote past the end of an array");
  memset(address, POISON, bytes);
  simulated_unlock(false);
  ASAN_POISON_MEMORY_REGION(array, room_for(bytes));
  simulation.bytes -= bytes;
  memmove(arrays + place, arrays + place + 1, (--count - place) * sizeof *arrays);
}

PetscErrorCode simulated_zero(void *address, size_t bytes) {
  (void)array_of(address, bytes);
  simulated_unlock(true);
  memset(address, 0, bytes);
  simulated_unlock(false);
  return PETSC_SUCCESS;
}

PetscErrorCode simulated_copy(void *to, const void *from, size_t bytes) {
  if (!bytes) return PETSC_SUCCESS;
  if (simulated_owns(to)) (void)array_of(to, bytes);
  if (simulated_owns(from)) (void)array_of(from, bytes);
  if (!simulated_depth && simulated_owns(to) != simulated_owns(from)) simulation.traffic += bytes;
  simulated_unlock(true);
  memcpy(to, from, bytes);
  simulated_unlock(false);
  return PETSC_SUCCESS;
}

void simulated_flip(void) {
  size_t byte = random_bits(simulation.seed, 0, 0) % simulation.bytes, place = 0;
  for (; byte >= arrays[place].bytes; place++) byte -= arrays[place].bytes;
  simulated_unlock(true);
  ((unsigned char *)arena)[arrays[place].start + byte] ^= 1U
                                                          << random_bits(simulation.seed, 1, 0) % 8;
  simulated_unlock(false);
}
