#include "io/arrow/leaf_cache.hpp"

#include "runtime/device/out_of_memory.hpp"

namespace serrate {

using std::int64_t;

LeafCache::LeafCache(std::shared_ptr<const ColumnSource> source, int64_t leaves)
    : source_(std::move(source)), leaves_(leaves) {}

int64_t LeafCache::choose(int64_t first, int64_t last, const Demand& demand) {
  const auto chosen_before = [&]() -> std::optional<int64_t> {
    for (int64_t leaf = first; leaf < last; ++leaf) {
      if (leaves_[leaf].is_chosen) return leaf;
    }
    return std::nullopt;
  };
  std::unique_lock lock(choosing_);
  if (const auto leaf = chosen_before()) return *leaf;
  // The source is the user's code, and may need a lock of its own.
  lock.unlock();
  std::tuple<int, int64_t, int64_t> best{3, 0, first};
  for (int64_t leaf = first; leaf < last && last - first > 1; ++leaf) {
    const int rank = demand.needs(key(leaf)) ? 0 : demand.expects(key(leaf)) ? 1 : 2;
    if (rank <= std::get<0>(best)) best = std::min(best, {rank, source_->cost(leaf), leaf});
  }
  lock.lock();
  const int64_t leaf = chosen_before().value_or(std::get<2>(best));
  leaves_[leaf].is_chosen = true;
  return leaf;
}

void LeafCache::announce(int64_t index, const Demand& demand) {
  if (leaves_[index].is_announced.exchange(true)) return;
  std::vector<int64_t> needed{index};
  for (int64_t leaf = 0; leaf < std::ssize(leaves_); ++leaf) {
    if (demand.needs(key(leaf)) && !leaves_[leaf].is_announced.exchange(true)) needed.push_back(leaf);
  }
  if (needed.size() > 1) source_->read_ahead(needed);
}

std::shared_ptr<const ArrowData> LeafCache::any_of(int64_t first, int64_t last, const Demand& demand) {
  const int64_t index = choose(first, last, demand);
  Leaf& leaf = leaves_[index];
  const std::scoped_lock lock(leaf.reading);
  if (leaf.data) return leaf.data;
  const auto data = std::make_shared<ArrowData>();
  try {
    announce(index, demand);
    with_all_memory([&] { source_->read(index, &data->schema, &data->array); });
  } catch (...) {
    // A damaged column must not keep its neighbours from supplying offsets.
    const std::scoped_lock choice(choosing_);
    leaf.is_chosen = false;
    throw;
  }
  return leaf.data = data;
}

}  // namespace serrate
