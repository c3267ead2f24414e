# A project of its own, to copy from:
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX    uses an installed rpcg
#   cmake -S . -B build -DRPCG_GIT_URL=URL            fetches and builds it
cmake_minimum_required(VERSION 3.20)
project(rpcg_examples C)
include(CheckLanguage)
check_language(Fortran)
if(CMAKE_Fortran_COMPILER)
  enable_language(Fortran)
endif()

if(RPCG_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(rpcg GIT_REPOSITORY ${RPCG_GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(rpcg)
elseif(NOT TARGET rpcg::rpcg)
  find_package(rpcg 0.1 REQUIRED)
endif()

add_executable(linked linked.c)
target_link_libraries(linked PRIVATE rpcg::rpcg)
add_executable(heat heat.c)
target_link_libraries(heat PRIVATE rpcg::rpcg m)
add_executable(survive survive.c)
target_link_libraries(survive PRIVATE rpcg::rpcg)

add_library(detector MODULE detector.c)
target_link_libraries(detector PRIVATE rpcg::rpcg)

if(TARGET rpcg::fortran AND CMAKE_Fortran_COMPILER)
  add_executable(with_fortran with_fortran.F90)
  target_link_libraries(with_fortran PRIVATE rpcg::fortran)
  # PETSc's macros expand to long lines.
  target_compile_options(with_fortran PRIVATE $<$<Fortran_COMPILER_ID:GNU>:-ffree-line-length-none>)
endif()

# This one links PETSc alone.
find_package(MPI REQUIRED COMPONENTS C)
find_package(PkgConfig REQUIRED)
pkg_check_modules(PETSC REQUIRED IMPORTED_TARGET PETSc)
add_executable(unmodified unmodified.c)
target_link_libraries(unmodified PRIVATE PkgConfig::PETSC MPI::MPI_C)
