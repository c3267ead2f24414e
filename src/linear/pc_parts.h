/* The solvers and matrices inside a preconditioner that PETSc has set up: blocks, factors and
 * multigrid levels. */
#ifndef RPCG_LINEAR_PC_PARTS_H
#define RPCG_LINEAR_PC_PARTS_H

#include "compat/petsc.h"
#include "guard/digest.h"

/* Extends a digest by the types and settings of all parts. Not collective. */
PetscErrorCode pc_digest_settings(PC pc, Digest *digest);
/* Extends a digest by the state of its matrix when it was last set up. Not collective. */
void pc_digest_set_up(PC pc, Digest *digest);
/* Appends the arrays of its matrices, but for A's. It must have been applied since it last changed,
   as some parts are set up only then. Not collective. */
PetscErrorCode pc_list_regions(PC pc, Regions *regions);
/* Sets it up as for new values in the same pattern, which keeps all that the caller has configured.
   This raises its matrix's PETSc state, and uses the two vectors. Collective. */
PetscErrorCode pc_set_up_again(PC pc, Vec in, Vec out);

#endif
