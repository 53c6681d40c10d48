// Decodes a Parquet leaf under structs and lists from its pages, on many threads.
//
// A thread takes a page, unpacks it and counts its items. Once the pages before it have been counted too, it knows
// where they belong, and writes them straight into the whole column. One leaf of a struct also gives the lists and
// structs above it, its skeleton, which its siblings share.
#pragma once

#include <atomic>
#include <condition_variable>
#include <map>

#include "base/tasks.hpp"
#include "io/parquet/file.hpp"
#include "io/parquet/pages/values.hpp"

namespace serrate::files {

struct LeafPlan {
  /// Nothing if the leaf is of a kind that only Arrow's reader decodes.
  static std::optional<LeafPlan> find(const ParquetFile& file, const GroupRange& groups, int leaf);

  const parquet::ColumnDescriptor* column = nullptr;
  /// From the top-level column down to the leaf.
  std::vector<NestedField> fields;
  std::vector<Chunk> chunks;
  std::int64_t rows = 0;
  std::int64_t levels = 0;
  std::int64_t bytes = 0;
};

class PagedLeaf {
 public:
  /// Starts at once. The file must outlive it.
  PagedLeaf(const InputFile& file, LeafPlan plan, bool builds_skeleton, TaskKind kind);
  PagedLeaf(const PagedLeaf&) = delete;
  PagedLeaf& operator=(const PagedLeaf&) = delete;
  ~PagedLeaf();

  /// The whole column, with the skeleton of this leaf or of a sibling. Call it once.
  std::shared_ptr<arrow::ArrayData> finish(PagedLeaf& skeleton);

  bool has_failed() const { return has_failed_; }

 private:
  using Counts = std::vector<std::int64_t>;

  /// What the pages have given of one field.
  struct Built {
    std::int64_t capacity = 0;
    Bytes offsets;
    /// By their first item, the number of items and the validity of those pages in which any is missing.
    std::map<std::int64_t, std::pair<std::int64_t, Bits>> validities;
    /// Once all are read: the field's buffers, apart from a leaf's values.
    arrow::BufferVector buffers;
  };

  /// A page that has been unpacked. The vectors have an entry for each field.
  struct CountedPage {
    DataPage page;
    Bytes values;
    std::vector<Bits> beginnings, validities;
    Counts items;
  };

  void work();
  CountedPage count(DataPage page, PageLoader& loader, PageLevels& levels);
  /// Each field's items in all earlier pages. Nothing if those are not all counted, unless it `waits`.
  std::optional<Counts> place_of(std::int64_t page, bool waits);
  void write(CountedPage& counted, const Counts& starts, PageLoader& loader);
  /// Ends the work of all threads, and keeps the exception that is being handled if it is the first.
  void stop();
  void wait();

  const InputFile& file_;
  const LeafPlan plan_;
  /// The fields from this one on are built.
  const std::size_t first_built_;
  PageCursor cursor_;
  LeafValues values_;
  std::vector<Built> built_;

  std::mutex mutex_;
  std::condition_variable has_progress_;
  /// The counts of pages that wait for an earlier one, and then their places.
  std::map<std::int64_t, Counts> waiting_;
  std::int64_t placed_pages_ = 0;
  Counts totals_;
  std::atomic<bool> has_failed_ = false;
  std::exception_ptr failure_;

  std::mutex finishing_;
  bool is_finished_ = false;
  Tasks tasks_;  // Last, since they use the rest.
};

}  // namespace serrate::files
