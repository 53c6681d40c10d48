// Linked into the cuda plugin with --wrap, this shows one GPU as two. Device 0 is the GPU's primary context, where any
// call lands that chooses no device, and device 1 is a context of its own. So the driver itself refuses to mix their
// streams and events, and can tell whether device 0 was ever started.
#include <cuda_runtime_api.h>
#include <dlfcn.h>

namespace serrate::two_gpus {

cudaError_t real_count(int* count) __asm__("__real_cudaGetDeviceCount");
cudaError_t real_choose(int device) __asm__("__real_cudaSetDevice");
cudaError_t real_attribute(int* value, cudaDeviceAttr which, int device) __asm__("__real_cudaDeviceGetAttribute");
cudaError_t real_pool(cudaMemPool_t* pool, const cudaMemPoolProps* wanted) __asm__("__real_cudaMemPoolCreate");
cudaError_t count(int* count) __asm__("__wrap_cudaGetDeviceCount");
cudaError_t choose(int device) __asm__("__wrap_cudaSetDevice");
cudaError_t attribute(int* value, cudaDeviceAttr which, int device) __asm__("__wrap_cudaDeviceGetAttribute");
cudaError_t pool(cudaMemPool_t* pool, const cudaMemPoolProps* wanted) __asm__("__wrap_cudaMemPoolCreate");
cudaError_t real_properties(cudaDeviceProp* found, int device) __asm__("__real_" SERRATE_PROPERTIES_CALL);
cudaError_t properties(cudaDeviceProp* found, int device) __asm__("__wrap_" SERRATE_PROPERTIES_CALL);

namespace {

template <class... Arguments>
int call_driver(const char* name, Arguments... arguments) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(driver, name))(arguments...);
}

void* second_context() {
  static void* const context = [] {
    void* made = nullptr;
    if (call_driver("cuCtxCreate_v2", &made, 0U, 0) == 0) call_driver("cuCtxPopCurrent_v2", &made);
    return made;
  }();
  return context;
}

bool is_on_second() {
  void* current = nullptr;
  call_driver("cuCtxGetCurrent", &current);
  return current == second_context();
}

}  // namespace

cudaError_t count(int* count) {
  const cudaError_t status = real_count(count);
  *count = 2;
  return status;
}

cudaError_t choose(int device) {
  if (device != 1) return real_choose(device);
  return call_driver("cuCtxSetCurrent", second_context()) == 0 ? cudaSuccess : cudaErrorInvalidDevice;
}

cudaError_t attribute(int* value, cudaDeviceAttr which, int /*device*/) { return real_attribute(value, which, 0); }

cudaError_t properties(cudaDeviceProp* found, int /*device*/) { return real_properties(found, 0); }

cudaError_t pool(cudaMemPool_t* pool, const cudaMemPoolProps* wanted) {
  if (wanted->location.id == 1 && !is_on_second()) return cudaErrorInvalidDevice;
  cudaMemPoolProps first = *wanted;
  first.location.id = 0;
  return real_pool(pool, &first);
}

}  // namespace serrate::two_gpus
