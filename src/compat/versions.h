/* The versions that every report records, the library's and the commands' alike. */
#ifndef RPCG_COMPAT_VERSIONS_H
#define RPCG_COMPAT_VERSIONS_H

#include <slepcversion.h>
#include <string.h>

#include "compat/petsc.h"
#include "store/file.h"

static inline json_t *describe_versions(void) {
  char mpi[MPI_MAX_LIBRARY_VERSION_STRING] = "";
  int length;
  (void)MPI_Get_library_version(mpi, &length);
  mpi[strcspn(mpi, ",\n")] = '\0';
  return json_pack(
      "{ss so so so}", "rpcg", RPCG_VERSION, "petsc",
      json_sprintf("%d.%d.%d", PETSC_VERSION_MAJOR, PETSC_VERSION_MINOR, PETSC_VERSION_SUBMINOR),
      "slepc",
      json_sprintf("%d.%d.%d", SLEPC_VERSION_MAJOR, SLEPC_VERSION_MINOR, SLEPC_VERSION_SUBMINOR),
      "mpi", json_text(mpi));
}

#endif
