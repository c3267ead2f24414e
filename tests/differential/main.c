#include "device/simulated.h"
#include "mishaps.h"
#include "sequence.h"

static const char usage[] =
    "Makes random calls on a KSP of type rpcg and on a twin of type cg, and compares their "
    "solves.\n"
    "  -solves N          stop after the sequence that brings the solves to N (1000)\n"
    "  -first_seed S      of the first sequence (0)\n"
    "  -faults WHICH      without (even seeds), with (odd seeds), or both\n"
    "  -seed S            run this sequence alone\n"
    "  -verbose           print each call, and each solve's figures\n"
    "  -skip NAME,...     never draw these rows of the tables, such as report,mffd,gamg\n"
    "rpcg's own options, such as -ksp_rpcg_monitor, hold until a sequence changes the KSP's "
    "type.\n";

enum { WITHOUT, WITH, BOTH };
/* One sample of a small operator's noise can mislead, which costs work and nothing else. */
enum { SOLVES_PER_EXCESS = 1000 };

typedef struct {
  PetscInt solves, seed, faults, skipped_count;
  PetscBool alone, verbose;
  char *skipped[64];
} Options;

static PetscErrorCode read_options(Options *options) {
  const char *const choices[] = {"without", "with", "both"};

  PetscFunctionBegin;
  *options = (Options){.solves = 1000, .faults = BOTH};
  options->skipped_count = PETSC_STATIC_ARRAY_LENGTH(options->skipped);
  PetscCall(PetscOptionsGetInt(NULL, NULL, "-solves", &options->solves, NULL));
  PetscCall(PetscOptionsGetInt(NULL, NULL, "-first_seed", &options->seed, NULL));
  PetscCall(PetscOptionsGetInt(NULL, NULL, "-seed", &options->seed, &options->alone));
  PetscCall(PetscOptionsGetEList(NULL, NULL, "-faults", choices, 3, &options->faults, NULL));
  PetscCall(PetscOptionsGetBool(NULL, NULL, "-verbose", &options->verbose, NULL));
  PetscCall(PetscOptionsGetStringArray(NULL, NULL, "-skip", options->skipped,
                                       &options->skipped_count, NULL));
  PetscFunctionReturn(PETSC_SUCCESS);
}

/* A run that compared little would pass whatever rpcg did. */
static bool is_telling(const Tally *tally, PetscInt faults) {
  return 2 * tally->converged > tally->solves && 20 * tally->refused <= tally->sequences &&
         (faults == WITHOUT || 20 * tally->struck > tally->solves);
}

static PetscErrorCode print_tally(const Tally *tally, PetscInt *harms) {
  PetscFunctionBegin;
  PetscCall(PetscPrintf(PETSC_COMM_WORLD,
                        "%" PetscInt_FMT " sequences, %" PetscInt_FMT
                        " refused with cg; %" PetscInt_FMT " solves, %" PetscInt_FMT
                        " converged with cg, %" PetscInt_FMT " struck\n"
                        "%-18s %14s %12s\n",
                        tally->sequences, tally->refused, tally->solves, tally->converged,
                        tally->struck, "", "without faults", "with faults"));
  for (Harm harm = 0; harm < HARMS; harm++) {
    const PetscInt *counts = tally->harms[harm];
    PetscCall(PetscPrintf(PETSC_COMM_WORLD, "%-18s %14" PetscInt_FMT " %12" PetscInt_FMT "\n",
                          harm_names[harm], counts[0], counts[1]));
    const bool of_work = harm == HARM_ITERATIONS || harm == HARM_APPLICATIONS;
    if (!of_work || SOLVES_PER_EXCESS * counts[0] > tally->solves) *harms += counts[0] + counts[1];
  }
  PetscFunctionReturn(PETSC_SUCCESS);
}

int main(int argc, char **argv) {
  Options options;
  Tally tally = {0};
  PetscInt harms = 0;

  (void)setvbuf(stdout, NULL, _IOLBF, 0);
  PetscCall(PetscInitialize(&argc, &argv, NULL, usage));
  PetscCall(RpcgInitializePackage());
  PetscCall(simulated_register());
  PetscCall(read_options(&options));
  PetscCall(preconditioners_insert_options());
  PetscCall(mishaps_catch(options.verbose));
  draw_skip(options.skipped, options.skipped_count);

  if (options.alone) PetscCall(sequence_run(options.seed, options.verbose, &tally));
  for (PetscInt seed = options.seed; !options.alone && tally.solves < options.solves; seed++)
    if (options.faults == BOTH || seed_has_faults(seed) == (options.faults == WITH))
      PetscCall(sequence_run(seed, options.verbose, &tally));

  PetscCall(print_tally(&tally, &harms));
  const bool telling = options.alone || is_telling(&tally, options.faults);
  if (!telling) PetscCall(PetscPrintf(PETSC_COMM_WORLD, "too few solves could be compared\n"));
  for (PetscInt k = 0; k < options.skipped_count; k++) PetscCall(PetscFree(options.skipped[k]));
  PetscCall(PetscPopErrorHandler());
  PetscCall(PetscFinalize());
  return harms > 0 || !telling;
}
