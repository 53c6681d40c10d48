// ROOT's compression: a run of blocks, each with a header that names its codec and its two sizes.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace serrate::root {

/// Fills `out` with the first bytes of what `stored` unpacks to, which must be `size` bytes in all. Throws
/// std::runtime_error with the reason if they are damaged.
void unpack(std::string_view stored, std::int64_t size, std::span<char> out);

}  // namespace serrate::root
