/* Ways in which programs use KSPCG. Each takes its solver's type from the options. */
#ifndef RPCG_TESTS_DROPIN_CASES_H
#define RPCG_TESTS_DROPIN_CASES_H

#include "dropin/outcome.h"

enum { SIDE = 12 };

/* Diffusion with a varying coefficient on a square grid. The KSP has its operator and options. */
typedef struct {
  Mat A;
  Vec b, x;
  KSP ksp;
} System;

/* Without absorption, the constants are the matrix's null space. */
PetscErrorCode diffusion_matrix(MPI_Comm comm, PetscInt side, PetscReal absorption, Mat *A);
/* Takes the matrix over. */
PetscErrorCode system_create(Mat A, const char prefix[], System *system);
/* Solves, and notes the solver's state and the answer. */
PetscErrorCode system_solve(System *system, Outcome *outcome);
PetscErrorCode system_destroy(System *system);

/* A case gets a system on all ranks, with no prefix. */
typedef PetscErrorCode Use(System *system, Outcome *outcome);

/* solves.c */
Use solve_from_guess, solve_zero, solve_nan, solve_indefinite, solve_singular, solve_transposed,
    solve_in_place, solve_block, solve_matrix_free, solve_changing_systems, solve_two_prefixed,
    solve_on_subcommunicators, solve_with_error;
/* watching.c */
Use watch_history, watch_monitor, watch_spectrum, stop_by_count, stop_by_error;
/* nested.c */
Use inside_snes, inside_ts, inside_fieldsplit, inside_multigrid, inside_pcksp;

#endif
