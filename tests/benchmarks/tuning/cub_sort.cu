#include <cub/device/device_segmented_sort.cuh>

#include "device.hpp"

namespace tuning {

double cub_sort_milliseconds(const float* values, std::int64_t length, const std::int64_t* offsets,
                             std::int64_t count) {
  const DeviceMemory output = device_memory(length * sizeof(float));
  std::size_t bytes = 0;
  const auto sort_with = [&](void* scratch) {
    require(cub::DeviceSegmentedSort::StableSortKeys(scratch, bytes, values, static_cast<float*>(output.get()), length,
                                                     count, offsets, offsets + 1));
  };
  sort_with(nullptr);
  const DeviceMemory scratch = device_memory(bytes);
  return device_milliseconds([&] { sort_with(scratch.get()); });
}

}  // namespace tuning
