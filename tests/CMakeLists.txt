pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
pkg_get_variable(petsc_pkgconfig PETSc pcfiledir)

set(RPCG_TEST_ENVIRONMENT
    OMPI_ALLOW_RUN_AS_ROOT=1
    OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    OMPI_MCA_rmaps_base_oversubscribe=1
    OMPI_MCA_hwloc_base_binding_policy=none
    PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
    PRTE_MCA_hwloc_default_binding_policy=none
    OMPI_MCA_mpi_yield_when_idle=1
    OMPI_MCA_pml=ob1
    OMPI_MCA_btl=self,vader
    # Open MPI patches munmap and its kin in memory, which breaks AddressSanitizer's.
    OMPI_MCA_memory=^patcher
    # The suppressions need a stack that passes through libraries without frame pointers.
    # The clock of counted_time.c may be loaded before the sanitizer.
    ASAN_OPTIONS=fast_unwind_on_malloc=0:malloc_context_size=6:verify_asan_link_order=0
    OMPI_MCA_ess_singleton_isolated=1
    OMP_NUM_THREADS=1
    OPENBLAS_NUM_THREADS=1
    # Tests that run CMake use the build tool that is known to be there.
    "CMAKE_GENERATOR=${CMAKE_GENERATOR}"
    RPCG_BUILD=${PROJECT_BINARY_DIR}
    RPCG_MPIEXEC=${MPIEXEC_EXECUTABLE}
    RPCG_MPICC=${MPI_C_COMPILER}
    RPCG_PETSC_PKGCONFIG=${petsc_pkgconfig}
    LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/leaks.supp:print_suppressions=0
    PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}:${PROJECT_BINARY_DIR}/python)

# These count among the long suites, but unlike the others CI runs them on every stack.
set(long_everywhere install packages killed_ranks campaign exported_files real_flips release_files tune
                    tutorial_pages stalls failures launcher disturbed_loops
                    exported_systems mlmc_command)

# rpcg_add_test(NAME PROCESSORS COMMAND...): a test that exits with 77 counts as skipped.
function(rpcg_add_test name processors)
  add_test(NAME ${name} COMMAND ${PROJECT_SOURCE_DIR}/tests/in_own_tmpdir ${ARGN})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${RPCG_TEST_ENVIRONMENT}" TIMEOUT 600
                                          SKIP_RETURN_CODE 77 PROCESSORS ${processors})
  if(name IN_LIST long_everywhere)
    set_property(TEST ${name} PROPERTY LABELS long_everywhere)
  endif()
endfunction()

# rpcg_c_test(NAME LINK target... [SOURCES more.c...] [RANKS 1 2 3] [GPU]) builds test_NAME.c.
# A test of the simulated device that says GPU also runs on a real one, under that label.
function(rpcg_c_test name)
  cmake_parse_arguments(TEST "GPU" "" "LINK;SOURCES;RANKS" ${ARGN})
  add_executable(test_${name} test_${name}.c ${TEST_SOURCES})
  target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(test_${name} PRIVATE ${TEST_LINK} PkgConfig::CMOCKA)
  if(NOT TEST_RANKS)
    rpcg_add_test(${name} 1 $<TARGET_FILE:test_${name}>)
  endif()
  foreach(ranks ${TEST_RANKS})
    set(command ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:test_${name}>)
    rpcg_add_test(${name}_on_${ranks} ${ranks} ${command})
    if(TEST_GPU)
      rpcg_add_test(gpu_${name}_on_${ranks} ${ranks} ${PROJECT_SOURCE_DIR}/tests/device/on_gpu
                    $<AND:$<BOOL:${RPCG_CUDA}>,$<BOOL:${petsc_has_cuda}>> ${command})
      set_property(TEST gpu_${name}_on_${ranks} PROPERTY LABELS gpu)
    endif()
  endforeach()
endfunction()

# rpcg_python_test(NAME [PROCESSORS N] [COUNTED_TIME]) runs the unittest script test_NAME.py.
# COUNTED_TIME puts the solves in its own process on the clock of counted_time.c.
# Give PROCESSORS only if it keeps that many busy for most of its time.
function(rpcg_python_test name)
  cmake_parse_arguments(TEST "COUNTED_TIME" "PROCESSORS" "" ${ARGN})
  if(NOT TEST_PROCESSORS)
    set(TEST_PROCESSORS 1)
  endif()
  if(TEST_COUNTED_TIME)
    set(clock env LD_PRELOAD=$<TARGET_FILE:counted_time>)
  endif()
  rpcg_add_test(${name} ${TEST_PROCESSORS} ${clock} ${Python3_EXECUTABLE}
                ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
endfunction()

# A C test whose result could depend on timed costs links this first. support.py preloads it.
add_library(counted_time SHARED counted_time.c)
target_link_libraries(counted_time PRIVATE rpcg_petsc ${CMAKE_DL_LIBS})
target_link_options(counted_time INTERFACE LINKER:--no-as-needed)
target_compile_options(counted_time PRIVATE -fno-sanitize=all)
target_link_options(counted_time PRIVATE -fno-sanitize=all)
set_target_properties(counted_time PROPERTIES C_VISIBILITY_PRESET default)

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(folder ${folders})
  get_filename_component(folder ${folder} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
