#include "layout/lists.hpp"

#include <algorithm>
#include <utility>

#include "runtime/graph/expression.hpp"
#include "runtime/graph/generator.hpp"
#include "runtime/graph/kernels.hpp"
#include "runtime/graph/key.hpp"
#include "runtime/graph/node.hpp"
#include "runtime/graph/weak_table.hpp"
#include "runtime/graph/within.hpp"

namespace serrate {
namespace {

// Nested options add a mask each, and subscripts a check each. Older ones are rarely asked about again.
constexpr std::size_t kMostRemembered = 8;

void remember(std::vector<Fingerprint>& masks, const Fingerprint& mask) {
  std::erase(masks, mask);
  if (masks.size() == kMostRemembered) masks.erase(masks.begin());
  masks.push_back(mask);
}

bool remembers(const std::vector<Fingerprint>& masks, const Buffer& mask) {
  return std::ranges::find(masks, mask.fingerprint()) != masks.end();
}

// Lists that are taken from packed ones, or emptied, note in their starts which list each was. Packing them again
// passes that on to the items, whose former lists and ranks then need no arrays.
Within former_lists(const Lists& lists) {
  if (lists.is_scattered()) return lists.starts().node()->within;
  if (!lists.is_packed() || lists.buffers().empty()) return {};
  return {lists.offsets().fingerprint(), iota(lists.device(), lists.count()).node()};
}

Buffer placed(const Buffer& positions, const Within& former, const Selection& which) {
  if (!former.list) return positions;
  return within(positions, {former.offsets, which.from(Buffer(former.list)).node()});
}

std::uint64_t next_id() {
  static std::atomic<std::uint64_t> count{0};
  return ++count;
}

}  // namespace

Buffer Selection::from(const Buffer& source) const {
  if (!source) return {};
  return index ? gather(source, index) : slice(source, start, length);
}

Lists::Lists(Device& device, Length count) : device_(&device), id_(next_id()), count_(std::move(count)), family_(id_) {}

Lists::~Lists() {
  if (shared_as_) WeakTable<const Lists>::instance().forget(*shared_as_);
}

ListsPtr Lists::share(const std::shared_ptr<Lists>& fresh, const Fingerprint& fingerprint) {
  fresh->shared_as_ = fingerprint;
  return WeakTable<const Lists>::instance().share(fingerprint, fresh);
}

ListsPtr Lists::packed(const Buffer& offsets, const Length& total) {
  auto lists = std::make_shared<Lists>(offsets.device(), offsets.length() - 1);
  lists->packed_ = true;
  lists->total_ = total;
  lists->offsets_ = offsets;
  return share(lists, Key("packed").add(offsets).fingerprint());
}

ListsPtr Lists::from_counts(const Buffer& counts) {
  const Buffer offsets = offsets_from_counts(counts);
  return packed(offsets, item(offsets, counts.length()));
}

ListsPtr Lists::scattered(const Buffer& starts, const Buffer& stops) {
  auto lists = std::make_shared<Lists>(starts.device(), starts.length());
  lists->starts_ = starts;
  lists->stops_ = stops;
  return share(lists, Key("scattered").add(starts).add(stops).fingerprint());
}

ListsPtr Lists::regular(Device& device, std::int64_t size, const Length& count) {
  auto lists = std::make_shared<Lists>(device, count);
  lists->packed_ = lists->uniform_ = true;
  lists->size_ = lists->uniform_size_ = size;
  lists->total_ = count * size;
  return lists;
}

ListsPtr Lists::single(Device& device, const Length& total) {
  if (const auto size = total.known()) return regular(device, *size, 1)->irregular();
  return packed(iota(device, 2) * total, total);
}

Buffer Lists::starts() const {
  if (packed_ && count_.known() == 1) return filled(*device_, 0, count_);
  if (uniform_) return iota(*device_, count_) * uniform_size_;
  return starts_ ? starts_ : slice(offsets_, 0, count_);
}

Buffer Lists::stops() const {
  if (uniform_) return starts() + uniform_size_;
  return stops_ ? stops_ : slice(offsets_, 1, count_);
}

Buffer Lists::counts() const { return uniform_ ? filled(*device_, uniform_size_, count_) : stops() - starts(); }

std::vector<Buffer> Lists::buffers() const {
  if (uniform_) return {};
  return starts_ ? std::vector{starts_, stops_} : std::vector{offsets_};
}

Buffer Lists::offsets() const {
  if (!uniform_) return offsets_;
  const Buffer fresh = iota(*device_, count_ + 1) * uniform_size_;
  const std::scoped_lock lock(mutex_);
  if (!offsets_) offsets_ = fresh;
  return offsets_;
}

Buffer Lists::kernel_offsets() const { return count_.known() == 1 ? Buffer() : offsets(); }

Buffer Lists::parents() const {
  if (count_.known() == 1) return filled(*device_, 0, total_);
  if (uniform_ && uniform_size_ == 1) return iota(*device_, total_);
  const Buffer fresh = uniform_ ? iota(*device_, total_) / uniform_size_ : list_of(offsets_, total_);
  const std::scoped_lock lock(mutex_);
  if (!parents_) parents_ = fresh;
  return parents_;
}

Buffer Lists::ranks() const {
  if (count_.known() == 1) return iota(*device_, total_);
  if (uniform_ && uniform_size_ == 1) return filled(*device_, 0, total_);
  return uniform_ ? iota(*device_, total_) - parents() * uniform_size_ : rank_of(offsets_, total_);
}

Buffer Lists::spread(const Buffer& per_list) const { return per_list ? gather(per_list, parents()) : Buffer(); }

Buffer Lists::positions(const Buffer& list, const Buffer& rank) const {
  const Buffer result = gather(starts(), list) + rank;
  return packed_ && !uniform_ && count_.known() != 1 ? within(result, offsets_, list) : result;
}

Lists::Packing Lists::compute_packing() const {
  if (starts_) {
    const ListsPtr lists = from_counts(counts());
    return {lists, placed(lists->spread(starts_) + lists->ranks(), former_lists(*this), lists->parents())};
  }
  const Length first = item(offsets_, 0);
  const Length total = item(offsets_, count_) - first;
  const Buffer rebased = defined_later(
      SERRATE_INT64, offsets_.length(), {offsets_}, [offsets = offsets_, first] { return offsets - first.get(); },
      "rebase");
  return {packed(rebased, total), Selection::range(first, total)};
}

Lists::Packing Lists::pack() const {
  if (packed_) return {shared_from_this(), Selection::range(0, total_)};
  {
    const std::scoped_lock lock(mutex_);
    if (packing_) return *packing_;
  }
  const Packing fresh = compute_packing();
  fresh.lists->inherit_blanks(*this);
  fresh.lists->mark_matching(*this);
  const std::scoped_lock lock(mutex_);
  if (!packing_) packing_ = fresh;
  return *packing_;
}

Lists::Packing Lists::filter(const Buffer& keep) const {
  const Compaction kept = compact(keep, kernel_offsets());
  const Length& total = kept.kept.length();
  const ListsPtr lists = kept.offsets ? packed(kept.offsets, total) : single(*device_, total);
  lists->inherit_blanks(*this);
  return {lists, kept.kept};
}

ListsPtr Lists::take(const Selection& selection) const {
  if (selection.index || starts_) {
    return scattered(placed(selection.from(starts()), former_lists(*this), selection), selection.from(stops()));
  }
  auto lists = std::make_shared<Lists>(*device_, selection.length);
  lists->offsets_ = slice(offsets(), selection.start, selection.length + 1);
  return share(lists, Key("contiguous").add(lists->offsets_).fingerprint());
}

ListsPtr Lists::irregular() const {
  if (!size_) return shared_from_this();
  auto lists = std::make_shared<Lists>(*device_, count_);
  lists->packed_ = lists->uniform_ = true;
  lists->uniform_size_ = uniform_size_;
  lists->total_ = total_;
  return lists;
}

ListsPtr Lists::on(Device& device) const {
  auto lists = std::make_shared<Lists>(device, count_);
  lists->total_ = total_;
  lists->size_ = size_;
  lists->packed_ = packed_;
  lists->uniform_ = uniform_;
  lists->uniform_size_ = uniform_size_;
  lists->family_ = family_.load();
  if (starts_) {
    lists->starts_ = transfer(starts_, device);
    lists->stops_ = transfer(stops_, device);
  } else if (!uniform_) {
    lists->offsets_ = transfer(offsets_, device);
  }
  return lists;
}

ListsPtr Lists::blank(const Buffer& mask) const {
  {
    const std::scoped_lock lock(mutex_);
    if (remembers(blank_for_, mask)) return shared_from_this();
  }
  const Buffer first = starts();
  ListsPtr lists = scattered(starts_ ? first : placed(first, former_lists(*this), Selection::range(0, count_)),
                             select(mask, stops(), first));
  lists->inherit_blanks(*this);
  lists->mark_blank(mask);
  return lists;
}

void Lists::mark_blank(const Buffer& mask) const {
  const std::scoped_lock lock(mutex_);
  remember(blank_for_, mask.fingerprint());
  if (packing_) packing_->lists->mark_blank(mask);
}

void Lists::inherit_blanks(const Lists& source) const {
  std::unique_lock lock(source.mutex_);
  const std::vector<Fingerprint> masks = source.blank_for_;
  lock.unlock();
  const std::scoped_lock own(mutex_);
  for (const Fingerprint& mask : masks) remember(blank_for_, mask);
}

bool Lists::has_passed(const Buffer& bad) const {
  const std::scoped_lock lock(mutex_);
  return remembers(passed_, bad);
}

void Lists::mark_passed(const Buffer& bad) const {
  const std::scoped_lock lock(mutex_);
  remember(passed_, bad.fingerprint());
}

bool Lists::matches(const Lists& other) const {
  return family_ == other.family_ ||
         (uniform_ && other.uniform_ && uniform_size_ == other.uniform_size_ && count_.same_as(other.count_));
}

void Lists::mark_matching(const Lists& other) const {
  const std::uint64_t oldest = std::min(family_.load(), other.family_.load());
  family_ = oldest;
  other.family_ = oldest;
}

}  // namespace serrate
