// The values of a leaf, from its pages to its Arrow buffers.
#pragma once

#include <parquet/schema.h>

#include "io/parquet/pages/levels.hpp"

namespace serrate::files {

/// Without a copy.
std::shared_ptr<arrow::Buffer> as_buffer(const Bytes& bytes);

/// Gives each item a slot of fixed width, which any page can fill by itself. A number's slot is the number, a boolean's
/// is a byte, and a string's is its address in a page, until finish() copies the strings end to end.
class LeafValues {
 public:
  /// Whether this class can turn such a column, with values in these encodings, into that type.
  static bool supports(const parquet::ColumnDescriptor& column, const arrow::DataType& type,
                       std::span<const parquet::Encoding::type> encodings);

  /// With room for `capacity` items. The column must outlive it.
  LeafValues(const parquet::ColumnDescriptor& column, std::shared_ptr<arrow::DataType> type, std::int64_t capacity);

  /// Fills `count` slots from `first`, with zeros where `validity` has any. Threads may fill different slots at once.
  void read(const DataPage& page, const Bytes& values, const Bits& validity, std::int64_t first, std::int64_t count,
            PageLoader& loader);

  /// The first `count` items, without their validity. Call it once, and not from a task.
  std::shared_ptr<arrow::ArrayData> finish(std::int64_t count);

 private:
  void decode(const DataPage& page, const Bytes& values, const Bytes& out, PageLoader& loader);
  void decode_plain(const Bytes& values, const Bytes& out);
  Bytes entries_of(Dictionary* dictionary, PageLoader& loader);

  const parquet::ColumnDescriptor& column_;
  std::shared_ptr<arrow::DataType> type_;
  /// The bytes of a decoded value and of a slot, which is narrower for integers of 8 and 16 bits.
  int value_width_;
  int slot_width_;
  Bytes slots_;
  std::mutex mutex_;
  std::vector<Bytes> pages_of_strings_;
};

}  // namespace serrate::files
