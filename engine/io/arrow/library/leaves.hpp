#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <vector>

/// What the Parquet and IPC sources share: numbering leaves, and cutting one out.
namespace serrate::files {

/// Arrow registers a few extension types itself. The C Data interface shows them as their storage.
std::shared_ptr<arrow::DataType> storage_of(const std::shared_ptr<arrow::DataType>& type);

/// The child to take at each level, from the table down to a leaf. A map's one child is its struct of entries.
using LeafPath = std::vector<int>;

/// The leaves of a schema, in ColumnSource's order.
class Leaves {
 public:
  explicit Leaves(const arrow::Schema& schema);

  std::int64_t size() const { return static_cast<std::int64_t>(paths_.size()); }

  /// Throws if there is no such leaf.
  const LeafPath& path(std::int64_t leaf) const;

 private:
  std::vector<LeafPath> paths_;
};

/// A leaf that Arrow reads as another type than it is.
struct LackingType {
  LeafPath path;
  const char* name;
};

/// What lies on `path` of one chunk of a top-level column, with 64-bit offsets, and with fixed-size lists where the
/// column's type has them. The values stay where they are.
std::shared_ptr<arrow::ArrayData> cut_leaf(const arrow::Field& column, const arrow::Array& chunk, const LeafPath& path);

/// Joins the cut chunks into the batch that ColumnSource::read promises. A single one is not copied.
std::shared_ptr<arrow::RecordBatch> join_leaf(const arrow::Field& column, arrow::ArrayDataVector pieces,
                                              const LeafPath& path);

/// Some consecutive groups of a file's rows.
struct GroupRange {
  /// Groups of these sizes, of which the first is group `start` of the file. Throws if their rows cannot be counted.
  explicit GroupRange(std::vector<std::int64_t> rows_by_group, int start = 0);

  /// Those from `from` up to `to` among these.
  GroupRange part(std::int64_t from, std::int64_t to) const;

  int first;
  int last;
  std::vector<std::int64_t> sizes;
  std::int64_t rows = 0;
};

}  // namespace serrate::files
