// ROOT's compression: a run of blocks, each with a header that names its codec and its two sizes.
#pragma once

#include <span>
#include <string_view>

namespace serrate::root {

/// `stored` must unpack to exactly the size of `out`. Throws std::runtime_error with the reason if it is damaged.
void unpack(std::string_view stored, std::span<char> out);

}  // namespace serrate::root
