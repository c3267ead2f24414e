cmake_minimum_required(VERSION 3.20)
project(rpcg VERSION 0.3.0 LANGUAGES C
        DESCRIPTION "A conjugate gradient solver for PETSc that survives bit flips")
# Rises with each release that programs have to be built again for.
set(RPCG_SOVERSION 1)
string(COMPARE EQUAL ${PROJECT_SOURCE_DIR} ${CMAKE_SOURCE_DIR} RPCG_TOP_LEVEL)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(RPCG_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, Debug or RelWithDebInfo" FORCE)
  endif()
  # Beside PETSc's own lib/, on distributions that prefer lib64 too.
  set(CMAKE_INSTALL_LIBDIR lib CACHE STRING "Where libraries go, under the prefix")
endif()
include(GNUInstallDirs)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

include(cmake/petsc.cmake)
pkg_check_modules(RPCG_SLEPC REQUIRED IMPORTED_TARGET SLEPc)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
find_package(Threads REQUIRED)
# PETSc's own LAPACK, which it does not pass on to its users.
pkg_get_variable(petsc_libraries PETSc libdir)
file(STRINGS ${petsc_libraries}/petsc/conf/petscvariables lapack REGEX "^BLASLAPACK_LIB =")
string(REGEX REPLACE "^[^=]*= *" "" lapack "${lapack}")
separate_arguments(lapack UNIX_COMMAND "${lapack}")
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)

# Replay compares bits, so the compiler may not fuse a product into a sum in one loop and not in
# its twin.
add_library(rpcg_options INTERFACE)
target_compile_options(rpcg_options INTERFACE -Wall -Wextra -Wshadow -ffp-contract=off)
target_compile_definitions(rpcg_options INTERFACE _DEFAULT_SOURCE RPCG_VERSION="${PROJECT_VERSION}")
target_include_directories(rpcg_options INTERFACE include src)
target_link_libraries(rpcg_options INTERFACE m PkgConfig::XXHASH PkgConfig::JANSSON)

add_library(rpcg_petsc INTERFACE)
target_link_libraries(rpcg_petsc INTERFACE rpcg_options PkgConfig::RPCG_SLEPC PkgConfig::RPCG_PETSC
                                           MPI::MPI_C)

function(rpcg_sources variable)
  list(TRANSFORM ARGN REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/src/\\1/*.c")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# Plain C, without PETSc or MPI: the library and the command each link their own copy.
rpcg_sources(plain model guard protect store)
add_library(rpcg_plain STATIC ${plain})
target_link_libraries(rpcg_plain PUBLIC rpcg_options)

# Each links its own copy of this too. The command takes only the channel to rpcg-run from it.
rpcg_sources(liveness liveness)
add_library(rpcg_liveness STATIC ${liveness})
target_link_libraries(rpcg_liveness PUBLIC rpcg_petsc Threads::Threads ${CMAKE_DL_LIBS})

# The library's objects, which unit tests link to reach what librpcg hides.
rpcg_sources(solver kernels device backend operator offload packed factor multigrid system audit pcg
             detect inject observe settings keep solve ksp survive)
add_library(rpcg_solver OBJECT ${solver})
target_link_libraries(rpcg_solver PUBLIC rpcg_plain rpcg_liveness rt ${lapack})
include(cmake/cuda.cmake)

add_library(rpcg SHARED)
target_link_libraries(rpcg PRIVATE rpcg_solver PUBLIC PkgConfig::RPCG_PETSC MPI::MPI_C)
target_include_directories(rpcg PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
set_target_properties(rpcg PROPERTIES SOVERSION ${RPCG_SOVERSION})
target_link_options(rpcg PRIVATE -Wl,--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
# PETSc unloads what -dll_append loaded, and the heartbeat's threads run until the process exits.
target_link_options(rpcg PRIVATE -Wl,-z,nodelete)
add_library(rpcg::rpcg ALIAS rpcg)

option(RPCG_COMMAND "Build the command (it needs libarchive and zlib)" ON)
if(RPCG_COMMAND)
  pkg_check_modules(ARCHIVE REQUIRED IMPORTED_TARGET libarchive zlib)
  rpcg_sources(tools problems study)
  add_library(rpcg_tools STATIC ${tools})
  target_link_libraries(rpcg_tools PUBLIC rpcg rpcg_plain rpcg_liveness PkgConfig::ARCHIVE)

  rpcg_sources(cli cli)
  add_executable(rpcg_command ${cli})
  set_target_properties(rpcg_command PROPERTIES OUTPUT_NAME rpcg)
  target_link_libraries(rpcg_command PRIVATE rpcg_tools)
endif()

file(MAKE_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/launcher/rpcg-run ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/rpcg-run
     SYMBOLIC)

add_subdirectory(python)

# A project that fetches rpcg decides for itself whether it speaks Fortran.
option(RPCG_FORTRAN "Build the Fortran module, if there is a compiler for it" ON)
if(RPCG_FORTRAN AND RPCG_TOP_LEVEL)
  include(CheckLanguage)
  check_language(Fortran)
  if(CMAKE_Fortran_COMPILER)
    enable_language(Fortran)
  endif()
endif()
if(RPCG_FORTRAN AND CMAKE_Fortran_COMPILER_LOADED)
  add_subdirectory(fortran)
endif()

include(cmake/install.cmake)

if(RPCG_TOP_LEVEL AND RPCG_COMMAND)
  pkg_check_modules(CMOCKA QUIET cmocka)
endif()
option(RPCG_TESTS "Build the tests (they need cmocka and SciPy) and the benchmarks" ${CMOCKA_FOUND})
if(RPCG_TESTS)
  enable_testing()
  add_subdirectory(bench)
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
