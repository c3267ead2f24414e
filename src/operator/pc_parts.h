/* The solvers and matrices inside a preconditioner that PETSc has set up: blocks, factors and
   multigrid levels. Only the last function is collective, and only it sets up or applies any. */
#ifndef RPCG_OPERATOR_PC_PARTS_H
#define RPCG_OPERATOR_PC_PARTS_H

#include "compat/petsc.h"
#include "guard/digest.h"

typedef struct {
  KSP solver; /* that the part preconditions, or NULL for the whole */
  PC pc;
  bool pending; /* PETSc will set it up when it is next applied */
} PcPart;

typedef PetscErrorCode PcVisit(const PcPart *part, void *context);

/* Visits the whole, and then its parts on this rank at any depth, the finest level first. */
PetscErrorCode pc_walk(PC pc, PcVisit *visit, void *context);
/* Whether the caller would notice if an inner solver were not called, or called once more: it has a
   monitor, a viewer, a history or a hook, or treats its guess or its matrix in a way of its own. */
PetscErrorCode pc_is_watched(PC pc, bool *watched);
/* Whether a part is a factor on several ranks. Packages such as MUMPS add up its terms in the order
   in which their messages arrive, so its bits do not repeat. */
PetscErrorCode pc_has_parallel_factor(PC pc, bool *has);
/* Whether a part is a multigrid cycle on a device. Its restrictions add up their terms in any order
   too, so only a copy of it repeats its bits. */
PetscErrorCode pc_has_device_cycle(PC pc, bool *has);

/* Appends the arrays of its matrices, but for A's and those of pending parts, and extends a digest
   by PETSc's states of those matrices. */
PetscErrorCode pc_list_regions(PC pc, Regions *regions, Digest *states);
/* Sets it up as for new values in the same pattern, which keeps all that the caller has configured.
   This raises its matrix's PETSc state, and uses the two vectors. */
PetscErrorCode pc_set_up_again(PC pc, Vec in, Vec out);

#endif
