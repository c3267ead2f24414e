# Adds the kernels for NVIDIA's GPUs to rpcg_solver. They are built by default where PETSc has CUDA
# and CMake finds nvcc.

file(STRINGS ${rpcg_petsc_include}/petscconf.h petsc_has_cuda REGEX "^#define PETSC_HAVE_CUDA ")
set(cuda_by_default OFF)
if(petsc_has_cuda AND RPCG_PETSC_VERSION VERSION_GREATER_EQUAL 3.20 AND NOT DEFINED RPCG_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    set(cuda_by_default ON)
  else()
    message(WARNING "PETSc has CUDA, but nvcc was not found, so rpcg will have no kernels of its "
                    "own on a GPU. Set CUDACXX to its path, or RPCG_CUDA to OFF.")
  endif()
endif()
option(RPCG_CUDA "Build the kernels for NVIDIA's GPUs (they need nvcc and PETSc 3.20)"
       ${cuda_by_default})

if(RPCG_CUDA)
  enable_language(CUDA)
  find_package(CUDAToolkit REQUIRED)
  add_library(rpcg_cuda STATIC src/device/cuda_kernels.cu)
  target_include_directories(rpcg_cuda PRIVATE src)
  # The first is as -ffp-contract=off. With the second, and linked as a mere file, the kernels need
  # neither C++'s library nor its linker.
  target_compile_options(rpcg_cuda PRIVATE -fmad=false
                                           -Xcompiler=-fno-threadsafe-statics,-fno-exceptions)
  target_compile_definitions(rpcg_solver PRIVATE RPCG_CUDA)
  target_link_libraries(rpcg_solver PUBLIC $<TARGET_FILE:rpcg_cuda> CUDA::cudart)
  add_dependencies(rpcg_solver rpcg_cuda)
endif()
