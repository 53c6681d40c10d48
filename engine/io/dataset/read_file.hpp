#pragma once

#include <cstdint>
#include <string>

namespace serrate {

/// All of a file or a pipe, or its first `most` bytes. Throws if it is cancelled.
std::string read_file(const std::string& path, std::size_t most = SIZE_MAX);
/// The same, or standard input for "-".
std::string read_text(const std::string& path, std::size_t most = SIZE_MAX);

}  // namespace serrate
