// The items that serrate-bench works on.
#pragma once

#include <random>
#include <serrate/io.hpp>

namespace serrate::bench {

inline constexpr std::int64_t kItems = 200'000'000;

inline HostBuffer random_floats(int seed) {
  std::mt19937_64 random(seed);
  std::vector<float> values(kItems);
  for (float& value : values) value = static_cast<float>(random() >> 40) * 0x1p-21F - 4;
  return host_buffer(std::move(values));
}

inline const HostBuffer& input(int which) {
  static const HostBuffer inputs[] = {random_floats(1), random_floats(2)};
  return inputs[which];
}

}  // namespace serrate::bench
