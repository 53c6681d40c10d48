// ROOT's compression: a run of blocks, each with a header that names its codec and its two sizes.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

namespace serrate::root {

struct Unpacked {
  std::string_view bytes;
  /// Null if they are the stored bytes themselves, as for what would not shrink.
  std::shared_ptr<const std::uint8_t> owner = nullptr;
};

/// `stored` must unpack to exactly `size` bytes. Throws std::runtime_error with the reason if it is damaged.
Unpacked unpack(std::string_view stored, std::int64_t size);

}  // namespace serrate::root
