/* Seeded solves under injected faults, each judged by a residual that the solver had no part in. */
#include <rpcg.h>
#include <stdbool.h>
#include <string.h>

#include "faulty_shell.h"
#include "problems/names.h"
#include "problems/problem.h"

static const char usage[] =
    "soak MATRIX... [options]: every combination of the lists below, for each seed\n"
    "  -modes partial,replicate,auto   and none\n"
    "  -rates 0.001,0.01,0.05\n"
    "  -pcs jacobi                     icc stands for block ICC\n"
    "  -norms unpreconditioned\n"
    "  -seeds 10 -first_seed 1         each matrix, preconditioner and norm takes the next ones\n"
    "  -shell             the faults strike any call of a shell matrix and preconditioner\n"
    "  -budget W          fewer seeds, at least one, where seeds x iterations x nonzeros pass W\n"
    "  -loose NAME        solve this matrix to 1e-6, the others to 1e-8\n"
    "  -may_give_up 0     the share of solves that may end unconverged\n"
    "  -same_bits         replicated solves must return the bits of the fault-free one\n"
    "Any -ksp_rpcg_ option applies to the solves under faults.\n";

enum { MOST = 8 };
static const char *const mode_names[] = {"auto", "partial", "replicate", "none"};

/* Room for the rounding of a residual near its floor, and for a rebuilt preconditioner's norm. */
#define SLACK 1.01

typedef struct {
  PetscInt count;
  char *items[MOST];
} List;

typedef struct {
  long solves, wrong, given_up, other_bits, altered, faults, restarts;
  double work; /* sum of executed over fault-free iterations */
} Score;

typedef struct {
  List modes, rates, pcs, norms;
  PetscInt seeds, first_seed;
  PetscReal budget, may_give_up;
  PetscBool same_bits, shell;
  char loose[256];
  Score scores[MOST][MOST]; /* by mode and rate */
} Soak;

typedef struct {
  const char *name, *pc;
  KSPNormType norm;
  double tolerance;
  bool shell;
  Mat A, sound_A;
  Vec b, sound_b, x, reference, r, z;
  KSP judge; /* has solved without faults, on the sound copies */
} Case;

