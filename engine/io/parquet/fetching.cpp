#include "io/parquet/fetching.hpp"

#include <parquet/exception.h>

#include <algorithm>
#include <utility>

namespace serrate::files {

using std::int64_t;

void ChunkFetcher::start(LeafNumbers leaves) {
  const auto fetch = std::make_shared<Fetch>();
  const std::scoped_lock starting(fetch->mutex);
  {
    const std::scoped_lock lock(mutex_);
    for (const int64_t leaf : leaves) {
      if (leaf >= 0 && leaf < file_.leaves.size() && fetches_.try_emplace(leaf, fetch).second)
        fetch->leaves.push_back(leaf);
    }
  }
  fetch->wait = request(fetch->leaves);
}

RemoteFile::Held ChunkFetcher::wait_for(int64_t leaf) {
  std::unique_lock lock(mutex_);
  std::shared_ptr<Fetch>& entry = fetches_[leaf];
  if (!entry) {
    entry = std::make_shared<Fetch>();
    entry->leaves = {leaf};
  }
  const std::shared_ptr<Fetch> fetch = entry;
  lock.unlock();
  const std::scoped_lock waiting(fetch->mutex);
  if (!fetch->bytes) {
    fetch->bytes = (fetch->wait ? std::exchange(fetch->wait, {}) : request(fetch->leaves))();
    on_arrival_(fetch->leaves);
  }
  return *fetch->bytes;
}

void ChunkFetcher::release(int64_t leaf) {
  const std::scoped_lock lock(mutex_);
  fetches_.erase(leaf);
}

std::function<RemoteFile::Held()> ChunkFetcher::request(LeafNumbers leaves) const {
  // Early versions of parquet-mr left a page's header out of a chunk's size, so Arrow reads this much further.
  const bool is_early =
      file_.footer->writer_version().VersionLt(parquet::ApplicationVersion::PARQUET_816_FIXED_VERSION());
  const int64_t padding = is_early ? 100 : 0;
  const int64_t size = file_.input.size();
  std::vector<ByteRange> ranges;
  for (int group = groups_.first; group < groups_.last; ++group) {
    for (const int64_t leaf : leaves) {
      try {
        const auto chunk = file_.footer->RowGroup(group)->ColumnChunk(static_cast<int>(leaf));
        const int64_t first = start_of(*chunk);
        if (first < 0) continue;
        ranges.push_back({first, std::min(std::min(chunk->total_compressed_size(), size) + padding, size - first)});
      } catch (const parquet::ParquetException&) {
        continue;  // Decoding that leaf will say why.
      }
    }
  }
  return file_.input.remote()->fetch(std::move(ranges));
}

}  // namespace serrate::files
