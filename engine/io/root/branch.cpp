#include "io/root/branch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <serrate/error.hpp>
#include <serrate/sdk/types.hpp>
#include <stdexcept>

#include "base/host_memory.hpp"
#include "base/text.hpp"
#include "io/root/big_endian.hpp"
#include "io/root/codecs.hpp"

namespace serrate::root {
namespace {

using std::int32_t;
using std::int64_t;

// A basket's sizes are 32-bit numbers.
constexpr int64_t kMostBasketBytes = INT32_MAX;
// A key begins with the sizes that all objects have, then has names, and ends with what only a basket has.
constexpr int64_t kKeyStartBytes = 18;
constexpr int64_t kKeyEndBytes = 19;
// Enough for the key of any branch with a name of usual length.
constexpr int64_t kUsualKeyBytes = 512;

void require(bool holds, const char* otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

int64_t key_bytes(std::string_view basket) {
  require(std::ssize(basket) >= kKeyStartBytes, "it is too short for a key");
  return big_endian<std::int16_t>(basket.data() + 14);
}

template <class Count>
bool add_up(const Count* counts, std::span<int64_t> offsets) {
  std::uint64_t total = 0;
  std::uint64_t all_bits = 0;
  offsets[0] = 0;
  for (std::size_t k = 1; k < offsets.size(); ++k) {
    const auto count = static_cast<std::uint64_t>(counts[k - 1]);  // NOLINT(bugprone-signed-char-misuse)
    all_bits |= count;
    offsets[k] = static_cast<int64_t>(total += count);
  }
  return all_bits <= kMostBasketBytes;
}

}  // namespace

Range Branch::baskets_of(Range entries) const {
  if (entries.size() == 0) return {};
  return {std::ranges::upper_bound(starts, entries.first) - starts.begin() - 1,
          std::ranges::lower_bound(starts, entries.last) - starts.begin()};
}

Range Branch::widened(Range entries) const {
  const Range baskets = baskets_of(entries);
  return entries.size() == 0 ? entries : Range{starts[baskets.first], starts[baskets.last]};
}

std::span<const files::ByteRange> Branch::places_of(Range entries) const {
  const auto [first, last] = baskets_of(entries);
  return {places.begin() + std::min(first, std::ssize(places)), places.begin() + std::min(last, std::ssize(places))};
}

HostItems offsets_from(const Branch& counter, const Decoded& counts, Range entries) {
  const auto memory = allocate_host((entries.size() + 1) * 8);
  const std::span offsets(reinterpret_cast<int64_t*>(memory.get()), entries.size() + 1);
  const auto add_as = [&]<class Unsigned>(Unsigned /*type*/) {
    const Unsigned* first = counts.numbers.as<Unsigned>() + (entries.first - counts.entries.first);
    return counter.dtype.is_unsigned() ? add_up(first, offsets)
                                       : add_up(reinterpret_cast<const std::make_signed_t<Unsigned>*>(first), offsets);
  };
  const int width = counter.dtype.bytes();
  if (width == 1   ? add_as(std::uint8_t{})
      : width == 2 ? add_as(std::uint16_t{})
      : width == 4 ? add_as(std::uint32_t{})
                   : add_as(std::uint64_t{})) {
    return {memory, SERRATE_INT64, std::ssize(offsets)};
  }
  throw std::runtime_error(
      fmt::format("the branch {} is damaged: a count is negative or too large", quote(counter.name)));
}

struct BranchJob::Key {
  /// Its own size. The compressed contents follow it.
  int64_t bytes;
  /// Of the contents: the entries, and then perhaps a table of where each begins.
  int64_t unpacked_bytes;
  int64_t entry_bytes;
};

BranchJob::BranchJob(const files::InputFile& file, const Branch& branch, Range entries, HostItems offsets,
                     TaskKind kind)
    : file_(file),
      branch_(branch),
      baskets_(branch.baskets_of(entries)),
      entries_(branch.widened(entries)),
      item_bytes_(
          std::reduce(branch.shape.begin(), branch.shape.end(), int64_t{branch.dtype.bytes()}, std::multiplies())),
      items_(baskets_.size() + 1),
      offsets_(std::move(offsets)) {
  const int count = static_cast<int>(baskets_.size());
  if (has_tables()) {
    for_each_in_parallel(count, [this](int index) { for_basket(index, &BranchJob::count_items); });
    own_offsets_ = allocate_host((entries_.size() + 1) * 8);
    std::memset(own_offsets_.get(), 0, 8);
    offsets_ = {own_offsets_, SERRATE_INT64, entries_.size() + 1};
  } else {
    for (int index = 0; index < count; ++index) for_basket(index, &BranchJob::count_items);
  }
  std::partial_sum(items_.begin(), items_.end(), items_.begin());
  numbers_ = allocate_host(items_.back() * item_bytes_);
  tasks_.emplace(
      count, [this](int index) { for_basket(index, &BranchJob::decode); }, kind);
}

Decoded BranchJob::finish() {
  if (tasks_) tasks_->finish();
  const serrate_dtype dtype = branch_.dtype.is_bool() ? SERRATE_UINT8 : branch_.dtype.storage;
  return {entries_, offsets_, {numbers_, dtype, items_.back() * item_bytes_ / branch_.dtype.bytes()}};
}

void BranchJob::for_basket(int index, void (BranchJob::*work)(int64_t)) {
  const int64_t basket = baskets_.first + index;
  try {
    if (entries_in(basket) > 0) (this->*work)(basket);
  } catch (const Error&) {
    throw;
  } catch (const std::runtime_error& error) {
    const auto [part, whole] = branch_.pages ? std::pair("cluster", "field") : std::pair("basket", "branch");
    throw std::runtime_error(
        fmt::format("{} {} of the {} {} is damaged: {}", part, basket, whole, quote(branch_.name), error.what()));
  }
}

std::string_view BranchJob::load(int64_t basket, int64_t most, std::shared_ptr<std::uint8_t>& owner) const {
  if (basket >= std::ssize(branch_.places)) return branch_.embedded[basket - std::ssize(branch_.places)];
  const auto [position, count] = branch_.places[basket];
  require(position > 0 && count > 0, "the tree does not say where it lies");
  require(count <= file_.size() - position, "it lies beyond the end of the file, which may be truncated");
  owner = allocate_host(std::min(count, most));
  const std::span bytes(reinterpret_cast<char*>(owner.get()), std::min(count, most));
  require(file_.read_into(position, bytes) == std::ssize(bytes), "the file ends within it");
  return {bytes.data(), bytes.size()};
}

BranchJob::Key BranchJob::read_key(int64_t basket, std::string_view bytes) const {
  const int64_t size = key_bytes(bytes);
  require(size >= kKeyStartBytes + kKeyEndBytes && size <= std::ssize(bytes), "its key has an impossible size");
  require(basket >= std::ssize(branch_.places) || big_endian<int32_t>(bytes.data()) == branch_.places[basket].count,
          "its key and the tree disagree on its size");
  const char* const end = bytes.data() + size;
  require(big_endian<int32_t>(end - 9) == entries_in(basket), "its key and the tree disagree on its number of entries");
  const Key key{size, big_endian<int32_t>(bytes.data() + 6), big_endian<int32_t>(end - 5) - size};
  require(key.entry_bytes >= 0 && key.entry_bytes <= key.unpacked_bytes, "its entries end outside it");
  return key;
}

void BranchJob::count_items(int64_t basket) {
  int64_t& items = items_[basket - baskets_.first + 1] = entries_in(basket);
  require(items <= kMostBasketBytes, "the tree gives it too many entries");
  if (branch_.counter) {
    const int64_t* offsets = offsets_.as<int64_t>() + (branch_.starts[basket] - entries_.first);
    items = offsets[entries_in(basket)] - offsets[0];
  } else if (has_tables()) {
    std::shared_ptr<std::uint8_t> owner;
    std::string_view start = load(basket, kUsualKeyBytes, owner);
    if (key_bytes(start) > std::ssize(start)) start = load(basket, key_bytes(start), owner);
    const int64_t bytes = read_key(basket, start).entry_bytes - branch_.header_bytes * entries_in(basket);
    require(bytes >= 0 && bytes % item_bytes_ == 0, "it does not hold a whole number of items");
    items = bytes / item_bytes_;
  }
  require(items <= kMostBasketBytes / item_bytes_, "it cannot hold as many items as are counted for it");
}

void BranchJob::decode(int64_t basket) {
  const int64_t* items = &items_[basket - baskets_.first];
  const std::span out(reinterpret_cast<char*>(numbers_.get()) + items[0] * item_bytes_,
                      (items[1] - items[0]) * item_bytes_);
  std::shared_ptr<std::uint8_t> owner;
  // Empty lists need no pages.
  const bool is_absent = branch_.pages && branch_.places[basket].count == 0;
  const std::string_view bytes = is_absent ? "" : load(basket, INT64_MAX, owner);
  if (branch_.pages) return decode_pages(*branch_.pages, basket, branch_.dtype, bytes, out);
  const Key key = read_key(basket, bytes);
  if (const int64_t needed = std::ssize(out) + branch_.header_bytes * entries_in(basket); key.entry_bytes != needed) {
    throw std::runtime_error(
        fmt::format("it has {} where {} {}", counted(key.entry_bytes, "byte"),
                    branch_.counter ? quote(branch_.counter->name) + " calls for" : "its entries need", needed));
  }
  const Unpacked contents = unpack(bytes.substr(key.bytes), key.unpacked_bytes);
  if (has_tables()) return split_lists(basket, key, contents.bytes, out);
  copy_swapped(contents.bytes.substr(0, out.size()), branch_.dtype.bytes(), out.data());
}

void BranchJob::split_lists(int64_t basket, const Key& key, std::string_view contents, std::span<char> out) {
  const int64_t entries = entries_in(basket);
  // The table begins with its own length, and counts bytes from the start of the key.
  require(key.unpacked_bytes - key.entry_bytes >= 4 * (entries + 1), "it has no table of its entries");
  const auto table = [first = contents.data() + key.entry_bytes + 4](int64_t k) {
    return big_endian<int32_t>(first + 4 * k);
  };
  // With ROOT's option kGenerateOffsetMap, a 0 and the entries' sizes stand in place of their positions.
  const bool has_sizes = table(0) == 0;
  require(has_sizes || table(0) == key.bytes, "its table of entries does not begin at the first");
  auto* const ends = reinterpret_cast<int64_t*>(own_offsets_.get()) + (branch_.starts[basket] - entries_.first + 1);
  int64_t item = items_[basket - baskets_.first];
  for (int64_t entry = 0, start = 0; entry < entries; ++entry) {
    const int64_t stop = entry + 1 == entries ? key.entry_bytes : table(entry + 1) + (has_sizes ? start : -key.bytes);
    const int64_t bytes = stop - start - branch_.header_bytes;
    require(stop <= key.entry_bytes && bytes >= 0 && bytes <= std::ssize(out) && bytes % item_bytes_ == 0,
            "its table of entries does not fit its contents");
    copy_swapped(contents.substr(stop - bytes, bytes), branch_.dtype.bytes(), out.data());
    out = out.subspan(bytes);
    ends[entry] = item += bytes / item_bytes_;
    start = stop;
  }
}

}  // namespace serrate::root
