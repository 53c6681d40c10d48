// Arrays in Parquet and Arrow IPC files. Link serrate::arrow_files as well as serrate::serrate.
#pragma once

#include <serrate/arrow_files.hpp>
#include <serrate/io.hpp>

namespace serrate {

/// A virtual array, which reads only the columns that are used.
inline Array from_parquet(const std::filesystem::path& path, const Backend& backend = {}) {
  return from_columns(open_parquet(path), backend);
}

inline Array from_arrow_ipc(const std::filesystem::path& path, const Backend& backend = {}) {
  return from_columns(open_arrow_ipc(path), backend);
}

/// The file appears whole or not at all. Parquet cannot hold unions.
inline void to_parquet(const Array& array, const std::filesystem::path& path, const WriteOptions& options = {}) {
  const auto writer = create_parquet_with(path, options);
  ArrowSchema schema{};
  ArrowArray table{};
  to_arrow(array, &schema, &table, true);
  writer->write(&schema, &table);
  writer->commit();
}

inline void to_arrow_ipc(const Array& array, const std::filesystem::path& path, const WriteOptions& options = {}) {
  const auto writer = create_arrow_ipc_with(path, options);
  ArrowSchema schema{};
  ArrowArray table{};
  to_arrow(array, &schema, &table, true);
  writer->write(&schema, &table);
  writer->commit();
}

}  // namespace serrate
