# Finds PETSc and its MPI, as PkgConfig::RPCG_PETSC and MPI::MPI_C. The build and the installed
# package both include this file, so a program gets its PETSc the way the library did.

# PETSc's users name their installation with these variables.
foreach(rpcg_package SLEPC PETSC)
  if(DEFINED ENV{${rpcg_package}_DIR})
    set(ENV{PKG_CONFIG_PATH}
        "$ENV{${rpcg_package}_DIR}/$ENV{PETSC_ARCH}/lib/pkgconfig:$ENV{PKG_CONFIG_PATH}")
  endif()
endforeach()

find_package(PkgConfig REQUIRED)
pkg_check_modules(RPCG_PETSC REQUIRED IMPORTED_TARGET PETSc>=3.18)

# A PETSc that built its own MPI records the full path of that MPI's compiler.
pkg_get_variable(rpcg_petsc_compiler PETSc ccompiler)
if(NOT MPI_C_COMPILER AND rpcg_petsc_compiler MATCHES "^(/.*)/bin/mpicc$")
  list(APPEND MPI_HOME ${CMAKE_MATCH_1})
endif()
find_package(MPI REQUIRED COMPONENTS C)

pkg_get_variable(rpcg_petsc_include PETSc includedir)
file(STRINGS ${rpcg_petsc_include}/petscconf.h rpcg_petsc_settings REGEX "^#define PETSC_USE_")
if(rpcg_petsc_settings MATCHES "PETSC_USE_COMPLEX ")
  message(FATAL_ERROR "rpcg needs real scalars, and the PETSc in ${rpcg_petsc_include} is complex. "
                      "Use one configured with --with-scalar-type=real.")
endif()
if(rpcg_petsc_settings MATCHES "PETSC_USE_REAL_(SINGLE|__FLOAT128|__FP16) ")
  string(TOLOWER ${CMAKE_MATCH_1} rpcg_precision)
  message(FATAL_ERROR "rpcg needs double precision, and the PETSc in ${rpcg_petsc_include} has "
                      "${rpcg_precision} precision. Use one configured with --with-precision=double.")
endif()
