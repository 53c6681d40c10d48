#pragma once

#include <arrow/type.h>
#include <parquet/file_reader.h>

#include <optional>
#include <span>

#include "io/arrow/library/leaves.hpp"

/// Decodes a Parquet leaf of plain numbers under structs and lists from its pages. Arrow's reader rebuilds the lists
/// for every leaf and grows its buffers as it goes. Here siblings share one skeleton, and each leaf's numbers go
/// straight to their place in the joined column.
namespace serrate::files {

class PlainLeaf {
 public:
  /// Nothing if the leaf is of another kind. The file must outlive the result.
  static std::optional<PlainLeaf> find(parquet::ParquetFileReader& file, const arrow::Schema& schema, int leaf,
                                       const LeafPath& path);

  /// The structs and lists of some row groups, over a null array with an item for each of the leaf's.
  std::shared_ptr<arrow::ArrayData> read_skeleton(std::span<const int> groups) const;

  /// Writes the leaf's `count` items of those groups, with 0 for missing ones. Returns their validity, if it has any.
  std::shared_ptr<arrow::Buffer> read_items(std::span<const int> groups, std::int64_t count, std::uint8_t* items) const;

  const arrow::DataType& type() const { return *nodes_.back().field->type(); }

  /// A sibling's skeleton or its own, over the leaf's items.
  std::shared_ptr<arrow::ArrayData> assemble(const arrow::ArrayData& skeleton, std::shared_ptr<arrow::Buffer> validity,
                                             std::shared_ptr<arrow::Buffer> items) const;

  /// How many of the leaf's items a skeleton holds.
  static std::int64_t count_items(const arrow::ArrayData& skeleton);

 private:
  /// A pair of Parquet's levels begins an item of this node if its repetition is at most `repetition` and its
  /// definition at least `exists`. That item is not missing if its definition is at least `present`.
  struct Node {
    std::shared_ptr<arrow::Field> field;
    std::int16_t repetition = 0;
    std::int16_t exists = 0;
    std::int16_t present = 0;
  };
  class NodeBuilder;

  PlainLeaf(parquet::ParquetFileReader& file, int leaf) : file_(&file), leaf_(leaf) {}

  template <class Physical>
  std::shared_ptr<arrow::Buffer> read_as(std::span<const int> groups, std::int64_t count, std::uint8_t* items) const;

  parquet::ParquetFileReader* file_;
  int leaf_;
  std::vector<Node> nodes_;
};

}  // namespace serrate::files
