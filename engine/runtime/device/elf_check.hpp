#pragma once

#include <string>

namespace serrate {

/// Why the file cannot be a whole shared library, or nothing. The system's loader maps a truncated library without
/// complaint and then crashes on its missing pages.
std::string check_shared_library(const std::string& path);

}  // namespace serrate
