#include "plain_loops.hpp"

#include <cmath>

namespace serrate::bench {

void plain_length(const float* x, const float* y, float* out, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) out[i] = std::sqrt(x[i] * x[i] + y[i] * y[i]);
}

void plain_sin(const float* x, const float* /*y*/, float* out, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) out[i] = std::sin(x[i]);
}

}  // namespace serrate::bench
