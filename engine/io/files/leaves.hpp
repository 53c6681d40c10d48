#pragma once

#include <arrow/type_fwd.h>
#include <serrate/arrow_abi.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

/// What the Parquet and IPC sources share: numbering leaves, cutting one out and crossing the C Data interface.
namespace serrate::files {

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

/// Joins the chunks of a top-level column into the batch that ColumnSource::read promises. `path` leads to the leaf
/// from a table of this one column. A single chunk keeps its values where they are; only 32-bit offsets are rewritten.
std::shared_ptr<arrow::RecordBatch> join_leaf(const arrow::Field& column, const arrow::ArrayVector& chunks,
                                              const LeafPath& path);

/// Calls `work` for each index below `count` on Arrow's threads, and once all are done rethrows the first failure.
void for_each_in_parallel(int count, const std::function<void(int)>& work);

/// Takes over both structs, even if it throws.
std::shared_ptr<arrow::RecordBatch> import_batch(ArrowSchema* schema, ArrowArray* array);

}  // namespace serrate::files
