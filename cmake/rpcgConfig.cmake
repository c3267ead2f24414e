# find_package(rpcg) defines rpcg::rpcg, which brings PETSc and MPI with it.
if(NOT CMAKE_C_COMPILER_LOADED)
  enable_language(C)
endif()
include(${CMAKE_CURRENT_LIST_DIR}/petsc.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/rpcgTargets.cmake)
