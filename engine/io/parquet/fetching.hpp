#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <span>

#include "io/disk/remote_file.hpp"
#include "io/parquet/file.hpp"

namespace serrate::files {

/// Holds the column chunks of a remote file from before their leaf is decoded until it has been read. Any thread that
/// may fetch can use it.
class ChunkFetcher {
 public:
  using LeafNumbers = std::span<const std::int64_t>;

  /// The arguments must outlive it. `on_arrival` is told of leaves that were started together, once they are all here.
  ChunkFetcher(const ParquetFile& file, const GroupRange& groups, std::function<void(LeafNumbers)> on_arrival)
      : file_(file), groups_(groups), on_arrival_(std::move(on_arrival)) {}

  void start(LeafNumbers leaves);

  /// The leaf's bytes, which are also held here until release().
  RemoteFile::Held wait_for(std::int64_t leaf);
  void release(std::int64_t leaf);

 private:
  struct Fetch {
    std::vector<std::int64_t> leaves;
    std::mutex mutex;
    /// Empty before the start, after a failure and after the arrival.
    std::function<RemoteFile::Held()> wait;
    std::optional<RemoteFile::Held> bytes;
  };

  std::function<RemoteFile::Held()> request(LeafNumbers leaves) const;

  const ParquetFile& file_;
  const GroupRange& groups_;
  std::function<void(LeafNumbers)> on_arrival_;
  std::mutex mutex_;
  std::map<std::int64_t, std::shared_ptr<Fetch>> fetches_;
};

}  // namespace serrate::files
