// Text as people save it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace serrate {

/// The text in UTF-8, if it is compressed with gzip or is in UTF-16 or UTF-32; otherwise nothing. Throws if it is
/// damaged. `name` is for messages.
std::optional<std::string> decode_text(std::string_view bytes, std::string_view name);

}  // namespace serrate
