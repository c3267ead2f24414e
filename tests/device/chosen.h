/* The device that a test runs on: the simulated one, or with RPCG_DEVICE=cuda a GPU. */
#ifndef RPCG_TESTS_DEVICE_CHOSEN_H
#define RPCG_TESTS_DEVICE_CHOSEN_H

#include "device/simulated.h"

static inline bool chosen_is_gpu(void) {
  const char *name = getenv("RPCG_DEVICE");
  return name && strcmp(name, "cuda") == 0;
}

static inline VecType chosen_vector_type(void) {
  return chosen_is_gpu() ? VECCUDA : "simulated";
}

static inline MatType chosen_matrix_type(void) {
  return chosen_is_gpu() ? MATAIJCUSPARSE : "aijsimulated";
}

/* For a test that watches or disturbs the simulation. */
#define SKIP_ON_GPU()                                                                              \
  if (chosen_is_gpu()) skip()

/* RUN_TESTS() of solver/fixture.h, with the device. The simulation must be left empty. */
#define RUN_DEVICE_TESTS(...)                                                                      \
  int main(int argc, char **argv) {                                                                \
    const struct CMUnitTest tests[] = {__VA_ARGS__};                                               \
    setenv("CMOCKA_TEST_ABORT", "1", 1); /* or the other ranks would wait for a failed one */      \
    PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));                                          \
    PetscCall(RpcgInitializePackage());                                                            \
    PetscCall(simulated_register());                                                               \
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);                                  \
    PetscCall(PetscFinalize());                                                                    \
    return failed != 0 || simulation.bytes != 0;                                                   \
  }

#endif
