/* The failure generator of Pauli, Kohler and Arbenz: a timer on each process, which strikes
   whatever the process is doing. */
#include "inject/kill.h"

#include <rpcg_survive.h>
#include <string.h>

#include "compat/petsc.h"
#include "inject/timer.h"
#include "model/random.h"

/* Keeps these draws apart from the bit flips of the same seed. */
#define KILL_STREAMS (UINT64_C(1) << 40)

typedef struct {
  uint64_t seed, stream, counter;
} Draws;

/* On (0, 1]. */
static double uniform(Draws *draws) {
  return 1 - random_uniform(draws->seed, draws->stream, draws->counter++);
}

/* Gamma(a) for a ≥ 1, by Marsaglia and Tsang's rejection from a normal number. */
static double gamma_variate(Draws *draws, double a) {
  const double d = a - 1.0 / 3;
  for (;;) {
    const double radius = sqrt(-2 * log(uniform(draws)));
    const double normal = radius * cos(2 * PETSC_PI * uniform(draws));
    const double v = pow(1 + normal / sqrt(9 * d), 3);
    if (v > 0 && log(uniform(draws)) < normal * normal / 2 + d * (1 - v + log(v))) return d * v;
  }
}

/* A random moment falls into a lifetime in proportion to its length, and anywhere in it. With scale
   λ and shape k, lifetimes weighted so are λ·G^(1/k), where G is Gamma(1 + 1/k). */
double kill_draw_seconds(double mtbf, double shape, uint64_t seed, int rank) {
  Draws draws = {.seed = seed, .stream = KILL_STREAMS + (uint64_t)rank};
  const double scale = mtbf / tgamma(1 + 1 / shape);
  const double lifetime = scale * pow(gamma_variate(&draws, 1 + 1 / shape), 1 / shape);
  return uniform(&draws) * lifetime;
}

PetscErrorCode RpcgKillAtRandom(PetscReal mtbf, PetscReal shape, PetscInt64 seed) {
  static Timer timer = {.event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL}};
  int rank;

  PetscFunctionBegin;
  PetscCheck(mtbf == 0 || (mtbf > 0 && shape >= 0.1 && shape <= 10), PETSC_COMM_SELF,
             PETSC_ERR_ARG_OUTOFRANGE,
             "kills need a positive MTBF and a shape from 0.1 to 10, not %.6g and %.6g", mtbf,
             shape);
  PetscCallMPI(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  const int error =
      timer_set(&timer, mtbf > 0 ? kill_draw_seconds(mtbf, shape, (uint64_t)seed, rank) : INFINITY);
  PetscCheck(!error, PETSC_COMM_SELF, PETSC_ERR_SYS, "cannot set a timer: %s", strerror(error));
  PetscFunctionReturn(PETSC_SUCCESS);
}