static PetscErrorCode read_list(const char *option, const char *fallback, List *list) {
  char text[256];
  char **words;
  int count;

  PetscFunctionBeginUser;
  PetscCall(PetscStrncpy(text, fallback, sizeof text));
  PetscCall(PetscOptionsGetString(NULL, NULL, option, text, sizeof text, NULL));
  PetscCall(PetscStrToArray(text, ',', &count, &words));
  PetscCheck(count > 0 && count <= MOST, PETSC_COMM_WORLD, PETSC_ERR_USER_INPUT,
             "%s takes 1 to %d values", option, MOST);
  for (list->count = 0; list->count < count; list->count++)
    PetscCall(PetscStrallocpy(words[list->count], &list->items[list->count]));
  PetscCall(PetscStrToArrayDestroy(count, words));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode choose(const char *word, const char *const names[], PetscInt count,
                             PetscInt *choice) {
  PetscBool found;

  PetscFunctionBeginUser;
  PetscCall(PetscEListFind(count, names, word, choice, &found));
  PetscCheck(found, PETSC_COMM_WORLD, PETSC_ERR_USER_INPUT, "unknown value '%s'", word);
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode create_solver(const Case *c, Mat A, KSP *ksp) {
  PC pc;

  PetscFunctionBeginUser;
  PetscCall(KSPCreate(PETSC_COMM_WORLD, ksp));
  PetscCall(KSPSetType(*ksp, KSPRPCG));
  PetscCall(KSPSetOperators(*ksp, A, A));
  PetscCall(KSPGetPC(*ksp, &pc));
  const bool block_icc = strcmp(c->pc, PCICC) == 0;
  PetscCall(PCSetType(pc, block_icc ? PCBJACOBI : c->pc));
  if (block_icc) PetscCall(PetscOptionsSetValue(NULL, "-sub_pc_type", PCICC));
  PetscCall(KSPSetNormType(*ksp, c->norm));
  PetscCall(KSPSetTolerances(*ksp, c->tolerance, PETSC_DEFAULT, 1e10, 1000000));
  PetscCall(PCSetFromOptions(pc));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* Of `vector` as a residual, in the case's norm. */
static PetscErrorCode norm_of(const Case *c, Vec vector, double *norm) {
  PC pc;

  PetscFunctionBeginUser;
  PetscCall(KSPGetPC(c->judge, &pc));
  PetscCall(PCApply(pc, vector, c->z));
  PetscCall(VecDot(c->norm == KSP_NORM_PRECONDITIONED ? c->z : vector,
                   c->norm == KSP_NORM_UNPRECONDITIONED ? vector : c->z, norm));
  *norm = sqrt(fabs(*norm));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode relative_residual(const Case *c, double *relative) {
  double start;

  PetscFunctionBeginUser;
  PetscCall(MatResidual(c->sound_A, c->sound_b, c->x, c->r));
  PetscCall(norm_of(c, c->r, relative));
  PetscCall(norm_of(c, c->sound_b, &start));
  *relative /= start;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode trial(const Case *c, RpcgMode mode, double rate, PetscInt seed,
                            Score *score) {
  FaultyShell shell = {.A = c->A, .rate = rate, .seed = (uint64_t)seed};
  PetscInt64 executed, faults, restarts;
  PetscBool same_A, same_b, same_x;
  KSPConvergedReason reason;
  PetscInt fault_free;
  const char *cause;
  double relative;
  KSP ksp;

  PetscFunctionBeginUser;
  PetscCall(create_solver(c, c->A, &ksp));
  PetscCall(KSPSetFromOptions(ksp));
  PetscCall(KSPRpcgSetMode(ksp, mode));
  PetscCall(KSPGetPC(c->judge, &shell.pc));
  PetscCall(c->shell ? faulty_shell_attach(&shell, ksp) : KSPRpcgSetInjectRate(ksp, rate));
  PetscCall(KSPRpcgSetInjectSeed(ksp, seed));
  PetscCall(KSPGetIterationNumber(c->judge, &fault_free));
  /* An unprotected solve that a flip has stalled would only run on to the limit. */
  if (mode == RPCG_MODE_NONE)
    PetscCall(KSPSetTolerances(ksp, c->tolerance, PETSC_DEFAULT, 1e10, 4 * fault_free + 100));
  PetscCall(KSPSolve(ksp, c->b, c->x));

  PetscCall(KSPGetConvergedReason(ksp, &reason));
  PetscCall(KSPRpcgGetCause(ksp, &cause));
  PetscCall(KSPRpcgGetCount(ksp, RPCG_COUNT_EXECUTED_ITERATIONS, &executed));
  PetscCall(KSPRpcgGetCount(ksp, RPCG_COUNT_FAULTS_INJECTED, &faults));
  PetscCall(KSPRpcgGetCount(ksp, RPCG_COUNT_RESTARTS, &restarts));
  PetscCall(relative_residual(c, &relative));
  PetscCall(MatEqual(c->A, c->sound_A, &same_A));
  PetscCall(VecEqual(c->b, c->sound_b, &same_b));
  PetscCall(VecEqual(c->x, c->reference, &same_x));

  const bool wrong = reason > 0 && !(relative <= SLACK * c->tolerance);
  score->solves++;
  score->wrong += wrong;
  score->given_up += reason <= 0;
  score->other_bits += !same_x;
  score->altered += !same_A || !same_b;
  score->faults += faults + (long)shell.flips;
  score->restarts += restarts;
  score->work += (double)executed / PetscMax(fault_free, 1);
  if (mode != RPCG_MODE_NONE && (wrong || reason <= 0))
    PetscCall(PetscPrintf(
        PETSC_COMM_WORLD,
        "%s: %s, %s, %s norm, %s, rate %.6g, seed %" PetscInt_FMT ": %s, residual %.2e; %s\n",
        wrong ? "WRONG" : "given up", c->name, c->pc, KSPNormTypes[c->norm], mode_names[mode], rate,
        seed, KSPConvergedReasons[reason], relative, cause));
  PetscCall(KSPDestroy(&ksp));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode soak_case(Soak *soak, Case *c) {
  KSPConvergedReason reason;
  PetscInt iterations, mode;
  PetscReal rate;
  MatInfo info;

  PetscFunctionBeginUser;
  PetscCall(create_solver(c, c->sound_A, &c->judge));
  PetscCall(KSPSolve(c->judge, c->sound_b, c->reference));
  PetscCall(KSPGetConvergedReason(c->judge, &reason));
  PetscCall(KSPGetIterationNumber(c->judge, &iterations));
  PetscCall(MatGetInfo(c->A, MAT_GLOBAL_SUM, &info));
  const double affordable = soak->budget / (info.nz_used * PetscMax(iterations, 1));
  const PetscInt seeds = reason > 0 ? (PetscInt)PetscClipInterval(affordable, 1, soak->seeds) : 0;
  if (reason <= 0)
    PetscCall(PetscPrintf(PETSC_COMM_WORLD, "left out: %s, %s, %s norm: %s without faults\n",
                          c->name, c->pc, KSPNormTypes[c->norm], KSPConvergedReasons[reason]));

  for (PetscInt m = 0; m < soak->modes.count; m++) {
    PetscCall(
        choose(soak->modes.items[m], mode_names, PETSC_STATIC_ARRAY_LENGTH(mode_names), &mode));
    for (PetscInt f = 0; f < soak->rates.count; f++) {
      PetscCall(PetscOptionsStringToReal(soak->rates.items[f], &rate));
      for (PetscInt seed = soak->first_seed; seed < soak->first_seed + seeds; seed++)
        PetscCall(trial(c, (RpcgMode)mode, rate, seed, &soak->scores[m][f]));
    }
  }
  soak->first_seed += seeds;
  PetscCall(KSPDestroy(&c->judge));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode soak_matrix(Soak *soak, const MatrixName *name) {
  Case c = {.name = name->label,
            .shell = soak->shell,
            .tolerance = strcmp(name->label, soak->loose) == 0 ? 1e-6 : 1e-8};
  Vec *vectors[] = {&c.b, &c.sound_b, &c.x, &c.reference, &c.r, &c.z};
  PetscInt norm;

  PetscFunctionBeginUser;
  PetscCall(problem_load_matrix(PETSC_COMM_WORLD, name->name, &c.A));
  PetscCall(MatDuplicate(c.A, MAT_COPY_VALUES, &c.sound_A));
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(vectors); i++)
    PetscCall(MatCreateVecs(c.A, vectors[i], NULL));
  PetscCall(problem_default_rhs(c.A, c.b));
  PetscCall(VecCopy(c.b, c.sound_b));

  for (PetscInt p = 0; p < soak->pcs.count; p++) {
    for (PetscInt n = 0; n < soak->norms.count; n++) {
      PetscCall(choose(soak->norms.items[n], KSPNormTypes + 1, KSP_NORM_NATURAL, &norm));
      c.pc = soak->pcs.items[p];
      c.norm = (KSPNormType)(norm + 1);
      PetscCall(soak_case(soak, &c));
    }
  }
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(vectors); i++) PetscCall(VecDestroy(vectors[i]));
  PetscCall(MatDestroy(&c.A));
  PetscCall(MatDestroy(&c.sound_A));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode conclude(const Soak *soak, bool *passed) {
  long solves = 0, given_up = 0, breaches = 0, altered = 0;

  PetscFunctionBeginUser;
  PetscCall(PetscPrintf(PETSC_COMM_WORLD, "mode        rate  solves   faults  wrong  given_up  "
                                          "other_bits  restarts  work\n"));
  for (PetscInt m = 0; m < soak->modes.count; m++) {
    const char *mode = soak->modes.items[m];
    for (PetscInt f = 0; f < soak->rates.count; f++) {
      const Score *s = &soak->scores[m][f];
      PetscCall(PetscPrintf(PETSC_COMM_WORLD, "%-9s %6s %7ld %8ld %6ld %9ld %11ld %9ld %5.2f\n",
                            mode, soak->rates.items[f], s->solves, s->faults, s->wrong, s->given_up,
                            s->other_bits, s->restarts, s->work / (double)PetscMax(s->solves, 1)));
      altered += s->altered;
      if (strcmp(mode, "none") == 0) continue;
      solves += s->solves;
      given_up += s->given_up;
      breaches +=
          s->wrong + (soak->same_bits && strcmp(mode, "replicate") == 0 ? s->other_bits : 0);
    }
  }
  *passed = breaches == 0 && altered == 0 && (double)given_up <= soak->may_give_up * (double)solves;
  PetscCall(PetscPrintf(PETSC_COMM_WORLD,
                        "%s: %ld protected solves, %ld given up; A or b altered in %ld\n",
                        *passed ? "passed" : "FAILED", solves, given_up, altered));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode read_settings(Soak *soak) {
  PetscFunctionBeginUser;
  *soak = (Soak){.seeds = 10, .first_seed = 1, .budget = INFINITY};
  PetscCall(read_list("-modes", "partial,replicate,auto", &soak->modes));
  PetscCall(read_list("-rates", "0.001,0.01,0.05", &soak->rates));
  PetscCall(read_list("-pcs", "jacobi", &soak->pcs));
  PetscCall(read_list("-norms", "unpreconditioned", &soak->norms));
  PetscCall(PetscOptionsGetInt(NULL, NULL, "-seeds", &soak->seeds, NULL));
  PetscCall(PetscOptionsGetInt(NULL, NULL, "-first_seed", &soak->first_seed, NULL));
  PetscCall(PetscOptionsGetReal(NULL, NULL, "-budget", &soak->budget, NULL));
  PetscCall(PetscOptionsGetReal(NULL, NULL, "-may_give_up", &soak->may_give_up, NULL));
  PetscCall(PetscOptionsGetBool(NULL, NULL, "-same_bits", &soak->same_bits, NULL));
  PetscCall(PetscOptionsGetBool(NULL, NULL, "-shell", &soak->shell, NULL));
  PetscCall(PetscOptionsGetString(NULL, NULL, "-loose", soak->loose, sizeof soak->loose, NULL));
  PetscFunctionReturn(PETSC_SUCCESS);
}

int main(int argc, char **argv) {
  int operands = 0, count = 0;
  MatrixName *names;
  bool passed = false;
  Soak soak;

  PetscCall(PetscInitialize(&argc, &argv, NULL, usage));
  PetscCall(RpcgInitializePackage());
  while (operands + 1 < argc && argv[operands + 1][0] != '-') operands++;
  if (operands == 0) {
    PetscCall(PetscFPrintf(PETSC_COMM_WORLD, PETSC_STDERR, "%s", usage));
    PetscCall(PetscFinalize());
    return 2;
  }
  PetscCall(read_settings(&soak));
  PetscCall(names_list_matrices(PETSC_COMM_WORLD, operands, argv + 1, &count, &names));
  for (int i = 0; i < count; i++) PetscCall(soak_matrix(&soak, &names[i]));
  PetscCall(conclude(&soak, &passed));

  List *lists[] = {&soak.modes, &soak.rates, &soak.pcs, &soak.norms};
  for (size_t i = 0; i < PETSC_STATIC_ARRAY_LENGTH(lists); i++)
    for (PetscInt k = 0; k < lists[i]->count; k++) PetscCall(PetscFree(lists[i]->items[k]));
  PetscCall(PetscFree(names));
  PetscCall(PetscFinalize());
  return passed ? 0 : 1;
}
