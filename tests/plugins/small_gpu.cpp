// Linked into the cuda plugin with --wrap, this gives any GPU the limits of a T4, the smallest that is supported. The
// plugin needs compute_75 code for that: CUDA_FORCE_PTX_JIT=1 selects it from a build that has several architectures.
// With SMALL_GPU_LACKS_POOLS set, it also has no memory pools.
#include <cuda_runtime_api.h>

#include <cstdlib>

namespace serrate::small_gpu {

constexpr int kSharedBytes = 64 * 1024;

cudaError_t real_attribute(int* value, cudaDeviceAttr which, int device) __asm__("__real_cudaDeviceGetAttribute");
cudaError_t attribute(int* value, cudaDeviceAttr which, int device) __asm__("__wrap_cudaDeviceGetAttribute");
cudaError_t real_memory(size_t* free, size_t* total) __asm__("__real_cudaMemGetInfo");
cudaError_t memory(size_t* free, size_t* total) __asm__("__wrap_cudaMemGetInfo");
cudaError_t real_launch(const void* kernel, dim3 blocks, dim3 threads, void** arguments, size_t shared,
                        cudaStream_t stream) __asm__("__real_cudaLaunchKernel");
cudaError_t launch(const void* kernel, dim3 blocks, dim3 threads, void** arguments, size_t shared,
                   cudaStream_t stream) __asm__("__wrap_cudaLaunchKernel");

cudaError_t attribute(int* value, cudaDeviceAttr which, int device) {
  const cudaError_t status = real_attribute(value, which, device);
  if (which == cudaDevAttrMultiProcessorCount) *value = 40;
  if (which == cudaDevAttrMaxThreadsPerMultiProcessor) *value = 1024;
  if (which == cudaDevAttrMaxSharedMemoryPerBlockOptin) *value = kSharedBytes;
  if (which == cudaDevAttrMemoryPoolsSupported && std::getenv("SMALL_GPU_LACKS_POOLS") != nullptr) *value = 0;
  return status;
}

cudaError_t memory(size_t* free, size_t* total) {
  const cudaError_t status = real_memory(free, total);
  *total = size_t{15} << 30;
  return status;
}

cudaError_t launch(const void* kernel, dim3 blocks, dim3 threads, void** arguments, size_t shared,
                   cudaStream_t stream) {
  cudaFuncAttributes attributes{};
  if (const cudaError_t status = cudaFuncGetAttributes(&attributes, kernel); status != cudaSuccess) return status;
  if (attributes.sharedSizeBytes + shared > kSharedBytes) return cudaErrorLaunchOutOfResources;
  return real_launch(kernel, blocks, threads, arguments, shared, stream);
}

}  // namespace serrate::small_gpu
