// What a user would write by hand, compiled with -O2 and no other flag.
#pragma once

#include <cstdint>

namespace serrate::bench {

void plain_length(const float* x, const float* y, float* out, std::int64_t count);
void plain_sin(const float* x, const float* y, float* out, std::int64_t count);

}  // namespace serrate::bench
