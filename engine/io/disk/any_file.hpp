#pragma once

#include <serrate/dataset.hpp>

namespace serrate {

/// Opens a Parquet, Arrow IPC or JSON file, or standard input for "-". The extension tells the format, or else the
/// first bytes. JSON is read at once, onto that backend, and its size is stored in `json_bytes` if that is given.
OpenedFile open_any_file(const std::string& path, const Backend& backend, std::int64_t* json_bytes = nullptr);

}  // namespace serrate
