/* The driver for NVIDIA's GPUs. It works on the device that PETSc has chosen, and in its stream. */
#include "device/driver.h"

#ifndef RPCG_CUDA

const Driver *cuda_driver_for(PETSC_UNUSED PetscObject object) {
  return NULL;
}

#else

#include <cuda_runtime_api.h>
#include <petsc/private/matimpl.h>
#include <petsc/private/vecimpl.h>
#include <petscdevice.h>

/* In cuda_kernels.cu. */
const void *cuda_kernel(Kernel kernel);

/* These last as long as the process. */
static double *parts_on_device, *parts_on_host;

/* It clears the error, or PETSc would find it after a launch of its own. */
static PetscErrorCode check(cudaError_t error) {
  PetscFunctionBegin;
  if (error != cudaSuccess) (void)cudaGetLastError();
  PetscCheck(error == cudaSuccess, PETSC_COMM_SELF,
             error == cudaErrorMemoryAllocation ? PETSC_ERR_MEM : PETSC_ERR_GPU, "CUDA: %s",
             cudaGetErrorString(error));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode current_stream(cudaStream_t *stream) {
  PetscDeviceContext context;
  void *handle;

  PetscFunctionBegin;
  PetscCall(PetscDeviceContextGetCurrentContext(&context));
  PetscCall(PetscDeviceContextGetStreamHandle(context, &handle));
  *stream = *(cudaStream_t *)handle;
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode start(DeviceFacts *facts) {
  struct cudaDeviceProp properties;
  int number;

  PetscFunctionBegin;
  PetscCall(check(cudaGetDevice(&number)));
  PetscCall(check(cudaGetDeviceProperties(&properties, number)));
  snprintf(facts->name, sizeof facts->name, "%.50s at PCI %04x:%02x:%02x.0", properties.name,
           properties.pciDomainID, properties.pciBusID, properties.pciDeviceID);
  facts->blocks = properties.multiProcessorCount *
                  PetscMin(RESIDENT, properties.maxThreadsPerMultiProcessor / THREADS);
  const size_t bytes = facts->blocks * sizeof(double[MOST_SUMS]);
  PetscCall(check(cudaMalloc((void **)&parts_on_device, bytes)));
  PetscCall(check(cudaMallocHost((void **)&parts_on_host, bytes)));
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode allocate(size_t bytes, void **address) {
  return check(cudaMalloc(address, bytes));
}

/* cudaFree() waits for the kernels that may still use it. */
static void release(void *address) {
  (void)cudaFree(address);
}

static PetscErrorCode zero(void *address, size_t bytes) {
  cudaStream_t stream = NULL;

  PetscFunctionBegin;
  PetscCall(current_stream(&stream));
  PetscFunctionReturn(check(cudaMemsetAsync(address, 0, bytes, stream)));
}

static PetscErrorCode copy(void *to, const void *from, size_t bytes) {
  cudaStream_t stream = NULL;

  PetscFunctionBegin;
  PetscCall(current_stream(&stream));
  PetscCall(check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream)));
  PetscFunctionReturn(check(cudaStreamSynchronize(stream)));
}

static PetscErrorCode launch(Kernel kernel, unsigned blocks, const void *arguments) {
  void *list[] = {(void *)arguments, &parts_on_device};
  cudaStream_t stream = NULL;

  PetscFunctionBegin;
  PetscCall(current_stream(&stream));
  PetscFunctionReturn(check(cudaLaunchKernel(cuda_kernel(kernel), (dim3){blocks, 1, 1},
                                             (dim3){THREADS, 1, 1}, list, 0, stream)));
}

static PetscErrorCode collect(size_t count, const double **parts) {
  *parts = parts_on_host;
  return copy(parts_on_host, parts_on_device, PetscMax(count, 1) * sizeof(double));
}

static PetscErrorCode open_array(Vec vector, Access access, double **values) {
  PetscMemType type = PETSC_MEMTYPE_HOST;

  PetscFunctionBegin;
  PetscCall(access == ACCESS_READ
                ? VecGetArrayReadAndMemType(vector, (const double **)values, &type)
            : access == ACCESS_WRITE ? VecGetArrayWriteAndMemType(vector, values, &type)
                                     : VecGetArrayAndMemType(vector, values, &type));
  PetscCheck(PetscMemTypeDevice(type), PETSC_COMM_SELF, PETSC_ERR_PLIB,
             "a vector on the GPU has its array on the host");
  PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode close_array(Vec vector, Access access, double **values) {
  if (access == ACCESS_READ) return VecRestoreArrayReadAndMemType(vector, (const double **)values);
  return access == ACCESS_WRITE ? VecRestoreArrayWriteAndMemType(vector, values)
                                : VecRestoreArrayAndMemType(vector, values);
}

static void discard_host_copy(PetscObject object) {
  PetscOffloadMask *mask = object->classid == VEC_CLASSID ? &((Vec)object)->offloadmask : NULL;
#ifdef PETSC_HAVE_DEVICE /* without which a matrix has no mask */
  if (!mask) mask = &((Mat)object)->offloadmask;
#endif
  if (mask && *mask == PETSC_OFFLOAD_BOTH) *mask = PETSC_OFFLOAD_GPU;
}

static PetscErrorCode arrays(Mat block, Rows *rows) {
  PetscMemType type;

  PetscFunctionBegin;
  PetscCall(MatSeqAIJGetCSRAndMemType(block, &rows->starts, &rows->columns,
                                      (double **)&rows->values, &type));
  PetscCheck(PetscMemTypeDevice(type), PETSC_COMM_SELF, PETSC_ERR_PLIB,
             "a block of a matrix on the GPU has its arrays on the host");
  PetscFunctionReturn(PETSC_SUCCESS);
}

static bool holds(PetscObject object) {
  PetscBool bound = PETSC_TRUE;
  Mat own, outer;

  /* The duplicate of a vector that is bound to the CPU has its operations, but does not say so. */
  if (HAS_TYPE(object, VECSEQCUDA, VECMPICUDA)) return ((Vec)object)->ops->getarrayandmemtype;
  if (HAS_TYPE(object, MATSEQAIJCUSPARSE)) (void)MatBoundToCPU((Mat)object, &bound);
  if (!HAS_TYPE(object, MATMPIAIJCUSPARSE)) return !bound;
  return MatMPIAIJGetSeqAIJ((Mat)object, &own, &outer, NULL) == PETSC_SUCCESS &&
         holds((PetscObject)own) && holds((PetscObject)outer);
}

const Driver *cuda_driver_for(PetscObject object) {
  static const Driver driver = {.vector_type = VECCUDA,
                                .start = start,
                                .allocate = allocate,
                                .release = release,
                                .zero = zero,
                                .copy = copy,
                                .launch = launch,
                                .collect = collect,
                                .open = open_array,
                                .close = close_array,
                                .discard_host_copy = discard_host_copy,
                                .arrays = arrays};
  return holds(object) ? &driver : NULL;
}

#endif
