#pragma once

#include <string>
#include <vector>

namespace serrate {

using Table = std::vector<std::vector<std::string>>;

/// The rows as lines, with their columns lined up on the left and no final newline.
std::string aligned(const Table& rows);

}  // namespace serrate
