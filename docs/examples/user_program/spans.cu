// Puts Serrate between two of a program's own kernels, on the program's stream, with no copy. It prints what spans.cpp
// prints.
#include <iostream>
#include <serrate/operations.hpp>
#include <serrate/spans.hpp>

namespace sr = serrate;

// Slow, as a real kernel would be, so that the results are wrong unless each side waits for the other.
__device__ void take_time() {
  for (const long long start = clock64(); clock64() - start < 100'000'000;) continue;
}

__global__ void reconstruct(float* pt, std::int32_t* counts) {
  take_time();
  for (const float value : {30, 12, 45, 8, 25}) *pt++ = value;
  for (const int count : {3, 0, 2}) *counts++ = count;
}

__global__ void consume(const float* sums, float* results) {
  take_time();
  results[threadIdx.x] = sums[threadIdx.x];
}

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

template <class T>
std::shared_ptr<T> allocate(std::size_t count) {
  T* memory = nullptr;
  check(cudaMalloc(&memory, count * sizeof(T)));
  return {memory, cudaFree};
}

void run(cudaStream_t stream) {
  const auto pt = allocate<float>(5);
  const auto counts = allocate<std::int32_t>(3);
  const auto results = allocate<float>(3);
  const sr::SpanOptions on_gpu{.backend = "cuda", .stream = stream};

  reconstruct<<<1, 1, 0, stream>>>(pt.get(), counts.get());
  const sr::Array jets = sr::unflatten(sr::from_device(pt.get(), 5, on_gpu), sr::from_device(counts.get(), 3, on_gpu));
  const sr::SharedSpan<float> sums = sr::to_device<float>(sr::sum(jets[jets > 20], {.axis = 1}), stream);
  consume<<<1, sums.items.size(), 0, stream>>>(sums.items.data(), results.get());

  std::cout << "sums:";
  for (const float sum : sr::to_span<float>(sr::from_device(results.get(), 3, on_gpu)).items) std::cout << ' ' << sum;
  const bool is_shared = sr::to_device<float>(sr::flatten(jets)).items.data() == pt.get();
  std::cout << "\nthe jets are " << (is_shared ? "the vector itself" : "a copy") << '\n';
}

int main() {
  try {
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    run(stream);
    check(cudaStreamDestroy(stream));
  } catch (const std::exception& error) {
    std::cerr << "spans: " << error.what() << '\n';
    return 1;
  }
}
