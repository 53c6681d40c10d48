#pragma once

#include <serrate/arrow_files.hpp>

#include "io/disk/disk.hpp"

/// What the library serrate_arrow_formats does for the functions of the same names in arrow_files.hpp. It links Arrow,
/// and is loaded at the first call of one.
namespace serrate::files {

std::shared_ptr<ColumnSource> open_parquet(const InputFile& input);
std::shared_ptr<ColumnSource> open_arrow_ipc(const InputFile& input);
std::unique_ptr<TableWriter> create_parquet(const std::filesystem::path& path, const WriteOptions& options);
std::unique_ptr<TableWriter> create_arrow_ipc(const std::filesystem::path& path, const WriteOptions& options);

struct Formats {
  decltype(&files::open_parquet) open_parquet, open_arrow_ipc;
  decltype(&files::create_parquet) create_parquet, create_arrow_ipc;
};

extern "C" const Formats serrate_arrow_formats;

}  // namespace serrate::files
