#pragma once

#include <serrate/dataset.hpp>

#include "io/disk/disk.hpp"

namespace serrate {

/// Opens a Parquet, Arrow IPC or JSON file, or standard input for "-". The extension tells the format, or else the
/// first bytes. JSON is read at once, onto that backend, and its size is stored in `json_bytes` if that is given.
OpenedFile open_any_file(const std::string& path, const Backend& backend, std::int64_t* json_bytes = nullptr);

/// The same for a file that has been found already, which must have that format if one is given.
OpenedFile open_input_file(const files::InputFile& input, std::optional<FileFormat> format, const Backend& backend);

/// open_parquet() or open_arrow_ipc().
std::shared_ptr<const ColumnSource> open_columns(FileFormat format, const files::InputFile& input);

}  // namespace serrate
