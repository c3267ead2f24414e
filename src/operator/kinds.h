/* The kinds of operator. */
#ifndef RPCG_OPERATOR_KINDS_H
#define RPCG_OPERATOR_KINDS_H

#include "operator/operator.h"

/* These work on PETSc's own objects, */
OperatorCreate aij_create, petsc_matrix_create, diagonal_create, petsc_preconditioner_create;
/* and these on fast copies of them, in packed/, factor/ and multigrid/. */
OperatorCreate matrix_copy_create, factor_create, cycle_create;
/* A on a device, and a copy of it, in offload/. */
OperatorCreate device_aij_create, device_copy_create;

#endif
