#pragma once

#include <parquet/arrow/reader.h>

#include "io/arrow/library/leaves.hpp"
#include "io/disk/disk.hpp"

namespace serrate::files {

/// The position of its first page.
std::int64_t start_of(const parquet::ColumnChunkMetaData& chunk);

/// The footer, which all parts of a file share. Building a reader takes time in proportion to the number of columns.
struct ParquetFile {
  explicit ParquetFile(const InputFile& file);

  GroupRange all_groups() const;

  InputFile input;
  std::shared_ptr<parquet::FileMetaData> footer;
  std::unique_ptr<parquet::arrow::FileReader> reader;
  std::shared_ptr<arrow::Schema> schema;
  std::vector<LackingType> lacking;
  /// Whether INT96 times are read in microseconds, since nanoseconds cannot hold them all.
  bool has_far_times = false;
  Leaves leaves;

 private:
  void build_reader(bool knows_extensions = false);
  void use_stored_schema(arrow::KeyValueMetadata& notes, parquet::ParquetFileReader& file);
  std::shared_ptr<arrow::Schema> open();
};

}  // namespace serrate::files
