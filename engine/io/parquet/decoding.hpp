#pragma once

#include <map>
#include <mutex>
#include <span>

#include "base/tasks.hpp"
#include "io/parquet/file.hpp"

namespace serrate::files {

class PagedLeaf;

/// Decodes leaves of some row groups of a Parquet file, with the groups and the leaves side by side. Any thread may
/// use it.
class LeafDecoder {
 public:
  /// The arguments must outlive it.
  LeafDecoder(const ParquetFile& file, const GroupRange& groups);
  LeafDecoder(const LeafDecoder&) = delete;
  LeafDecoder& operator=(const LeafDecoder&) = delete;
  ~LeafDecoder();

  /// Starts on leaves that read() will be asked for.
  void begin(std::span<const std::int64_t> leaves);

  /// As join_leaf() gives it.
  std::shared_ptr<arrow::RecordBatch> read(std::int64_t leaf);

  class Job;

 private:
  std::shared_ptr<arrow::RecordBatch> try_reading(std::int64_t leaf);
  // With the mutex held.
  std::unique_ptr<Job> make_job(std::int64_t leaf, TaskKind kind);

  const ParquetFile& file_;
  const GroupRange& groups_;
  std::mutex mutex_;
  /// The leaves that build the skeletons, by the path to their parent.
  std::map<LeafPath, std::shared_ptr<PagedLeaf>> skeletons_;
  std::map<std::int64_t, std::unique_ptr<Job>> begun_;
};

}  // namespace serrate::files
