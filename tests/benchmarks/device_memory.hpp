// The CUDA runtime, as fold_threshold.cu uses it.
#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <vector>

namespace tuning {

inline void require(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

using DeviceMemory = std::shared_ptr<void>;

inline DeviceMemory device_memory(std::size_t bytes) {
  void* memory = nullptr;
  require(cudaMalloc(&memory, bytes));
  return {memory, cudaFree};
}

template <class T>
DeviceMemory to_device(const std::vector<T>& items) {
  DeviceMemory memory = device_memory(items.size() * sizeof(T));
  require(cudaMemcpy(memory.get(), items.data(), items.size() * sizeof(T), cudaMemcpyHostToDevice));
  require(cudaDeviceSynchronize());
  return memory;
}

/// The median of seven measurements, after one to warm up.
inline double median_of(const std::function<double()>& measure) {
  measure();
  std::array<double, 7> times{};
  for (double& time : times) time = measure();
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

/// Of work on the default stream, by the device's clock.
inline double device_milliseconds(const std::function<void()>& work) {
  cudaEvent_t start = nullptr;
  cudaEvent_t stop = nullptr;
  require(cudaEventCreate(&start));
  require(cudaEventCreate(&stop));
  const double median = median_of([&] {
    require(cudaEventRecord(start));
    work();
    require(cudaEventRecord(stop));
    require(cudaEventSynchronize(stop));
    float milliseconds = 0;
    require(cudaEventElapsedTime(&milliseconds, start, stop));
    return milliseconds;
  });
  cudaEventDestroy(start);
  cudaEventDestroy(stop);
  return median;
}

}  // namespace tuning
