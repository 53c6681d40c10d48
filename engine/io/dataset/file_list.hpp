// Which files a path names.
#pragma once

#include <serrate/dataset.hpp>

namespace serrate {

/// By the extension or, if the file has none, by its first bytes.
std::optional<FileFormat> format_in_folder(const std::string& path);

}  // namespace serrate
